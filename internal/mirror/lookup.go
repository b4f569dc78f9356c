package mirror

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// transfer is an image of the source, and the name in the destination that is
// to get it, or its twin.
type transfer struct {
	*task
	kind   Kind
	name   string // in the source
	image  store.Image
	target container.Target
	made   v1.Hash // what the name has after the run, if that went well
}

func (t *transfer) outcome() Outcome {
	o := t.source.outcome(t.kind, t.name, t.target.Name)
	if t.kind == Twin && !t.carried {
		o.BaseDigest = t.image.ID()
	}
	return o
}

// job has what all of a source's jobs share.
func (d *destination) job(s *source) container.Job {
	return container.Job{
		To: d.writer, DryRun: s.dry, Force: d.Force, NoClobber: s.NoClobber,
		IfUnmoved: s.SameTag && !d.Force, KeepGoing: true, Frugal: true,
	}
}

// lookUp asks both sides at once where a task's tags point, by HEAD alone. It
// reports a failure, and then leaves the task without a twin.
func (d *destination) lookUp(ctx context.Context, t *task) {
	var wg sync.WaitGroup
	var errs [4]error
	twin := &transfer{task: t, kind: Twin, name: t.names[t.tag]}
	if t.carried {
		twin.name = t.names[twintag.Of(t.tag, t.version)]
	}
	wg.Go(func() { twin.image, errs[0] = t.resolve(ctx, twin.name) })
	if t.withBase {
		t.base = &transfer{task: t, kind: Base, name: t.names[t.tag]}
		if t.carried {
			wg.Go(func() { t.base.image, errs[1] = t.resolve(ctx, t.base.name) })
		}
		wg.Go(func() { t.base.target, errs[2] = d.job(t.source).LookUp(ctx, t.tag) })
	}
	twin.target, errs[3] = d.job(t.source).LookUp(ctx, t.twinTag)
	wg.Wait()
	err := cmp.Or(errs[:]...)
	if t.base != nil && !t.carried {
		t.base.image = twin.image
	}
	if err == nil && t.mayCarryOwnTag() {
		t.carried, err = twin.isTwinAlready(ctx)
	}
	if err != nil {
		d.fail(ctx, twin.outcome(), err)
		return
	}
	t.twin = twin
}

// mayCarryOwnTag reports whether a twin under the task's own tag is to be copied.
func (t *task) mayCarryOwnTag() bool {
	if !t.CopyTwins || t.carried || t.inPlace {
		return false
	}
	return t.SameTag || !mayBeTwin(t.tag)
}

// isTwinAlready reports whether the source's image is a twin under the tag of
// its base. One with another rtk can be neither copied nor made anew unasked.
func (t *transfer) isTwinAlready(ctx context.Context) (bool, error) {
	image := t.image
	if t.target.Digest() == image.Descriptor.Digest {
		image = *t.target.Before // spares the source a download
	} else if t.isBaseOfTarget(ctx) {
		return false, nil // and so does this
	}
	drift, err := t.injector.Compare(ctx, image, image)
	if drift.Version != "" {
		return false, text.WithLines(fmt.Errorf("not copied, as it is a twin with rtk %s", drift.Version),
			"--rtk-version "+drift.Version+" copies it; without --copy-twins it is patched anew")
	}
	return !drift.Foreign, err
}

// isBaseOfTarget reports whether the destination's twin records the source's
// image as its base, which a twin never is.
func (t *transfer) isBaseOfTarget(ctx context.Context) bool {
	if t.target.Before == nil {
		return false
	}
	records, _ := t.injector.Inspect(ctx, *t.target.Before)
	return len(records) > 0 && (records[0].Base == t.image.ID() || records[0].Index == t.image.ID())
}

// byDigest groups the tasks that have one and the same twin.
func byDigest(tasks []*task) (groups [][]*task) {
	type key struct {
		*source
		from, base v1.Hash
		carried    bool
		name       string
	}
	at := map[key]int{}
	for _, t := range tasks {
		if t.twin == nil {
			continue
		}
		k := key{source: t.source, from: t.twin.image.Descriptor.Digest, carried: t.carried}
		if t.base != nil {
			k.base = t.base.image.Descriptor.Digest
		}
		if t.Image.RecordBaseName && t.Image.BaseName == "" || mayBeTwin(t.tag) {
			k.name = t.tag
		}
		i, seen := at[k]
		if !seen {
			i, at[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], t)
	}
	return groups
}
