package clitest

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/cli"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// Served is a running `rtk-inject serve`, and a client of it.
type Served struct {
	T      testing.TB
	URL    string
	Log    *LockedBuffer
	Client *http.Client
	// Stop interrupts it, and returns its exit code.
	Stop func() int
}

// Serve starts `rtk-inject serve` for one upstream, with the stand-ins.
func (c *CLI) Serve(upstream string, args ...string) *Served {
	c.T.Helper()
	return c.ServeAsIs(slices.Concat(c.RTK, []string{"--upstream", upstream}, args)...)
}

// ServeAsIs starts `rtk-inject serve` on a free port, with only the given flags.
func (c *CLI) ServeAsIs(args ...string) *Served {
	c.T.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	s := &Served{T: c.T, Log: &LockedBuffer{}, Client: &http.Client{Transport: &http.Transport{}}}
	stdout, w := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		defer w.Close()
		exited <- cli.Execute(ctx, append([]string{"--cache-dir", c.Cache, "serve", "--listen", "127.0.0.1:0"}, args...), nil, w, s.Log)
	}()
	s.Stop = sync.OnceValue(func() int { cancel(); return <-exited })
	c.T.Cleanup(func() { s.Client.CloseIdleConnections(); s.Stop() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		c.T.Fatalf("serve exited with %d:\n%s", s.Stop(), s.Log)
	}
	s.URL = strings.TrimSpace(line)
	return s
}

// ServedApp starts an upstream that has app:1, and returns that image too.
func ServedApp(t testing.TB) (*CLI, *kit.Server, kit.Content) {
	reg, base := kit.Serve(t, &kit.Registry{}), kit.Image{}.Build()
	reg.Put("app:1", base)
	return New(t), reg, base
}

// ServedTwin is the path of the twin of app:1.
const ServedTwin = "/v2/app/manifests/1" + TwinSuffix

// Reply is an answer of the server, with its body read.
type Reply struct {
	*http.Response
	served *Served
	Data   []byte
	Err    error // of the request, or of reading the body
}

// Open sends a request, with headers as names and values, and reads no body.
func (s *Served) Open(ctx context.Context, method, path string, headers ...string) (*http.Response, error) {
	req := kit.Must(http.NewRequestWithContext(ctx, method, s.URL+path, nil))
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return s.Client.Do(req)
}

// Do sends a request and reads the whole answer.
func (s *Served) Do(method, path string, headers ...string) Reply {
	r := Reply{served: s}
	if r.Response, r.Err = s.Open(s.T.Context(), method, path, headers...); r.Err == nil {
		defer r.Body.Close()
		r.Data, r.Err = io.ReadAll(r.Body)
	}
	return r
}

// Get is Do with the method GET.
func (s *Served) Get(path string, headers ...string) Reply {
	return s.Do(http.MethodGet, path, headers...)
}

// Is requires a status.
func (r Reply) Is(status int) Reply {
	r.served.T.Helper()
	if r.Err != nil {
		r.served.T.Fatalf("%v\n%s", r.Err, r.served.Log)
	} else if r.StatusCode != status {
		r.served.T.Fatalf("%s %s: %s, want %d\n%.500s\n%s", r.Request.Method, r.Request.URL, r.Status, status, r.Data, r.served.Log)
	}
	return r
}

// Refuses requires the spec's error body, with each phrase in its message.
func (r Reply) Refuses(status int, code string, phrases ...string) Reply {
	r.served.T.Helper()
	got := kit.Decode[struct {
		Errors []struct{ Code, Message string }
	}](r.Is(status).Data).Errors
	if len(got) != 1 || got[0].Code != code || r.Header.Get("Content-Type") != "application/json" ||
		slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(got[0].Message, p) }) {
		r.served.T.Fatalf("%s: got %s, want %s with %q", r.Request.URL, r.Data, code, phrases)
	}
	return r
}

// Digest requires a whole manifest or blob under the right digest, and returns that.
func (r Reply) Digest() string {
	r.served.T.Helper()
	digest := kit.Digest(r.Is(http.StatusOK).Data).String()
	if got := r.Header.Get("Docker-Content-Digest"); got != digest {
		r.served.T.Fatalf("%s: the header says %s, and the body is %s", r.Request.URL, got, digest)
	}
	return digest
}

// Pull fetches all of an image or index, and requires HEAD to agree with each GET.
func (s *Served) Pull(repository, id string) kit.Content {
	s.T.Helper()
	c := kit.Content{Blobs: map[v1.Hash][]byte{}}
	fetch := func(kind, id string) v1.Hash {
		path := "/v2/" + repository + "/" + kind + "/" + id
		head, got := s.Do(http.MethodHead, path).Is(http.StatusOK), s.Get(path)
		if digest := got.Digest(); strings.Contains(id, ":") && digest != id {
			s.T.Fatalf("%s is %s", path, digest)
		}
		for _, name := range []string{"Docker-Content-Digest", "Content-Length", "Content-Type"} {
			if head.Header.Get(name) != got.Header.Get(name) || got.Header.Get(name) == "" {
				s.T.Fatalf("%s: %s is %q for HEAD and %q for GET", path, name, head.Header.Get(name), got.Header.Get(name))
			}
		}
		c.Blobs[kit.Digest(got.Data)] = got.Data
		return kit.Digest(got.Data)
	}
	var walk func(id string) v1.Hash
	walk = func(id string) v1.Hash {
		node := kit.Content{Descriptor: v1.Descriptor{Digest: fetch("manifests", id)}, Blobs: c.Blobs}
		for _, child := range node.Children() {
			walk(child.Digest.String())
		}
		if m := node.Manifest(); len(node.Children()) == 0 {
			for _, blob := range append(m.Layers, m.Config) {
				fetch("blobs", blob.Digest.String())
			}
		}
		return node.Digest
	}
	c.Digest = walk(id)
	return c
}

// Metric returns a sample's value, which is zero before it first shows.
func (s *Served) Metric(sample string) int {
	s.T.Helper()
	for line := range bytes.Lines(s.Get("/metrics").Is(http.StatusOK).Data) {
		if value, ok := strings.CutPrefix(string(line), "rtk_inject_"+sample+" "); ok {
			return int(kit.Must(strconv.ParseFloat(strings.TrimSpace(value), 64)))
		}
	}
	return 0
}

// Builds returns how many twins the server has built.
func (s *Served) Builds() int { return s.Metric(`builds_total{result="built"}`) }

// Until polls, for long enough on any machine.
func (s *Served) Until(what string, done func() bool) {
	s.T.Helper()
	for range 3000 {
		if done() {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.T.Fatalf("waited in vain until %s\n%s", what, s.Log)
}

// HoldDownloads keeps upstream from answering downloads of blobs until release.
func HoldDownloads(t testing.TB, reg *kit.Server) (release func()) {
	gate := make(chan struct{})
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/blobs/") {
			select {
			case <-gate:
			case <-t.Context().Done():
			}
		}
		next.ServeHTTP(w, req)
	})
	return sync.OnceFunc(func() { close(gate) })
}
