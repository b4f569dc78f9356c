package cli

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

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// served is a running `rtk-inject serve`, and a client of it.
type served struct {
	t      testing.TB
	url    string
	log    *lockedBuffer
	client *http.Client
	// stop interrupts it, and returns its exit code.
	stop func() int
}

func (c *cli) serve(upstream string, args ...string) *served {
	c.t.Helper()
	return c.serveAsIs(slices.Concat(c.rtk, []string{"--upstream", upstream}, args)...)
}

func (c *cli) serveAsIs(args ...string) *served {
	c.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	s := &served{t: c.t, log: &lockedBuffer{}, client: &http.Client{Transport: &http.Transport{}}}
	stdout, w := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		defer w.Close()
		exited <- Execute(ctx, append([]string{"--cache-dir", c.cache, "serve", "--listen", "127.0.0.1:0"}, args...), nil, w, s.log)
	}()
	s.stop = sync.OnceValue(func() int { cancel(); return <-exited })
	c.t.Cleanup(func() { s.client.CloseIdleConnections(); s.stop() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		c.t.Fatalf("serve exited with %d:\n%s", s.stop(), s.log)
	}
	s.url = strings.TrimSpace(line)
	return s
}

// servedApp starts an upstream that has app:1, and returns that image too.
func servedApp(t testing.TB) (*cli, *kit.Server, kit.Content) {
	reg, base := kit.Serve(t, &kit.Registry{}), kit.Image{}.Build()
	reg.Put("app:1", base)
	return newCLI(t), reg, base
}

const servedTwin = "/v2/app/manifests/1" + twinSuffix

type servedReply struct {
	*http.Response
	s    *served
	body []byte
	err  error // of the request, or of reading the body
}

// open sends a request, with headers as names and values, and reads no body.
func (s *served) open(ctx context.Context, method, path string, headers ...string) (*http.Response, error) {
	req := kit.Must(http.NewRequestWithContext(ctx, method, s.url+path, nil))
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return s.client.Do(req)
}

func (s *served) do(method, path string, headers ...string) servedReply {
	r := servedReply{s: s}
	if r.Response, r.err = s.open(s.t.Context(), method, path, headers...); r.err == nil {
		defer r.Body.Close()
		r.body, r.err = io.ReadAll(r.Body)
	}
	return r
}

func (s *served) get(path string, headers ...string) servedReply {
	return s.do(http.MethodGet, path, headers...)
}

func (r servedReply) is(status int) servedReply {
	r.s.t.Helper()
	if r.err != nil {
		r.s.t.Fatalf("%v\n%s", r.err, r.s.log)
	} else if r.StatusCode != status {
		r.s.t.Fatalf("%s %s: %s, want %d\n%.500s\n%s", r.Request.Method, r.Request.URL, r.Status, status, r.body, r.s.log)
	}
	return r
}

// refuses wants the spec's error body, with each phrase in its message.
func (r servedReply) refuses(status int, code string, phrases ...string) servedReply {
	r.s.t.Helper()
	got := kit.Decode[struct {
		Errors []struct{ Code, Message string }
	}](r.is(status).body).Errors
	if len(got) != 1 || got[0].Code != code || r.Header.Get("Content-Type") != "application/json" ||
		slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(got[0].Message, p) }) {
		r.s.t.Fatalf("%s: got %s, want %s with %q", r.Request.URL, r.body, code, phrases)
	}
	return r
}

// digest wants a whole manifest or blob under the right digest, and returns that.
func (r servedReply) digest() string {
	r.s.t.Helper()
	digest := kit.Digest(r.is(http.StatusOK).body).String()
	if got := r.Header.Get("Docker-Content-Digest"); got != digest {
		r.s.t.Fatalf("%s: the header says %s, and the body is %s", r.Request.URL, got, digest)
	}
	return digest
}

// pull fetches all of an image or index, and wants HEAD to agree with each GET.
func (s *served) pull(repository, id string) kit.Content {
	s.t.Helper()
	c := kit.Content{Blobs: map[v1.Hash][]byte{}}
	fetch := func(kind, id string) v1.Hash {
		path := "/v2/" + repository + "/" + kind + "/" + id
		head, got := s.do(http.MethodHead, path).is(http.StatusOK), s.get(path)
		if digest := got.digest(); strings.Contains(id, ":") && digest != id {
			s.t.Fatalf("%s is %s", path, digest)
		}
		for _, name := range []string{"Docker-Content-Digest", "Content-Length", "Content-Type"} {
			if head.Header.Get(name) != got.Header.Get(name) || got.Header.Get(name) == "" {
				s.t.Fatalf("%s: %s is %q for HEAD and %q for GET", path, name, head.Header.Get(name), got.Header.Get(name))
			}
		}
		c.Blobs[kit.Digest(got.body)] = got.body
		return kit.Digest(got.body)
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

// metric returns a sample's value, which is zero before it first shows.
func (s *served) metric(sample string) int {
	s.t.Helper()
	for line := range bytes.Lines(s.get("/metrics").is(http.StatusOK).body) {
		if value, ok := strings.CutPrefix(string(line), "rtk_inject_"+sample+" "); ok {
			return int(kit.Must(strconv.ParseFloat(strings.TrimSpace(value), 64)))
		}
	}
	return 0
}

func (s *served) builds() int { return s.metric(`builds_total{result="built"}`) }

// until polls, for long enough on any machine.
func (s *served) until(what string, done func() bool) {
	s.t.Helper()
	for range 3000 {
		if done() {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.t.Fatalf("waited in vain until %s\n%s", what, s.log)
}

// holdDownloads keeps upstream from answering downloads of blobs until release.
func holdDownloads(t testing.TB, reg *kit.Server) (release func()) {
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
