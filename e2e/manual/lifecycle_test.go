//go:build e2e

// Package manual runs the commands of the manual's pages as they are written, with
// a real registry on loopback in the place of registry.example.com.
package manual

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// push writes a small image, which the marker tells from others, to a registry.
func push(sh *rig.Shell, ref, marker string) {
	dir := sh.T.TempDir()
	kit.WriteLayout(dir, kit.Image{Layers: [][]kit.File{kit.UsualLayer(marker)}}.Build().Named("image"))
	sh.Run("crane", "push", dir, ref)
}

// offlineWithCosign returns a shell that has only loopback, in which cosign is set up
// as docs/ci.md says, and the address of a registry there.
func offlineWithCosign(t *testing.T) (*rig.Shell, string) {
	t.Parallel()
	sh := rig.NewShell(t)
	sh.Env = append(sh.Env, "COSIGN_PASSWORD=")
	sh.Write("bin/cosign", "#!/bin/sh\necho \"$1\" >>\"$HOME/cosign.log\"\nexec "+rig.Cosign(t)+" \"$@\"\n")
	rig.Offline(t)
	sh.Script(rig.Page(t, "docs/ci.md").Section("Sign a twin").Block("sh"))
	return sh, sh.Registry()
}

func TestATwinsWholeLife(t *testing.T) {
	sh, host := offlineWithCosign(t)
	// The newer rtk is a real one, but a repack that matches no pin. It needs a version of its own.
	const newer = "1.1.0-repack"
	newerFile := rig.Tool(t, "rtk-newest/bin/rtk")
	withOlder := sh.Env
	withNewer := slices.Concat(sh.Env, []string{
		"RTK_INJECT_RTK_FILE=" + newerFile, "RTK_INJECT_RTK_SHA256=" + kit.Digest(kit.Must(os.ReadFile(newerFile))).Hex,
	})
	page := rig.Page(t, "docs/lifecycle.md", "registry.example.com", host, "1.2.1", newer)
	bases, twins := host+"/team/app", host+"/agents/app"
	expect := func(what, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	expectTags := func(want ...string) {
		t.Helper()
		tags := slices.DeleteFunc(strings.Fields(sh.Run("crane", "ls", twins)), func(tag string) bool { return strings.HasPrefix(tag, "sha256-") })
		expect("the tags", strings.Join(slices.Sorted(slices.Values(tags)), " "), strings.Join(want, " "))
	}
	signatures := func() string { return sh.Script("grep -c '^sign$' cosign.log") }

	push(sh, bases+":1.0", "first")
	push(sh, bases+":2.0", "second")
	sh.Write("mirror.yaml", page.Section("Adopt").Block("yaml"))
	sh.Follow(page.Section("Adopt"))

	// Both twins are signed once. A twin that is made anew needs a new signature.
	signing := page.Section("Sign each twin once")
	sh.Follow(signing)
	sh.Follow(signing)
	expect("signatures after two runs", signatures(), "2")
	push(sh, bases+":2.0", "second, with a fix")
	sh.Follow(page.Section(""))
	edited := sh.Run("crane", "mutate", twins+":1.0-rtk0.50.0", "--entrypoint", "/other", "--tag", twins+":1.0-rtk0.50.0")
	sh.Follow(signing)
	expect("signatures after a fix and an edit", signatures(), "3")
	if sh.Try("cosign", "verify", "--key", "cosign.pub", "--trusted-root", "no-root.json", "--insecure-ignore-tlog", edited).Code == 0 {
		t.Error("the edited twin was signed")
	}
	sh.Run("rtk-inject", "status", "--config", "mirror.yaml")
	pinned := sh.Run("crane", "digest", twins+":2.0-rtk0.50.0")

	variants := page.Section("Give each team its own twin")
	sh.Write("mirror.yaml", page.Section("Adopt").Block("yaml")+variants.Block("yaml"))
	sh.Follow(variants)
	sh.Run("rtk-inject", "add", "--env", "TZ=UTC", bases+":1.0", host+"/agents/tool")
	sh.Env = withNewer
	sh.Follow(page.Section("Upgrade rtk"))
	upgraded := host + "/agents/tool:1.0-rtk" + newer
	expect("the upgraded twin", sh.Script("crane config "+upgraded+" | jq -r '.config.Env[-1]'"), "TZ=UTC")
	expect("its rtk", sh.Run("rtk-inject", "run", "--quiet", upgraded, "--", "rtk", "--version"), "rtk 1.1.0")
	sh.Follow(page.Section("Retire the old version"))
	expectTags("1.0-rtk"+newer, "2.0-data-rtk"+newer, "2.0-rtk"+newer)

	sh.Env = withOlder
	sh.Follow(page.Section("Roll back"))
	expectTags("1.0-rtk0.50.0", "2.0-data-rtk0.50.0", "2.0-rtk0.50.0")
	expect("the digest after rolling back", sh.Run("crane", "digest", twins+":2.0-rtk0.50.0"), pinned)

	sh.Follow(page.Section("Leave"))
	expect("the base", sh.Run("crane", "digest", twins+":2.0"), sh.Run("crane", "digest", bases+":2.0"))
	sh.Run("crane", "validate", "--remote", twins+":2.0")
}
