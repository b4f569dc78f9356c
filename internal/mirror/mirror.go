// Package mirror keeps a twin of every selected tag of whole repositories.
//
// It has no state of its own. A run lists the tags (select.go), asks where each
// one and its twin point (lookup.go), patches each distinct digest (patch.go)
// and then, if asked, removes the twins that have lost their base (prune.go).
package mirror

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

var (
	// ErrOneImage means that a source has a tag or a digest.
	ErrOneImage = errors.New("names one image; name the repository alone")
	// ErrPruneShard means that a shard was asked to prune.
	ErrPruneShard = errors.New("a shard cannot prune, as another may be about to tag what it deletes")
	// ErrNoBase means that pruning would have deleted every twin.
	ErrNoBase = errors.New("has no base tag at all, so every twin would go")
)

// Rule is one source, and where its twins go.
type Rule struct {
	Source, Destination store.Ref
	Filter              Filter
	Image               container.Options

	CopyBase  bool // also copy the untouched tag
	CopyTwins bool // copy a twin that the source has, in place of making it
	NoClobber bool
	Prune     bool
	Verify    bool // write a twin only if it passes Injector.Verify
}

// Options apply to every rule.
type Options struct {
	Client *store.Client
	RTK    *verify.Release
	Jobs   int
	Shard  Shard
	DryRun bool
	Force  bool // as in a container.Job

	// Selected is told how many more outcomes of the kind Twin will come, and
	// Report gets every outcome. No two calls overlap.
	Selected func(rule, tags int)
	Report   func(Outcome)
	// Verified is told of each twin that has passed Rule.Verify.
	Verified func(*container.Result)
}

// Status is what became of a tag or, in a dry run, would.
type Status = container.Status

// The statuses.
const (
	Created   = container.Created
	Updated   = container.Updated
	Unchanged = container.Unchanged

	Skipped Status = "skipped"
	Failed  Status = "failed"
	Pruned  Status = "pruned"
)

// Kind is what an Outcome is about.
type Kind string

// The kinds.
const (
	Twin       Kind = "twin"
	Base       Kind = "base"       // the untouched copy
	Orphan     Kind = "orphan"     // a twin whose base tag is gone
	Repository Kind = "repository" // no one tag: a listing, say
)

// Outcome is one line of the result.
type Outcome struct {
	Rule           int // its index
	Kind           Kind
	Status         Status
	Source, Target store.Ref // Target has no name if a tag was to have no twin
	Digest         v1.Hash
	BaseDigest     v1.Hash
	Platforms      []v1.Platform
	Notices        []error
	Reason         error // why it was skipped, or failed
}

// CheckSource refuses what cannot be the source of a rule.
func CheckSource(ref store.Ref) error {
	if ref.Name != "" || ref.Digest != (v1.Hash{}) {
		return fmt.Errorf("%s %w", ref, ErrOneImage)
	}
	return nil
}

// CheckDestination refuses what cannot be the destination of a rule.
func CheckDestination(ref store.Ref) error {
	switch {
	case ref.Name != "" || ref.Digest != (v1.Hash{}):
		return fmt.Errorf("%s names one image; name the repository alone, as each twin gets the tag of its base", ref)
	case ref.Kind.IsArchive() || ref.Kind == store.Detect && (ref.Location == store.Stdio || oci.ArchiveExtension(ref.Location) != ""):
		return fmt.Errorf("%s is an archive, which cannot be kept up to date; write to a layout, oci:DIR, and pack that with tar", ref)
	}
	return nil
}

// CheckRules returns the first rule that is to prune where it could not see
// every reason for a twin to stay.
func CheckRules(rules []Rule, shard Shard) (index int, err error) {
	for i, rule := range rules {
		if !rule.Prune {
			continue
		} else if shard != (Shard{}) {
			return i, ErrPruneShard
		}
		for _, other := range rules {
			if sameStore(rule.Destination, other.Destination) && !sameStore(rule.Source, other.Source) {
				return i, fmt.Errorf("cannot prune %s, which both %s and %s write to; give each source its own destination",
					rule.Destination, rule.Source, other.Source)
			}
		}
	}
	return 0, nil
}

// sameStore also knows two spellings of a layout that does not exist yet.
func sameStore(a, b store.Ref) bool {
	return a.SameStore(b) || a.Kind != store.Registry && b.Kind != store.Registry && realPath(a.Location) == realPath(b.Location)
}

func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

// run is what all rules share.
type run struct {
	Options
	slots     *semaphore.Weighted
	abort     context.CancelCauseFunc
	reporting sync.Mutex
}

// source is a rule at work.
type source struct {
	Rule
	index    int
	injector *container.Injector
	store    store.Store
	inPlace  bool
	listing  []string
	// names are the store's, by tag. They are nil unless the listing was whole.
	names map[string]string
}

// Run carries out rules that have passed the checks above. A failure of one tag
// or repository is an Outcome; the error is for what ends the whole run.
func Run(ctx context.Context, rules []Rule, opts Options) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &run{Options: opts, slots: semaphore.NewWeighted(int64(opts.Jobs)), abort: abort}

	var destinations []*destination
	injectors := map[string]*container.Injector{} // equal options share their scans
	for i, rule := range rules {
		key := fmt.Sprintf("%#v", rule.Image)
		if injectors[key] == nil {
			var err error
			if injectors[key], err = container.New(opts.RTK, rule.Image); err != nil {
				return err
			}
		}
		s := &source{Rule: rule, index: i, injector: injectors[key], inPlace: sameStore(rule.Source, rule.Destination)}
		at := slices.IndexFunc(destinations, func(d *destination) bool { return sameStore(d.ref, rule.Destination) })
		if at < 0 {
			at, destinations = len(destinations), append(destinations, &destination{run: r, ref: rule.Destination})
		}
		// In the order of the rules, since a login goes to the first registry opened.
		if err := destinations[at].open(ctx, s); err != nil {
			r.fail(ctx, s.outcome(Repository, "", ""), err)
		}
	}

	var g errgroup.Group
	g.SetLimit(opts.Jobs)
	for _, d := range destinations {
		g.Go(func() error { d.mirror(ctx); return nil })
	}
	_ = g.Wait()
	return context.Cause(ctx)
}

func (s *source) outcome(kind Kind, name, target string) Outcome {
	o := Outcome{Rule: s.index, Kind: kind, Source: s.Source, Target: s.Destination}
	o.Source.Name, o.Target.Name = name, target
	return o
}

func (r *run) report(o Outcome) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.Report(o)
}

func (r *run) skip(o Outcome, reason error) {
	o.Status, o.Reason = Skipped, reason
	r.report(o)
}

// fail keeps quiet about what broke only because the run is ending.
func (r *run) fail(ctx context.Context, o Outcome, err error) {
	if errors.Is(err, verify.ErrChecksum) {
		r.abort(err) // every other tag would fetch the same rtk
	}
	if ctx.Err() == nil {
		o.Status, o.Reason = Failed, err
		r.report(o)
	}
}

// each calls work for every item, with at most Jobs calls in the whole run.
func each[T any](ctx context.Context, r *run, items []T, work func(T)) {
	var wg sync.WaitGroup
	for _, item := range items {
		if r.slots.Acquire(ctx, 1) != nil {
			break
		}
		wg.Go(func() { defer r.slots.Release(1); work(item) })
	}
	wg.Wait()
}
