package cli_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// Adds, a pruning mirror and rivals for one new tag all write one destination at
// once, while disks fill, processes are killed and the network fails. Whatever a
// command reported as written must be there afterwards, whole.
func TestNothingReportedIsLost(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.Atoi(cmp.Or(os.Getenv("RTK_TEST_SEEDS"), "3"))
	for _, kind := range []string{"layout", "archive", "registry"} {
		for seed := range uint64(seeds) {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) { newContention(t, kind, seed).run() })
		}
	}
}

// contention is one round. The seed decides the faults, and the scheduler the order.
type contention struct {
	*clitest.MirrorRig
	kind, out string
	faulty    bool // seed 0 has no faults, so there everything must succeed

	mu      sync.Mutex
	random  *rand.Rand
	written map[string][]string // by tag, the digests that were reported
}

func newContention(t *testing.T, kind string, seed uint64) *contention {
	r := clitest.NewMirrorRig(t, "stays", "goes", "goes-too")
	dst := map[string]string{"layout": "oci:" + r.Path("out"), "archive": "oci-archive:" + r.Path("out.tar.gz"), "registry": r.Dst.Ref("app")}
	return &contention{
		MirrorRig: r, kind: kind, out: dst[kind], faulty: seed > 0,
		random: rand.New(rand.NewPCG(seed, uint64(len(kind)))), written: map[string][]string{},
	}
}

func (c *contention) run() {
	for _, tag := range []string{"stays", "goes", "goes-too"} {
		c.Add(c.Src.Ref("app:"+tag), c.out+":"+tag+clitest.TwinSuffix).OK()
	}
	c.written["earlier"] = []string{c.Add(c.Src.Ref("app:stays"), c.out+":earlier", "--env", "A=1").Digest()}
	c.Src.Put("other:goes", clitest.MarkedImage("goes"))
	c.Src.Untag("app:goes")
	c.Src.Untag("app:goes-too")
	c.Src.Put("app:new", clitest.MarkedImage("new"))

	var actors []func()
	for i := range 3 {
		own := fmt.Sprint("n=", i)
		actors = append(actors, c.adder("app:new", fmt.Sprint("own", i), "--label", own), c.adder("app:stays", "contested", "--env", own, "--no-clobber"))
	}
	if c.kind != "registry" { // there, a tag on an orphan's digest may fall into the stated window
		actors = append(actors, c.adder("other:goes", "rescued"))
	}
	if c.kind != "archive" { // mirror writes none
		actors = append(actors, c.mirrorer(), c.mirrorer())
	}
	c.Src.Intercept(c.disturb)
	c.Dst.Intercept(c.disturb)
	var wg sync.WaitGroup
	for _, act := range actors {
		wg.Go(act)
	}
	wg.Wait()
	c.Src.Intercept(nil)
	c.Dst.Intercept(nil)
	c.check()
}

func (c *contention) check() {
	if winners := len(c.written["contested"]); winners > 1 && c.kind != "registry" || winners == 0 && !c.faulty {
		c.T.Errorf("%d of the rivals got the tag", winners)
	}
	for tag, digests := range c.written {
		// A registry's window lets the last of several rivals win, even one that saw no reply.
		if tag == "contested" && c.kind == "registry" {
			c.WithRTK("verify", c.out+":"+tag).OK()
			continue
		}
		image := c.copyOut(tag)
		for _, digest := range digests {
			clitest.Same(c.T, tag, image.Digest.String(), digest)
		}
	}
	if _, kept := c.written["stays"+clitest.TwinSuffix]; !kept {
		c.copyOut("stays" + clitest.TwinSuffix)
	}
	if !c.faulty && c.kind != "archive" {
		c.WithRTK("verify", c.out+":goes-too"+clitest.TwinSuffix).Exits(1)
	}
}

// copyOut reads all of a tag, each part against its digest.
func (c *contention) copyOut(tag string) v1.Descriptor {
	ctx, client := c.T.Context(), kit.Must(store.NewClient(store.Options{}))
	selected, err := client.Select(ctx, kit.Must(store.ParseRef(c.out+":"+tag)))
	if err != nil {
		c.T.Fatal(err)
	}
	defer selected.Close()
	image, err := selected.One(ctx)
	if err == nil {
		sink := kit.Must(client.Destination(ctx, store.Ref{Kind: store.Layout, Location: c.T.TempDir()}, store.Layout))
		err = store.NewWriter(sink).Write(ctx, image, tag)
	}
	if err != nil {
		c.T.Fatalf("%s: %v", tag, err)
	}
	return image.Descriptor
}

func (c *contention) adder(src, tag string, flags ...string) func() {
	run := c.actor("add", append(flags, c.Src.Ref(src), c.out+":"+tag)...)
	return func() {
		if out := run(); out.Code == 0 {
			c.report(tag, out.Digest())
		}
	}
}

func (c *contention) mirrorer() func() {
	run := c.actor("mirror", c.Src.Ref("app"), c.out, "--prune", "--prune-unrecorded", "--json")
	return func() {
		for _, r := range run().MirrorResults() {
			if slices.Contains([]string{"created", "updated", "unchanged"}, string(r.Status)) {
				c.report(r.Reference[strings.LastIndex(r.Reference, ":")+1:], r.Digest)
			}
		}
	}
}

func (c *contention) report(tag, digest string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.written[tag] = append(c.written[tag], digest)
}

// actor draws a process's fault now, and returns what runs it.
func (c *contention) actor(command string, args ...string) func() clitest.Outcome {
	cmd := c.Process(command, args...)
	switch fault := c.draw(10); fault {
	case 1:
		c.Under("ulimit -f 2", cmd) // stands in for a full disk
	case 2:
		cmd.Env = append(cmd.Env, "TMPDIR="+c.Path("missing"))
	case 3, 4:
		signal, delay := map[int]string{3: "KILL", 4: "TERM"}[fault], fmt.Sprintf("0.%03d", 20+c.draw(200))
		cmd.Args = append([]string{"timeout", "--signal", signal, delay}, cmd.Args...)
		cmd.Path = kit.Must(exec.LookPath("timeout"))
	}
	return func() clitest.Outcome {
		out := c.Wait(cmd)
		refused := out.Code == 3 && slices.Contains(args, "--no-clobber")
		if !c.faulty && out.Code != 0 && !refused {
			c.T.Errorf("%q: exit %d without a fault\n%s%s", args, out.Code, out.Stdout, out.Stderr)
		}
		return out
	}
}

// draw returns a number below n, and always 0 in a round without faults.
func (c *contention) draw(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.faulty {
		return 0
	}
	return c.random.IntN(n)
}

func (c *contention) disturb(w http.ResponseWriter, req *http.Request, next http.Handler) {
	switch c.draw(60) {
	case 1:
		w.WriteHeader(http.StatusForbidden)
	case 2:
		w.WriteHeader(http.StatusServiceUnavailable)
	case 3:
		panic(http.ErrAbortHandler)
	case 4: // the request takes effect, and its reply is lost
		next.ServeHTTP(httptest.NewRecorder(), req)
		panic(http.ErrAbortHandler)
	default:
		next.ServeHTTP(w, req)
	}
}
