package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/layer"
)

// runTasks resolves the tags of all tasks, and then makes their twins. Resolving comes first
// so that tags with the same digest can be grouped, and their twin made only once.
//
// In a first run, most tags wait for the same work: the scan of their lowest layers,
// and the compression of rtk. So the first tag is patched while the others are looked up.
func (d *destination) runTasks(ctx context.Context, tasks []*task) {
	patchAll := func(tasks []*task) {
		forEach(ctx, d.run, groupAliases(tasks), func(aliases []*task) { d.patch(ctx, aliases) })
	}
	var headStart sync.WaitGroup
	defer headStart.Wait()
	rest := tasks
	forEach(ctx, d.run, tasks, func(t *task) {
		d.lookUp(ctx, t)
		// The head start is useless if every task has its own job, because all look-ups then end
		// at about the same time.
		if t == tasks[0] && len(tasks) > d.Jobs && d.isFirstRun(ctx, t) {
			rest = tasks[1:]
			headStart.Go(func() { patchAll(tasks[:1]) })
		}
	})
	patchAll(rest)
}

// isFirstRun reports whether a task's twin must be made, and the destination has no twin from
// the same rule yet. Only then is it safe to start early, since otherwise another tag of the
// same base may already have that twin.
func (d *destination) isFirstRun(ctx context.Context, t *task) bool {
	if t.twin == nil || t.hadTwin() || t.copied || t.Check {
		return false
	}
	names, err := t.listing, error(nil)
	if !t.inPlace || t.Images != nil {
		names, err = d.store.Names(ctx)
	}
	suffix := t.suffixed("", t.RTKVersion)
	isTwinTag := func(name string) bool { return t.SameTag || strings.HasSuffix(name, suffix) }
	return errors.Is(err, store.ErrNotFound) || err == nil && !slices.ContainsFunc(names, isTwinTag)
}

// patch gives one twin to a group of tags that share a digest, and copies their base if that is asked for.
func (d *destination) patch(ctx context.Context, aliases []*task) {
	var twins, bases []*transfer
	for _, t := range aliases {
		twins = append(twins, t.twin)
		if t.base != nil {
			bases = append(bases, t.base)
		}
	}
	twins = d.withoutProtected(ctx, twins)
	if len(twins) > 0 && !d.provideTwin(ctx, twins) {
		return
	}
	if bases = d.withoutOtherVariants(ctx, bases); len(bases) > 0 {
		d.copy(ctx, bases)
	}
}

// provideTwin copies, checks or makes the one twin that a group of tags share, and reports an
// outcome for each tag. It returns whether their base is a readable image, which --copy-base
// needs to know.
func (d *destination) provideTwin(ctx context.Context, aliases []*transfer) (readable bool) {
	if aliases[0].copied {
		d.copy(ctx, aliases)
		return true
	} else if aliases[0].Check {
		return d.check(ctx, aliases)
	}
	result, err := d.add(ctx, aliases)
	if err == nil {
		return d.reportResult(ctx, aliases, result)
	}
	for _, t := range aliases {
		readable = d.reportUnpatched(ctx, t, err)
	}
	return readable
}

// reportUnpatched reports a tag that gets no twin, as skipped or as failed. It returns
// whether the base is a readable image all the same.
func (d *destination) reportUnpatched(ctx context.Context, t *transfer, err error) (readable bool) {
	if !t.isPermanent(err) {
		d.fail(ctx, t.outcome(), err)
		return false
	}
	d.skip(t.source.outcome(Twin, t.name, ""), t.skipReason(err))
	return !errors.Is(err, container.ErrNotImage) && !errors.Is(err, errAlreadyTwin)
}

// copy writes an image of the source to the destination unchanged, under each of the tags that
// share it.
func (d *destination) copy(ctx context.Context, aliases []*transfer) {
	job, release := d.jobFor(aliases)
	defer release()
	var result *container.Result
	notices, err := d.checkCopiedTwin(ctx, aliases)
	if err == nil {
		result, err = job.Copy(ctx)
	}
	if err != nil {
		for _, t := range aliases {
			d.fail(ctx, t.outcome(), err)
		}
		return
	}
	result.Notices = append(result.Notices, notices...)
	if d.reportResult(ctx, aliases, result) && aliases[0].CopySignatures {
		d.copyAttachments(ctx, aliases[0])
	}
}

// add makes the twin that a group of tags share, unless one of them already has it, and writes
// it under each of those tags.
func (d *destination) add(ctx context.Context, aliases []*transfer) (*container.Result, error) {
	first := aliases[0]
	if first.target.Before == nil && d.isNamedTwin(ctx, first.tag, first.image) {
		return nil, errAlreadyTwin
	}
	// Prepare examines the existing tags in order, and downloads the base if it meets a twin of
	// another base. Moving a tag with the right twin to the front avoids that.
	if i := slices.IndexFunc(aliases, func(t *transfer) bool { return t.recordsBase }); i > 0 {
		aliases[0], aliases[i] = aliases[i], aliases[0]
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

// jobFor returns the job that writes one image under a group of tags. It borrows the run's
// idle slots so that the tags are written in parallel, and the returned function gives them
// back.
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

// reportResult reports an outcome for each tag that a job was to write, and returns whether
// any of them got the image.
func (d *destination) reportResult(ctx context.Context, aliases []*transfer, result *container.Result) (ok bool) {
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
		d.reportChange(o)
	}
	return ok
}

// isPermanent reports whether an error means that the image can never be patched.
// Such a tag is skipped, and does not fail the run unless --unsupported fail asks for that.
func (t *task) isPermanent(err error) bool {
	if errors.Is(err, container.ErrUnsupported) || errors.Is(err, layer.ErrBadPath) {
		return t.Image.Unsupported != container.Fail
	}
	return errors.Is(err, errAlreadyTwin) || errors.Is(err, container.ErrNotImage)
}

func (t *transfer) skipReason(err error) error {
	if t.target.Before != nil {
		return fmt.Errorf("%w; %s stays as it was", err, t.twinTag)
	}
	return err
}
