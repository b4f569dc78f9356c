package container

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// findCurrent returns the twin of the job's base if one of the targets has it
// already. Otherwise it returns notices of what the targets' twins will lose.
func (in *Injector) findCurrent(ctx context.Context, job Job) (current *Result, lost []error) {
	base := job.Base
	seen := map[v1.Hash]bool{base.Descriptor.Digest: true} // if the base is itself a twin, inject deals with it
	for _, target := range job.Targets {
		if target.Before == nil || seen[target.Digest()] {
			continue
		}
		seen[target.Digest()] = true
		l := &loader{pool: in.pool, image: *target.Before}
		root, err := l.load(ctx)
		if err != nil {
			continue // a twin that cannot be read is made anew
		} else if job.Force || !job.expects(target.Digest()) || (comparison{pool: in.pool, in: in, base: base}).ofTree(root) != (Drift{}) {
			lost = append(lost, in.lostSettings(root)...)
			continue
		}
		l.remember()
		patched := patchedImages(root)
		twin := &Result{Image: l.image, Base: base, Platforms: platformsOf(patched), foundAt: reference(job.To.Ref(), target.Name)}
		twin.Image.Name = cmp.Or(base.Name, twin.Image.Name)
		if job.CachedBaseOnly && base.Kind == store.Registry {
			base.Source = unasked{base.Source}
		}
		twin.warn(in.lacking(ctx, base, patched)...)
		return twin, nil
	}
	return nil, lost
}

var errLeftOut = errors.New("it could get no working rtk when the twin was made")

// lacking returns a notice for each selected platform of the index base that is
// not among patched, as the run that made the twin did. It reads the index, and
// no image that the index describes. If it cannot, it returns none.
func (in *Injector) lacking(ctx context.Context, base store.Image, patched []*node) (notices []error) {
	if !base.Descriptor.MediaType.IsIndex() {
		return nil
	}
	root, err := in.pool.read(ctx, base, func(n *node) bool { return n.desc.MediaType.IsImage() })
	if err != nil {
		return nil
	}
	for _, n := range slices.Concat(root.all(roleImage), root.all(roleAbsent)) {
		_, attests := oci.Attests(n.desc)
		hasTwin := slices.ContainsFunc(patched, func(twin *node) bool { return twin.record.Base == n.desc.Digest })
		isPlatform := n.platform.Architecture != "" && n.platform.Architecture != "unknown"
		if hasTwin || attests || !isPlatform || !in.selects(n.platform) {
			continue
		}
		in.settledByPlatform(n)
		n.unsupported = cmp.Or(n.unsupported, errLeftOut)
		notices = append(notices, in.platformError(n, in.opts.Unsupported))
	}
	return notices
}

// unasked is a Source that is never asked for a manifest, so only cached ones are read.
type unasked struct{ store.Source }

func (unasked) Manifest(context.Context, v1.Descriptor) ([]byte, error) {
	return nil, store.ErrNotFound
}
