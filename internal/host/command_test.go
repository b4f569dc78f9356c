//go:build linux

package host_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestHostUndoGoesBackOneStepAtATime(t *testing.T) {
	r := newHostRig(t)
	r.Write("opt/bin/other", nil)
	states := []map[string]string{r.files()}
	for i := range 11 { // past where 10 sorts before 2
		data := r.release("true", fmt.Sprint(i))
		wantHostStatus(r.host("install", "--json", "box").OK(), "box="+[]string{"installed", "updated"}[min(i, 1)])
		r.wantRTK(data)
		states = append(states, r.files())
	}

	before := kit.Must(os.Stat(r.Path("opt/bin")))
	again := r.host("install", "--json", "box").OK()
	wantHostStatus(again, "box=unchanged")
	if strings.Contains(again.Stderr, "sending") || !kit.Must(os.Stat(r.Path("opt/bin"))).ModTime().Equal(before.ModTime()) {
		t.Errorf("the same rtk was sent again:\n%s", again.Stderr)
	}
	if steps := hostResults(again)[0].UndoSteps; steps != 11 {
		t.Errorf("%d steps to undo, want 11", steps)
	}

	for i, want := range slices.Backward(states[:11]) {
		wantHostStatus(r.host("undo", "--json", "box").OK(), "box="+[]string{"removed", "restored"}[min(i, 1)])
		r.wantFiles(want)
	}
	r.host("undo", "box").Exits(1, "nothing to undo in "+r.bin)
}

func TestHostKeepsWhatItReplaces(t *testing.T) {
	for name, setUp := range map[string]string{
		"a file of another mode":   "echo mine >rtk && chmod 640 rtk",
		"a relative link":          "echo mine >../real && ln -s ../real rtk",
		"a dangling link":          "ln -s nowhere rtk",
		"the same bytes, not +x":   "cp ../../release rtk && chmod 644 rtk",
		"a file, with no ln there": "echo mine >rtk && chmod 600 rtk && ln -s /bin/false ../../tools/ln",
	} {
		t.Run(name, func(t *testing.T) {
			r := newHostRig(t)
			data := r.release("true", "one")
			r.Write("opt/bin/other", nil)
			kit.Must(exec.Command("sh", "-c", `cd "$0" && `+setUp, r.bin).Output())
			before := r.files()

			wantHostStatus(r.host("status", "--json", "local").OK("does not run"), "local=broken")
			wantHostStatus(r.host("install", "--json", "local").OK(), "local=updated")
			r.wantRTK(data)
			r.host("undo", "local").OK()
			r.wantFiles(before)
		})
	}
}

func TestHostUndoLosesNoForeignFile(t *testing.T) {
	r := newHostRig(t)
	r.Write("opt/bin/rtk", []byte("first"))
	r.host("install", "box").OK()
	r.Write("opt/bin/rtk", []byte("put there by hand"))
	before := r.files()

	r.host("undo", "box").Exits(3, "has changed since it was installed", "move it away")
	r.wantFiles(before)

	os.Remove(r.Path("opt/bin/rtk"))
	r.host("undo", "box").OK()
	r.wantRTK([]byte("first"))
}

func TestHostUndoSkipsAnInstallThatCrashedBetweenRenames(t *testing.T) {
	r := newHostRig(t)
	r.Write("opt/bin/rtk", []byte("first"))
	r.host("install", "box").OK()
	r.release("true", "two")
	r.tool("mv", `case $3 in */rtk) kill -9 $PPID ;; *) exec /bin/mv "$@" ;; esac`)
	r.host("install", "box").Exits(1)
	os.Remove(r.Path("tools/mv"))

	r.host("undo", "box").OK()
	r.wantRTK([]byte("first"))
}

