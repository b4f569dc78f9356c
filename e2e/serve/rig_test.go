//go:build e2e

package serve

import (
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const suffix = "-rtk0.50.0"

// server is a running `rtk-inject serve`.
type server struct {
	host string
	pid  int
	stop func()
}

func serve(sh *rig.Shell, upstream string, flags ...string) server {
	sh.T.Helper()
	host := rig.FreeAddress(sh.T)
	cmd := sh.Command("rtk-inject", append([]string{"serve", "--upstream", upstream, "--listen", host}, flags...)...)
	stop, err := sh.Daemon(cmd, "tcp", host)
	if err != nil {
		sh.T.Fatal(err)
	}
	sh.T.Cleanup(func() {
		if sh.T.Failed() {
			sh.T.Log(sh.Try("grep", "--max-count=30", "-v", `"level":"INFO"`, cmd.Stderr.(*os.File).Name()).Stdout)
		}
	})
	return server{host, cmd.Process.Pid, stop}
}

// metric returns a sample's value, which is zero before it first shows.
func (s server) metric(sample string) int {
	resp := kit.Must(http.Get("http://" + s.host + "/metrics"))
	defer resp.Body.Close()
	for line := range strings.Lines(string(kit.Must(io.ReadAll(resp.Body)))) {
		if value, ok := strings.CutPrefix(line, "rtk_inject_"+sample+" "); ok {
			return kit.Must(strconv.Atoi(strings.TrimSpace(value)))
		}
	}
	return 0
}

// digestOfAdd is what add makes of an image.
func digestOfAdd(sh *rig.Shell, ref string) string {
	sh.T.Helper()
	_, digest, _ := strings.Cut(sh.Run("rtk-inject", "add", "--dry-run", "--cache-dir", sh.Path("add-cache"), ref), "@")
	return digest
}

// client is a real program that pulls all of an image, and says which it got.
type client struct {
	name  string
	setUp func(*rig.Shell)
	// pull is a script over $ref that prints the digest.
	pull string
	// run, if it can run images, is a script that prints rtk's version.
	run string
}

var clients = []client{
	{
		name: "podman", setUp: (*rig.Shell).UsePodman,
		pull: `podman pull --quiet --tls-verify=false "$ref" >/dev/null; podman image inspect --format '{{.Digest}}' "$ref"`,
		run:  `podman run --rm --pull never --network none "$ref" bash -lc 'rtk --version'`,
	},
	{
		name: "skopeo",
		pull: `skopeo copy --quiet --src-tls-verify=false --digestfile digest "docker://$ref" oci:copy; cat digest`,
	},
	{
		name: "crane",
		pull: `crane pull "$ref" image.tar; crane digest "$ref"`,
		run:  `crane export - - <image.tar | tar -x usr/local/bin/rtk; usr/local/bin/rtk --version`,
	},
	{
		name: "containerd", setUp: func(sh *rig.Shell) { sh.UseContainerd() },
		pull: `ctr images pull --plain-http "$ref" >/dev/null; ctr images list | awk 'NR == 2 {print $3}'`,
	},
	{
		name: "docker", setUp: (*rig.Shell).UseDocker,
		pull: `docker pull "$ref" | sed -n 's/^Digest: //p'`,
		run:  `docker run --rm --network none "$ref" bash -lc 'rtk --version'`,
	},
}

// shell returns a shell of the client's own, in which $ref is set.
func (c client) shell(t *testing.T, ref string) *rig.Shell {
	sh := rig.NewShell(t)
	if sh.Env = append(sh.Env, "ref="+ref); c.setUp != nil {
		c.setUp(sh)
	}
	return sh
}
