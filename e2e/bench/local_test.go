//go:build e2e && bench

package bench

import (
	"fmt"
	"os/exec"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func (w *world) archive() {
	const saved = "docker-archive:saved.tar"
	w.Run("skopeo", "copy", "--quiet", w.Debian(), saved+":localhost/debian:12")
	output := func() string { w.Run("rm", "-f", "out.tar"); return "docker-archive:out.tar" }
	m := w.race("170 MB archive to an archive", local,
		contender{ours, 5, func() []string { return w.cold("add", saved, output()) }},
		contender{"buildah", 3, func() []string { return w.buildah(saved, output()+":localhost/debian:twin") }})
	w.atLeast("Archive: times as fast as buildah", m[1].times(m[0]), 6)
}

func (w *world) memory() {
	scan := func(gigabytes, runs int) sample {
		return w.race(fmt.Sprint(gigabytes, " GB base, empty cache"), local, contender{ours, runs, func() []string {
			return w.cold("add", w.largeBase(gigabytes), "--label", w.fresh("run="))
		}})[0]
	}
	one, ten := scan(1, 3), scan(10, 1)
	w.atMost("10 GB: times as long as 1 GB", ten.times(one), 12)
	w.atMost("10 GB: peak MiB", ten.peakMiB, 64)
	w.manyTools()
}

// manyTools measures add and verify with 20 tools of 30 MB, half of them in archives.
func (w *world) manyTools() {
	w.Write("tools/head", string(kit.ELF{}.Bytes()))
	tools := "version: 1\ntools:\n"
	for i := range 20 {
		file, member := fmt.Sprint("t", i), ""
		w.Script(fmt.Sprintf("cd tools && { cat head; head -c 1M /dev/urandom; } >%s && truncate -s %d %[1]s", file, 30<<20/w.shrink))
		if i%2 == 1 {
			file, member = file+".tar.gz", file
			w.Run("tar", "-C", "tools", "-czf", "tools/"+file, member)
		}
		sum := w.Script("sha256sum tools/" + file + " | cut -c1-64")
		tools += fmt.Sprintf("  t%d:\n    builds:\n      - {platform: linux/amd64, from: %s, sha256: %q, member: %q}\n", i, file, sum, member)
	}
	w.Write("tools/tools.yaml", tools)
	kit.WriteLayout(w.Path("tools/base"), kit.Image{}.Build().Named("1"))
	const base, twin = "oci:tools/base:1", "oci:tools/twin:1"
	for _, command := range [][]string{{"add", base, twin}, {"verify", twin, "--base", base}} {
		m := w.race("20 tools of 30 MB, "+command[0], local, contender{ours, 1, func() []string {
			return w.cold(append(command, "--tools", "tools/tools.yaml")...)
		}})
		w.atMost("20 tools, "+command[0]+": peak MiB", m[0].peakMiB, 128)
	}
}

// hookAndForwarder installs rtk-hook, the forwarder and the real rtk, and returns
// the first two as Claude Code would call them.
func (w *world) hookAndForwarder(name string) (hook, forwarder contender) {
	build := exec.Command("go", "build", "-o", w.Path("bin/forwarder"), "./tools/forwarder")
	build.Dir = rig.Root()
	w.must(build.Run())
	w.Run("cp", rig.RTK(w.T), rig.Binary(w.T, "rtk-hook"), "bin/")
	return hookCall(name, "rtk-hook", "claude"), hookCall("a minimal Go forwarder", "forwarder")
}

func hookCall(name string, command ...string) contender {
	return contender{name, 201, func() []string { return command }}
}

// standInForRTK replaces rtk with a script. The real rtk takes nearly all of the
// forwarder's time, which could hide a slow hook.
func (w *world) standInForRTK() {
	w.Run("rm", "bin/rtk")
	w.Write("bin/rtk", "#!/bin/sh\n[ \"$1\" = --version ] && exec echo rtk 0.50.0\nprintf 'rtk git status'\nexit 3\n")
}

// hook times one call as Claude Code makes it, under the faithful policy.
func (w *world) hook() {
	hook, forwarder := w.hookAndForwarder("rtk-hook, faithful")
	w.Write(".config/rtk-hook/config.yaml", "version: 1\npolicy: faithful\n")
	payload := fmt.Sprintf(`{"hook_event_name":"PreToolUse","tool_name":"Bash","cwd":%q,"tool_input":{"command":"git status"}}`, w.Dir)
	m := w.raceCalls("A hook call", payload, "rtk git status", hook, forwarder, hookCall("`rtk hook`", "rtk", "hook", "claude"))
	w.atMost("A hook call: times as long as the forwarder", m[0].times(m[1]), 1.25)

	w.standInForRTK()
	m = w.raceCalls("The same, around a stand-in for rtk", payload, "rtk git status", hook, forwarder)
	w.atMost("The same, around the stand-in", m[0].times(m[1]), 1.25)
}
