// Package serve is a read-only registry in which every image of an upstream
// registry has a twin with rtk.
//
// Call [Listen], then [Server.Serve]. All that outlives a request is in the
// store on disk and is read from there each time, so restarts and replicas agree.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/net/netutil"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Limits that bound memory. docs/serve.md lists them.
const (
	maxConnections = 8192
	maxRequests    = 2048
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
)

// Config describes a Server. Only the files and Allow may be left out.
type Config struct {
	Address string // HOST:PORT
	// AllowAnonymous lets a server off loopback do without HtpasswdFile.
	AllowAnonymous bool

	Client *store.Client
	// Upstreams are each [ALIAS=]REGISTRY[/PREFIX]. With any patterns in Allow,
	// only the repositories that match one are served.
	Upstreams, Allow []string
	// RTK is the release whose twins a tag list shows. A tag may name any pinned one.
	RTK   verify.Options
	Image container.Options
	// SameTag gives a twin under its base's own tag too.
	SameTag bool
	// CacheRef, as REPO[:TAG], keeps scans in a registry too. It may be empty.
	CacheRef string
	// CacheMaxSize is what RTK.CacheDir is trimmed to after each build.
	CacheMaxSize int64
	StoreDir     string
	// StoreMaxAge, unless zero, is how long the store keeps what nobody uses.
	StoreMaxAge time.Duration
	MaxBuilds   int

	HtpasswdFile, CertFile, KeyFile string

	// TTL is how long upstream's word on a tag is taken for true.
	TTL time.Duration
	// Patience is how long a request waits before it is told to come again.
	Patience time.Duration
	// UpstreamTimeout is how long upstream may take to answer a HEAD.
	UpstreamTimeout time.Duration
	// IdleTimeout is how long a client may neither ask nor read.
	IdleTimeout time.Duration
	// ShutdownTimeout is how long requests in flight get to finish.
	ShutdownTimeout time.Duration

	Log *slog.Logger
	// Explain adds the caller's advice to an error that is logged or sent.
	Explain func(error) error
}

// Server is the registry.
type Server struct {
	Config
	URL string

	listener    net.Listener
	upstreams   *upstreams
	makers      []*maker
	store       *diskStore
	users       *watched[*users]          // nil if anyone may pull
	certificate *watched[tls.Certificate] // nil without TLS
	metrics     *metrics
	pool        *container.Pool
	built       chan struct{} // wakes keepSavingScans

	jobs      jobs
	builds    *buildQueue
	requests  slots
	blobSizes flight.Group[string, int64]
	tagPages  *lru.Cache[tagCursor, tagPage]
}

// slots bounds how much of something runs at once.
type slots chan struct{}

func (s slots) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s slots) release() { <-s }

// Listen reads the files that config names, opens the store and binds the address.
func Listen(ctx context.Context, config Config) (*Server, error) {
	// A file may be a pipe, or on a dead mount.
	return flight.AwaitValue(ctx, func() (*Server, error) { return listen(ctx, config) })
}

func listen(ctx context.Context, config Config) (s *Server, err error) {
	s = &Server{Config: config, requests: make(slots, maxRequests), built: make(chan struct{}, 1)}
	s.blobSizes.Remember = 8192
	s.tagPages, _ = lru.New[tagCursor, tagPage](64) // fails only on a size below 1
	if s.upstreams, err = newUpstreams(ctx, s.Client, s.Upstreams, s.Allow); err != nil {
		return nil, ConfigError{err}
	}
	s.builds = newBuildQueue(s.MaxBuilds, s.upstreams.hosts(), s.UpstreamTimeout/3)
	s.metrics = newMetrics(s)
	address, err := s.checkAddress()
	if err != nil {
		return nil, ConfigError{err}
	}
	s.pool = container.NewPool(container.PoolOptions{Client: s.Client, CacheDir: s.RTK.CacheDir})
	if s.makers, err = s.newMakers(ctx); err != nil {
		return nil, err
	}
	if s.HtpasswdFile != "" {
		if s.users, err = watch(s.Log, s.readHtpasswd, s.HtpasswdFile); err != nil {
			return nil, err
		}
	}
	scheme := "http://"
	if s.CertFile != "" {
		scheme = "https://"
		if s.certificate, err = watch(s.Log, s.readCertificate, s.CertFile, s.KeyFile); err != nil {
			return nil, err
		}
	} else if s.users != nil && !address.IP.IsLoopback() {
		s.Log.Warn(s.Explain(ErrCleartext).Error())
	}
	if s.store, err = openStore(s.StoreDir); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrStore, err)
	}
	if s.listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrAddress, err)
	}
	s.URL = scheme + s.listener.Addr().String()
	return s, nil
}

// checkAddress judges what will really be bound, whatever it is called.
func (s *Server) checkAddress() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", s.Address)
	if err != nil || s.Address == "" {
		return nil, fmt.Errorf("%w on %q: want HOST:PORT, such as 127.0.0.1:5000", ErrAddress, s.Address)
	}
	if !address.IP.IsLoopback() && s.HtpasswdFile == "" && !s.AllowAnonymous {
		return nil, fmt.Errorf("%s %w", s.Address, ErrOpenToAll)
	}
	for _, host := range s.upstreams.hosts() {
		if strings.Replace(host, "localhost:", "127.0.0.1:", 1) == address.String() {
			return nil, fmt.Errorf("%w on %s: the registry would be its own upstream", ErrAddress, address)
		}
	}
	return address, nil
}

func (s *Server) readCertificate() (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
	if err != nil {
		err = fmt.Errorf("load the certificate %s with the key %s: %w", s.CertFile, s.KeyFile, err)
	}
	return pair, err
}

// Serve answers until ctx ends, and then lets the requests in flight finish.
func (s *Server) Serve(ctx context.Context) error {
	defer s.listener.Close()
	s.Log.Info("listening", "url", s.URL, "upstreams", s.upstreams.hosts(), "store", s.StoreDir)
	defer s.jobs.open(context.WithoutCancel(ctx))()
	s.pool.FetchScans(s.jobs.ctx)
	s.jobs.background(s.keepSavingScans)
	if s.StoreMaxAge > 0 {
		s.jobs.background(s.keepSweeping)
	}
	server := &http.Server{
		Handler:        http.HandlerFunc(s.handle),
		ReadTimeout:    min(headerTimeout, s.IdleTimeout), // no request has a body
		IdleTimeout:    s.IdleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		HTTP2:          &http.HTTP2Config{WriteByteTimeout: s.IdleTimeout},
		ErrorLog:       slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	l := netutil.LimitListener(s.listener, maxConnections)
	failed := make(chan error, 1)
	go func() {
		if s.certificate == nil {
			failed <- server.Serve(l)
			return
		}
		server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, _ := s.certificate.get() // half-way through a renewal, the old pair will do
			return &pair, nil
		}}
		failed <- server.ServeTLS(l, "", "")
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	s.Log.Info("shutting down", "requests", len(s.requests))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.ShutdownTimeout)
	defer cancel()
	err := server.Shutdown(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		s.Log.Warn("cutting off unfinished requests", "requests", len(s.requests))
		return server.Close()
	}
	s.saveScans(ctx)
	return err
}
