package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// findCurrent returns the twin of the job's base if one of the targets has it
// already. Otherwise it returns notices about the twins that will be replaced.
func (in *Injector) findCurrent(ctx context.Context, job Job) (current *Result, notices []error) {
	base := job.Base
	compare := comparison{pool: in.pool, in: in, base: base, CompareOptions: CompareOptions{CachedBaseOnly: job.CachedBaseOnly}}
	seen := map[v1.Hash]bool{base.Descriptor.Digest: true} // a target that points at the base itself is left to Injector.inject
	for _, target := range job.Targets {
		if target.Before == nil || seen[target.Digest()] {
			continue
		}
		seen[target.Digest()] = true
		l := &loader{pool: in.pool, image: *target.Before}
		root, err := l.load(ctx)
		if err != nil {
			continue // a twin that cannot be read is made anew
		}
		name := reference(job.To.Ref(), target.Name)
		if job.Force || !job.expects(target.Digest()) || !in.hasRecipe(root, base) {
			notices = append(notices, in.lostSettings(root)...)
			continue
		}
		made := in.lastMade(job)
		compare.skipScans = job.CachedBaseOnly && made == target.Digest() // it was checked when it was made
		drift, err := compare.ofTree(ctx, root)
		if drift.Edited != "" && !drift.Base {
			notices = append(notices, fmt.Errorf("%s is made anew, because it no longer matches its base: %s", name, drift.Edited))
		}
		if err != nil || drift != (Drift{}) || made != (v1.Hash{}) && made != target.Digest() {
			continue
		}
		l.remember()
		twin := &Result{Image: l.image, Base: base, Platforms: platformsOf(patchedImages(root)), foundAt: name}
		twin.Image.Name = cmp.Or(base.Name, twin.Image.Name)
		twin.warn(in.platformsWithoutRTK(ctx, base, root)...)
		return twin, nil
	}
	return nil, notices
}

var errLeftOut = errors.New("it could get no working rtk when the twin was made")

// platformsWithoutRTK repeats, for a current twin, the notices about the platforms
// that got no rtk when it was made. It uses the base's index only if that is local
// or cached, and otherwise returns none.
func (in *Injector) platformsWithoutRTK(ctx context.Context, base store.Image, root *node) (notices []error) {
	if !base.Descriptor.MediaType.IsIndex() {
		return nil
	}
	index := in.pool.readCached(ctx, base)
	if index == nil {
		return nil
	}
	for _, n := range in.missingFrom(patchedImages(root), index) {
		in.settledByPlatform(n)
		n.unsupported = cmp.Or(n.unsupported, errLeftOut)
		notices = append(notices, in.platformError(n, in.keepingPlatforms().opts.Unsupported))
	}
	return notices
}
