// Package mirror keeps a twin of every selected tag of whole repositories.
//
// A run lists the tags (select.go), asks where each tag and its twin point
// (lookup.go), and gives each distinct digest to a container.Job (patch.go). If
// asked, it then deletes the twins that are no longer wanted (cleanup.go). The only
// state between runs is the record that --prune keeps in the destination (record.go).
package mirror

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Options apply to every rule.
type Options struct {
	Client *store.Client
	RTK    verify.Options // each rule has its own Version, and may have its own SHA256
	Jobs   int
	Shard  Shard
	// DryRun writes nothing, and Force rebuilds current twins and replaces other images. See
	// container.Job.
	DryRun, Force bool

	// Selected is called with the number of tags that a rule has selected, each of
	// which gets one Outcome of the kind Twin. Report is called with every Outcome.
	// Calls to these two never overlap.
	Selected func(rule, tags int)
	Report   func(Outcome)
	// Verified is called with each twin that has passed Rule.Verify.
	Verified func(*container.Result)
	// Warn is called when a scan cache or the record of --prune cannot be used or
	// updated, and when --retire leaves the twins of another variant.
	Warn func(error)
	// Scanned is called at the end with the total size of the layers that were read to scan them.
	Scanned func(size int64)
}

// run holds the state of one call of Run, which all of its rules share.
type run struct {
	Options
	rules     []Rule
	slots     *semaphore.Weighted // limits the work in flight to Jobs
	abort     context.CancelCauseFunc
	reporting sync.Mutex

	pool  *container.Pool
	local map[store.Ref]store.Store // the open layouts and archives, which several rules may read
}

// Run carries out rules that have passed CheckRules. The failure of one tag or
// repository is reported as an Outcome. Run returns an error only if the whole run had to stop.
func Run(ctx context.Context, rules []Rule, opts Options) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &run{
		Options: opts, rules: rules, slots: semaphore.NewWeighted(int64(opts.Jobs)), abort: abort,
		pool:  container.NewPool(container.PoolOptions{Client: opts.Client, CacheDir: opts.RTK.CacheDir, ReadOnly: opts.DryRun}),
		local: map[store.Ref]store.Store{},
	}
	defer func() {
		for _, s := range r.local {
			s.Close()
		}
	}()
	sources := make([]*source, len(rules))
	for i, rule := range rules {
		sources[i] = &source{Rule: rule, index: i, dry: opts.DryRun || rule.Check}
		if err := r.openInjector(ctx, sources[i]); err != nil {
			return err
		}
	}
	destinations := r.open(ctx, sources)
	r.holdDownloads(destinations)
	r.pool.FetchScans(ctx)
	var g errgroup.Group
	g.SetLimit(opts.Jobs)
	for i, d := range destinations {
		destinations[i] = nil // so that it is freed when it is done
		g.Go(func() error {
			defer close(d.done)
			d.mirror(ctx)
			for _, release := range d.holds {
				release()
			}
			return nil
		})
	}
	_ = g.Wait()
	if ctx.Err() == nil {
		for _, err := range r.pool.SaveScans(ctx) {
			r.Warn(err)
		}
		r.Scanned(r.pool.Scanned())
	}
	return context.Cause(ctx)
}

// open opens every source and destination, and groups the rules by their destination. It opens
// them in the order of the rules, because a login from the command line is used for the first
// registry that is opened.
func (r *run) open(ctx context.Context, sources []*source) (destinations []*destination) {
	byID := map[storeID]*destination{}
	for _, s := range sources {
		if ctx.Err() != nil {
			break
		}
		to := storeIDOf(s.Destination)
		s.storeID = storeIDOf(s.Source)
		s.inPlace = s.storeID == to
		s.recordedName = recordedName(s.Source, s.inPlace)
		if byID[to] == nil {
			byID[to] = &destination{run: r, ref: s.Destination, position: len(destinations), done: make(chan struct{})}
			destinations = append(destinations, byID[to])
		}
		if earlier := byID[s.storeID]; earlier != nil && earlier.position < byID[to].position {
			s.written = earlier.done
		}
		if err := byID[to].open(ctx, s); err != nil {
			byID[to].fail(ctx, s.outcome(Repository, "", ""), err)
		}
	}
	return destinations
}

// holdDownloads tells the client to keep the layers that it downloads from a source until that
// source's rules are done, if they are likely to be read again. That is so if several rules
// read the source, or if a hook or a copy may need further files from a layer that several
// images share.
func (r *run) holdDownloads(destinations []*destination) {
	readers := map[storeID]int{}
	for _, rule := range r.rules {
		readers[storeIDOf(rule.Source)]++
	}
	for _, d := range destinations {
		for _, s := range d.sources {
			readsFiles := len(s.Image.Extras.Hooks)+len(s.Image.Extras.Copies) > 0
			if s.Source.Kind == store.Registry && (readers[s.storeID] > 1 || readsFiles) {
				d.holds = append(d.holds, r.Client.Hold(s.Source))
			}
		}
	}
}

