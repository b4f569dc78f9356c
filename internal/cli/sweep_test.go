package cli_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// fault spoils one exchange. Where it may, the seeded source decides whether the
// server acts on the request first.
type fault func(rng *rand.Rand, w http.ResponseWriter, req *http.Request, next http.Handler)

func status(code int) fault {
	return func(rng *rand.Rand, w http.ResponseWriter, req *http.Request, next http.Handler) {
		maybeAct(rng, req, next)
		w.WriteHeader(code)
	}
}

func maybeAct(rng *rand.Rand, req *http.Request, next http.Handler) {
	if rng.IntN(2) == 0 {
		next.ServeHTTP(httptest.NewRecorder(), req)
	}
}

func reset(w http.ResponseWriter) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	_ = conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}

// record lets the server answer, and sends its headers only.
func record(w http.ResponseWriter, req *http.Request, next http.Handler) (status int, body []byte) {
	reply := httptest.NewRecorder()
	next.ServeHTTP(reply, req)
	maps.Copy(w.Header(), reply.Header())
	if req.Method == http.MethodHead {
		return reply.Code, nil
	}
	w.Header().Set("Content-Length", strconv.Itoa(reply.Body.Len()))
	return reply.Code, reply.Body.Bytes()
}

// sendPart sends some of the reply's body, or nothing if it has none.
func sendPart(rng *rand.Rand, w http.ResponseWriter, req *http.Request, next http.Handler) {
	if status, body := record(w, req, next); len(body) > 0 {
		w.WriteHeader(status)
		_, _ = w.Write(body[:rng.IntN(len(body))])
		_ = http.NewResponseController(w).Flush()
	}
}

var faults = map[string]fault{
	"429": status(http.StatusTooManyRequests),
	"500": status(http.StatusInternalServerError),
	"reset": func(rng *rand.Rand, w http.ResponseWriter, req *http.Request, next http.Handler) {
		maybeAct(rng, req, next)
		reset(w)
	},
	"truncation": func(rng *rand.Rand, w http.ResponseWriter, req *http.Request, next http.Handler) {
		sendPart(rng, w, req, next)
		panic(http.ErrAbortHandler)
	},
	"flipped byte": func(rng *rand.Rand, w http.ResponseWriter, req *http.Request, next http.Handler) {
		flip := func(data []byte) []byte {
			if len(data) > 0 {
				data[rng.IntN(len(data))] ^= 1 << rng.IntN(8)
			}
			return data
		}
		sent, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(flip(sent)))
		status, body := record(w, req, next)
		w.WriteHeader(status)
		_, _ = w.Write(flip(body))
	},
	"stall": func(rng *rand.Rand, w http.ResponseWriter, req *http.Request, next http.Handler) {
		if rng.IntN(2) == 0 {
			sendPart(rng, w, req, next)
		}
		_, _ = io.Copy(io.Discard, req.Body) // only then does the server notice a hang-up
		<-req.Context().Done()
	},
}

type scenario struct {
	name         string
	base         kit.Content
	tokens       bool
	sameRegistry bool
}

// trial is one run of a scenario, on servers of its own.
type trial struct {
	*clitest.CLI
	args   []string
	dst    *kit.Server
	before kit.Content

	mu   sync.Mutex
	seen map[string]int
}

var varying = regexp.MustCompile(`uploads/\d+`)

// start calls hit for each request, with a name for it that is the same in every run.
func (s scenario) start(t *testing.T, hit func(request string) fault, rng *rand.Rand) *trial {
	registry := func() *kit.Server {
		if s.tokens {
			return kit.Serve(t, &kit.Registry{Username: "ci", Password: "secret-password", Realm: "/token", AnonymousPull: true})
		}
		return kit.Serve(t, &kit.Registry{})
	}
	src := registry()
	tr := &trial{CLI: &clitest.CLI{T: t, Dir: t.TempDir(), Cache: t.TempDir(), Stdin: []byte("secret-password")}, dst: src, before: kit.Image{Docker: true}.Build(), seen: map[string]int{}}
	if !s.sameRegistry {
		tr.dst = registry()
	}
	src.Put("app:1", s.base)
	tr.dst.Put("twin:1", tr.before)
	tr.args = []string{src.Ref("app:1"), tr.dst.Ref("twin:1"), "--stall-timeout", "1s", "--dst-username", "ci", "--dst-password-stdin"}

	release := releaseHandler(sweepAssets(), io.Discard)
	releases := kit.Serve(t, &kit.Registry{})
	tr.RTK = releaseFlags(t, sweepAssets(), releases)
	for name, server := range map[string]*kit.Server{"src": src, "dst": tr.dst, "release": releases} {
		if name == "dst" && s.sameRegistry {
			continue
		}
		server.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if name == "release" {
				next = release
			}
			request := name + " " + req.Method + " " + varying.ReplaceAllString(req.URL.Path, "uploads/") + req.URL.Query().Get("digest")
			tr.mu.Lock()
			tr.seen[request]++
			request += fmt.Sprint(" #", tr.seen[request])
			tr.mu.Unlock()
			if f := hit(request); f != nil {
				f(rng, w, req, next)
			} else {
				next.ServeHTTP(w, req)
			}
		})
	}
	return tr
}

