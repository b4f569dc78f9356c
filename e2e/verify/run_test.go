//go:build e2e

package verify

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestRunIsIsolated(t *testing.T) {
	forEachUser(t, func(t *testing.T, u user) {
		image := busybox(u.Shell, "image", kit.Object{"User": "app", "WorkingDir": "/srv/new", "Env": []string{"PATH=/bin", "A=image"}},
			kit.Symlink("run", "/oldroot/"+u.Path("tmp")), kit.Dir("closed").With(0, 0, 0), kit.Text("closed/file", ""))
		for script, output := range map[string]string{
			`id -u; id -g; pwd`: "7\n8\n/srv/new\n",
			`env | grep -v ^SHLVL= | sort; cat /proc/1/environ`:           "A=image\nHOME=/home/app\nPATH=/bin\nPWD=/srv/new\n",
			`grep -E '^(Cap(Eff|Prm|Bnd)|NoNewPrivs)' /proc/self/status`:  "CapPrm:\t0000000000000000\nCapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\n",
			`find /tmp /run -mindepth 1; stat -fc %T /tmp /run`:           "tmpfs\ntmpfs\n",
			`test -e ` + u.Dir + ` || echo hidden`:                        "hidden\n",
			`test -O /dev/null || echo "not ours"`:                        "not ours\n",
			`unshare -U true 2>/dev/null || echo refused`:                 "refused\n",
			`echo $$; mkdir -p /a/b; chmod 0 /a/b /a; sleep 600 & exit 0`: "2\n",
			`echo out >/dev/stdout`:                                       "out\n",
		} {
			if r := u.script(image, script); r.Code != 0 || r.Stdout != output || r.Stderr != "" {
				t.Errorf("%s: %+v, want %q", script, r, output)
			}
		}

		server := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") }))
		server.Start()
		fetch := fmt.Sprintf("wget -qO- http://127.0.0.1:%d/", server.Listener.Addr().(*net.TCPAddr).Port)
		want(t, u.Try("/bin/busybox", strings.Fields(fetch)...), 0, "reached")
		want(t, u.script(image, fetch), 1, "Connection refused")
	})
}

func TestRunPassesStreamsAndExitCodes(t *testing.T) {
	forEachUser(t, func(t *testing.T, u user) {
		image := busybox(u.Shell, "image", nil)
		u.Stdin = strings.NewReader("in")
		if r := u.script(image, `cat; echo "$B" >&2; exit 42`, "--env", "B=err"); r.Code != 42 || r.Stdout != "in" || r.Stderr != "err\n" {
			t.Errorf("got %+v", r)
		}
		want(t, u.script(image, `kill -TERM $$`), 143)
		want(t, u.inject("run", image, "--", "missing"), 127, "missing: could not be started")
		want(t, u.script(busybox(u.Shell, "ghost", kit.Object{"User": "ghost"}), "true"), 125, `USER "ghost"`)

		run := strings.Join(u.argv("run"), " ")
		want(t, u.Try("bash", "-c", run+" "+image+" -- yes | head -1; exit ${PIPESTATUS[0]}"), 141, "y\n")
		want(t, u.Try("bash", "-c", "tar -C image -c . | "+run+" - -- echo piped"), 0, "piped")
		want(t, u.Try("bash", "-c", run+" "+image+" -- echo lost >/dev/full"), 125, "no space")

		argv := u.argv("run", image, "--", "sh", "-c", `test -t 0 -a -t 1 && read -r line && echo "got $line"`)
		cmd := u.Command(argv[0], argv[1:]...)
		terminal := kit.Must(pty.Start(cmd))
		defer terminal.Close()
		kit.Must(terminal.WriteString("typed\n"))
		if out, _ := io.ReadAll(terminal); cmd.Wait() != nil || !strings.Contains(string(out), "got typed") {
			t.Errorf("on a terminal: %q", out)
		}
	})
}

