//go:build e2e && bench

// Package bench times the built commands beside their peers. See
// docs/performance.md; `make bench` runs it.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

const (
	ours    = "rtk-inject"
	latency = 30 * time.Millisecond
	suffix  = "-rtk0.50.0"
)

func BenchmarkPeers(b *testing.B) {
	w := newWorld(b)
	var charted []outcome
	row := func(name string, run func()) { b.Run(name, func(*testing.B) { run() }) }

	for _, delay := range []time.Duration{latency, 0} {
		printHeading(fmt.Sprintf("With %s added to each request:", delay))
		race := func(name, title string, rounds int, contenders func() []contender) {
			row(fmt.Sprint(name, "+", delay), func() {
				if o := w.race(title, delay, rounds, contenders()...); delay == latency {
					charted = append(charted, o)
				}
			})
		}
		race("push", "First push, base scanned before", 7, w.firstPush)
		race("cold", "Empty cache, base read in full", 5, w.emptyCache)
		race("rerun", "Rerun, nothing changed", 7, w.rerun)
		race("mirror", "Mirror of 100 tags, first", 3, func() []contender { return w.mirror(false) })
		race("remirror", "Mirror of 100 tags, repeated", 3, func() []contender { return w.mirror(true) })
		race("large", "1 GB base to another registry, empty cache", 5, w.toAnotherRegistry)
	}

	printHeading("Other jobs, with no delay added:")
	row("archive", func() { charted = append(charted, w.race("170 MB archive to an archive", 0, 5, w.archive()...)) })
	row("memory", func() {
		for _, gigabytes := range []int{1, 10} {
			w.race(fmt.Sprint(gigabytes, " GB base, empty cache"), 0, 3, contender{ours, func() []string {
				return w.add(true, w.largeBase(gigabytes), "--label", w.fresh("run="))
			}})
		}
	})
	row("hook", func() { w.hook(b) })

	if file := os.Getenv("CHART"); file != "" {
		w.must(os.WriteFile(file, chart(charted), 0o644))
	}
}

func (w *world) add(emptyCache bool, args ...string) []string {
	cache := "cache"
	if emptyCache {
		cache = w.fresh("cache")
	}
	return append([]string{ours, "add", "--cache-dir", cache}, args...)
}

func crane(layer, src, dst string) []string {
	return []string{"crane", "mutate", "--append", layer, "--env", "RTK_TELEMETRY_DISABLED=1", "--tag", dst, src}
}

// buildah starts from empty storage, as it would in a CI job.
func (w *world) buildah(src, dst string) []string {
	w.Script("buildah rm --all >/dev/null && buildah rmi --all --force >/dev/null")
	return []string{"sh", "-ec", `c=$(buildah from --quiet --tls-verify=false "$0")
		buildah copy --quiet "$c" root/usr/local/bin/rtk /usr/local/bin/rtk
		buildah config --env RTK_TELEMETRY_DISABLED=1 "$c"
		buildah commit --quiet "$c" twin
		buildah push --quiet --tls-verify=false twin "$1"`, src, dst}
}

func (w *world) run(command []string) []string {
	w.Run(command[0], command[1:]...)
	return command
}

func (w *world) base() string { return w.repository("12") + ":12" }

func (w *world) firstPush() []contender {
	w.run(w.add(false, w.base()))
	return []contender{
		{ours, func() []string { return w.add(false, w.base()) }},
		{"crane, gzipped layer", func() []string { base := w.base(); return crane("layer.tar.gz", base, base+suffix) }},
	}
}

func (w *world) emptyCache() []contender {
	return []contender{
		{ours, func() []string { return w.add(true, w.base()) }},
		{"crane, from a tar", func() []string { base := w.base(); return crane("layer.tar", base, base+suffix) }},
		{"regctl", func() []string {
			base := w.base()
			return []string{"regctl", "image", "mod", base, "--create", base + suffix, "--layer-add", "tar=layer.tar", "--env", "RTK_TELEMETRY_DISABLED=1"}
		}},
		{"buildah", func() []string { base := w.base(); return w.buildah(base, base+suffix) }},
	}
}

func (w *world) rerun() []contender {
	base, theirs := w.base(), w.base()
	again, craneAgain := w.run(w.add(false, base)), w.run(crane("layer.tar.gz", theirs, theirs+suffix))
	return []contender{
		{ours, func() []string { return again }},
		{ours + ", empty cache", func() []string { return w.add(true, base) }},
		{"crane, gzipped layer", func() []string { return craneAgain }},
	}
}

func (w *world) mirror(repeated bool) []contender {
	var tags []string
	for i := range 100 {
		tags = append(tags, strconv.Itoa(i))
	}
	w.Write("tags", strings.Join(tags, "\n"))
	prepared := func(command func(repo string) []string) func() []string {
		if !repeated {
			return func() []string { return command(w.repository(tags...)) }
		}
		repo := w.repository(tags...)
		w.run(command(repo))
		return func() []string { return command(repo) }
	}
	return []contender{
		{ours + ", empty cache", prepared(func(repo string) []string {
			return []string{ours, "mirror", "--cache-dir", w.fresh("cache"), repo, repo}
		})},
		{ours + ", cache kept", prepared(func(repo string) []string { return []string{ours, "mirror", "--cache-dir", "cache", repo, repo} })},
		{"eight cranes", prepared(func(repo string) []string {
			// The registry now and then refuses one of several that upload the same blob.
			each := []string{"xargs", "--arg-file", "tags", "-P", "8", "-I", "TAG", "sh", "-c", `"$@" || "$@"`, "retry"}
			return append(each, crane("layer.tar.gz", repo+":TAG", repo+":TAG"+suffix)...)
		})},
	}
}

func (w *world) toAnotherRegistry() []contender {
	base := w.largeBase(1)
	target := func() string { return w.other + "/" + w.fresh("repo") + ":1" }
	return []contender{
		{ours, func() []string { return w.add(true, base, target()) }},
		{"crane, from a tar", func() []string { return crane("layer.tar", base, target()) }},
	}
}

func (w *world) archive() []contender {
	w.Run("skopeo", "copy", "--quiet", w.Debian(), "docker-archive:saved.tar:localhost/debian:12")
	output := func() string { w.Run("rm", "-f", "out.tar"); return "docker-archive:out.tar" }
	return []contender{
		{ours, func() []string { return w.add(true, "docker-archive:saved.tar", output()) }},
		{"buildah", func() []string { return w.buildah("docker-archive:saved.tar", output()+":localhost/debian:twin") }},
	}
}

// hook times one call, around the real rtk. Calls are too short for GNU time.
func (w *world) hook(b *testing.B) {
	build := exec.Command("go", "build", "-o", w.Path("bin/forwarder"), "./tools/forwarder")
	build.Dir = rig.Root()
	w.must(build.Run())
	w.Run("cp", rig.RTK(b), rig.Binary(b, "rtk-hook"), "bin/")
	payload := fmt.Sprintf(`{"hook_event_name":"PreToolUse","tool_name":"Bash","cwd":%q,"tool_input":{"command":"git status"}}`, w.Dir)
	w.raceCalls("A hook call", payload, "rtk git status", []string{"rtk-hook", "claude"}, []string{"forwarder"}, []string{"rtk", "hook", "claude"})

	// rtk takes nearly all of that, which could hide a slow hook.
	w.Run("rm", "bin/rtk")
	w.Write("bin/rtk", "#!/bin/sh\nprintf 'rtk git status'\nexit 3\n")
	w.raceCalls("The same, around a stand-in for rtk", payload, "rtk git status", []string{"rtk-hook", "claude"}, []string{"forwarder"})
}