var sweepAssets = sync.OnceValue(func() map[string][]byte {
	return map[string][]byte{amd64Asset: releaseArchive(kit.ELF{Padding: 300 << 10}), arm64Asset: releaseArchive(kit.ELF{Arch: "arm64"})}
})

func (tr *trial) tag() string { return tr.dst.Get("twin:1").Digest.String() }

// TestFaultSweep spoils each request of a run in turn, in each way, and kills
// runs at random moments. `make soak` runs it on every scenario.
func TestFaultSweep(t *testing.T) {
	t.Parallel()
	image := func(platform string) kit.Content {
		return kit.Image{Platform: platform, Layers: [][]kit.File{kit.UsualLayer(platform), {kit.Program("app", kit.ELF{Padding: 400 << 10}.Bytes())}}}.Build()
	}
	index := kit.Index(nil, image("linux/amd64"), image("linux/arm64"))
	scenarios, kills := []scenario{{"image to another registry, with tokens", image("linux/amd64"), true, false}}, 10
	if os.Getenv("RTK_TEST_SOAK") != "" {
		kills = 50
		scenarios = append(scenarios,
			scenario{"image within a registry", image("linux/amd64"), false, true},
			scenario{"index to another registry", index, false, false},
			scenario{"index to another registry, with tokens", index, true, false},
			scenario{"index within a registry, with tokens", index, true, true})
	}
	seed := kit.Must(strconv.ParseUint(cmp.Or(os.Getenv("RTK_TEST_SEED"), "1"), 10, 64))

	var trials errgroup.Group
	trials.SetLimit(12) // most of a trial is waiting
	var started uint64
	var struck, killed atomic.Int64
	try := func(name string, test func(*testing.T, *rand.Rand)) {
		started++
		rng := rand.New(rand.NewPCG(seed, started))
		trials.Go(func() error { t.Run(name, func(t *testing.T) { test(t, rng) }); return nil })
	}

	for _, s := range scenarios {
		var requests sync.Map
		clean := s.start(t, func(request string) fault { requests.Store(request, true); return nil }, nil)
		want := clean.Add(clean.args...).Digest()
		var names []string
		for request := range requests.Range {
			names = append(names, request.(string))
		}
		slices.Sort(names)

		for _, request := range names {
			for _, kind := range slices.Sorted(maps.Keys(faults)) {
				try(s.name+"/"+kind+" on "+request, func(t *testing.T, rng *rand.Rand) {
					tr := s.start(t, func(r string) fault {
						if r != request {
							return nil
						}
						struck.Add(1)
						return faults[kind]
					}, rng)
					clitest.Same(t, "digest and tag", []string{tr.Add(tr.args...).Digest(), tr.tag()}, []string{want, want})
					clitest.Same(t, "rerun", tr.Add(tr.args...).Digest(), want)
				})
			}
		}
		for range kills {
			try(s.name+"/SIGKILL", func(t *testing.T, rng *rand.Rand) {
				request, delay := names[rng.IntN(len(names))], time.Duration(rng.IntN(3000))*time.Microsecond
				due := make(chan struct{})
				tr := s.start(t, func(r string) fault {
					if r == request {
						close(due)
					}
					return nil
				}, nil)
				if killWhen(tr, due, delay) {
					killed.Add(1)
				}
				if tag := tr.tag(); tag != want && tag != tr.before.Digest.String() {
					t.Errorf("after the kill, the tag is %s", tag)
				}
				clitest.Same(t, "rerun and tag", []string{tr.Add(tr.args...).Digest(), tr.tag()}, []string{want, want})
			})
		}
	}
	_ = trials.Wait()

	// A request can fail to recur, as when two share a token in one run only.
	t.Logf("seed %d: %d trials, in which %d faults and %d kills struck", seed, started, struck.Load(), killed.Load())
	if total := uint64(struck.Load() + killed.Load()); total < started*8/10 {
		t.Errorf("only %d of %d trials met their fault", total, started)
	}
}

// killWhen reports whether the kill came before the run's own end.
func killWhen(tr *trial, due <-chan struct{}, delay time.Duration) bool {
	cmd := tr.Process("add", tr.args...)
	if err := cmd.Start(); err != nil {
		tr.T.Fatal(err)
	}
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	select {
	case <-due:
		time.Sleep(delay)
		_ = cmd.Process.Kill()
		<-ended
		return !cmd.ProcessState.Success()
	case <-ended:
		return false
	}
}