func TestRunWorksOnACopy(t *testing.T) {
	forEachUser(t, func(t *testing.T, u user) {
		image := busybox(u.Shell, "image", nil, kit.Symlink("workspace", u.Path("tmp")))
		u.Write("project/tool", "#!/bin/sh\necho ran\n")
		u.Script("echo secret >outside; cd project; ln -s " + u.Path("outside") + " link; mkfifo pipe; touch .wh.tool; chmod 777 .")

		r := u.script(image, `pwd; ls -A; ./tool; cat link; rm tool; touch new`, "--copy", "project")

		if r.Code != 0 || r.Stdout != "/workspace\n.wh.tool\nlink\ntool\nran\n" {
			t.Errorf("got %+v", r)
		}
		if got := u.Run("ls", "project"); got != "link\npipe\ntool" {
			t.Errorf("the host's folder now holds %q", got)
		}
		if r := u.script(image, "ls -A", "--copy", "tmp"); r.Code != 0 || r.Stdout != "" {
			t.Errorf("a copy of the folder that holds the box: %+v", r)
		}
	})
}

func TestRunEnforcesItsLimits(t *testing.T) {
	forEachUser(t, func(t *testing.T, u user) {
		image := busybox(u.Shell, "image", nil)
		want(t, u.script(image, `trap "" TERM; sleep 600 & sleep 600`, "--time-limit", "200ms"), 137, "time limit of 200ms")
		want(t, u.script(image, `sleep 600`, "--timeout", "1s"), 125, "timed out")

		const spawn = `for i in $(seq 20); do sleep 600 & done`
		want(t, u.script(image, spawn, "--pids-limit", "30"), 0)
		want(t, u.script(image, spawn, "--pids-limit", "10"), 2, "can't fork")

		const hold = `dd if=/dev/zero bs=40M count=1 | sleep 600`
		want(t, u.script(image, `dd if=/dev/zero of=/dev/null bs=40M count=1`, "--memory", "64MiB"), 0)
		want(t, u.script(image, `dd if=/dev/zero of=/dev/null bs=80M count=1`, "--memory", "64MiB"), 1, "out of memory")
		want(t, u.script(image, hold+" & "+hold, "--memory", "64MiB", "--time-limit", "30s"), 137, "memory limit of 64MiB")
		want(t, u.script(image, `dd if=/dev/zero of=/tmp/big bs=1M count=80`, "--memory", "64MiB"), 1, "No space")
	})
}

func TestRunCleansUpAfterASignal(t *testing.T) {
	forEachUser(t, func(t *testing.T, u user) {
		image := busybox(u.Shell, "image", nil)
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
			argv := u.argv("run", image, "--", "sh", "-c", `echo ready; for i in $(seq 5000); do mkdir /$i; done; sleep 600`)
			// Reset the signals, because under nohup the command would inherit an ignored SIGHUP.
			cmd := u.Command("env", append([]string{"--default-signal"}, argv...)...)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			stdout := kit.Must(cmd.StdoutPipe())
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			kit.Must(bufio.NewReader(stdout).ReadString('\n'))
			_ = syscall.Kill(-cmd.Process.Pid, signal) // to the group, as a terminal does
			_ = cmd.Wait()

			left := kit.Must(os.ReadDir(u.Path("tmp")))
			if signal != syscall.SIGKILL {
				if code := cmd.ProcessState.ExitCode(); code != 125 || len(left) > 0 {
					t.Fatalf("after %s: exit %d, and %v is left", signal, code, left)
				}
				continue
			}
			// A later run removes what a kill has left.
			_ = os.Chtimes(u.Path("tmp/"+left[0].Name()), time.Time{}, time.Now().Add(-time.Hour))
			want(t, u.script(image, "true"), 0)
		}
	})
}

func TestVerifyRunsRTK(t *testing.T) {
	forEachUser(t, func(t *testing.T, u user) {
		twin := func(name string, extra ...kit.File) string {
			u.Run("rtk-inject", "add", busybox(u.Shell, name, kit.Object{"User": "app"}, extra...))
			u.Run("chmod", "-R", "a+rX", name)
			return "oci:" + u.Path(name) + ":1-rtk0.50.0"
		}
		want(t, u.inject("verify", "--run", twin("chatty", kit.Text("etc/profile", "printf hello"))), 0, "work with no shell", "work in /bin/sh -l")
		want(t, u.inject("verify", "--run", twin("distroless", kit.Text("bin/.wh.sh", ""))), 0, "work with no shell", "has no shell")

		// Only a run can show this.
		reset := twin("reset", kit.Text("etc/profile", "PATH=/bin"))
		want(t, u.inject("verify", reset), 0)
		want(t, u.inject("verify", "--run", reset), 3, "`rtk --version` in /bin/sh -l gave exit 127")
	})
}
