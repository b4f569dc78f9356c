package cli_test

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// on intercepts the requests whose "METHOD /path?query" has all the parts: the
// first so many, or every one if times is 0.
func on(reg *kit.Server, times int32, f kit.Interceptor, parts ...string) *atomic.Int32 {
	var hits atomic.Int32
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		for _, part := range parts {
			if !strings.Contains(req.Method+" "+req.URL.RequestURI(), part) {
				next.ServeHTTP(w, req)
				return
			}
		}
		if n := hits.Add(1); times == 0 || n <= times {
			f(w, req, next)
		} else {
			next.ServeHTTP(w, req)
		}
	})
	return &hits
}

func answer(code int, headers ...string) kit.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
	}
}

func hang(_ http.ResponseWriter, req *http.Request, _ http.Handler) { <-req.Context().Done() }

func largeBase() (base kit.Content, layer string) {
	base = kit.Image{Layers: [][]kit.File{append(kit.UsualLayer(""), kit.Program("big", kit.ELF{Padding: 2 << 20}.Bytes()))}}.Build()
	return base, base.Manifest().Layers[0].Digest.String()
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build())
	on(reg, 1, answer(http.StatusTooManyRequests, "Retry-After", "1"), "PUT", "manifests")
	c.Add(reg.Ref("app:1")).OK("429 Too Many Requests; retrying in 1s")

	hits := on(reg, 0, answer(http.StatusTooManyRequests, "Retry-After", time.Now().Add(6*time.Hour).UTC().Format(http.TimeFormat)), "manifests/1", "rtk")
	c.Add(reg.Ref("app:1")).Exits(1, "asks for a wait of")
	clitest.Same(t, "requests", hits.Load(), 1)
}

func TestNothingHangs(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build())
	on(reg, 0, hang, "GET", "blobs")
	c.Add(reg.Ref("app:1"), "--stall-timeout", "200ms").Exits(1, "stalled for 200ms", "--stall-timeout")
	c.Add(reg.Ref("app:1"), "--timeout", "200ms").Exits(1, "timed out after 200ms")

	hits := on(reg, 0, func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		http.Redirect(w, req, req.URL.Path, http.StatusFound)
	}, "GET", "blobs")
	c.Add(reg.Ref("app:1")).Exits(1, "10 redirects")
	clitest.Same(t, "hops", hits.Load(), 10)

	closed := kit.Must(net.Listen("tcp", "127.0.0.1:0"))
	closed.Close()
	c.Add(closed.Addr().String()+"/app:1").Exits(1, "refused", "3 attempts")
}

func TestALocalNameOffersThePipe(t *testing.T) {
	t.Parallel()
	// A broken client certificate makes the pull fail before any port is dialled.
	c := clitest.New(t)
	c.Write(".docker/certs.d/localhost/client.cert", nil)
	c.AddWithEnv([]string{"HOME=" + c.Dir}, localName).Exits(1, "podman save localhost/my-image:1.0 | rtk-inject add - - | podman load")
}

func TestBrokenDownloadsResume(t *testing.T) {
	t.Parallel()
	base, layer := largeBase()
	for _, ranges := range []bool{true, false} {
		c, reg := clitest.New(t), clitest.ServeBase(t, base)
		var resumed atomic.Int32
		hits := on(reg, 0, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if req.Header.Get("Range") == "" {
				status, body := record(w, req, next)
				w.WriteHeader(status)
				_, _ = w.Write(body[:len(body)/2])
				panic(http.ErrAbortHandler)
			}
			if resumed.Add(1); !ranges {
				req.Header.Del("Range")
			}
			next.ServeHTTP(w, req)
		}, "GET", layer)
		c.Add(reg.Ref("app:1")).OK()
		clitest.Same(t, "downloads, and those by range", []int32{hits.Load(), resumed.Load()}, []int32{2, 1})
	}
}

