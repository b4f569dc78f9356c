package container

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

var errLeftOut = errors.New("it could get no working rtk when the twin was made")

// lacking returns a notice for each selected platform of the index base that is
// not among patched, as the run that made the twin did. It reads the index, and
// no image that the index describes. If it cannot, it returns none.
func (in *Injector) lacking(ctx context.Context, base store.Image, patched []*node) (notices []error) {
	if !base.Descriptor.MediaType.IsIndex() {
		return nil
	}
	root, err := in.read(ctx, base, func(n *node) bool { return n.desc.MediaType.IsImage() })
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
