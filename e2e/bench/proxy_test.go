//go:build e2e && bench

package bench

import (
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const user, password = "bench", "bench"

// meter delays and counts the requests of every proxy that it has started.
type meter struct {
	link

	mu    sync.Mutex
	spans []span
}

// span lasts from a request's arrival to the reply's headers, which is when a
// client can act on it.
type span struct {
	began, ended time.Time
	line         string
}

// proxy returns the address of a metered way to a registry.
func (m *meter) proxy(t testing.TB, registry string) string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})
	forward.Transport, forward.ErrorLog = &http.Transport{MaxIdleConnsPerHost: 128}, log.New(io.Discard, "", 0)
	forward.BufferPool = buffers{&sync.Pool{New: func() any { return new([packet]byte) }}}
	server := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s := m.setting.Load()
		w = &timedWriter{ResponseWriter: w, meter: m, began: time.Now(), req: req}
		time.Sleep(s.delay)
		if !s.tokens || admit(w, req) {
			forward.ServeHTTP(w, req)
		}
	}))
	server.Listener = linkListener{server.Listener, &m.link}
	server.Start()
	return server.Listener.Addr().String()
}

// buffers keeps the proxy's own cost low, as it shares its cores with the tools.
type buffers struct{ pool *sync.Pool }

func (b buffers) Get() []byte  { return b.pool.Get().(*[packet]byte)[:] }
func (b buffers) Put(p []byte) { b.pool.Put((*[packet]byte)(p)) }

type timedWriter struct {
	http.ResponseWriter
	meter *meter
	began time.Time
	req   *http.Request
}

func (w *timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *timedWriter) WriteHeader(status int) {
	w.meter.mu.Lock()
	w.meter.spans = append(w.meter.spans, span{w.began, time.Now(), fmt.Sprintf("%d %s %.110s", status, w.req.Method, w.req.URL)})
	w.meter.mu.Unlock()
	w.ResponseWriter.WriteHeader(status)
}

var repositoryPath = regexp.MustCompile(`^/v2/(.+)/(?:manifests|blobs|tags|referrers)/`)

// admit is token auth, and answers any request that may not go on to the
// registry. A token spells its scopes, and is not signed: what is measured is
// the round trips that it costs a client.
func admit(w http.ResponseWriter, req *http.Request) bool {
	query := req.URL.Query()
	if req.URL.Path == "/token" {
		if u, p, _ := req.BasicAuth(); u != user || p != password {
			w.WriteHeader(http.StatusUnauthorized)
			return false
		}
		w.WriteHeader(http.StatusOK)
		token := hex.EncodeToString([]byte("token " + strings.Join(query["scope"], " ")))
		_, _ = w.Write(kit.JSON(kit.Object{"token": token, "expires_in": 300}))
		return false
	}
	token, _ := hex.DecodeString(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
	may := func(action, repository string) bool {
		return slices.ContainsFunc(strings.Fields(string(token)), func(scope string) bool {
			actions, ok := strings.CutPrefix(scope, "repository:"+repository+":")
			return ok && strings.Contains(actions, action)
		})
	}
	challenge, allowed := fmt.Sprintf(`Bearer realm="http://%s/token",service="bench"`, req.Host), len(token) > 0
	if match := repositoryPath.FindStringSubmatch(req.URL.Path); match != nil {
		action := "push"
		if req.Method == http.MethodGet || req.Method == http.MethodHead {
			action = "pull"
		}
		challenge, allowed = challenge+fmt.Sprintf(`,scope="repository:%s:%s"`, match[1], action), may(action, match[1])
	}
	if !allowed {
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
	} else if query.Has("from") && !may("pull", query.Get("from")) {
		req.URL.RawQuery = "" // the mount becomes an upload
	}
	return allowed
}

// traffic is what one run asked of the network.
type traffic struct {
	spans    []span
	down, up int64
}

// take returns the traffic since the last call.
func (m *meter) take() traffic {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := traffic{m.spans, m.down.bytes.Swap(0), m.up.bytes.Swap(0)}
	slices.SortFunc(t.spans, func(a, b span) int { return a.ended.Compare(b.ended) })
	m.spans = nil
	return t
}

// sequential returns the length of the longest chain of requests that do not overlap.
func (t traffic) sequential() (n int) {
	var free time.Time
	for _, s := range t.spans {
		if s.began.After(free) {
			n, free = n+1, s.ended
		}
	}
	return n
}
