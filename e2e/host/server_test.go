//go:build e2e

package host

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

// uid is the scratch account's. It is in no file of the machine's own.
const uid = 61234

// privateMounts gives sshd its own accounts, sudo rules and /usr/local/bin, a
// full folder and a noexec one. They all end with it.
const privateMounts = `
mount -t tmpfs tmpfs /run && mkdir /run/sshd
mount --bind passwd /etc/passwd
mount --bind sudoers /etc/sudoers
mount --bind system-bin /usr/local/bin
mount -t tmpfs -o size=1m tmpfs small
mount -t tmpfs -o noexec tmpfs noexec
exec /usr/sbin/sshd -D -e -f "$PWD/sshd_config"`

// server is Debian's sshd on loopback, with the account agent. The SSH config
// calls it box.
type server struct {
	*rig.Shell
	port string
}

func newServer(t *testing.T, loginShell string, settings ...string) *server {
	t.Parallel()
	s := &server{Shell: rig.NewShell(t)}
	address := rig.FreeAddress(t)
	_, s.port, _ = net.SplitHostPort(address)
	s.Script(fmt.Sprintf(`chmod 755 .
mkdir -m 755 home system-bin small noexec
chown %d home
for key in host_key other_key id; do ssh-keygen -q -t ed25519 -N '' -f $key; done
chmod 644 id.pub
echo "box $(cat host_key.pub)" >known_hosts
echo "box $(cat other_key.pub)" >wrong_hosts
{ grep -E '^(root|sshd):' /etc/passwd; echo "agent:*:%[1]d:65534::$PWD/home:%s"; } >passwd
echo 'Defaults !fqdn, !syslog' >sudoers
chmod 644 passwd
chmod 440 sudoers`, uid, loginShell))
	s.Write("sshd_config", fmt.Sprintf(`ListenAddress %s
HostKey %s/host_key
AuthorizedKeysFile %[2]s/id.pub
AllowUsers agent
AuthenticationMethods publickey
StrictModes no
PidFile none
%s
`, address, s.Dir, strings.Join(settings, "\n")))
	s.configure("")
	// ssh finds ~/.ssh by the account, not by HOME, so every run gets -F.
	s.Write("bin/ssh", fmt.Sprintf("#!/bin/sh\nexec /usr/bin/ssh -F %s \"$@\"\n", s.Path("ssh_config")))
	if _, err := s.Daemon(s.Command("unshare", "--mount", "--propagation", "private", "sh", "-ec", privateMounts), "tcp", address); err != nil {
		t.Fatal(err)
	}
	return s
}

// configure writes the client's config, with entries before the usual ones.
func (s *server) configure(entries string) {
	s.Write("ssh_config", fmt.Sprintf(`%s
Host box
  HostName 127.0.0.1
Host *
  Port %s
  User agent
  HostKeyAlias box
  IdentityFile %s/id
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile %[3]s/known_hosts
  GlobalKnownHostsFile /dev/null
`, entries, s.port, s.Dir))
}

// remote runs a command on the server, in the account's shell.
func (s *server) remote(command string) string { return s.Run("ssh", "box", command) }

// own writes a file in the account's home.
func (s *server) own(name, content string) {
	s.Write("home/"+name, content)
	s.Run("chown", "-R", fmt.Sprint(uid), "home")
}

// files lists a folder's files, with their modes and digests.
func (s *server) files(dir string) string {
	return s.Script("find " + dir + " -printf '%p %m\n' -type f -exec sha256sum {} ';' | sort")
}

type result struct {
	Target, Address, Status, Platform, Libc, Path, Version, Digest, Telemetry, Error string
	Reachable, Pinned, OnPath                                                        bool
	Warnings                                                                         []string
}

// host runs a host command, which must exit with code.
func (s *server) host(code int, args ...string) (results []result) {
	s.T.Helper()
	r := s.Try("rtk-inject", slices.Concat([]string{"host"}, args, []string{"--json"})...)
	if r.Code != code {
		s.T.Fatalf("host %q: exit %d, want %d\n%s%s", args, r.Code, code, r.Stdout, r.Stderr)
	}
	for line := range strings.Lines(r.Stdout) {
		var one result
		if err := json.Unmarshal([]byte(line), &one); err != nil {
			s.T.Fatal(err)
		}
		results = append(results, one)
	}
	return results
}

// want runs a host command on one target, which must end with status at path.
func (s *server) want(status, path string, args ...string) result {
	s.T.Helper()
	r := s.host(0, args...)[0]
	if r.Status != status || r.Path != path {
		s.T.Fatalf("host %q: want %s %s, got %+v", args, status, path, r)
	}
	return r
}

// refused runs a host command on one target, which must fail with phrase.
func (s *server) refused(phrase string, args ...string) {
	s.T.Helper()
	if r := s.host(1, args...)[0]; !strings.Contains(r.Error, phrase) {
		s.T.Fatalf("host %q: the error lacks %q:\n%s", args, phrase, r.Error)
	}
}

// ownBuild returns the flags for a second rtk: the real one with a trailer.
func (s *server) ownBuild() []string {
	sum := s.Script(`{ cat "$RTK_INJECT_RTK_FILE"; echo trailer; } | tee own-build | sha256sum | cut -c1-64`)
	return []string{"--rtk-version", "0.50.0-own", "--rtk-file", s.Path("own-build"), "--rtk-sha256", sum}
}

// cutAfter relays one connection to the server, and drops it after n bytes.
func (s *server) cutAfter(n int64) (address string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.T.Fatal(err)
	}
	s.T.Cleanup(func() { l.Close() })
	go func() {
		client, err := l.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		sshd, err := net.Dial("tcp", "127.0.0.1:"+s.port)
		if err != nil {
			return
		}
		defer sshd.Close()
		go func() { _, _ = io.Copy(client, sshd) }()
		_, _ = io.CopyN(sshd, client, n)
	}()
	return l.Addr().String()
}

func (s *server) read(name string) string {
	s.T.Helper()
	data, err := os.ReadFile(s.Path(name))
	if err != nil {
		s.T.Fatal(err)
	}
	return string(data)
}
