package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

var errOtherVariant = errors.New("not copied")

// transfer pairs an image in the source with the tag in the destination that is
// to get that image or its twin.
type transfer struct {
	*task
	kind   Kind
	name   string // the image's name in the source
	image  store.Image
	target container.Target
	// recordsBase means that the destination's tag already holds a twin whose labels name the
	// source's image as its base.
	recordsBase bool

	succeeded bool    // the target has its image now or, in a run that writes nothing, would have it
	made      v1.Hash // that image's digest, which --check does not know for a twin that is out of date
}

// outcome returns an Outcome for this transfer, without a status.
func (t *transfer) outcome() Outcome {
	o := t.source.outcome(t.kind, t.name, t.target.Name)
	if t.kind == Twin && !t.copied {
		o.BaseDigest = t.image.ID()
	}
	return o
}

// job returns a container.Job with the settings that apply to every tag of a source. The
// caller adds the base and the targets.
func (d *destination) job(s *source) container.Job {
	return container.Job{
		To: d.writer, DryRun: s.dry, Force: d.Force, NoClobber: s.NoClobber,
		IfUnmoved: s.SameTag && !d.Force, KeepGoing: true, CachedBaseOnly: !s.Verify,
	}
}

// lookUp resolves a task's tags in the source and in the destination, in parallel, and fills
// in t.twin and t.base. If the task cannot go on, lookUp reports why and leaves t.twin nil.
func (d *destination) lookUp(ctx context.Context, t *task) {
	var wg sync.WaitGroup
	var errs [4]error
	twin := &transfer{task: t, kind: Twin, name: t.names[t.tag]}
	if t.copied {
		twin.name = t.names[t.suffixed(t.tag, t.RTKVersion)]
	}
	wg.Go(func() { twin.image, errs[0] = t.resolve(ctx, twin.name) })
	if t.withBase {
		t.base = &transfer{task: t, kind: Base, name: t.names[t.tag]}
		if t.copied {
			wg.Go(func() { t.base.image, errs[1] = t.resolve(ctx, t.base.name) })
		}
		wg.Go(func() { t.base.target, errs[2] = d.job(t.source).LookUpName(ctx, t.tag) })
	}
	twin.target, errs[3] = d.job(t.source).LookUpName(ctx, t.twinTag)
	wg.Wait()
	err := cmp.Or(errs[:]...)
	if t.base != nil && !t.copied {
		t.base.image = twin.image
	}
	if err == nil && t.CopyTwins && !t.inPlace {
		t.copied, err = d.shouldCopy(ctx, twin)
	}
	switch {
	case errors.Is(err, errOtherVariant):
		d.skip(t.outcome(Twin, twin.name, ""), err)
	case err != nil:
		d.fail(ctx, twin.outcome(), err)
	default:
		t.twin = twin
	}
}

// shouldCopy reports whether --copy-twins should copy the source's image as it is, in place of
// patching it. That is so if it is already a twin with the wanted variant and version of rtk.
// Such a twin may have a twin's tag, or its base's plain tag.
func (d *destination) shouldCopy(ctx context.Context, t *transfer) (bool, error) {
	// Where possible, decide from the image in the destination. That saves a download from the
	// source, which may have a rate limit.
	image := t.image
	alreadyThere := t.target.Digest() == image.Descriptor.Digest
	switch {
	case t.copied && alreadyThere:
		return true, nil
	case !t.copied && !t.SameTag && mayBeTwin(t.tag):
		return false, nil
	case alreadyThere:
		image = *t.target.Before
	case !t.copied && t.target.Before != nil:
		if twin, _ := d.pool.Describe(ctx, *t.target.Before); twin != nil && twin.Base == image.ID() {
			return false, nil // the source's image is the base of a twin, so it is not a twin itself
		}
	}
	twin, err := d.pool.Describe(ctx, image)
	switch {
	case err == nil && !isTwin(twin) && t.copied:
		return false, fmt.Errorf("not copied, as %s is named like a twin but %w", t.ref(t.name), errForeign)
	case err != nil || !isTwin(twin):
		return false, err
	case twin.Variant != t.Image.Variant:
		return false, fmt.Errorf("%w, as it is %s; a run with the same --variant copies it", errOtherVariant, twinOfVariant(twin.Variant))
	case twin.Version != t.RTKVersion:
		return false, text.WithLines(fmt.Errorf("not copied, as it is a twin with rtk %s", twin.Version),
			"--rtk-version "+twin.Version+" copies it; without --copy-twins it is patched anew")
	}
	return true, nil
}

// groupAliases groups the tasks that get the very same twin, so that it is made once.
func groupAliases(tasks []*task) (groups [][]*task) {
	type key struct {
		*source
		from, base v1.Hash
		copied     bool
		name       string // the tag, which is set only if it affects the twin's content
	}
	groupOf := map[key]int{}
	for _, t := range tasks {
		if t.twin == nil {
			continue
		}
		k := key{source: t.source, from: t.twin.image.Descriptor.Digest, copied: t.copied}
		if t.base != nil {
			k.base = t.base.image.Descriptor.Digest
		}
		if t.Image.RecordBaseName && t.Image.BaseName == "" || mayBeTwin(t.tag) {
			k.name = t.tag
		}
		i, seen := groupOf[k]
		if !seen {
			i, groupOf[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], t)
	}
	return groups
}
