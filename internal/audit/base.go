package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/twin"
)

// maxFindings limits how many differences a check lists, since an unrelated image would have
// very many.
const maxFindings = 20

// checkBase checks that the image differs from its base only by rtk and by the extras,
// variables and labels in the options.
func (e *exam) checkBase(ctx context.Context) error {
	bases := e.matchingBases()
	if len(bases) == 0 {
		e.add("base", Failed, "the base has no image for %s", e.Platform)
		return nil
	} else if bases = slices.DeleteFunc(bases, func(b *Image) bool { return b.Absent }); len(bases) == 0 {
		e.add("base", Unchecked, "the base lists %s, but its content is not there; name the base in its registry", e.Platform)
		return nil
	}

	var findings []error
	for _, base := range bases {
		found, err := e.compare(ctx, base)
		if err != nil {
			return err
		} else if len(found) == 0 && len(e.image.Layers) == len(base.Layers) {
			e.add("base", OK, "%s, with no layer added", base.Digest)
			return nil
		} else if len(found) == 0 {
			e.add("base", OK, "%s plus %s, and nothing else", base.Digest, e.additions())
			return nil
		}
		// Report the differences from the most similar base.
		if findings == nil || distance(found) < distance(findings) {
			findings = found
		}
	}

	recorded, err := v1.NewHash(e.image.Config.Config.Labels[twin.LabelBase])
	if err == nil && !slices.ContainsFunc(bases, func(b *Image) bool { return b.Digest == recorded }) {
		e.add("base", Failed, "the base has moved on: the image says that it was made from %s, and the base is now %s; run `rtk-inject add` again", recorded, bases[0].Digest)
	}
	if len(findings) > maxFindings {
		findings = append(findings[:maxFindings], errors.New("and more"))
	}
	for _, finding := range findings {
		e.add("base", Failed, "%w", finding)
	}
	return nil
}

// matchingBases returns the base's images for this platform, and for each one that
// is itself a twin, the image that it was made from.
func (e *exam) matchingBases() []*Image {
	var bases []*Image
	for _, base := range e.bases {
		if base.sharesPlatform(e.image) {
			bases = append(bases, base)
			if original := withoutRTK(base); original != nil {
				bases = append(bases, original)
			}
		}
	}
	return bases
}

// withoutRTK reconstructs the image that a twin was made from, or returns nil if the given
// image is not a twin. This is needed when the user's base is itself a twin, because `add`
// then builds on the original image. It relies on the base's labels, which is safe because the
// user chose to trust that base.
func withoutRTK(patched *Image) *Image {
	if patched.Absent {
		return nil
	}
	record, _ := twin.Read(patched.Config)
	if record == nil {
		return nil
	}
	config := rawjson.Parse(patched.Config.Raw)
	twin.Undo(config, record)
	original := *patched
	original.Digest, original.Layers = record.Base, patched.Layers[:len(patched.Layers)-record.AddedLayerCount()]
	var err error
	if original.Config, err = oci.ParseConfig(rawjson.Encode(config), len(original.Layers)); err != nil {
		return nil
	}
	return &original
}

var errNotOnBase = errors.New("the image is not built on this base")

// distance scores the differences from one base. A lower score means a more similar base.
func distance(findings []error) int {
	if errors.Is(findings[0], errNotOnBase) {
		return math.MaxInt
	}
	return len(findings)
}

// compare returns how the image differs from base, other than by rtk.
func (e *exam) compare(ctx context.Context, base *Image) ([]error, error) {
	for i := range base.Layers {
		if same, err := sameLayer(ctx, e.image, base, i); err != nil {
			return nil, err
		} else if !same {
			return []error{fmt.Errorf("%w, or the base has moved on: it lacks the base's layer %d of %d", errNotOnBase, i+1, len(base.Layers))}, nil
		}
	}
	findings := e.compareConfig(base)
	changes, err := e.compareFiles(ctx, base)
	for _, change := range changes {
		findings = append(findings, errors.New(change))
	}
	return findings, err
}

// sameLayer reports whether two images have the same tar as their layer i.
func sameLayer(ctx context.Context, a, b *Image, i int) (bool, error) {
	if i >= len(a.Layers) || a.Config.RootFS.DiffIDs[i] != b.Config.RootFS.DiffIDs[i] {
		return false, nil
	} else if a.Layers[i].Digest == b.Layers[i].Digest {
		return true, nil
	}
	// The layer may be compressed differently. A config can lie about a diff ID, so hash it.
	return readLayer(ctx, a, i, func(io.Reader) error { return nil })
}

// readLayer passes a layer's uncompressed tar to a function, and reports whether the tar has
// the diff ID that the config lists.
func readLayer(ctx context.Context, image *Image, i int, visit func(io.Reader) error) (bool, error) {
	desc, diffID := image.Layers[i], image.Config.RootFS.DiffIDs[i]
	sum, err := v1.Hasher(diffID.Algorithm)
	if err == nil {
		err = oci.ReadLayer(ctx, image.Open, desc, func(content io.Reader) error {
			if err := visit(io.TeeReader(content, sum)); err != nil {
				return err
			}
			_, err := io.Copy(sum, content)
			return err
		})
	}
	return err == nil && fmt.Sprintf("%x", sum.Sum(nil)) == diffID.Hex, err
}
