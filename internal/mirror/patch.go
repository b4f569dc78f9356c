package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/layer"
)

// patch gives a twin to tags that share a digest, and copies their base.
func (d *destination) patch(ctx context.Context, aliases []*task) {
	if aliases[0].carried {
		d.copy(ctx, aliases, func(t *task) (Outcome, pointer, pointer) { return t.twinOutcome(), t.ready, t.twin })
	} else if !d.makeTwin(ctx, aliases) {
		return
	}
	copies := slices.DeleteFunc(slices.Clone(aliases), func(t *task) bool { return !t.copiesBase() })
	d.copy(ctx, copies, func(t *task) (Outcome, pointer, pointer) {
		return t.outcome(Base, t.names[t.tag], t.tag), t.base, t.copied
	})
}

// makeTwin patches through one tag, and points the others at the result. It
// reports whether the base is an image that could be read.
func (d *destination) makeTwin(ctx context.Context, aliases []*task) (readable bool) {
	d.currentFirst(ctx, aliases)
	for i, t := range aliases {
		result, err := d.add(ctx, t, d.check(aliases[i:]))
		switch {
		case err == nil:
			d.done(t, t.twinOutcome(), t.twin, result)
			twin := &namer{destination: d, result: result, present: true}
			spread(ctx, d.run, aliases[i+1:], func(t *task) { twin.name(ctx, t, t.twinOutcome(), t.twin) })
			return true
		case t.cannotBePatched(err):
			for _, t := range aliases[i:] {
				d.skip(t.outcome(Twin, t.names[t.tag], ""), t.skipReason(err))
			}
			return !errors.Is(err, container.ErrNotImage) && !errors.Is(err, errOwnTag)
		}
		if _, ownFault := errors.AsType[tagError](err); !ownFault && !errors.Is(err, container.ErrExists) {
			for _, t := range aliases[i:] {
				d.fail(ctx, t.twinOutcome(), err)
			}
			break
		}
		d.fail(ctx, t.twinOutcome(), err) // it may be immutable, so the next one tries
	}
	return false
}

// check leaves alone a twin that every alias already has: it would read the
// base again on each run.
func (d *destination) check(aliases []*task) func(context.Context, *container.Result) error {
	if d.Check == nil {
		return nil
	}
	return func(ctx context.Context, twin *container.Result) error {
		if !slices.ContainsFunc(aliases, func(t *task) bool { return t.twin.digest != twin.Image.Descriptor.Digest }) {
			return nil
		}
		return d.Check(ctx, aliases[0].Rule, twin)
	}
}

func (d *destination) add(ctx context.Context, t *task, check func(context.Context, *container.Result) error) (*container.Result, error) {
	base, err := t.base.image(ctx, t.store, t.names[t.tag])
	if err != nil {
		return nil, err
	}
	if t.mayBeTwin() && !t.twin.exists() {
		if records, _ := t.injector.Inspect(ctx, base); len(records) > 0 {
			return nil, errOwnTag
		}
	}
	d.known.Store(t.twinTag, t.twin)
	return t.injector.Add(ctx, container.Job{
		Base: func(context.Context) (store.Image, error) { return base, nil },
		To:   d.writer, Names: []string{t.twinTag}, DryRun: d.DryRun, NoClobber: t.NoClobber, Check: check,
	})
}

// mayBeTwin holds for a name such as `add --tag latest-rtk` gives.
func (t *task) mayBeTwin() bool { return strings.HasSuffix(t.tag, "-rtk") }

// currentFirst moves a tag whose twin was made from this very base to the front,
// so that a new or moved alias costs no download from the source.
func (d *destination) currentFirst(ctx context.Context, aliases []*task) {
	if !slices.ContainsFunc(aliases, func(t *task) bool { return t.twin != aliases[0].twin }) {
		return
	}
	tried := map[v1.Hash]bool{}
	for i, t := range aliases {
		twin, err := t.twin.image(ctx, d.store, t.twinTag)
		if err != nil || tried[t.twin.digest] {
			continue
		}
		tried[t.twin.digest] = true
		records, _ := t.injector.Inspect(ctx, twin)
		if len(records) > 0 && (records[0].Base == t.base.digest || records[0].Index == t.base.digest) {
			aliases[0], aliases[i] = aliases[i], aliases[0]
			return
		}
	}
}

