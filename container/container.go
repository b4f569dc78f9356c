// Package container adds rtk to container images.
//
// A twin is an image plus rtk, with nothing else changed. Its digest depends only
// on the bytes of its base and on the [Options].
//
// Call [Add] to write a twin, and [Check] to prove that an image is one. They do
// what `rtk-inject add` and `rtk-inject verify` do. [AddToImage] and [AddToIndex]
// take and return go-containerregistry's values instead of names. [Remove] gives a
// twin's base back.
//
// A program that patches many images takes an [Injector] from a [Pool], and runs
// a [Job] for each image. [Pool.Describe] and [Pool.Compare] say what an existing
// twin holds, and whether it is current.
package container

import (
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/verify"
)

// An Injector makes twins with one release of rtk and one set of options. Get
// one from [Pool.Injector]. It is safe for concurrent use.
type Injector struct {
	*scanner
	pool   *Pool
	rtk    *verify.Release
	opts   Options
	extras *extras.Set

	hasPolicy bool // the caller chose opts.Unsupported, which is otherwise Drop
	carried   carried
}

// Version returns the version of rtk that the Injector adds.
func (in *Injector) Version() string { return in.rtk.Version() }

// with returns a copy of the Injector whose options have been changed.
func (in *Injector) with(change func(*Options)) *Injector {
	other := *in
	change(&other.opts)
	return &other
}

// keepingPlatforms applies Options.KeepPlatforms: it returns an Injector whose policy
// for unsupported platforms is Keep, unless the caller chose a policy. Use it only for
// an index that has such a platform, so that the option does not change the digests of
// other twins.
func (in *Injector) keepingPlatforms() *Injector {
	if !in.opts.KeepPlatforms || in.hasPolicy {
		return in
	}
	return in.with(func(o *Options) { o.Unsupported = Keep })
}

// Status says what happened to a name in the destination.
type Status string

// The values of Status.
const (
	Created   Status = "created"
	Updated   Status = "updated"
	Unchanged Status = "unchanged"
	Planned   Status = "planned" // a dry run would have written it
)

// Result describes a twin.
type Result struct {
	// Image is the twin. It reads new content from memory, and everything else
	// from the store of its base.
	Image store.Image
	// Base is the image whose twin was asked for.
	Base store.Image
	// Platforms are those that have rtk, in the order of the index.
	Platforms []v1.Platform
	// Notices are warnings for the user. They are errors so that [errors.Is] and
	// [errors.As] can tell them apart.
	Notices []error
	// Status says what happened to the twin as a whole, and Targets says it for each
	// of its names, in the job's order. [Injector.Inject] sets neither.
	Status  Status
	Targets []Target

	// Reference is the twin's full name in its store. Only [Add] sets this field
	// and the next two.
	Reference string
	// Scanned is the compressed size of the layers that were read to scan them.
	Scanned int64
	// Provenance is a SLSA v1 predicate, if AddOptions.Provenance asked for one.
	Provenance []byte

	foundAt   string     // where the destination had the twin already; empty for a new twin
	downloads *downloads // nil if no download is shared
}

// Close stops the uploads that [Injector.Prepare] began, and frees its temporary
// files. It may be called on a nil Result. The results of [Add] are closed already.
func (r *Result) Close() {
	if r != nil {
		r.downloads.close()
	}
}

// warn adds the notices that the result does not have yet.
func (r *Result) warn(notices ...error) {
	for _, notice := range notices {
		if !slices.ContainsFunc(r.Notices, func(had error) bool { return had.Error() == notice.Error() }) {
			r.Notices = append(r.Notices, notice)
		}
	}
}
