package mirror_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"

	"github.com/rtk-inject/rtk-inject/internal/cli"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// numbered adds the tags 1.0 and up, which name so many distinct images.
func numbered(r *clitest.MirrorRig, tags, images int) *clitest.MirrorRig {
	for i := range tags {
		r.Src.Put(fmt.Sprint("app:1.", i), clitest.MarkedImage(fmt.Sprint(i%images)))
	}
	return r
}

func TestMirrorShardsAtOnceEqualOneRun(t *testing.T) {
	t.Parallel()
	r := numbered(clitest.NewMirrorRig(t, "old-rtk0.1.0"), 40, 15)
	flags := []string{"--json", "--copy-base", "--latest", "30"}
	layout := "oci:" + r.Path("layout")
	alone := r.Mirror(flags...).OK().MirrorResults()
	r.Dst.Empty("app")

	const n = 4
	var shards, toLayout [n]clitest.Outcome
	var wg sync.WaitGroup
	for i := range n {
		flags := append(slices.Clone(flags), "--shard", fmt.Sprintf("%d/%d", i, n))
		wg.Go(func() { shards[i] = r.Mirror(flags...) })
		wg.Go(func() { toLayout[i] = r.WithRTK("mirror", append(flags, r.Src.Ref("app"), layout)...) })
	}
	wg.Wait()

	var together clitest.Outcome
	var sizes []int
	for i := range n {
		together.Stdout += shards[i].OK().Stdout
		sizes = append(sizes, len(shards[i].MirrorResults()))
		toLayout[i].OK()
	}
	if diff := cmp.Diff(alone, together.MirrorResults()); diff != "" {
		t.Errorf("the shards differ from one run:\n%s", diff)
	}
	// Two releases may run side by side, so the split is for good.
	if want := []int{17, 10, 22, 12}; !slices.Equal(sizes, want) {
		t.Errorf("the shards have %v results, want %v", sizes, want)
	}
	r.Mirror(flags[1:]...).OK().Counts("0 0 60 1 0")
	if got := mirroredNames(r.Path("layout")); !slices.Equal(got, r.Dst.Tags("app")) {
		t.Errorf("the layout has %q", got)
	}
}

func TestMirrorKeepsToItsJobs(t *testing.T) {
	t.Parallel()
	const jobs = 3
	r := numbered(clitest.NewMirrorRig(t), 4*jobs, 4*jobs)
	var busy, most atomic.Int32
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	r.Src.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/manifests/") {
			if n := busy.Add(1); n > jobs {
				most.Store(n)
			} else if n == jobs {
				fill()
			}
			select { // hangs unless that many do run at once
			case <-full:
			case <-req.Context().Done():
			}
			time.Sleep(20 * time.Millisecond)
			busy.Add(-1)
		}
		next.ServeHTTP(w, req)
	})

	r.Mirror("--jobs", fmt.Sprint(jobs), "--timeout", "1m").OK()

	if most.Load() > 0 {
		t.Errorf("%d tags were in flight", most.Load())
	}
}

// One worker is told to wait. The others are held until it has heard, and must
// then wait too, though nobody told them.
func TestMirrorSlowsEveryWorkerAfterA429(t *testing.T) {
	t.Parallel()
	r := numbered(clitest.NewMirrorRig(t), 12, 12)
	var stderr clitest.LockedBuffer
	var limited atomic.Pointer[time.Time]
	var early atomic.Int32
	const jobs, wait = 4, 2 * time.Second
	var arrived atomic.Int32
	r.Src.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method == http.MethodHead {
			switch n := arrived.Add(1); {
			case n == jobs:
				limited.Store(new(time.Now()))
				w.Header().Set("Retry-After", fmt.Sprint(wait.Seconds()))
				w.WriteHeader(http.StatusTooManyRequests)
				return
			case n < jobs:
				for !strings.Contains(stderr.String(), "retrying") && req.Context().Err() == nil {
					time.Sleep(time.Millisecond)
				}
			case time.Since(*limited.Load()) < wait:
				early.Add(1)
			}
		}
		next.ServeHTTP(w, req)
	})

	args := slices.Concat([]string{"mirror", r.Src.Ref("app"), r.Dst.Ref("app"), "--cache-dir", r.Cache, "--timeout", "1m", "--jobs", fmt.Sprint(jobs)}, r.RTK)
	if code := cli.Execute(t.Context(), args, nil, io.Discard, &stderr); code != 0 || early.Load() > 0 {
		t.Errorf("exit %d, with %d requests during the pause\n%s", code, early.Load(), stderr.String())
	}
}

