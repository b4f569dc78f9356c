//go:build e2e

package hook_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

const (
	plainImage    = "localhost/plain:1"
	injectedImage = "localhost/plain:1-rtk0.50.0"
)

func TestTheWholeStory(t *testing.T) {
	t.Parallel()
	engine := rig.NewShell(t)
	engine.UsePodman()
	engine.LoadDebian(plainImage)
	home := newHome(t)
	home.Env["PATH"] += ":/usr/sbin:" + filepath.Dir(rig.Binary(t, "rtk-inject"))
	home.Env["RTK_INJECT_RTK_FILE"] = rig.RTK(t)
	must(t, os.Symlink(engine.Path("bin/podman"), home.Path("bin/docker")))
	rig.Offline(t)
	const config = "terminal:\n  backend: docker\n  docker_image: " + plainImage + "\n  docker_network: false\n  container_disk: 0\n"
	home.Write(".hermes/config.yaml", config)

	const native, filtered = "/etc/debian_version", "/etc/debian_version  6B"
	expect := func(when, want string, exit int64) {
		t.Helper()
		got := hermes(t, home, do("tool", "ls /etc/debian_version"))[0]
		if !strings.HasSuffix(got.Get("output").Str, want) || got.Get("exit_code").Int() != exit {
			t.Fatalf("%s: got %s, want %q and exit %d", when, got.Raw, want, exit)
		}
	}

	succeed(t, home, "rtk", "init", "--global", "--agent", "hermes")
	expect("with rtk's own plugin, which has no gate", "rtk: command not found", 127)

	home.Write(".hermes/config.yaml", config)
	succeed(t, home, "rtk-hook", "install", "hermes", "--backends", "local,docker")
	expect("opted in, on the plain image", native, 0)
	expectImage := func(name, state string) {
		t.Helper()
		report := run(t, home, "", "rtk-hook", "doctor", "--json", "--profile", "default").Stdout
		if got := gjson.Get(report, `checks.#(name=="image")`); got.Get("state").Str != state || !strings.HasPrefix(got.Get("detail").Str, name+" has ") {
			t.Errorf("doctor on %s: want %q, got %s", name, state, report)
		}
	}
	expectImage(plainImage, "problem")

	engine.Script("podman save " + plainImage + " | rtk-inject add - docker-archive:rtk-image.tar:" + injectedImage + " && podman load -i rtk-image.tar")
	home.Write(".hermes/config.yaml", strings.Replace(home.Read(".hermes/config.yaml"), plainImage, injectedImage, 1))

	// Hermes would go on using its container, so do as the doctor says.
	report := run(t, home, "", "rtk-hook", "doctor")
	_, fix, _ := strings.Cut(report.Stdout, "> docker rm -f ")
	if report.Exit != 3 || !strings.Contains(report.Stdout, "still has an old image, "+plainImage) || fix == "" {
		t.Fatalf("doctor missed the old container: %+v", report)
	}
	succeed(t, home, "docker", "rm", "-f", "--time", "0", strings.Fields(fix)[0])
	expect("on the injected image", filtered, 0)
	expectImage(injectedImage, "ok")

	if report := succeed(t, home, "rtk-hook", "doctor"); !strings.Contains(report, "runs rtk 0.50.0") {
		t.Errorf("doctor, once all is well:\n%s", report)
	}
}
