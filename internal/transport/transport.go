// Package transport provides the http.RoundTripper that sends all of rtk-inject's
// requests. It retries transient failures, abandons stalled connections, and applies
// the TLS settings of each host.
package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/version"
)

// DefaultStallTimeout is how long a connection may be silent before it is abandoned.
const DefaultStallTimeout = 30 * time.Second

// Options configure a Transport. A host is given as HOST:PORT, or as HOST for any port.
type Options struct {
	CAFiles      []string // added to the system's roots
	InsecureTLS  []string // hosts whose certificates are not checked
	PlainHTTP    []string // hosts to connect to without TLS
	AllowPrivate []string // hosts with a private address that a public registry may redirect to
	StallTimeout time.Duration
	Log          *slog.Logger
	// HTTP1 turns HTTP/2 off. That saves memory, because HTTP/2 buffers up to 4 MiB of
	// each reply that is read slowly.
	HTTP1 bool

	// Dial, Lookup and Proxy replace the network, so that tests can stage any topology.
	Dial   func(ctx context.Context, network, addr string) (net.Conn, error)
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Proxy  func(*http.Request) (*url.URL, error)
}

// Transport is an http.RoundTripper. It is safe for concurrent use.
type Transport struct {
	opts  Options
	roots *x509.CertPool // nil for the system's
	hosts sync.Map       // maps each HOST:PORT to its *host
}

// host is the state that all requests to one HOST:PORT share.
type host struct {
	pools        sync.Map     // maps each referring registry to a func() (*http.Transport, error)
	unresolvable atomic.Bool  // its name does not resolve locally, so only the proxy can reach it
	answered     atomic.Bool  // it has sent at least one reply
	asksCert     atomic.Bool  // it has asked for a client certificate
	pause        atomic.Int64 // the time, in Unix nanoseconds, until which requests wait after a 429
}

// New returns a Transport. It fails if a CA file cannot be read.
func New(opts Options) (*Transport, error) {
	opts.StallTimeout = cmp.Or(opts.StallTimeout, DefaultStallTimeout)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.Lookup == nil {
		opts.Lookup = net.DefaultResolver.LookupNetIP
	}
	if opts.Proxy == nil {
		opts.Proxy = http.ProxyFromEnvironment
	}
	t := &Transport{opts: opts}
	var err error
	if len(opts.CAFiles) > 0 {
		t.roots, err = addRoots(nil, opts.CAFiles)
	}
	return t, err
}

// Log returns the logger, which is never nil.
func (t *Transport) Log() *slog.Logger { return t.opts.Log }

func (t *Transport) host(name string) *host {
	h, _ := t.hosts.LoadOrStore(name, new(host))
	return h.(*host)
}

type bufferKey struct{}

// Buffered returns a context for requests with small replies. Their bodies are read into
// memory, up to the limit, before the round trip returns, so a broken body is retried too.
func Buffered(ctx context.Context, limit int64) context.Context {
	return context.WithValue(ctx, bufferKey{}, limit)
}

// RoundTrip sends a request, and retries it after a transient failure. A request whose
// body is a stream is sent only once, and IsRetryable tells the caller whether to try again.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.roundTrip(req.URL.Host, req)
}

func replayable(req *http.Request) bool { return req.Body == nil || req.GetBody != nil }

// roundTrip is RoundTrip for a request that is made on behalf of a registry. The origin
// is that registry's host, which may differ from the request's.
func (t *Transport) roundTrip(origin string, req *http.Request) (resp *http.Response, err error) {
	if req.URL.Scheme != "https" && !t.AllowsPlain(req.URL.Host) {
		return nil, &NoTLSError{req.URL.Host, fmt.Errorf("refusing plain HTTP to %s", req.URL.Host)}
	}
	if !replayable(req) {
		return t.attempt(origin, req)
	}
	err = t.Retry(req.Context(), req.URL.Host, func() (err error) {
		resp, err = t.attempt(origin, req)
		return err
	})
	_, outage := errors.AsType[*StatusError](err)
	_, spent := errors.AsType[*QuotaError](err)
	if outage && !spent && req.Method == http.MethodHead {
		return nil, t.addReason(origin, req, err)
	}
	return resp, err
}

// addReason repeats a failed HEAD request as a GET, because only a GET's reply has a
// body that explains the failure. It adds that explanation to the error.
func (t *Transport) addReason(origin string, head *http.Request, failure error) error {
	get := head.Clone(head.Context())
	get.Method = http.MethodGet
	resp, err := t.attempt(origin, get)
	if err == nil {
		resp.Body.Close()
	} else if status, ok := errors.AsType[*StatusError](err); ok && len(status.Reasons) > 0 {
		return text.WithLines(failure, "to a GET it answers "+status.Error())
	}
	return failure
}

func (t *Transport) attempt(origin string, req *http.Request) (*http.Response, error) {
	h := t.host(req.URL.Host)
	base, err := t.pool(origin, req.URL.Host)
	if err != nil {
		return nil, err
	}
	if err := h.awaitTurn(req.Context()); err != nil {
		return nil, err
	}
	watch := newWatchdog(req.Context(), t.opts.StallTimeout)
	sent := req.Clone(watch.ctx)
	sent.Header.Set("User-Agent", "rtk-inject/"+version.String())
	if req.GetBody != nil {
		sent.Body, _ = req.GetBody() // it cannot fail, because our replayable bodies are in memory
	}
	if sent.Body != nil && sent.Body != http.NoBody {
		sent.Body = watch.requestBody(sent.Body)
	}

	began := time.Now()
	resp, err := base.RoundTrip(sent)
	if err != nil {
		defer watch.stop()
		return nil, classify(req, watch.explain(err))
	}
	took := time.Since(began).Round(time.Millisecond)
	t.opts.Log.Debug(fmt.Sprintf("%s: %s (%s)", describe(req), &StatusError{Status: resp.StatusCode}, took))
	h.answered.Store(true)
	resp.Request = req
	resp.Body = watch.responseBody(req, resp.Body)

	if err := retryableStatus(resp); err != nil {
		return nil, err
	}
	if limit, ok := req.Context().Value(bufferKey{}).(int64); ok {
		if err := buffer(resp, limit); err != nil {
			return nil, err
		}
	}
	return resp, nil
}

func buffer(resp *http.Response, limit int64) error {
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err == nil && int64(len(data)) > limit {
		err = fmt.Errorf("%s: the reply is over the limit of %d MiB", describe(resp.Request), limit>>20)
	}
	resp.Body = io.NopCloser(bytes.NewReader(data))
	return err
}

// describe names a request without its query or login, which may be secret.
func describe(req *http.Request) string {
	return req.Method + " " + (&url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host, Path: req.URL.Path}).String()
}