func TestAPushSurvives(t *testing.T) {
	t.Parallel()
	base, _ := largeBase()
	for name, arrange := range map[string]func(*kit.Server) *atomic.Int32{
		"a restart, which also expires the token": func(reg *kit.Server) *atomic.Int32 {
			return on(reg, 1, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				reg.Restart()
				next.ServeHTTP(w, req)
			}, "PUT", "uploads")
		},
		"losing the blobs": func(reg *kit.Server) *atomic.Int32 {
			return on(reg, 1, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				reg.Empty("copy")
				next.ServeHTTP(w, req)
			}, "PUT", "manifests")
		},
		"a mount refused with 400": func(reg *kit.Server) *atomic.Int32 { return on(reg, 0, answer(http.StatusBadRequest), "mount=") },
		"a mount refused with 401": func(reg *kit.Server) *atomic.Int32 { return on(reg, 0, answer(http.StatusUnauthorized), "mount=") },
		"a mount ignored": func(reg *kit.Server) *atomic.Int32 {
			return on(reg, 0, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				req.URL.RawQuery = ""
				next.ServeHTTP(w, req)
			}, "mount=")
		},
		"403 for what is missing": func(reg *kit.Server) *atomic.Int32 { return on(reg, 0, answer(http.StatusForbidden), "HEAD /v2/copy") },
		"HEAD without headers":    func(reg *kit.Server) *atomic.Int32 { return on(reg, 0, answer(http.StatusOK), "HEAD /v2/app") },
		"parameters in Content-Type": func(reg *kit.Server) *atomic.Int32 {
			return on(reg, 0, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				status, body := record(w, req, next)
				w.Header().Set("Content-Type", w.Header().Get("Content-Type")+"; charset=utf-8")
				w.WriteHeader(status)
				_, _ = w.Write(body)
			}, "app/manifests")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{Username: "ci", Password: secret, Realm: "/token", AnonymousPull: true})
			reg.Put("app:1", base)
			hits := arrange(reg)
			c.Stdin = []byte(secret)
			digest := c.Add("--dst-username", "ci", "--dst-password-stdin", reg.Ref("app:1"), reg.Ref("copy:1")).Digest()
			clitest.Same(t, "tag, and whether the fault struck", []any{reg.Get("copy:1").Digest.String(), hits.Load() > 0}, []any{digest, true})
		})
	}
}

func TestATokenServices404IsNotAMissingTag(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), lockedRegistry(t, "/token")
	on(reg, 0, answer(http.StatusNotFound), "/token")
	c.Add(reg.Ref("team/app:1")).Exits(1, "get a token from")
}

func TestImmutableTags(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{Immutable: true})
	reg.Put("app:1", kit.Image{}.Build())
	digest := c.Add(reg.Ref("app:1")).Digest()
	c.Add(reg.Ref("app:1")).OK("unchanged")

	// As if another run had written the same image since we looked.
	on(reg, 1, answer(http.StatusNotFound), "HEAD", clitest.TwinSuffix)
	clitest.Same(t, "a race to the same digest", c.Add(reg.Ref("app:1")).Digest(), digest)

	other := c.Add(reg.Ref("app:1"), "--label", "a=b", "--dry-run").Digest()
	c.Add(reg.Ref("app:1"), "--label", "a=b").Exits(1, "conflict", digest, other)
}

func TestContentThatDoesNotMatchStopsTheRun(t *testing.T) {
	t.Parallel()
	base, layer := largeBase()
	for _, part := range []string{base.Digest.String(), base.Manifest().Config.Digest.String(), layer} {
		for _, flags := range [][]string{nil, {"--no-scan"}} {
			c, src, dst := clitest.New(t), clitest.ServeBase(t, base), kit.Serve(t, &kit.Registry{})
			on(src, 0, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				faults["flipped byte"](rand.New(rand.NewPCG(1, 1)), w, req, next)
			}, "GET", part)
			for _, to := range []string{dst.Ref("app"), c.Path("layout"), c.Path("out.tar"), "-"} {
				out := c.Add(append(flags, src.Ref("app:1"), to)...).Exits(1, "corrupt", part)
				clitest.Same(t, "an index in the stream", strings.Contains(out.Stdout, "index.json"), false)
			}
			clitest.Same(t, "tags", len(dst.Tags("app")), 0)
			clitest.Same(t, "files", append(kit.Must(filepath.Glob(c.Path("layout/index.json"))), kit.Must(filepath.Glob(c.Path("*out.tar*")))...), nil)
		}
	}
}

