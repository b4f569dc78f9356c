// Package serve is a read-only registry in which every image of an upstream
// registry has a twin with rtk.
//
// Call [Listen], then [Server.Serve]. The server keeps its state in a store on disk
// and reads it from there for each request, so restarts and replicas agree.
package serve

import (
	"cmp"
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
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Limits that bound memory. docs/reference/rtk-inject.md lists them.
const (
	maxConnections = 8192
	maxRequests    = 2048
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second

	maxHtpasswdMiB = 4
	maxPEMMiB      = 1 // of the certificate chain, and of its key
)

// Config describes a Server. No field has a default.
type Config struct {
	Address string // HOST:PORT
	// AllowAnonymous admits every client that can reach the address. Without it or
	// HtpasswdFile, the server listens only on loopback, for its own user and root.
	AllowAnonymous bool
	// AllowHosts are further names that the Host header of a request may have.
	AllowHosts []string

	Client *store.Client
	// Upstreams lists the registries to serve, each as [ALIAS=]REGISTRY[/PREFIX]. If Allow has
	// any patterns, only the repositories that match one are served.
	Upstreams, Allow []string
	// RTK is the default release, whose twins appear in tag lists. A client may also ask for a
	// twin with any version whose digests are built in.
	RTK   verify.Options
	Image container.Options
	// SameTag also serves each twin under its base's own tag, without the -rtk suffix.
	SameTag bool
	// CacheRef, unless empty, is the REPO[:TAG] at which scans of layers are shared with other
	// machines.
	CacheRef string
	// CacheMaxSize is the size that RTK.CacheDir is trimmed to after each build.
	CacheMaxSize int64
	StoreDir     string
	// StoreMaxAge, unless zero, is how long the store keeps what nobody uses.
	StoreMaxAge time.Duration
	MaxBuilds   int

	HtpasswdFile, CertFile, KeyFile string

	// TTL is how long a tag's digest is reused before upstream is asked again.
	TTL time.Duration
	// Patience is how long a request waits for a build before it gets 429.
	Patience time.Duration
	// UpstreamTimeout is how long upstream may take to answer a HEAD.
	UpstreamTimeout time.Duration
	// IdleTimeout is how long a client may stay connected without sending or reading.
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

	listener     net.Listener
	hostNames    []string // the names that a Host header may have, or nil for any
	upstreams    *upstreams
	makers       []*maker // for the tags that name a version of rtk
	sameTagMaker *maker   // for plain tags; nil without SameTag
	store        *diskStore
	users        *watched[*users]          // nil without an htpasswd file
	certificate  *watched[tls.Certificate] // nil without TLS
	metrics      *metrics
	pool         *container.Pool
	built        chan struct{} // wakes keepSavingScans

	jobs      jobs
	builds    *buildQueue
	requests  slots
	blobSizes flight.Group[string, int64]
	tagPages  *lru.Cache[tagCursor, tagPage]
}

// slots is a semaphore whose length is the number of slots in use.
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
	// Reading a file can block for ever, if it is a pipe or its mount is dead.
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
	s.hostNames = s.ownHostNames(address)
	s.pool = container.NewPool(container.PoolOptions{Client: s.Client, CacheDir: s.RTK.CacheDir})
	if s.makers, err = s.newMakers(ctx); err != nil {
		return nil, err
	}
	if s.SameTag {
		image := s.Image
		image.KeepPlatforms = true // the base's own tag must still pull on all of its platforms
		if s.sameTagMaker, err = s.newMaker(ctx, s.RTK, image); err != nil {
			return nil, err
		}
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
		s.Log.Warn("passwords will cross the network in the clear, unless a proxy in front has TLS; pass --tls-cert and --tls-key")
	}
	if s.store, err = openStore(s.StoreDir, s.Log); err != nil {
		return nil, fmt.Errorf("cannot open the store: %w; name a writable folder with --store", err)
	}
	if s.listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, fmt.Errorf("cannot listen: %w; choose another address with --listen", err)
	}
	s.URL = scheme + s.listener.Addr().String()
	return s, nil
}

// checkAddress resolves the address to listen on. It refuses one that is open to
// the network without being meant to be, and one that is also an upstream.
func (s *Server) checkAddress() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", s.Address)
	if err != nil || s.Address == "" {
		return nil, fmt.Errorf("cannot listen on %q: --listen takes HOST:PORT, such as 127.0.0.1:5000", s.Address)
	}
	if !address.IP.IsLoopback() && s.HtpasswdFile == "" && !s.AllowAnonymous {
		return nil, fmt.Errorf("%s is not on loopback, so anyone who reaches it could pull with this machine's logins; "+
			"require a login with --htpasswd FILE, or accept that with --allow-anonymous", s.Address)
	}
	for _, host := range s.upstreams.hosts() {
		if strings.Replace(host, "localhost:", "127.0.0.1:", 1) == address.String() {
			return nil, fmt.Errorf("cannot listen on %s: the registry would be its own upstream; choose another address with --listen", address)
		}
	}
	return address, nil
}

func (s *Server) readCertificate() (tls.Certificate, error) {
	chain, chainErr := text.ReadFile(s.CertFile, maxPEMMiB)
	key, keyErr := text.ReadFile(s.KeyFile, maxPEMMiB)
	pair, err := tls.X509KeyPair([]byte(text.Decode(chain)), []byte(text.Decode(key)))
	if err = cmp.Or(chainErr, keyErr, err); err != nil {
		err = fmt.Errorf("load the certificate %s with the key %s: %w", s.CertFile, s.KeyFile, err)
	}
	return pair, err
}

// Serve answers requests until ctx ends, and then lets the requests in flight finish.
func (s *Server) Serve(ctx context.Context) error {
	defer s.listener.Close()
	s.Log.Info("listening", "url", s.URL, "upstreams", s.upstreams.hosts(), "store", s.StoreDir)
	defer s.jobs.open(context.WithoutCancel(ctx))()
	s.pool.FetchScans(s.jobs.ctx)
	s.jobs.background(s.keepSavingScans)
	s.jobs.background(s.store.files.keepSaving)
	if s.StoreMaxAge > 0 {
		s.jobs.background(s.keepSweeping)
	}
	server := &http.Server{
		Handler:        http.HandlerFunc(s.handle),
		ConnContext:    withLocalUser,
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
			pair, _ := s.certificate.get() // during a renewal the files may not match, and this is then the old pair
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
