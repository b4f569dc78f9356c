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
)

// transfer is an image of the source, and the name in the destination that is
// to get it, or its twin.
type transfer struct {
	*task
	kind   Kind
	name   string // in the source
	image  store.Image
	target container.Target

	succeeded bool    // the target has its image now or, in a run that writes nothing, would have it
	made      v1.Hash // that image's digest, which --check does not know for a twin that is out of date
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
		IfUnmoved: s.SameTag && !d.Force, KeepGoing: true, CachedBaseOnly: true,
	}
}

// lookUp asks both sides at once where a task's tags point, by HEAD alone. It
// reports a failure, and then leaves the task without a twin.
func (d *destination) lookUp(ctx context.Context, t *task) {
	var wg sync.WaitGroup
	var errs [4]error
	twin := &transfer{task: t, kind: Twin, name: t.names[t.tag]}
	if t.carried {
		twin.name = t.names[t.suffixed(t.tag, t.version)]
	}
	wg.Go(func() { twin.image, errs[0] = t.resolve(ctx, twin.name) })
	if t.withBase {
		t.base = &transfer{task: t, kind: Base, name: t.names[t.tag]}
		if t.carried {
			wg.Go(func() { t.base.image, errs[1] = t.resolve(ctx, t.base.name) })
		}
		wg.Go(func() { t.base.target, errs[2] = d.job(t.source).LookUpName(ctx, t.tag) })
	}
	twin.target, errs[3] = d.job(t.source).LookUpName(ctx, t.twinTag)
	wg.Wait()
	err := cmp.Or(errs[:]...)
	if t.base != nil && !t.carried {
		t.base.image = twin.image
	}
	if err == nil && t.mayCarryOwnTag() {
		t.carried, err = d.isTwinAlready(ctx, twin)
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
func (d *destination) isTwinAlready(ctx context.Context, t *transfer) (bool, error) {
	// The destination's image often answers this, which spares the source a download.
	image := t.image
	if t.target.Digest() == image.Descriptor.Digest {
		image = *t.target.Before
	} else if t.target.Before != nil {
		if twin, _ := d.pool.Describe(ctx, *t.target.Before); twin != nil && twin.Base == image.ID() {
			return false, nil // a twin is never recorded as a base
		}
	}
	twin, err := d.pool.Describe(ctx, image)
	if err != nil || twin == nil || twin.Base == (v1.Hash{}) {
		return false, err
	} else if twin.Version != t.version {
		return false, text.WithLines(fmt.Errorf("not copied, as it is a twin with rtk %s", twin.Version),
			"--rtk-version "+twin.Version+" copies it; without --copy-twins it is patched anew")
	}
	return true, nil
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