func TestHostFailureLeavesTheOldState(t *testing.T) {
	glibc := func(version string) []byte {
		return kit.ELF{Loader: "/bin/sh", Needs: map[string][]string{"libc.so.6": {"GLIBC_2.2.5", version}}}.Bytes()
	}
	uname := func(system, machine string) string {
		return fmt.Sprintf(`if [ "$1" = -s ]; then echo %s; else echo %s; fi`, system, machine)
	}
	for name, c := range map[string]struct {
		setUp func(*hostRig)
		code  int
		says  string
	}{
		"damaged on the way": {func(r *hostRig) { r.tool("head", `dd bs=1 count="$2" 2>/dev/null | tr a b`) }, 3, "checksum mismatch on the target"},
		"does not run":       {func(r *hostRig) { r.release("false", "") }, 1, "the new rtk does not run"},
		"rename fails":       {func(r *hostRig) { r.tool("mv", `case $3 in */rtk) echo busy; exit 1 ;; esac; exec /bin/mv "$@"`) }, 1, "busy"},
		"no sha256sum":       {func(r *hostRig) { r.tool("sha256sum", "echo sha256sum: not found >&2; exit 127") }, 1, "sha256sum: not found"},
		"macOS":              {func(r *hostRig) { r.tool("uname", uname("Darwin", "arm64")) }, 1, "it runs Darwin, and targets must run Linux"},
		"no sh":              {func(r *hostRig) { r.tool("ssh", "echo \"'sh' is not recognized\" >&2; exit 1") }, 1, "targets must run Linux"},
		"no build":           {func(r *hostRig) { r.tool("uname", uname("Linux", "armv7l")) }, 1, "has no build for arm"},
		"no loader": {func(r *hostRig) {
			r.tool("uname", uname("Linux", "aarch64"))
			r.use(kit.ELF{Arch: "arm64", Loader: "/no/ld.so"}.Bytes())
		}, 1, "lacks the loader /no/ld.so\n--rtk-version"},
		"old glibc": {func(r *hostRig) {
			r.tool("uname", uname("Linux", "x86_64"))
			r.tool("getconf", "echo glibc 2.9")
			r.use(glibc("GLIBC_2.39"))
		}, 1, "needs glibc 2.39, and the target has glibc 2.9"},
		"disk full, and the rest of the upload reads like commands": {func(r *hostRig) {
			r.release("true", strings.Repeat("\n: >opt/ran\n", 1<<16))
			r.tool("head", `dd bs=1 count=$(($2 - 700000)) 2>/dev/null; echo No space left >&2; exit 1`)
		}, 1, "No space left"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHostRig(t)
			c.setUp(r)
			r.host("install", "box").Exits(c.code, c.says)
			r.wantFiles(map[string]string{})

			r.Write("opt/bin/rtk", []byte("old"))
			before := r.files()
			r.host("install", "box").Exits(c.code, c.says)
			r.wantFiles(before)
		})
	}
}

func TestHostRefusesAFolderNamedRTK(t *testing.T) {
	r := newHostRig(t)
	r.Write("opt/bin/rtk/notes", nil)
	before := r.files()
	r.host("install", "box").Exits(1, "is not a file; move it away")
	r.wantFiles(before)
}

func TestHostGivesUpOnSilence(t *testing.T) {
	r := newHostRig(t)
	r.tool("ssh", "cat >/dev/null")
	r.host("status", "--connect-timeout", "10ms", "--stall-timeout", "10ms", "box").Exits(1, "no answer for 10ms")
}

