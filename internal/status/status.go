// Package status lists the twins in repositories and layouts, and says of each
// whether it is still the current twin of its base.
//
// [Run] reads the labels of every tag (survey.go), works out which tag each twin
// was made from (base.go), and leaves the verdict to [container.Pool.Compare]. It
// reads manifests and configs, and writes to no store.
package status

import (
	"context"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// State says whether a twin is up to date with its base.
type State string

// The values of State.
const (
	Edited   State = "edited"   // it is no longer its base plus what its labels say
	Stale    State = "stale"    // its base has moved
	Orphaned State = "orphaned" // its base's tag is gone
	Current  State = "current"
)

// States has every State, with the most urgent first.
var States = []State{Edited, Stale, Orphaned, Current}

// Target is a repository, layout or archive to list.
type Target struct {
	// Ref is the store. If it has a name or a digest, only that image is listed.
	Ref store.Ref
	// Rules name the sources in which bases are looked for. Without any, they are
	// looked for in the target itself.
	Rules []mirror.Rule
	// Configured means that the names come from a mirror config. A store that does
	// not exist then counts as empty, where otherwise it is taken for a typo.
	Configured bool
}

// Twin is one name of a twin.
type Twin struct {
	container.Description
	Ref    store.Ref
	Digest v1.Hash
	State  State
	// Reason explains any State but Current.
	Reason string
	// BaseRef is the name under which the base was found. It is zero if there is none.
	BaseRef store.Ref
	// Rule is the rule whose source has the base. It is nil if the base is in the target.
	Rule *mirror.Rule
	// Selected means that Rule selects the base, so that a run of mirror would
	// write its twin. It is set only for a stale or edited twin.
	Selected bool
}

// Options configure [Run]. No two calls of the callbacks overlap.
type Options struct {
	Client   *store.Client
	CacheDir string
	// Jobs is how many images are looked up or read at once.
	Jobs int

	// Found gets each twin, in no particular order.
	Found func(Twin)
	// BuiltOnTwin gets each image that has a twin's labels only because it was built on one.
	BuiltOnTwin func(store.Ref)
	// Failed gets each store or name that could not be read. The run goes on.
	Failed func(store.Ref, error)
	// Progress is told how many names have been examined, of how many listed so far.
	Progress func(done, listed int)
}

// run holds the state of one call of Run, which all of its targets share.
type run struct {
	Options
	pool  *container.Pool
	slots chan struct{}

	mu           sync.Mutex // guards the callbacks and the counts
	done, listed int

	// Layouts and archives are read once, however many targets name them.
	opening sync.Mutex
	local   map[store.Ref]store.Store
}

// Run lists the twins in the targets. It fails only if the context ends.
func Run(ctx context.Context, targets []Target, opts Options) error {
	r := &run{
		Options: opts, slots: make(chan struct{}, opts.Jobs), local: map[store.Ref]store.Store{},
		pool: container.NewPool(container.PoolOptions{Client: opts.Client, CacheDir: opts.CacheDir, ReadOnly: true}),
	}
	defer func() {
		for _, s := range r.local {
			s.Close()
		}
	}()
	each(r, targets, func(target Target) {
		if ctx.Err() == nil {
			r.fail(ctx, target.Ref, r.survey(registry.ReadOnly(ctx), target))
		}
	})
	return context.Cause(ctx)
}

// each runs work on the items in parallel.
func each[T any](r *run, items []T, work func(T)) {
	_ = flight.Each(context.Background(), items, r.Jobs, func(_ context.Context, item T) error {
		work(item)
		return nil
	})
}

// limited calls a function that reads from a store. It first waits until fewer than
// Options.Jobs such calls are running.
func limited[T any](ctx context.Context, r *run, read func() (T, error)) (zero T, _ error) {
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
		return read()
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// report calls a function with the run's lock held, so that the callbacks in Options never
// overlap.
func (r *run) report(call func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call()
}

// fail reports an error, unless it is nil or the whole run has been stopped.
func (r *run) fail(ctx context.Context, ref store.Ref, err error) {
	if err != nil && ctx.Err() == nil {
		r.report(func() { r.Failed(ref, err) })
	}
}

func (r *run) advance(done, listed int) {
	r.report(func() {
		r.done, r.listed = r.done+done, r.listed+listed
		r.Progress(r.done, r.listed)
	})
}

// open opens a store to read. In a registry, a target gets the destination's login
// and a source gets the source's, as they do in mirror.
func (r *run) open(ctx context.Context, ref store.Ref, isTarget bool) (store.Store, error) {
	ref = store.Ref{Kind: ref.Kind, Location: ref.Location}
	if ref.Kind == store.Registry && isTarget {
		return r.Client.Destination(ctx, ref, store.Layout)
	} else if ref.Kind == store.Registry {
		return r.Client.Source(ctx, ref)
	}
	r.opening.Lock()
	defer r.opening.Unlock()
	if s := r.local[ref]; s != nil {
		return s, nil
	}
	s, err := r.Client.Source(ctx, ref)
	if err == nil {
		r.local[ref] = s
	}
	return s, err
}
