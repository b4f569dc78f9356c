// Package container adds rtk to container images.
//
// Call [Add] to write an image's twin, which is the image plus rtk with nothing
// else changed, and [Check] to prove that an image is one. They do what
// `rtk-inject add` and `rtk-inject verify` do. A twin depends only on its base's
// bytes and the [Options].
//
// Beneath them is [Injector], for programs that patch many images or bring
// their own stores.
package container

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Injector adds one release of rtk to any number of images, and shares the
// work between them. It is safe for concurrent use.
type Injector struct {
	rtk       *verify.Release
	opts      Options
	extras    *extras.Set
	layers    *layer.Cache
	documents flight.Group[v1.Hash, []byte]
	gzipped   flight.Group[v1.Hash, gzippedLayer]
}

// New is [Open] without a context.
func New(rtk *verify.Release, opts Options) (*Injector, error) {
	return Open(context.Background(), rtk, opts)
}

// Open returns an Injector, if opts are valid. It hashes the local files that
// opts.Extras name, which must not change afterwards.
func Open(ctx context.Context, rtk *verify.Release, opts Options) (*Injector, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	set, err := opts.Extras.open(ctx, rtk, opts.Created)
	if err != nil {
		return nil, err
	}
	opts.Unsupported = cmp.Or(opts.Unsupported, Drop)
	opts.Env, opts.Labels = slices.Clone(opts.Env), maps.Clone(opts.Labels)
	layers := &layer.Cache{Dir: opts.CacheDir, Shared: opts.Scans}
	return &Injector{rtk: rtk, opts: opts, extras: set, layers: layers}, nil
}

// With returns an Injector for another rtk, with the same options and local files.
func (in *Injector) With(rtk *verify.Release) *Injector {
	return &Injector{rtk: rtk, opts: in.opts, extras: in.extras.With(rtk), layers: in.layers}
}

// Status says what Add did.
type Status string

// The outcomes of Add.
const (
	Created   Status = "created"
	Updated   Status = "updated"
	Unchanged Status = "unchanged"
	Planned   Status = "planned" // a dry run would have written it
)

// Result is a twin.
type Result struct {
	// Image reads new content from memory, and the rest from the base's store.
	// After Inject, its Source is a *store.Overlay.
	Image store.Image
	// Base is the image that the twin was asked for.
	Base store.Image
	// Platforms have rtk, in the order of the index.
	Platforms []v1.Platform
	// Warnings are for the user, in full sentences.
	Warnings []string
	// Notices are the Warnings as errors, for [errors.Is] and [errors.As].
	Notices []error
	// Reference names the twin in its store. The function Add sets it.
	Reference string
	// Scanned is the size of the layers that the function Add read to scan them.
	Scanned int64
	// Provenance is set if AddOptions.Provenance asks for it.
	Provenance []byte
	// Status and Targets are set by Add. Targets are in the job's order.
	Status  Status
	Targets []Target

	foundAt string // the name that had the twin already, if Add did not make it
}

// warn adds the notices that the result does not have yet.
func (r *Result) warn(notices ...error) {
	for _, notice := range notices {
		if !slices.Contains(r.Warnings, notice.Error()) {
			r.Warnings, r.Notices = append(r.Warnings, notice.Error()), append(r.Notices, notice)
		}
	}
}

// Record is what a twin's labels say about it: the Version and digest (Binary)
// of rtk, the digests of its Base and of the Index that this was found in, and
// the Recipe, which stands for the options. Labels can lie: a Record spares
// work, and proves nothing.
type Record twin.Record