// cannotBePatched tells what no rerun would mend from what went wrong.
func (t *task) cannotBePatched(err error) bool {
	return errors.Is(err, errOwnTag) || errors.Is(err, container.ErrNotImage) || errors.Is(err, layer.ErrBadPath) ||
		errors.Is(err, container.ErrUnsupported) && t.Image.Unsupported != container.Fail
}

func (t *task) skipReason(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // Add has put the name of one alias before it
	}
	if t.twin.exists() {
		return fmt.Errorf("%w; %s stays as it was", err, t.twinTag)
	}
	return err
}

// copy writes one image of the source, untouched, under a name for each task.
// describe returns the outcome to fill in, the image and what the name holds now.
func (d *destination) copy(ctx context.Context, aliases []*task, describe func(*task) (o Outcome, from, now pointer)) {
	if len(aliases) == 0 {
		return
	}
	first, from, _ := describe(aliases[0])
	image, err := from.image(ctx, aliases[0].store, first.Source.Name)
	copied := &namer{destination: d, result: &container.Result{Image: image}}
	spread(ctx, d.run, aliases, func(t *task) {
		if o, _, now := describe(t); err != nil {
			d.fail(ctx, o, err)
		} else {
			copied.name(ctx, t, o, now)
		}
	})
}

// namer gives one image any number of names, and fetches and sends it once.
type namer struct {
	*destination
	result *container.Result

	mu      sync.Mutex
	image   store.Image // with its manifest in memory, once that is fetched
	present bool        // the destination has all its parts
}

func (n *namer) name(ctx context.Context, t *task, o Outcome, now pointer) {
	var err error
	switch digest := n.result.Image.Descriptor.Digest; {
	case now.digest == digest:
	case now.exists() && t.NoClobber:
		err = fmt.Errorf("%s %w as %s, and would become %s\nleave out --no-clobber to move it", o.Target, container.ErrExists, now.digest, digest)
	case !n.DryRun:
		err = n.write(ctx, o.Target.Name)
	}
	if err != nil {
		n.fail(ctx, o, err)
		return
	}
	n.done(t, o, now, n.result)
}

func (n *namer) write(ctx context.Context, tag string) error {
	if written, err := n.prepare(ctx, tag); written || err != nil {
		return err
	}
	if err := n.store.Tag(ctx, tag, n.image); err != nil {
		return fmt.Errorf("write %s:%s: %w", n.store.Ref(), tag, err)
	}
	return nil
}

// prepare makes the image present. If it had to, that has also written the tag.
func (n *namer) prepare(ctx context.Context, tag string) (written bool, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.image.Source == nil {
		image := n.result.Image
		raw, err := image.Source.Manifest(ctx, image.Descriptor)
		if err != nil {
			return false, err
		}
		top := &store.Overlay{Base: image.Source}
		top.AddBytes(image.Descriptor.Digest, raw)
		n.image, n.image.Source = image, top
	}
	if n.present {
		return false, nil
	}
	err = n.writer.Write(ctx, n.image, tag)
	n.present = err == nil
	return n.present, err
}

// done reports that a name which held before now holds the result.
func (d *destination) done(t *task, o Outcome, before pointer, result *container.Result) {
	o.Digest, o.Platforms, o.Warnings = result.Image.Descriptor.Digest, result.Platforms, result.Warnings
	switch {
	case before.digest == o.Digest:
		o.Status, o.Warnings = Unchanged, nil
	case before.exists():
		o.Status = Updated
	default:
		o.Status = Created
	}
	if o.Kind == Twin {
		t.made, o.BaseDigest = o.Digest, result.Base.ID()
	}
	d.report(o)
}
