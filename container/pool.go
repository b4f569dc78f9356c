package container

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/verify"
)

// PoolOptions configure a [Pool].
type PoolOptions struct {
	// Client downloads rtk and tools, and reaches the registries that keep scans.
	// It is required.
	Client *store.Client
	// CacheDir keeps downloads, manifests, scans and the compressed rtk between
	// runs. If it is empty, nothing is kept on disk.
	CacheDir string
	// ReadOnly makes [Pool.SaveScans] write nothing, as in a dry run.
	ReadOnly bool
}

// A Pool holds everything that Injectors can share: the releases of rtk, the
// tools, the scans of layers and the compressed layers. An [Injector] itself is
// small, so a program may have many. A Pool is safe for concurrent use.
type Pool struct {
	opts PoolOptions

	injectors flight.Group[string, *Injector]
	releases  flight.Group[string, *verify.Release]
	extras    flight.Group[string, *extras.Set]
	documents flight.Group[v1.Hash, *document] // the manifests and configs that were read lately
	gzipped   flight.Group[v1.Hash, gzippedLayer]
	layers    rootfs.Cache

	mu       sync.Mutex
	scanners map[string]*scanner // keyed by the REPO[:TAG] of the shared scan cache, or "" for none
}

// NewPool returns an empty Pool. It makes no request.
func NewPool(opts PoolOptions) *Pool {
	p := &Pool{opts: opts, scanners: map[string]*scanner{}}
	p.layers.Dir = opts.CacheDir
	p.injectors.Remember = math.MaxInt
	return p
}

// Injector returns the Injector for one release of rtk and one set of options. It
// hashes the local files that they name, which must not change afterwards, and
// makes no request. The download of rtk uses the Pool's client and cache, unless
// rtk names its own.
//
// If cacheRef is not empty, it is a REPO[:TAG] in which the scans of layers are
// shared with other machines. See [Pool.SaveScans].
func (p *Pool) Injector(ctx context.Context, rtk verify.Options, opts Options, cacheRef string) (*Injector, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	scanner, err := p.scanner(cacheRef)
	if err != nil {
		return nil, err
	}
	release, err := p.release(ctx, rtk)
	if err != nil {
		return nil, err
	}
	set, err := p.extras.Do(ctx, fmt.Sprintf("%#v", opts.Extras), func() (*extras.Set, error) {
		return opts.Extras.open(ctx, release, time.Time{})
	})
	if err != nil {
		return nil, err
	}
	return p.injectors.Do(ctx, fmt.Sprintf("%p %q %#v", release, cacheRef, opts), func() (*Injector, error) {
		in := &Injector{pool: p, scanner: scanner, rtk: release, opts: opts, extras: set.With(release).Dated(opts.Created)}
		in.opts.Env, in.opts.Labels = slices.Clone(opts.Env), maps.Clone(opts.Labels)
		in.opts.Unsupported, in.hasPolicy = cmp.Or(opts.Unsupported, Drop), opts.Unsupported != ""
		return in, nil
	})
}

// release opens each release of rtk once.
func (p *Pool) release(ctx context.Context, rtk verify.Options) (_ *verify.Release, err error) {
	if rtk.Version, err = verify.ParseVersion(rtk.Version); err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%p %q", rtk.Client, []any{rtk.Version, rtk.Files, rtk.SHA256, rtk.ChecksumFiles, rtk.BaseURL, rtk.CacheDir})
	rtk.CacheDir, rtk.Client = cmp.Or(rtk.CacheDir, p.opts.CacheDir), cmp.Or(rtk.Client, p.opts.Client.HTTP())
	return p.releases.Do(ctx, key, func() (*verify.Release, error) { return verify.Open(rtk) })
}

func (p *Pool) cache() cache.Dir { return cache.Dir(p.opts.CacheDir) }
