//go:build linux

package host_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rtk-inject/rtk-inject/internal/host"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// standInSSH logs its arguments, and runs the command on this machine.
const standInSSH = `echo "$*" >>"$HOME/ssh.log"
while [ "$1" != -- ]; do shift; done
case $2 in dead*) echo "ssh: connect to host $2: Connection refused" >&2; exit 255 ;; esac
printf 'a greeting with no line end'
exec "$3"`

// hostRig runs the host commands on a scratch folder, with a stand-in for ssh.
// e2e/host has the real one, and the choice of a folder.
type hostRig struct {
	*clitest.CLI
	bin string // --dir
}

func newHostRig(t *testing.T) *hostRig {
	t.Parallel()
	r := &hostRig{CLI: clitest.New(t)}
	r.bin = r.Path("opt/bin")
	r.tool("ssh", standInSSH)
	r.release("true", "one")
	return r
}

// tool puts a script first on PATH. Another process writes it: a file that we
// hold open while a parallel test forks cannot be run.
func (r *hostRig) tool(name, script string) {
	r.T.Helper()
	if out, err := exec.Command("install", "-D", r.Write("script", []byte("#!/bin/sh\n"+script+"\n")), r.Path("tools/"+name)).CombinedOutput(); err != nil {
		r.T.Fatalf("%v: %s", err, out)
	}
}

// release makes a system program, with a trailer, the stand-in for rtk: unlike
// the test kit's, it runs.
func (r *hostRig) release(program, trailer string) []byte {
	data := append(kit.Must(os.ReadFile(kit.Must(exec.LookPath(program)))), trailer...)
	r.use(data)
	return data
}

func (r *hostRig) use(data []byte) {
	r.RTK = []string{"--rtk-version", kit.StandInVersion, "--rtk-file", r.Write("release", data), "--rtk-sha256", kit.Digest(data).Hex}
}

func (r *hostRig) command(verb string, args ...string) *exec.Cmd {
	line := []string{"host", verb, "--dir", r.bin}
	if verb == "install" {
		line = append(line, r.RTK...)
	}
	cmd := exec.CommandContext(r.T.Context(), "rtk-inject", slices.Concat(line, args)...)
	cmd.Dir, cmd.Env = r.Dir, append(os.Environ(), "HOME="+r.Dir, "SHELL=/bin/sh", "PATH="+r.Path("tools")+":"+os.Getenv("PATH"))
	return cmd
}

func (r *hostRig) host(verb string, args ...string) clitest.Outcome {
	return r.Wait(r.command(verb, args...))
}

// files describes everything under the scratch folder's opt.
func (r *hostRig) files() map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(r.Path("opt"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			data, _ := os.ReadFile(path)
			link, _ := os.Readlink(path)
			files[path] = kit.Must(entry.Info()).Mode().String() + " " + link + " " + kit.Digest(data).Hex
		}
		return nil
	})
	return files
}

func (r *hostRig) wantFiles(want map[string]string) {
	r.T.Helper()
	if diff := cmp.Diff(want, r.files()); diff != "" {
		r.T.Fatalf("files on the target (-want +got):\n%s", diff)
	}
}

func (r *hostRig) wantRTK(want []byte) {
	r.T.Helper()
	if got, err := os.ReadFile(filepath.Join(r.bin, "rtk")); err != nil || !slices.Equal(got, want) {
		r.T.Fatalf("rtk is %s, want %s (%v)", kit.Digest(got), kit.Digest(want), err)
	}
}

// hostResult is what the tests read of a line of --json.
type hostResult struct {
	Target string
	host.Report
}

func hostResults(o clitest.Outcome) (results []hostResult) {
	for line := range strings.Lines(o.Stdout) {
		results = append(results, kit.Decode[hostResult]([]byte(line)))
	}
	return results
}

func wantHostStatus(o clitest.Outcome, want string) {
	o.T.Helper()
	var got []string
	for _, r := range hostResults(o) {
		got = append(got, r.Target+"="+string(r.Status))
	}
	if strings.Join(got, " ") != want {
		o.T.Fatalf("%q: got %q, want %q\n%s", o.Args, got, want, o.Stderr)
	}
}
