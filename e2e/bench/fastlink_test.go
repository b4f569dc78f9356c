//go:build e2e && bench

package bench

import (
	"fmt"
	"strconv"
	"strings"
)

// These rows show what round trips and processors cost once bytes are free.

// base returns Debian in a new repository, which has never seen rtk.
func (w *world) base() string { return w.publish(w.fresh("repo"), "12", w.debian()) }

func (w *world) firstPush() {
	w.run(warm("add", w.base()))
	m := w.race("First push, base scanned before", fastLink,
		contender{ours, 7, func() []string { return warm("add", w.base()) }},
		contender{"crane", 7, func() []string { return craneBeside(w.base()) }})
	w.atLeast("First push: times as fast as crane", m[1].times(m[0]), 2)
	w.atMost("First push: sequential requests", float64(m[0].sequential()), 6)
}

func (w *world) emptyCache() {
	m := w.race("Empty cache, base read in full", fastLink,
		contender{ours, 5, func() []string { return w.cold("add", w.base()) }},
		contender{"crane, from a tar", 5, func() []string { base := w.base(); return crane("layer.tar", base, base+suffix) }},
		contender{"regctl", 3, func() []string {
			base := w.base()
			return []string{
				"regctl", "image", "mod", base, "--create", base + suffix,
				"--layer-add", "tar=layer.tar", "--env", "RTK_TELEMETRY_DISABLED=1",
			}
		}},
		contender{"buildah", 3, func() []string { base := w.base(); return w.buildah(base, base+suffix) }})
	w.atMost("Empty cache: times as long as crane", m[0].times(m[1]), 1.1)
	w.atLeast("Empty cache: times as fast as buildah", m[3].times(m[0]), 5)
}

func (w *world) rerun() {
	base := w.base()
	again, craneAgain := w.run(warm("add", base)), w.run(craneBeside(w.base()))
	// The archive is packed here and matches no pin, so it needs a version of its own.
	sum := w.Script("tar -C root/usr/local/bin -czf rtk.tar.gz rtk && sha256sum <rtk.tar.gz | cut -c1-64")
	fromArchive := w.run(warm("add", w.base(), "--rtk-file", "rtk.tar.gz", "--rtk-version", "0.50.0-packed", "--rtk-sha256", sum))
	m := w.race("Rerun, nothing changed", fastLink,
		contender{ours, 7, func() []string { return again }},
		contender{ours + ", empty cache", 7, func() []string { return w.cold("add", base) }},
		contender{"crane", 7, func() []string { return craneAgain }},
		contender{ours + ", rtk as an archive", 7, func() []string { return fromArchive }})
	w.atLeast("Rerun, with rtk as an archive: times as fast as crane", m[2].times(m[3]), 5)
	w.atLeast("Rerun: times as fast as crane", m[2].times(m[0]), 4)
	w.atMost("Rerun: sequential requests", float64(m[0].sequential()), 2)
	w.atMost("The same, with an empty cache", float64(m[1].sequential()), 5)
}

// largeFastCopy shows the cost of reading the base, which a slow link hides.
func (w *world) largeFastCopy() {
	base := w.largeBase(1)
	m := w.race("1 GB to another registry, empty cache", fastLink,
		contender{ours, 3, func() []string { return w.cold("add", base, w.elsewhere()) }},
		contender{"crane", 3, func() []string { return crane("layer.tar.gz", base, w.elsewhere()) }})
	w.atMost("1 GB, with no limit on the link: times as long as crane", m[0].times(m[1]), 1.15)
}

func (w *world) firstMirror() {
	w.run(warm("add", w.base()))
	w.mirror("first", func(command func(repo string) []string, repo func() string) func() []string {
		return func() []string { return command(repo()) }
	})
}

func (w *world) repeatedMirror() {
	w.mirror("repeated", func(command func(repo string) []string, repo func() string) func() []string {
		done := repo()
		w.run(command(done))
		return func() []string { return command(done) }
	})
}

// mirror races for 100 tags, each another image on the same layer.
func (w *world) mirror(kind string, prepare func(command func(repo string) []string, repo func() string) func() []string) {
	var tags []string
	for i := range 100 / w.shrink {
		tags = append(tags, strconv.Itoa(i))
	}
	w.Write("tags", strings.Join(tags, "\n"))
	repository := func() string {
		repo := w.fresh("repo")
		for _, tag := range tags {
			w.publish(repo, tag, w.debian())
		}
		return w.first + "/" + repo
	}
	m := w.race(fmt.Sprintf("Mirror of %d tags, %s", len(tags), kind), fastLink,
		contender{ours + ", empty cache", 3, prepare(func(repo string) []string { return w.cold("mirror", repo, repo) }, repository)},
		contender{ours + ", cache kept", 3, prepare(func(repo string) []string { return warm("mirror", repo, repo) }, repository)},
		contender{"eight cranes", 3, prepare(func(repo string) []string {
			return eightCranes("tags", repo+":ITEM", repo+":ITEM"+suffix)
		}, repository)})
	w.atLeast("Mirror, "+kind+", empty cache: times as fast as eight cranes", m[2].times(m[0]), 4.5)
}