func TestHostInterrupted(t *testing.T) {
	r := newHostRig(t)
	r.tool("head", "cat") // waits for more than is sent
	cmd := r.command("install", "box")
	stderr := bufio.NewScanner(kit.Must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var said string
	for stderr.Scan() {
		if said += stderr.Text(); strings.HasPrefix(stderr.Text(), "sending") {
			_ = cmd.Process.Signal(os.Interrupt)
		}
	}
	if err := cmd.Wait(); err == nil || !strings.Contains(said, "interrupted") {
		t.Errorf("%v: %s", err, said)
	}
	r.wantFiles(map[string]string{})
}

func TestHostFolderIsNeverSyntax(t *testing.T) {
	for _, dir := range []string{`-rf`, `a b`, `it's "so"`, "$(>ran)`>ran`;>ran", `back\nslash\`, `*[a]?`, `%s!é`, `x.none`, `~/in home`} {
		t.Run(dir, func(t *testing.T) {
			r := newHostRig(t)
			data := r.release("true", "one")
			r.bin = r.Path(strings.TrimPrefix(dir, "~"))
			r.Write(filepath.Join(strings.TrimPrefix(dir, "~"), "rtk"), []byte("old"))
			r.host("install", "--dir="+dir, "box").OK()
			r.wantRTK(data)
			r.host("undo", "--dir="+dir, "box").OK()
			r.wantRTK([]byte("old"))
			if _, err := os.Stat(r.Path("ran")); err == nil {
				t.Error("the folder's name was run")
			}
		})
	}
}

func TestHostTargetsRunSideBySide(t *testing.T) {
	r := newHostRig(t)
	// No login ends until all four have begun.
	r.tool("ssh", `mkdir -p met; : >met/$$; n=0
until [ "$(ls met | wc -l)" -eq 4 ]; do [ $((n += 1)) -lt 400 ] || exit 255; sleep 0.05; done
`+standInSSH)
	o := r.host("install", "--json", "a", "dead", "b", "c").Exits(1, "error: dead: cannot log in to dead", "Connection refused")

	// The three are one machine, so only one of them had anything to do.
	var got []string
	for _, result := range hostResults(o) {
		got = append(got, string(result.Status))
	}
	if got[1] != "failed" || !slices.Equal(slices.Sorted(slices.Values(got)), []string{"failed", "installed", "unchanged", "unchanged"}) {
		t.Errorf("statuses: %q", got)
	}
}

func TestHostUndoTakesOneStepOnAMachineWithTwoNames(t *testing.T) {
	r := newHostRig(t)
	r.Write("opt/bin/rtk", []byte("first"))
	second := r.release("true", "second")
	r.host("install", "a").OK()
	r.release("true", "third")
	r.host("install", "a").OK()

	wantHostStatus(r.host("undo", "--json", "a", "b", "local").OK(), "a=restored b=restored local=restored")
	r.wantRTK(second)
}

func TestHostStatusTable(t *testing.T) {
	r := newHostRig(t)
	wantHostStatus(r.host("status", "--json", "box").OK(), "box=missing")
	r.wantFiles(map[string]string{})

	r.tool("uname", `if [ "$1" = -s ]; then echo Linux; else echo aarch64; fi`)
	r.tool("rtk", `printf 'rtk 1.2\033[2J\nmore\n'`)
	r.bin = r.Path("tools")
	r.Write(".profile", []byte(`PATH=$HOME/tools:$PATH; export RTK_TELEMETRY_DISABLED=1`))
	var got []string
	for line := range strings.Lines(r.host("status", "box", "dead").Exits(1).Stdout) {
		got = append(got, strings.Join(strings.Fields(line), " "))
	}
	want := []string{
		"TARGET REACHABLE PLATFORM VERSION PATH ON PATH TELEMETRY DIGEST",
		fmt.Sprintf("box yes linux/arm64 1.2?[2J %s/rtk yes disabled %s", r.bin, kit.Digest(kit.Must(os.ReadFile(r.Path("tools/rtk"))))),
		"dead no - - - - - -",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestHostSaysWhatALoginShellFinds(t *testing.T) {
	r := newHostRig(t)
	r.tool("rtk", "")
	r.Write(".profile", []byte("PATH="+r.Path("tools")+":"+r.bin+":$PATH"))
	r.host("install", "box").OK("finds "+r.Path("tools/rtk")+" before "+r.bin+"/rtk", "export PATH='"+r.bin+`':"$PATH"`)
	r.Write(".profile", []byte("exit"))
	r.host("install", "box").OK("cannot tell whether a login shell")
}

func TestHostHermesProfile(t *testing.T) {
	r := newHostRig(t)
	r.Write(".hermes/profiles/idle/config.yaml", nil)
	r.Write(".hermes/profiles/work/config.yaml", []byte(`
terminal: {backend: ssh, ssh_host: main, ssh_user: agent, ssh_port: 22}
plugins:
  entries:
    hermes-remote-tools:
      settings:
        targets:
          laptop: {host: [dead-lan, vpn, never], port: 2222, key: ~/key}
          odd: {host: "-oProxyCommand=x"}
`))
	o := r.host("install", "--json", "--jobs", "1", "--hermes-profile", "work").Exits(1, "laptop: used vpn", "is not a valid host name")
	wantHostStatus(o, "main=installed laptop=unchanged odd=failed")
	want := strings.NewReplacer("OPTIONS", "-T -o RemoteCommand=none -o ClearAllForwardings=yes -o ConnectTimeout=10 -o BatchMode=yes", "KEY", r.Path("key")).Replace(
		"OPTIONS -l agent -- main sh\nOPTIONS -i KEY -p 2222 -- dead-lan sh\nOPTIONS -i KEY -p 2222 -- vpn sh\n")
	if got := string(kit.Must(os.ReadFile(r.Path("ssh.log")))); got != want {
		t.Errorf("ssh was run as\n%swant\n%s", got, want)
	}

	r.host("status", "--hermes-profile", "idle").Exits(1, "has no ssh backend")
	r.host("status", "--hermes-profile", "absent").Exits(1, "absent")
}

func TestHostWrongUsageTouchesNoTarget(t *testing.T) {
	r := newHostRig(t)
	for _, args := range [][]string{
		{}, {"box", "host:22"}, {"box", "--", "-oProxyCommand=x"}, {"box", "--jobs", "0"}, {"box", "--connect-timeout", "0s"},
		{"box", "--dir", "a:b"}, {"box", "--dir", "a\nb"}, {"box", "--dir", "~other/bin"}, {"box", "--dir", ""},
	} {
		for _, verb := range []string{"install", "status", "undo"} {
			r.host(verb, args...).Exits(2)
		}
	}
	if _, err := os.Stat(r.Path("ssh.log")); err == nil {
		t.Error("ssh was run")
	}
}
