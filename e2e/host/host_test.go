//go:build e2e

package host

import (
	"bufio"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

const (
	realDigest = "sha256:23433a2a50bdeb12199cadd4b94b639238d6c38529fcba1c30c9295db5fa9517"
	systemRTK  = "/usr/local/bin/rtk"
	userRTK    = "home/.local/bin/rtk"
)

var advice = regexp.MustCompile(`add this line at the end of ~/(\S+):\n  (.*)`)

// follow does what the warnings of r say, and returns how many said anything.
func (s *server) follow(r result) int {
	found := advice.FindAllStringSubmatch(strings.Join(r.Warnings, "\n"), -1)
	for _, m := range found {
		s.own(m[1], m[2]+"\n")
	}
	return len(found)
}

func TestLoginShells(t *testing.T) {
	for _, shell := range []string{"/bin/bash", "/usr/bin/fish", "/usr/bin/tcsh"} {
		t.Run(path.Base(shell), func(t *testing.T) {
			s := newServer(t, shell)
			for _, rc := range []string{".bashrc", ".tcshrc", ".config/fish/conf.d/greet.fish"} {
				s.own(rc, "echo -n Welcome\n")
			}
			s.want("missing", "", "status", "box")

			r := s.want("installed", s.Path(userRTK), "install", "ssh://agent@127.0.0.1:"+s.port)
			if r.Version != "0.50.0" || r.Digest != realDigest || !r.Pinned || r.OnPath || r.Telemetry != "off" || r.Platform != "linux/amd64" || !strings.HasPrefix(r.Libc, "glibc 2.") {
				t.Errorf("%+v", r)
			}
			if got := s.remote(".local/bin/rtk --version"); got != "Welcomertk 0.50.0" {
				t.Errorf("on the target: %q", got)
			}
			s.want("unchanged", s.Path(userRTK), "install", "box")
			s.want("removed", s.Path(userRTK), "undo", "box")

			// The advice must hold for a name that every shell would misread.
			const odd = `/it's $HOME \ "a" !b (c) *`
			r = s.want("installed", s.Path("home"+odd+"/rtk"), "install", "--dir", "~"+odd, "box")
			if s.follow(r) != 1 {
				t.Fatalf("no advice in %q", r.Warnings)
			}
			if r = s.want("present", r.Path, "status", "box"); !r.OnPath || len(r.Warnings) > 0 {
				t.Errorf("after the advice: %+v", r)
			}
		})
	}
}

func TestBusyBoxUserland(t *testing.T) {
	applets := rig.NewShell(t)
	applets.Script(`chmod 755 . && mkdir -m 755 bin && busybox --install -s bin`)
	s := newServer(t, applets.Path("bin/sh"), "SetEnv PATH="+applets.Path("bin"))
	s.want("installed", s.Path(userRTK), "install", "box")
	before := s.files("home/.local")
	s.want("updated", s.Path(userRTK), append([]string{"install", "box"}, s.ownBuild()...)...)
	s.want("restored", s.Path(userRTK), "undo", "box")
	if after := s.files("home/.local"); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestSystemFolder(t *testing.T) {
	s := newServer(t, "/bin/bash")
	s.refused("cannot use sudo", "install", "--sudo", "box")
	s.refused("is not writable\npass --sudo", "install", "--dir", "/usr/local/bin", "box")

	s.Script(`echo 'agent ALL=(root) NOPASSWD: ALL' >>sudoers`)
	s.own(".bashrc", "umask 077\n")
	if r := s.want("installed", systemRTK, "install", "--sudo", "box"); !r.OnPath || len(r.Warnings) > 0 {
		t.Errorf("%+v", r)
	}
	if got := s.Run("stat", "-c", "%u %a", "system-bin/rtk"); got != "0 755" {
		t.Errorf("owner and mode: %s", got)
	}
	s.want("unchanged", systemRTK, "install", "box")
	s.refused("pass --sudo", "undo", "box")
	s.want("removed", systemRTK, "undo", "--sudo", "box")

	s.Run("chown", fmt.Sprint(uid), "system-bin")
	s.want("installed", systemRTK, "install", "box")
	s.want("updated", systemRTK, append([]string{"install", "box"}, s.ownBuild()...)...)
	if r := s.want("restored", systemRTK, "undo", "box"); r.Digest != realDigest {
		t.Errorf("restored %s", r.Digest)
	}
}

func TestLocal(t *testing.T) {
	s := newServer(t, "/bin/bash")
	s.Run("cp", rig.Binary(t, "rtk-inject"), rig.RTK(t), ".")
	s.Run("chmod", "755", "rtk-inject", "rtk")
	// As the scratch account, and among the server's mounts.
	got := s.remote("../rtk-inject host install --rtk-file ../rtk local")
	if want := fmt.Sprintf("local: installed %s (rtk 0.50.0, %s)", s.Path(userRTK), realDigest); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTelemetry(t *testing.T) {
	s := newServer(t, "/bin/bash")
	s.own(".config/rtk/config.toml", "[telemetry]\nenabled = true\nconsent_given = true\n")
	if r := s.Try("rtk-inject", "host", "install", "box"); r.Code != 0 || !strings.Contains(r.Stderr, "box: telemetry is on") {
		t.Errorf("%+v", r)
	}
	s.own(".profile", "export RTK_TELEMETRY_DISABLED=1\n")
	if r := s.host(0, "status", "box")[0]; r.Telemetry != "disabled" {
		t.Errorf("%+v", r)
	}
}

func TestUnfitFolders(t *testing.T) {
	s := newServer(t, "/bin/bash")
	s.refused("No space left on device", "install", "--dir", s.Path("small/bin"), "box")
	s.refused("mounted noexec", "install", "--dir", s.Path("noexec/bin"), "box")
	if left := s.remote("find ../small ../noexec -mindepth 1"); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestHostKeys(t *testing.T) {
	s := newServer(t, "/bin/bash")
	s.configure(fmt.Sprintf("Host wrong\n HostName 127.0.0.1\n UserKnownHostsFile %s\nHost new\n HostName 127.0.0.1\n UserKnownHostsFile %s",
		s.Path("wrong_hosts"), s.Write("no_hosts", "")))
	before := s.files("home wrong_hosts no_hosts")
	s.refused("HOST IDENTIFICATION HAS CHANGED", "install", "wrong")
	s.refused("Host key verification failed", "install", "new")
	if after := s.files("home wrong_hosts no_hosts"); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	if r := s.host(1, "install", "wrong", "box"); r[0].Reachable || r[1].Status != "installed" {
		t.Errorf("%+v", r)
	}

	// On a terminal, ssh asks as it always does.
	cmd := s.Command("rtk-inject", "host", "status", "new")
	terminal, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	question, _ := bufio.NewReader(terminal).ReadString('?')
	fmt.Fprintln(terminal, "yes")
	rest, _ := io.ReadAll(terminal)
	if err := cmd.Wait(); err != nil || !strings.Contains(question, "continue connecting") || s.read("no_hosts") == "" {
		t.Errorf("%v\n%s%s", err, question, rest)
	}
}

func TestUsersSSHConfig(t *testing.T) {
	s := newServer(t, "/bin/bash")
	s.configure(fmt.Sprintf(`Host inner
  HostName 127.0.0.1
  ProxyJump box
  RequestTTY force
  RemoteCommand tmux attach
  ExitOnForwardFailure yes
  LocalForward 127.0.0.1:%[1]s 127.0.0.1:%[1]s`, s.port))
	s.Run("mv", "ssh_config", "chosen_config")
	s.configure("Host inner\n HostName 127.0.0.1\n User nobody")
	s.refused("Permission denied", "install", "inner")
	s.want("installed", s.Path(userRTK), "install", "--ssh-config", s.Path("chosen_config"), "inner")
}

func TestConnectionCutMidTransfer(t *testing.T) {
	s := newServer(t, "/bin/bash")
	s.want("installed", s.Path(userRTK), "install", "box")
	before := s.files("home")

	s.refused("the connection was lost", append([]string{"install", "ssh://" + s.cutAfter(4<<20)}, s.ownBuild()...)...)

	// The target cleans up in its own time.
	s.Script(`for _ in {1..600}; do compgen -G 'home/.local/bin/.rtk-inject-new.*' >/dev/null || break; sleep 0.05; done`)
	if after := s.files("home"); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

// The commands that doctor prints must work as they stand.
func TestHermesProfileThroughDoctor(t *testing.T) {
	s := newServer(t, "/usr/bin/fish")
	s.configure("Host dead\n HostName 127.0.0.2") // the port is closed there
	s.Write(".hermes/profiles/work/config.yaml", fmt.Sprintf(`
terminal: {backend: ssh, ssh_host: 127.0.0.1, ssh_user: agent, ssh_port: %s, ssh_key: ~/id}
plugins:
  entries:
    hermes-remote-tools:
      settings:
        targets:
          laptop: {host: [dead, box]}
`, s.port))
	s.Run("ln", "-s", rig.RTK(t), "bin/rtk")
	s.Run(rig.Binary(t, "rtk-hook"), "install", "hermes", "--profile", "work", "--backends", "all")
	report := s.Try(rig.Binary(t, "rtk-hook"), "doctor").Stdout
	install := regexp.MustCompile(`rtk-inject host install --hermes-profile.*`).FindString(report)
	status := regexp.MustCompile(`rtk-inject host status --hermes-profile.*`).FindString(report)
	if install == "" || status == "" {
		t.Fatalf("doctor does not point to the host commands:\n%s", report)
	}
	if table := s.Script(status); strings.Count(table, "missing") != 2 {
		t.Errorf("before:\n%s", table)
	}
	s.Script(install)

	r := s.host(0, "status", "--hermes-profile", "work")[1]
	if r.Target != "laptop" || r.Address != "box" || r.Digest != realDigest || !strings.Contains(strings.Join(r.Warnings, ""), "Connection refused") {
		t.Errorf("%+v", r)
	}
	// Hermes starts bash from fish, so both must find rtk.
	if s.follow(r) != 2 {
		t.Errorf("advice: %q", r.Warnings)
	}
	if got := s.remote(`bash -l -c 'rtk --version'`); got != "rtk 0.50.0" {
		t.Errorf("as Hermes runs it: %q", got)
	}
}
