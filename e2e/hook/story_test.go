//go:build e2e

package hook_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

const (
	plainImage    = "my-image:1.0"
	injectedImage = "my-image:1.0-rtk0.50.0"
)

func TestTheWholeStory(t *testing.T) {
	t.Parallel()
	engine := rig.NewShell(t)
	engine.UsePodman()
	engine.LoadDebian("docker.io/library/" + plainImage)
	home := newHome(t)
	home.Env["PATH"] += ":/usr/sbin:" + filepath.Dir(rig.Binary(t, "rtk-inject"))
	home.Env["RTK_INJECT_RTK_FILE"] = rig.RTK(t)
	must(t, os.Symlink(engine.Path("bin/podman"), home.Path("bin/docker")))
	rig.Offline(t)
	succeed(t, home, "git", "init", "-qb", "main")
	// The image has no git, so it borrows this machine's.
	config := "terminal:\n  backend: docker\n  docker_image: " + plainImage + "\n  docker_network: false\n  container_disk: 0\n" +
		"  docker_volumes: ['/usr/bin/git:/usr/bin/git:ro', '" + home.Path("work") + ":/project']\n"
	home.Write(".hermes/config.yaml", config)

	const native, filtered = `(use "git add" to track)`, "* No commits yet on main\n?? a.txt"
	expect := func(when, want string, exit int64) {
		t.Helper()
		got := hermes(t, home, do("tool", "cd /project && git status"))[0]
		if !strings.HasSuffix(got.Get("output").Str, want) || got.Get("exit_code").Int() != exit {
			t.Fatalf("%s: got %s, want %q and exit %d", when, got.Raw, want, exit)
		}
	}

	succeed(t, home, "rtk", "init", "--global", "--agent", "hermes")
	expect("with rtk's own plugin, which has no gate", "rtk: command not found", 127)

	home.Write(".hermes/config.yaml", config)
	succeed(t, home, "rtk-hook", "install", "hermes", "--backends", "local,docker")
	expect("opted in, on the plain image", native, 0)
	_, kept := replayGoTest(t, home)
	if got := runInHermes(t, home, "/project/make test 3")[0]; !strings.HasPrefix(got, kept+"\n"+foldNote) || !strings.HasSuffix(got, "exit_code: 3") {
		t.Errorf("a test run in the plain image, which has no rtk, gave %s", got)
	}
	for _, file := range []string{"make", "test.log", "runs"} {
		must(t, os.Remove(home.Path("work/"+file))) // git status would list it
	}
	expectImage := func(name, state string) {
		t.Helper()
		report := run(t, home, "", "rtk-hook", "doctor", "--json", "--profile", "default").Stdout
		if got := gjson.Get(report, `checks.#(name=="image")`); got.Get("state").Str != state || !strings.HasPrefix(got.Get("detail").Str, name+" has ") {
			t.Errorf("doctor on %s: want %q, got %s", name, state, report)
		}
	}
	expectImage(plainImage, "problem")

	// From a machine with no rtk and no hook, follow the page.
	succeed(t, home, "rtk-hook", "uninstall", "hermes")
	must(t, os.Remove(home.Path("bin/rtk")))
	must(t, os.Symlink(rig.Tool(t, "hermes/bin/hermes"), home.Path("bin/hermes")))
	home.Env["PATH"] += ":" + home.Path(".local/bin")
	home.Write(".profile", "PATH=$HOME/.local/bin:$PATH\n")
	page := rig.Page(t, "docs/agents.md")
	report := run(t, home, "", "bash", "-e", "-o", "pipefail", "-c", page.Section("Hermes with a container").Block("sh"))
	_, fix, _ := strings.Cut(report.Stdout, "> docker rm -f ")
	if report.Exit != 3 || !strings.Contains(report.Stdout, "still has an old image") || fix == "" {
		t.Fatalf("doctor missed the old container: %+v", report)
	}
	succeed(t, home, "docker", "rm", "-f", "--time", "0", strings.Fields(fix)[0])
	expect("on the injected image", filtered, 0)
	expectImage(injectedImage, "ok")

	if report := succeed(t, home, "rtk-hook", "doctor"); !strings.Contains(report, "runs rtk 0.50.0") {
		t.Errorf("doctor, once all is well:\n%s", report)
	}
	history := home.Files(".hermes/sandboxes")
	savings := strings.Join(strings.Fields(succeed(t, home, "bash", "-c", page.Section("See what rtk has saved").Block("sh"))), " ")
	if !strings.Contains(savings, "hermes default, docker default 1 ") || !maps.Equal(history, home.Files(".hermes/sandboxes")) {
		t.Errorf("savings missed the container's one command, or changed its history:\n%s", savings)
	}
	if archives, _ := filepath.Glob(home.Path("work/*.tar")); archives != nil {
		t.Errorf("the page left %s", archives)
	}
}
