//go:build e2e && bench

package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// These rows are a fresh CI machine: every run of ours has an empty cache. A
// run whose time the link decides is made once.

// build publishes the 12-layer image with a new top layer, and returns its size too.
func (w *world) build(repo string) (ref string, size int64) {
	layers := append(slices.Clone(w.application()), w.newLayer(1e6))
	for _, l := range layers {
		size += l.Size
	}
	return w.publish(repo, w.fresh("build"), layers...), size
}

func (w *world) buildIn(repo string) string {
	ref, _ := w.build(repo)
	return ref
}

func (w *world) elsewhere() string { return w.other + "/" + w.fresh("repo") + ":1" }

func (w *world) newTopLayer() {
	add := func(repo string) []string { return w.cold("add", "--cache-ref", w.first+"/scans", w.buildIn(repo)) }
	patch := func(repo string) []string { return craneBeside(w.buildIn(repo)) }
	w.run(add("ours"))
	w.run(patch("theirs"))
	usual := w.race("12 layers, the top one new", realLink,
		contender{ours + " --cache-ref", 7, func() []string { return add("ours") }},
		contender{"crane", 7, func() []string { return patch("theirs") }})
	first := w.race("The same, and rtk is new to the repository", realLink,
		contender{ours + " --cache-ref", 5, func() []string { return add(w.fresh("repo")) }},
		contender{"crane", 5, func() []string { return patch(w.fresh("repo")) }})
	w.atLeast("New top layer: times as fast as crane", usual[1].times(usual[0]), 1.44)
	w.atLeast("The same, with rtk to upload", first[1].times(first[0]), 1)
	w.atMost("MB moved, with rtk to upload", megabytes(first[0].down+first[0].up), 8)
	w.atMost("New top layer: peak MiB", max(usual[0].peakMiB, first[0].peakMiB), 64)
}

func (w *world) neverSeen() {
	_, size := w.build(w.fresh("repo"))
	m := w.race(fmt.Sprintf("12 layers, %.0f MB, never seen", megabytes(size)), realLink,
		contender{ours, 3, func() []string { return w.cold("add", w.buildIn(w.fresh("repo"))) }},
		contender{"crane", 3, func() []string { return craneBeside(w.buildIn(w.fresh("repo"))) }})
	w.atMost("Never seen: times what the link needs for the image", m[0].wall.Seconds()/realLink.needs(size).Seconds(), 1.05)
	w.atMost("Never seen: peak MiB", m[0].peakMiB, 64)
}

// cappedConnections imitates a CDN, where only parallel downloads can use the whole link.
func (w *world) cappedConnections() {
	pull := func(flags ...string) func() []string {
		return func() []string {
			w.must(os.RemoveAll(w.Path("pulled")))
			return append([]string{"crane", "pull", w.buildIn(w.fresh("repo")), "pulled"}, flags...)
		}
	}
	m := w.race("12 layers, never seen", cappedLink,
		contender{ours, 1, func() []string { return w.cold("add", w.buildIn(w.fresh("repo"))) }},
		contender{"crane pull", 1, pull()},
		contender{"crane pull --format oci", 1, pull("--format", "oci")})
	w.atMost("Capped connections: times as long as `crane pull`", m[0].times(m[1]), 1)
	w.atMost("Capped connections: peak MiB", m[0].peakMiB, 64)
}

func (w *world) tinyLayers() {
	layers := []layer{w.layer(compress(kit.Tar(kit.UsualLayer("")...)))}
	for range 20 {
		layers = append(layers, w.newLayer(1000))
	}
	base := func() string { return w.publish(w.fresh("repo"), "1", layers...) }
	m := w.race("21 tiny layers, never seen", realLink,
		contender{ours, 5, func() []string { return w.cold("add", base()) }},
		contender{"crane", 5, func() []string { return craneBeside(base()) }})
	w.atMost("21 tiny layers: sequential requests", float64(m[0].sequential()), 10)
}

