//go:build e2e

package verify

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

var (
	seed      = flag.Uint64("odd.seed", 1, "the first odd image")
	oddImages = flag.Uint64("odd.images", 30, "how many odd images to compare")
)

// runtimes compares verify with podman under two storage drivers.
type runtimes struct {
	*rig.Shell
	rtk, impostor []byte
	flags         []string // that name the stand-in
	images        int
}

func newRuntimes(t *testing.T) *runtimes {
	r := &runtimes{Shell: rig.NewShell(t)}
	r.UsePodman()
	r.rtk, r.impostor = standIns()
	r.flags = []string{"--rtk-version", kit.StandInVersion, "--rtk-file", r.Write("rtk", string(r.rtk)), "--rtk-sha256", kit.Digest(r.rtk).Hex}
	return r
}

func (r *runtimes) write(image oddImage) string {
	r.images++
	name := fmt.Sprint("image", r.images)
	kit.WriteLayout(r.Path(name), image.build(name))
	return "oci:" + name + ":1"
}

// failures returns how rtk fails under each driver where it does.
func (r *runtimes) failures(ref string) (failures []string) {
	for _, driver := range []string{"overlay", "vfs"} {
		podman := []string{"podman"}
		if driver == "vfs" {
			podman = []string{"/usr/bin/podman", "--root", r.Path("vfs"), "--runroot", r.Path("vfs-run"), "--tmpdir", r.Path("vfs-tmp"), "--storage-driver", "vfs"}
		}
		if out := r.Try(podman[0], append(podman[1:], "run", "--rm", "--quiet", "--network", "none", ref, "rtk")...); out.Code != 0 {
			failures = append(failures, fmt.Sprintf("%s: exit %d: %s", driver, out.Code, strings.TrimSpace(out.Stderr)))
		}
	}
	return failures
}

func (r *runtimes) verify(ref string) rig.Result {
	return r.Try("rtk-inject", append([]string{"verify", ref}, r.flags...)...)
}

func TestVerifyAgreesWithPodmanOnDrawnImages(t *testing.T) {
	r := newRuntimes(t)
	counts := map[string]int{}
	for n := *seed; n < *seed+*oddImages; n++ {
		image := drawImage(rand.New(rand.NewPCG(n, 0)), r.rtk, r.impostor)
		ref := r.write(image)
		verdict, failures := r.verify(ref), r.failures(ref)
		switch passes, runs := verdict.Code == 0, len(failures) == 0; {
		case !passes && verdict.Code != 3:
			t.Errorf("-odd.seed %d: verify could not check it: %s\n%s", n, verdict.Stderr, image)
		case passes && !runs:
			t.Errorf("-odd.seed %d: a false pass\n%s\n%s", n, image, strings.Join(failures, "\n"))
		case runs && !passes:
			t.Logf("-odd.seed %d: podman runs it, and verify is stricter\n%s\n%s", n, image, verdict.Stdout)
			counts["stricter"]++
		case passes:
			counts["both pass"]++
		default:
			counts["both fail"]++
		}
	}
	t.Log(counts)
	if fifth := int(*oddImages / 5); counts["both pass"] < fifth || counts["both fail"] < fifth || counts["stricter"] > fifth {
		t.Errorf("the images lack variety, or verify is too strict: %v", counts)
	}
}

func TestVerifyAgreesWithPodmanOnKnownImages(t *testing.T) {
	r := newRuntimes(t)
	type files = []kit.File
	rtk, tools, nextLayer := kit.Program(rtkPath, r.rtk), kit.Symlink("tools", "usr/local/bin"), kit.File{}
	for name, tc := range map[string]struct {
		user    string
		added   files
		failsOn string
	}{
		"sound":                   {"app", nil, ""},
		"a link, then a file":     {"", files{tools, kit.Program("tools/rtk", r.impostor)}, "overlay vfs"},
		"a link in a lower layer": {"", files{tools, nextLayer, kit.Program("tools/rtk", r.impostor)}, "vfs"},
		"a hard link of 0644":     {"", files{hardLink("x", rtkPath, 0o644)}, "overlay vfs"},
		"a hard link to below":    {"", files{nextLayer, hardLink("x", rtkPath, 0o755)}, "overlay"},
		"a capability":            {"", files{nextLayer, withSysAdmin(rtk)}, "overlay vfs"},
		"an unknown USER":         {"ghost", nil, "overlay vfs"},
		"rtk in /dev":             {"", files{kit.Program("dev/shm/x", r.rtk), nextLayer, kit.Symlink(rtkPath, "/dev/shm/x")}, "overlay vfs"},
		"a name twice":            {"", files{rtk}, "overlay vfs"},
		"an earlier one, closed":  {"app", files{kit.Program("usr/local/sbin/rtk", r.rtk).With(0o700, 0, 0)}, "overlay vfs"},
		"a closed root":           {"app", files{nextLayer, kit.Dir(".").With(0o700, 0, 0)}, "vfs"},
	} {
		image := soundImage(r.rtk)
		image.user = tc.user
		image.add(tc.added...)
		ref := r.write(image)
		var failsOn []string
		for _, failure := range r.failures(ref) {
			failsOn = append(failsOn, strings.Split(failure, ":")[0])
		}
		if got := strings.Join(failsOn, " "); got != tc.failsOn {
			t.Errorf("%s: podman fails under %q, want %q", name, got, tc.failsOn)
		}
		if verdict := r.verify(ref); verdict.Code != 3*min(1, len(failsOn)) {
			t.Errorf("%s: verify exits %d\n%s%s", name, verdict.Code, verdict.Stdout, verdict.Stderr)
		}
	}
}

func TestVerifyRunDownloadsEachLayerOnce(t *testing.T) {
	sh, registry := rig.NewShell(t), kit.Serve(t, &kit.Registry{})
	sh.Run("rtk-inject", "add", busybox(sh, "base", nil), registry.Ref("app:1"))
	registry.Requests()
	want(t, sh.Try("rtk-inject", "verify", "--run", registry.Ref("app:1")), 0, "rewrite and read work")
	requests := registry.Requests()
	for _, layer := range registry.Get("app:1").Manifest().Layers {
		if downloads := kit.Matching(requests, "^GET .*"+layer.Digest.String()); len(downloads) != 1 {
			t.Errorf("%s was downloaded %d times", layer.Digest, len(downloads))
		}
	}
}
