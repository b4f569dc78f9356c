// Package serve is a read-only registry in which every image of an upstream
// registry has a twin with rtk.
//
// All that outlives a request is in the store on disk, and is read from there
// each time. That is what makes restarts and replicas agree.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/rtk-inject/rtk-inject/container"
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

// Config describes a Server. Only the files may be left out.
type Config struct {
	Upstreams *Upstreams
	// Releases are what a suffix may name. Tag lists show the first one's twins.
	Releases []*verify.Release
	Image    container.Options
	// CacheMaxSize is what Image.CacheDir is trimmed to after each build.
	CacheMaxSize int64
	StoreDir     string
	MaxBuilds    int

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
}

// Server is the registry.
type Server struct {
	Config
	makers      []*maker
	store       *diskStore
	users       *watched[*users]          // nil if anyone may pull
	certificate *watched[tls.Certificate] // nil without TLS
	metrics     *metrics

	jobs      jobs
	builds    slots
	requests  slots
	blobSizes flight.Group[string, int64]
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

// New reads the files that config names, and opens the store. It uses no network.
func New(config Config) (s *Server, err error) {
	s = &Server{Config: config, builds: make(slots, config.MaxBuilds), requests: make(slots, maxRequests)}
	s.blobSizes.Remember = 8192
	s.metrics = newMetrics(s)
	for _, release := range config.Releases {
		injector, err := container.New(release, config.Image)
		if err != nil {
			return nil, err
		}
		s.makers = append(s.makers, &maker{injector, release.Version(), injector.Key()})
	}
	if config.HtpasswdFile != "" {
		if s.users, err = watch(s.Log, func() (*users, error) { return readHtpasswd(config.HtpasswdFile) }, config.HtpasswdFile); err != nil {
			return nil, err
		}
	}
	if config.CertFile != "" {
		if s.certificate, err = watch(s.Log, s.readCertificate, config.CertFile, config.KeyFile); err != nil {
			return nil, err
		}
	}
	if s.store, err = openStore(config.StoreDir); err != nil {
		return nil, fmt.Errorf("open the store: %w; name a writable folder with --store", err)
	}
	return s, nil
}

func (s *Server) readCertificate() (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
	if err != nil {
		err = fmt.Errorf("load the certificate %s with the key %s: %w", s.CertFile, s.KeyFile, err)
	}
	return pair, err
}

// Serve answers on l until ctx ends, and then lets the requests in flight finish.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	defer s.jobs.open(context.WithoutCancel(ctx))()
	server := &http.Server{
		Handler:        http.HandlerFunc(s.handle),
		ReadTimeout:    min(headerTimeout, s.IdleTimeout), // no request has a body
		IdleTimeout:    s.IdleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		HTTP2:          &http.HTTP2Config{WriteByteTimeout: s.IdleTimeout},
		ErrorLog:       slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	l = netutil.LimitListener(l, maxConnections)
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
	return err
}