func (w *world) verifiedCopy() {
	base, size := w.build(w.fresh("repo"))
	m := w.race("12 layers to another registry", realLink,
		contender{ours + " --verify", 1, func() []string { return w.cold("add", "--verify", base, w.elsewhere()) }},
		contender{ours, 1, func() []string { return w.cold("add", base, w.elsewhere()) }},
		contender{"crane", 1, func() []string { return crane("layer.tar.gz", base, w.elsewhere()) }})
	w.atMost("`--verify`: downloads, in sizes of the base", float64(m[0].down)/float64(size), 1.05)
	w.atMost("`--verify`: times one download and one upload", m[0].wall.Seconds()/realLink.needs(2*size).Seconds(), 1.15)
	w.atMost("`--verify`: peak MiB", m[0].peakMiB, 64)
}

func (w *world) largeCopy() {
	base := w.largeBase(1)
	m := w.race("1 GB to another registry", realLink,
		contender{ours, 1, func() []string { return w.cold("add", base, w.elsewhere()) }},
		contender{"crane", 1, func() []string { return crane("layer.tar.gz", base, w.elsewhere()) }})
	w.atMost("1 GB to another registry: times as long as crane", m[0].times(m[1]), 1.1)
}

// fleet mirrors repositories that share Debian, and have 50 kB of their own
// each, to another prefix of their registry. So crane can mount the base too.
func (w *world) fleet() {
	var names, images []string
	grow := func(n int) {
		for len(names) < n/w.shrink {
			names = append(names, w.fresh("team/app"))
			images = append(images, w.publish(names[len(names)-1], "1", w.debian(), w.newLayer(50_000)))
		}
		w.Write("names", strings.Join(names, "\n"))
		w.Write("images", strings.Join(images, "\n"))
	}
	prefix := func() string { return w.first + "/" + w.fresh("fleet") }
	mirror := func() []string { return w.cold("mirror", "--images", "images", prefix()) }

	grow(200)
	few := w.race(fmt.Sprint(len(names), " repositories on one base"), realLink,
		contender{ours + " mirror --images", 3, mirror},
		contender{"eight cranes", 1, func() []string { return eightCranes("names", w.first+"/ITEM:1", prefix()+"/ITEM:1"+suffix) }})
	w.atLeast("200 repositories: times as fast as eight cranes", few[1].times(few[0]), 4)

	grow(2000)
	many := w.race(fmt.Sprint(len(names), " repositories"), realLink, contender{ours + " mirror --images", 1, mirror})
	w.atMost("2,000 repositories: times as long as 200", many[0].times(few[0]), 10)
	w.atMost("2,000 repositories: peak MiB", many[0].peakMiB, 100)

	w.idleFleet(names, prefix())
}

// idleFleet compares status with a run of mirror that has nothing to do. A list of
// images spares mirror the listing of tags, which status needs in either case.
func (w *world) idleFleet(names []string, prefix string) {
	entries := "repositories:\n"
	for _, name := range names {
		entries += fmt.Sprintf("- {source: %q, destination: %q}\n", w.first+"/"+name, prefix+"/"+name)
	}
	w.Write("entries.yaml", entries)
	w.Write("list.yaml", fmt.Sprintf("repositories:\n- {images: images, destination: %q}\n", prefix))
	w.run(warm("mirror", "--config", "list.yaml"))
	w.run(warm("mirror", "--config", "list.yaml")) // this run caches the twins' manifests
	for _, form := range []string{"entries", "list"} {
		idle := w.race(fmt.Sprintf("%d current repositories, as %s", len(names), form), realLink,
			contender{ours + " status", 3, func() []string { return warm("status", "--config", form+".yaml") }},
			contender{ours + " mirror", 3, func() []string { return warm("mirror", "--config", form+".yaml") }})
		w.atMost("`status` of 2,000 repositories, as "+form+": times as long as `mirror`", idle[0].times(idle[1]), 1)
		w.atMost("`status` of 2,000 repositories, as "+form+": peak MiB", idle[0].peakMiB, 100)
	}
}
