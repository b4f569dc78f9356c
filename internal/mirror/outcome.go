package mirror

import (
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Status says what happened to a tag or, in a dry run, what would happen.
type Status = container.Status

// The values of Status.
const (
	Created   = container.Created
	Updated   = container.Updated
	Unchanged = container.Unchanged

	Skipped Status = "skipped"
	Failed  Status = "failed"
	Pruned  Status = "pruned"
	Retired Status = "retired"
)

// Kind says what sort of thing an Outcome describes.
type Kind string

// The values of Kind.
const (
	Twin        Kind = "twin"
	Base        Kind = "base"        // the untouched copy that --copy-base makes
	Orphan      Kind = "orphan"      // a twin whose base tag is gone
	Predecessor Kind = "predecessor" // a twin with a version of rtk that is being retired
	Attachment  Kind = "attachment"  // a signature or the like; BaseDigest is what it refers to
	Repository  Kind = "repository"  // a whole repository, as when its listing fails
)

// Outcome says what a run did with one tag, attachment or repository.
type Outcome struct {
	Rule           int // the index of the rule
	Kind           Kind
	Status         Status
	Planned        bool      // nothing was written, and Status is what a run would do
	Source, Target store.Ref // Target has no Name if the source's tag gets no twin
	Digest         v1.Hash
	BaseDigest     v1.Hash
	AttachedTo     string // for an attachment, the tag of its image, if that is known
	Platforms      []v1.Platform
	Notices        []error
	Reason         error // why it was skipped or failed, or is out of date
}

// Subject returns the name that the outcome is about: its target, or its source if there is no target.
func (o Outcome) Subject() store.Ref {
	if o.Target.Name == "" && o.Target.Digest == (v1.Hash{}) {
		return o.Source
	}
	return o.Target
}

func (s *source) outcome(kind Kind, name, target string) Outcome {
	o := Outcome{Rule: s.index, Kind: kind, Planned: s.dry, Source: s.ref(name), Target: s.Destination}
	o.Target.Name = target
	return o
}

func (d *destination) report(o Outcome) {
	if o.Status == Failed && o.Kind != Orphan && o.Kind != Predecessor {
		d.incomplete.Store(true)
	}
	d.reporting.Lock()
	defer d.reporting.Unlock()
	d.Report(o)
}

func (d *destination) skip(o Outcome, reason error) {
	o.Status, o.Reason = Skipped, reason
	d.report(o)
}

// fail reports an outcome as failed, unless the run has been cancelled, which is then the
// likely cause. A wrong checksum of rtk stops the whole run.
func (d *destination) fail(ctx context.Context, o Outcome, err error) {
	if errors.Is(err, verify.ErrChecksum) {
		d.abort(err) // every other tag would fetch the same rtk
	}
	if ctx.Err() == nil {
		o.Status, o.Reason = Failed, err
		d.report(o)
	}
}

// warn reports a problem that does not change the result, unless the run is ending anyway.
func (r *run) warn(ctx context.Context, err error) {
	if ctx.Err() == nil {
		r.Warn(err)
	}
}