func (r *run) openInjector(ctx context.Context, s *source) (err error) {
	rtk := r.RTK
	rtk.Version = s.RTKVersion
	if s.RTKSHA256 != nil {
		rtk.SHA256 = s.RTKSHA256
	}
	image := s.Image
	image.KeepPlatforms = s.SameTag
	s.injector, err = r.pool.Injector(ctx, rtk, image, s.CacheRef)
	return err
}

func (r *run) openSource(ctx context.Context, ref store.Ref) (store.Store, error) {
	if s := r.local[ref]; s != nil {
		return s, nil
	}
	s, err := r.Client.Source(ctx, ref)
	if err == nil && ref.Kind != store.Registry {
		r.local[ref] = s
	}
	return s, err
}

// forEach runs work on the items in parallel. All its calls in a run share the limit of Options.Jobs.
func forEach[T any](ctx context.Context, r *run, items []T, work func(T)) {
	var wg sync.WaitGroup
	for _, item := range items {
		if r.slots.Acquire(ctx, 1) != nil {
			break
		}
		wg.Go(func() { defer r.slots.Release(1); work(item) })
	}
	wg.Wait()
}

// forAll runs work on the items in parallel, as forEach does, and stops at the first error.
func forAll[T any](ctx context.Context, r *run, items []T, work func(context.Context, T) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	forEach(ctx, r, items, func(item T) {
		if err := work(ctx, item); err != nil {
			stop(err)
		}
	})
	return context.Cause(ctx)
}

// destination is one repository or layout, with every source that writes to it.
type destination struct {
	*run
	ref      store.Ref
	position int           // among the destinations, which start in this order
	done     chan struct{} // closed when all its work has ended
	sources  []*source
	store    store.Store
	writer   *store.Writer
	holds    []func() // each releases the downloads from one source

	uncommitted uncommitted
	incomplete  atomic.Bool                     // some tag or listing has failed
	attached    sync.Map                        // the attachments that a task is already copying
	present     flight.Group[v1.Hash, struct{}] // the blobs that checkBlobs has found
}

// open opens a source and adds it to this destination. The first call opens the destination
// too.
func (d *destination) open(ctx context.Context, s *source) (err error) {
	if d.store == nil {
		if d.store, err = d.Client.Destination(ctx, d.ref, store.Layout); err != nil {
			return err
		}
		d.writer = store.NewWriter(d.store)
	}
	if err := CheckDestination(d.store.Ref()); err != nil {
		return err // a bare path turned out to be a file
	}
	// A layout shows only what it held when it was opened. If an earlier rule writes to this
	// one, leave it for awaitSources to open later.
	if s.written == nil || s.Source.Kind == store.Registry {
		if s.store, err = d.openSource(ctx, s.Source); err != nil {
			return err
		}
		s.Source = s.store.Ref()
	}
	s.Destination = d.store.Ref()
	d.sources = append(d.sources, s)
	return nil
}

// awaitSources waits for the earlier rules that write to this destination's sources,
// and then opens the layouts among those. The caller must call closeAll.
func (d *destination) awaitSources(ctx context.Context) (closeAll func()) {
	var opened []store.Store
	d.sources = slices.DeleteFunc(d.sources, func(s *source) bool {
		if s.written != nil {
			<-s.written
		}
		if s.store != nil {
			return false
		}
		var err error
		if s.store, err = d.Client.Source(ctx, s.Source); err != nil {
			d.fail(ctx, s.outcome(Repository, "", ""), err)
			return true
		}
		s.Source, opened = s.store.Ref(), append(opened, s.store)
		return false
	})
	return func() {
		for _, s := range opened {
			s.Close()
		}
	}
}

// mirror selects the tags of this destination's sources, writes their twins, and then deletes
// those that --prune and --retire select.
func (d *destination) mirror(ctx context.Context) {
	if d.store == nil {
		return
	}
	defer d.store.Close()
	defer d.awaitSources(ctx)()
	if len(d.sources) == 0 {
		return
	}

	if !slices.ContainsFunc(d.sources, func(s *source) bool { return !s.dry }) {
		ctx = registry.ReadOnly(ctx)
	}

	tasks := d.selectTasks(ctx)
	d.commitWhile(ctx, d.store, func() { d.runTasks(ctx, tasks) })
	if ctx.Err() == nil {
		d.cleanUp(ctx, tasks)
	}
}