func TestSignalsStopARunAndCleanUp(t *testing.T) {
	t.Parallel()
	base, layer := largeBase()
	for signal, dst := range map[syscall.Signal]string{syscall.SIGINT: "./out/a.tar", syscall.SIGTERM: "oci:out"} {
		c, reg := clitest.New(t), clitest.ServeBase(t, base)
		clitest.Same(t, "folder", os.Mkdir(c.Path("out"), 0o755), nil)
		underWay := make(chan struct{})
		on(reg, 1, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			sendPart(rand.New(rand.NewPCG(1, 1)), w, req, next)
			close(underWay)
			hang(w, req, next)
		}, "GET", layer)

		var stderr bytes.Buffer
		cmd := c.Process("add", "--no-scan", "--stall-timeout", "1h", reg.Ref("app:1"), dst)
		cmd.Stderr = &stderr
		clitest.Same(t, "start", cmd.Start(), nil)
		<-underWay
		clitest.Same(t, "signal", cmd.Process.Signal(signal), nil)
		_ = cmd.Wait()

		clitest.Outcome{T: t, Args: cmd.Args, Code: cmd.ProcessState.ExitCode(), Stdout: "", Stderr: stderr.String()}.Exits(1, "interrupted")
		clitest.Same(t, "temporary files", kit.Must(filepath.Glob(c.Path("out/.*"))), nil)
		clitest.Same(t, "results", kit.Must(filepath.Glob(c.Path("out/[ai]*"))), nil)
	}
}

func TestTheCacheOnlyEverCostsTime(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	reg := clitest.ServeBase(t, kit.Image{Layers: [][]kit.File{{kit.Dir("usr/local").With(0o2775, 0, 50)}}}.Build())
	c.RTK, _, _ = serveRelease(t, map[string][]byte{amd64Asset: releaseArchive(kit.ELF{})})
	args := []string{"--dry-run", reg.Ref("app:1")}

	outcomes := make([]clitest.Outcome, 8)
	var processes sync.WaitGroup
	for i := range outcomes {
		processes.Go(func() { outcomes[i] = c.Wait(c.Process("add", args...)) })
	}
	processes.Wait()
	want := outcomes[0].Digest()
	for _, o := range outcomes {
		clitest.Same(t, "side by side", o.Digest(), want)
	}

	for name, damage := range map[string]func([]byte) []byte{
		"half-written": func(b []byte) []byte { return b[:len(b)/2] },
		"empty":        func([]byte) []byte { return nil },
		"a flipped bit": func(b []byte) []byte {
			b[len(b)*2/3] ^= 1
			return b
		},
	} {
		entries := 0
		_ = filepath.WalkDir(c.Cache, func(path string, d fs.DirEntry, _ error) error {
			if d.IsDir() {
				return nil
			}
			entries++
			return os.WriteFile(path, damage(kit.Must(os.ReadFile(path))), 0o600)
		})
		clitest.Same(t, name, []any{c.Add(args...).Digest(), entries}, []any{want, 9})
		reg.Requests()
		c.Add(args...).OK()
		clitest.Same(t, name+": downloads once rebuilt", kit.Matching(reg.Requests(), "^GET"), []string{})
	}

	c.Cache = c.Write("a-file", nil) + "/cache" // not even root can write there
	clitest.Same(t, "unwritable", c.Add(args...).Digest(), want)
}
