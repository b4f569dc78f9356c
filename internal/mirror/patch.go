package mirror

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
	"github.com/rtk-inject/rtk-inject/layer"
)

// patch gives a twin to tags that share a digest, and copies their base.
func (d *destination) patch(ctx context.Context, aliases []*task) {
	var twins, bases []*transfer
	for _, t := range aliases {
		twins = append(twins, t.twin)
		if t.base != nil {
			bases = append(bases, t.base)
		}
	}
	twins = d.guard(ctx, twins)
	if len(twins) > 0 && !d.giveTwin(ctx, twins) {
		return
	}
	if len(bases) > 0 {
		d.copy(ctx, bases)
	}
}

// giveTwin reports whether the base is an image that could be read.
func (d *destination) giveTwin(ctx context.Context, aliases []*transfer) (readable bool) {
	if aliases[0].carried {
		d.copy(ctx, aliases)
		return true
	} else if aliases[0].Check {
		return d.check(ctx, aliases)
	}
	result, err := d.add(ctx, aliases)
	if err == nil {
		return d.settle(ctx, aliases, result)
	}
	for _, t := range aliases {
		readable = d.unpatched(ctx, t, err)
	}
	return readable
}

// unpatched reports a tag that gets no twin, and whether its base is an image all the same.
func (d *destination) unpatched(ctx context.Context, t *transfer, err error) (readable bool) {
	if !t.cannotBePatched(err) {
		d.fail(ctx, t.outcome(), err)
		return false
	}
	d.skip(t.source.outcome(Twin, t.name, ""), t.skipReason(err))
	return !errors.Is(err, container.ErrNotImage) && !errors.Is(err, errOwnTag)
}

// copy writes one image of the source, untouched, under the name of each alias.
func (d *destination) copy(ctx context.Context, aliases []*transfer) {
	job, release := d.jobFor(aliases)
	defer release()
	result, err := job.Copy(ctx)
	if err != nil {
		for _, t := range aliases {
			d.fail(ctx, t.outcome(), err)
		}
	} else if d.settle(ctx, aliases, result) && aliases[0].CopySignatures {
		d.copyAttachments(ctx, aliases[0])
	}
}

func (d *destination) add(ctx context.Context, aliases []*transfer) (*container.Result, error) {
	first := aliases[0]
	if first.target.Before == nil && d.isOwnTag(ctx, first.tag, first.image) {
		return nil, errOwnTag
	}
	job, release := d.jobFor(aliases)
	defer release()
	job.HoldUploads = first.Verify
	twin, err := first.injector.Prepare(ctx, job)
	if err != nil {
		return nil, err
	}
	defer twin.Close()
	if first.Verify {
		if err := d.verify(ctx, first.source, twin); err != nil {
			return nil, err
		}
	}
	return twin, job.Publish(ctx, twin)
}

// jobFor borrows idle slots until release, to write the aliases side by side.
func (d *destination) jobFor(aliases []*transfer) (job container.Job, release func()) {
	job = d.job(aliases[0].source)
	job.Base = aliases[0].image
	for _, t := range aliases {
		job.Targets = append(job.Targets, t.target)
	}
	job.Parallel = 1
	for job.Parallel < len(aliases) && d.slots.TryAcquire(1) {
		job.Parallel++
	}
	return job, func() { d.slots.Release(int64(job.Parallel - 1)) }
}

// settle reports what a job did for each alias, and whether any got the image.
func (d *destination) settle(ctx context.Context, aliases []*transfer, result *container.Result) (ok bool) {
	for i, t := range aliases {
		o, target := t.outcome(), result.Targets[i]
		if target.Err != nil {
			d.fail(ctx, o, target.Err)
			continue
		}
		t.made, t.succeeded, ok = result.Image.Descriptor.Digest, true, true
		o.Status, o.Digest, o.Platforms, o.Notices = target.Status, t.made, result.Platforms, result.Notices
		if t.Check {
			o.Digest = t.target.Digest()
		}
		if t.Check && o.Status == Updated {
			o.Reason = errors.New("the source has another image under that tag")
		}
		d.changed(o)
	}
	return ok
}

// mayBeTwin holds for a name such as `add --tag latest-rtk` gives.
func mayBeTwin(tag string) bool { return strings.HasSuffix(tag, twintag.Marker) }

// isOwnTag reports whether the source's tag is such a name, and image a twin.
func (r *run) isOwnTag(ctx context.Context, tag string, image store.Image) bool {
	if !mayBeTwin(tag) {
		return false
	}
	twin, _ := r.pool.Describe(ctx, image)
	return twin != nil && !twin.Extended
}

// cannotBePatched tells what no rerun would mend from what went wrong.
func (t *task) cannotBePatched(err error) bool {
	if errors.Is(err, container.ErrUnsupported) {
		return t.Image.Unsupported != container.Fail
	}
	return errors.Is(err, errOwnTag) || errors.Is(err, container.ErrNotImage) || errors.Is(err, layer.ErrBadPath)
}

func (t *transfer) skipReason(err error) error {
	if t.target.Before != nil {
		return fmt.Errorf("%w; %s stays as it was", err, t.twinTag)
	}
	return err
}
