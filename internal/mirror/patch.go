package mirror

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/twintag"
	"github.com/rtk-inject/rtk-inject/layer"
)

// patch gives a twin to tags that share a digest, and copies their base.
func (d *destination) patch(ctx context.Context, aliases []*task) {
	var twins, bases []*transfer
	for _, t := range aliases {
		if twins = append(twins, t.twin); t.base != nil {
			bases = append(bases, t.base)
		}
	}
	if aliases[0].carried {
		d.copy(ctx, twins)
	} else if !d.makeTwin(ctx, twins) {
		return
	}
	if len(bases) > 0 {
		d.copy(ctx, bases)
	}
}

// copy writes one image of the source, untouched, under the name of each alias.
func (d *destination) copy(ctx context.Context, aliases []*transfer) {
	job, release := d.jobFor(aliases)
	defer release()
	result, err := job.Copy(ctx)
	d.settle(ctx, aliases, result, err)
}

// makeTwin reports whether the base is an image that could be read.
func (d *destination) makeTwin(ctx context.Context, aliases []*transfer) (readable bool) {
	if aliases = d.guard(ctx, aliases); len(aliases) == 0 {
		return true
	}
	result, err := d.add(ctx, aliases)
	if !aliases[0].cannotBePatched(err) {
		return d.settle(ctx, aliases, result, err)
	}
	for _, t := range aliases {
		d.skip(t.source.outcome(Twin, t.name, ""), t.skipReason(err))
	}
	return !errors.Is(err, container.ErrNotImage) && !errors.Is(err, errOwnTag)
}

func (d *destination) add(ctx context.Context, aliases []*transfer) (*container.Result, error) {
	first := aliases[0]
	if first.target.Before == nil && first.isOwnTag(ctx, first.tag, first.image) {
		return nil, errOwnTag
	}
	job, release := d.jobFor(aliases)
	defer release()
	if first.Verify {
		job.Check = func(ctx context.Context, twin *container.Result) error { return d.verify(ctx, first.source, twin) }
	}
	return first.injector.Add(ctx, job)
}

// jobFor borrows idle slots until release, to write the aliases side by side.
func (d *destination) jobFor(aliases []*transfer) (job container.Job, release func()) {
	job = d.job(aliases[0].source)
	job.Base = func(context.Context) (store.Image, error) { return aliases[0].image, nil }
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
func (d *destination) settle(ctx context.Context, aliases []*transfer, result *container.Result, err error) (ok bool) {
	for i, t := range aliases {
		o := t.outcome()
		failure := err
		if failure == nil {
			failure = result.Targets[i].Err
		}
		if failure != nil {
			d.fail(ctx, o, failure)
			continue
		}
		o.Status, o.Digest, o.Platforms = result.Targets[i].Status, result.Image.Descriptor.Digest, result.Platforms
		o.Notices = result.Notices
		t.made = o.Digest
		d.changed(o)
		ok = true
	}
	return ok
}

// mayBeTwin holds for a name such as `add --tag latest-rtk` gives.
func mayBeTwin(tag string) bool { return strings.HasSuffix(tag, twintag.Marker) }

// isOwnTag reports whether the source's tag is such a name, and image a twin.
func (s *source) isOwnTag(ctx context.Context, tag string, image store.Image) bool {
	if !mayBeTwin(tag) {
		return false
	}
	records, _ := s.injector.Inspect(ctx, image)
	return len(records) > 0
}

// cannotBePatched tells what no rerun would mend from what went wrong.
func (t *task) cannotBePatched(err error) bool {
	if errors.Is(err, container.ErrUnsupported) {
		return t.Image.Unsupported != container.Fail
	}
	return errors.Is(err, errOwnTag) || errors.Is(err, container.ErrNotImage) || errors.Is(err, layer.ErrBadPath)
}

func (t *transfer) skipReason(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // Add has put the name of one alias before it
	}
	if t.target.Before != nil {
		return fmt.Errorf("%w; %s stays as it was", err, t.twinTag)
	}
	return err
}
