//go:build e2e && bench

package bench

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// meter delays and counts the requests of every proxy that it has started.
type meter struct {
	delay atomic.Int64
	bytes atomic.Int64

	mu    sync.Mutex
	spans []span
}

type span struct{ began, ended time.Time }

// proxy returns the address of a metered way to a registry.
func (m *meter) proxy(t testing.TB, registry string) string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})
	forward.Transport, forward.ErrorLog = &http.Transport{MaxIdleConnsPerHost: 128}, log.New(io.Discard, "", 0)
	// A request counts from its arrival to the reply's headers, which is when
	// a client can act on it.
	server := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		began, each := time.Now(), *forward
		each.ModifyResponse = func(*http.Response) error {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.spans = append(m.spans, span{began, time.Now()})
			return nil
		}
		time.Sleep(time.Duration(m.delay.Load()))
		each.ServeHTTP(w, req)
	}))
	server.Listener = countingListener{server.Listener, &m.bytes}
	server.Start()
	return server.Listener.Addr().String()
}

// take returns the traffic since the last call. Sequential is the longest
// chain of requests that do not overlap.
func (m *meter) take() (requests, sequential int, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slices.SortFunc(m.spans, func(a, b span) int { return a.ended.Compare(b.ended) })
	var free time.Time
	for _, s := range m.spans {
		if s.began.After(free) {
			sequential, free = sequential+1, s.ended
		}
	}
	requests, m.spans = len(m.spans), nil
	return requests, sequential, m.bytes.Swap(0)
}

type countingListener struct {
	net.Listener
	bytes *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return countingConn{conn, l.bytes}, err
}

type countingConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func (c countingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.bytes.Add(int64(n))
	return n, err
}
