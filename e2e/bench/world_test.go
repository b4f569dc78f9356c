//go:build e2e && bench

package bench

import (
	"encoding/base64"
	"fmt"
	"math"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// world is two real registries behind metered proxies, and what goes into them.
type world struct {
	*rig.Shell
	report
	meter        meter
	first, other string // the proxies
	storage      string // the first registry's

	runs   int // of every job, if not 0
	shrink int // divides counts and sizes, to try the benchmark itself

	serial      int
	large       map[int]string
	debian      func() layer
	application func() []layer
}

func newWorld(b *testing.B) *world {
	w := &world{Shell: rig.NewShell(b), large: map[int]string{}, runs: knob(b, "RUNS"), shrink: max(1, knob(b, "SHRINK"))}
	w.meter.setting.Store(&local)
	return w
}

// startRegistries sets up what every row needs, except those of the hook.
func (w *world) startRegistries(b *testing.B) {
	w.UsePodman()
	direct := w.Registry()
	w.storage = w.Path("registry-" + direct + "/docker/registry/v2")
	w.first, w.other = w.meter.proxy(b, direct), w.meter.proxy(b, w.Registry())
	w.debian = sync.OnceValue(func() layer { return w.debianLayer("", math.MaxInt) })
	w.application = sync.OnceValue(w.applicationLayers)

	w.Script(fmt.Sprintf(`mkdir -p root/usr/local/bin && cp %s root/usr/local/bin/rtk
		tar -C root -cf layer.tar usr && gzip --keep layer.tar
		regctl registry set --tls disabled --skip-check %s`, rig.RTK(b), w.first))
	login := kit.Object{"auth": base64.StdEncoding.EncodeToString([]byte(user + ":" + password))}
	w.Write(".docker/config.json", string(kit.JSON(kit.Object{"auths": kit.Object{w.first: login, w.other: login}})))
}

// knob returns the number in a variable, or 0 if it is not set.
func knob(b *testing.B, name string) int {
	value := os.Getenv(name)
	n, err := strconv.Atoi(value)
	if value != "" && (err != nil || n < 1) {
		b.Fatalf("%s takes a number from 1, not %q", name, value)
	}
	return n
}

// fresh returns a name that no run has used.
func (w *world) fresh(kind string) string {
	w.serial++
	return fmt.Sprint(kind, w.serial)
}

func (w *world) must(err error) {
	if err != nil {
		w.T.Fatal(err)
	}
}

// run runs a command off the clock, and returns it.
func (w *world) run(command []string) []string {
	w.Run(command[0], command[1:]...)
	return command
}

const (
	ours   = "rtk-inject"
	suffix = "-rtk0.50.0"
)

// cold is a command of ours on a machine that has never run it.
func (w *world) cold(args ...string) []string {
	return append([]string{ours, "--cache-dir", w.fresh("cache")}, args...)
}

func warm(args ...string) []string { return append([]string{ours, "--cache-dir", "cache"}, args...) }

func crane(layer, src, dst string) []string {
	return []string{"crane", "mutate", "--append", layer, "--env", "RTK_TELEMETRY_DISABLED=1", "--tag", dst, src}
}

// craneBeside writes the twin beside its base, from a layer gzipped beforehand.
func craneBeside(base string) []string { return crane("layer.tar.gz", base, base+suffix) }

// eightCranes runs crane for each line of a file, which stands for ITEM. The
// registry now and then refuses one of several that upload the same blob.
func eightCranes(file, src, dst string) []string {
	each := []string{"xargs", "--arg-file", file, "-P", "8", "-I", "ITEM", "sh", "-c", `"$@" || "$@"`, "retry"}
	return append(each, crane("layer.tar.gz", src, dst)...)
}

// buildah starts from empty storage, as it would in a CI job.
func (w *world) buildah(src, dst string) []string {
	w.Script("buildah rm --all >/dev/null && buildah rmi --all --force >/dev/null")
	return []string{"sh", "-ec", `c=$(buildah from --quiet --tls-verify=false "$0")
		buildah copy --quiet "$c" root/usr/local/bin/rtk /usr/local/bin/rtk
		buildah config --env RTK_TELEMETRY_DISABLED=1 "$c"
		buildah commit --quiet "$c" twin
		buildah push --quiet --tls-verify=false twin "$1"`, src, dst}
}