func TestMirrorStoppedMidwayIsRunAgain(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			r := clitest.NewMirrorRig(t, "1", "2", "3")
			args := []string{r.Src.Ref("app"), "oci:" + r.Path("layout"), "--jobs", "1"}
			stuck := make(chan struct{})
			last := clitest.MarkedImage("3").Manifest().Layers[1].Digest.Hex
			r.Src.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				if strings.HasSuffix(req.URL.Path, last) {
					close(stuck)
					<-req.Context().Done()
					return
				}
				next.ServeHTTP(w, req)
			})
			cmd := r.Process("mirror", args...)
			var stdout bytes.Buffer
			cmd.Stdout = &stdout
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			<-stuck
			// A kill keeps what has been published by then; an interrupt publishes.
			for deadline := time.Now().Add(20 * time.Second); signal == syscall.SIGKILL && len(mirroredNames(r.Path("layout"))) < 2 && time.Now().Before(deadline); {
				time.Sleep(20 * time.Millisecond)
			}
			_ = cmd.Process.Signal(signal)
			if err := cmd.Wait(); err == nil {
				t.Error("the stopped run succeeded")
			} else if signal == syscall.SIGINT {
				clitest.Outcome{T: t, Stdout: stdout.String()}.Counts("2 0 0 0 0")
			}
			r.Src.Intercept(nil)

			r.WithRTK("mirror", args...).OK().Counts("1 0 2 0 0")
		})
	}
}

func TestMirrorEndsAtAWrongRTK(t *testing.T) {
	t.Parallel()
	r := numbered(clitest.NewMirrorRig(t), 5, 5)
	var downloads atomic.Int32
	releases := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = io.WriteString(w, "not the pinned bytes")
	}))
	releases.Start()

	r.Run("mirror", r.Src.Ref("app"), r.Dst.Ref("app"), "--rtk-url", releases.URL, "--jobs", "1").Exits(3, "checksum mismatch")

	if r.WantNone(r.Dst.Requests(), kit.Writes); downloads.Load() > 2 { // a mismatch gets one more try
		t.Errorf("rtk was downloaded %d times", downloads.Load())
	}
}

func TestMirrorDrawsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	var screen clitest.LockedBuffer
	r.Dst.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		for req.Method == http.MethodPut && strings.HasSuffix(req.URL.Path, "/2"+clitest.TwinSuffix) && !strings.Contains(screen.String(), "1 / 2") && req.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		next.ServeHTTP(w, req)
	})
	cmd := r.Process("mirror", r.Src.Ref("app"), r.Dst.Ref("app"), "--timeout", "20s")
	cmd.Stdin = nil
	terminal := kit.Must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 120}))
	defer terminal.Close()

	_, _ = io.Copy(&screen, terminal) // ends in an error when the process does

	if err := cmd.Wait(); err != nil || !strings.Contains(screen.String(), "CREATED") {
		t.Errorf("%v; the screen had:\n%q", err, screen.String())
	}
}

// BenchmarkMirror runs the command as a process, on tags of distinct images.
func BenchmarkMirror(b *testing.B) {
	for _, size := range []struct {
		tags    int
		latency time.Duration
	}{{100, 30 * time.Millisecond}, {1000, 0}, {10_000, 0}} {
		for _, run := range []string{"first", "again"} {
			b.Run(fmt.Sprintf("%d tags/%s/%s", size.tags, size.latency, run), func(b *testing.B) {
				r := numbered(clitest.NewMirrorRig(b), size.tags, size.tags)
				if run == "again" {
					r.Mirror().OK()
				}
				for _, s := range []*kit.Server{r.Src, r.Dst} {
					s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
						time.Sleep(size.latency)
						next.ServeHTTP(w, req)
					})
				}
				for b.Loop() {
					if r.Anew(); run == "first" {
						r.Dst.Empty("app")
					}
					r.Wait(r.Process("mirror", r.Src.Ref("app"), r.Dst.Ref("app"))).OK()
				}
			})
		}
	}
}

func TestAFirstMirrorReadsItsBaseWhileItLooksUpTags(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2", "3", "4")
	reading := make(chan struct{})
	begin := sync.OnceFunc(func() { close(reading) })
	r.Src.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.Contains(req.URL.Path, "/blobs/") {
			begin()
		} else if strings.HasSuffix(req.URL.Path, "/manifests/4") {
			select { // the run times out if it waits for this look-up
			case <-reading:
			case <-req.Context().Done():
			}
		}
		next.ServeHTTP(w, req)
	})

	r.Mirror("--jobs", "2", "--timeout", "1m").OK().Counts("4 0 0 0 0")

	// Once the destination has twins, a new tag may be an alias, which needs no base.
	r.Src.Put("app:0", clitest.MarkedImage("4"))
	r.Anew()
	r.Mirror("--jobs", "2").OK().Counts("1 0 4 0 0")
	r.WantNone(r.Src.Requests(), "^GET .*/manifests/")
}
