package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// TestMain lets a test start this binary as rtk-hook, to send it signals.
func TestMain(m *testing.M) {
	if os.Getenv("TEST_AS_RTK_HOOK") != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestGuardRunsTheCommandAsItIs(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Write(".config/rtk-hook/config.yaml", "broken: [")
	for _, c := range []struct {
		args []string
		want result
	}{
		{[]string{"--", "cat; echo err >&2; exit 2"}, result{2, "in\nerr\n", ""}},
		{[]string{"--", "ls /no/such |& wc -l"}, result{0, "1\n", ""}},
		{[]string{"printf", "%s|", "a b", "--help", "$HOME"}, result{0, "a b|--help|$HOME|", ""}},
		{[]string{"--", "kill -TERM $$"}, result{143, "", ""}},
	} {
		if got := runIn(t, home, strings.NewReader("in\n"), append([]string{"guard"}, c.args...)...); got != c.want {
			t.Errorf("%q: got %+v, want %+v", c.args, got, c.want)
		}
	}
	expect(t, home, "guard -- no-such-program x", exitNotFound, "not found")
	expect(t, home, "guard -- /etc/passwd x", exitCannotRun, "permission denied")
	expect(t, home, "guard", exitUsage, "name the command")
	if files := home.Files(".local"); len(files) > 0 {
		t.Errorf("nothing was cut, and yet: %v", files)
	}
}

func TestGuardPassesSignalsToEveryStage(t *testing.T) {
	for signal, want := range map[syscall.Signal]int{syscall.SIGTERM: 7, syscall.SIGKILL: -1} {
		// Every stage holds this pipe, so its end means that they are all gone.
		home := hooktest.NewHome(t)
		fifo := home.Path("alive")
		if err := syscall.Mkfifo(fifo, 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(os.Args[0], "guard", "--", `exec 3>"$HOME/alive"; trap 'exit 7' TERM; sh -c 'echo ready; exec sleep 900' | cat`)
		cmd.Env = append(home.Environ(), "TEST_AS_RTK_HOOK=1")
		stdout, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		alive, err := os.Open(fifo)
		if err != nil {
			t.Fatal(err)
		}
		defer alive.Close()
		if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" || cmd.Process.Signal(signal) != nil {
			t.Fatalf("%q, %v", line, err)
		}
		_, _ = io.Copy(io.Discard, alive)
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != want {
			t.Errorf("after %s: %s", signal, cmd.ProcessState)
		}
	}
}

func TestArtifacts(t *testing.T) {
	home := hooktest.NewHome(t)
	expect(t, home, "artifacts list", 0, "no artifacts")
	expect(t, home, "guard -- seq 50000", 0, "output truncated after 65536 bytes", "original_lines: 50000")
	entry := gjson.Parse(expect(t, home, "artifacts list --json", 0).stdout)
	id, path := entry.Get("id").Str, entry.Get("path").Str
	expect(t, home, "artifacts list", 0, id, "288894 "+path)
	for args, want := range map[string]string{
		id + " --lines 3:4":                   "3\n4\n",
		path + " --lines=49999-":              "49999\n50000\n",
		id[:4] + " --lines :1":                "1\n",
		id + " --grep ^4999[89]$":             "49998:49998\n49999:49999\n",
		id + " --grep ^(7|70)$ --lines 10:99": "70:70\n",
		id + " --lines 60000":                 "",
	} {
		if got := expect(t, home, "artifacts show "+args, 0); got.stdout != want {
			t.Errorf("show %s: got %q, want %q", args, got.stdout, want)
		}
	}
	if whole, _ := os.ReadFile(path); expect(t, home, "artifacts show "+id, 0).stdout != string(whole) {
		t.Error("show does not print the file as it is")
	}
	expect(t, home, "artifacts show "+home.Write("secret.txt", "x"), exitFailed, "no artifact")
	for _, line := range []string{"", "show", "list x", "list --all", "show x --lines 9:1", "show x --lines a", "show x --grep (", "prune --older-than soon"} {
		expect(t, home, "artifacts "+line, exitUsage)
	}
	expect(t, home, "artifacts prune", 0, "removed: 0")
	expect(t, home, "artifacts prune --older-than 3d", 0, "removed: 0")
	expect(t, home, "artifacts prune --all", 0, "removed: 1 (288894 bytes)")
	if left, _ := os.ReadDir(home.Path(".local/state/rtk-hook/artifacts")); len(left) > 0 {
		t.Errorf("prune left %v", left)
	}
}
