package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/box"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/layer"
)

// Image is one platform of an index, or a single image.
type Image struct {
	box.Spec
	Digest v1.Hash
	// Absent marks a platform that a layout or archive lists without its content.
	// It has no Layers and no Config.
	Absent bool
}

func (i *Image) process() layer.Process {
	c := i.Config.Config
	return layer.Process{User: c.User, Env: c.Env, WorkingDir: c.WorkingDir}
}

func (i *Image) sharesPlatform(other *Image) bool {
	return oci.Matches(i.Platform, other.Platform) || oci.Matches(other.Platform, i.Platform)
}

// Images returns the images under top, in order, and leaves out attestations
// and other artifacts. With platforms it returns only those, and each must be there.
func Images(ctx context.Context, top store.Image, platforms ...v1.Platform) ([]*Image, error) {
	return (&walker{top: top, wanted: platforms}).walk(ctx)
}

// Runnable returns the first image of the platforms. With none given it takes the
// first for this machine, or else the first of all, of which a box will say why it cannot run.
func Runnable(ctx context.Context, src *store.Selection, platforms ...v1.Platform) (*Image, error) {
	top, err := src.One(ctx)
	if err != nil {
		return nil, err
	}
	wanted := platforms
	if len(wanted) == 0 {
		wanted = []v1.Platform{{OS: "linux", Architecture: runtime.GOARCH}}
	}
	images, err := Images(ctx, top, wanted...)
	if errors.Is(err, errNoPlatform) && len(platforms) == 0 {
		images, err = Images(ctx, top)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", src.Ref(), err)
	}
	return images[slices.IndexFunc(images, func(i *Image) bool { return !i.Absent })], nil
}

func (w *walker) walk(ctx context.Context) ([]*Image, error) {
	if _, err := oci.Walk(ctx, w.top.Descriptor, w.visit); err != nil {
		return nil, err
	}
	present := slices.DeleteFunc(slices.Clone(w.images), func(i *Image) bool { return i.Absent })
	for _, want := range w.wanted {
		if !slices.ContainsFunc(present, func(i *Image) bool { return oci.Matches(i.Platform, want) }) {
			err := fmt.Errorf("%w for %s", errNoPlatform, want)
			if len(w.others) > 0 {
				err = fmt.Errorf("%w, but for %s", err, strings.Join(w.others, ", "))
			}
			return nil, err
		}
	}
	switch {
	case len(present) > 0:
		return w.images, nil
	case len(w.images) > 0:
		return nil, errors.New("the images that the index lists are not there; pull the image in full, and save it again")
	}
	return nil, fmt.Errorf("%w: it is an index of no images", oci.ErrNotImage)
}

var (
	errNoPlatform = errors.New("it holds no image")
	errUnusual    = fmt.Errorf("%w of the usual kind", oci.ErrNotImage)
)

type walker struct {
	top    store.Image
	wanted []v1.Platform
	images []*Image
	others []string // the platforms that were passed over
	// unusual are the entries that need a snapshotter of their own, such as Nydus.
	unusual []Report
}

func (w *walker) visit(ctx context.Context, at oci.Step[any]) (any, error) {
	desc, depth := at.Desc, at.Depth
	image := &Image{Digest: desc.Digest, Spec: box.Spec{Open: w.top.Source.Blob}}
	if depth == 0 {
		image.Digest = w.top.ID()
	} else if desc.Platform != nil && desc.Platform.Architecture != "" && desc.MediaType.IsImage() {
		// Runtimes choose by the index, whatever the config says.
		image.Platform = oci.Normalize(*desc.Platform)
		_, attests := oci.Attests(desc)
		if attests && image.Platform.OS == "unknown" || !w.selects(image.Platform) {
			return nil, nil
		}
	}

	manifest, err := w.read(ctx, desc, image)
	switch {
	case errors.Is(err, store.ErrNotFound) && depth > 0 && w.top.Kind != store.Registry:
		image.Absent, w.images = true, append(w.images, image)
	case errors.Is(err, errUnusual) && depth > 0:
		checks := []Check{{Name: "content", Status: Absent, Detail: err.Error()}}
		w.unusual = append(w.unusual, Report{platformName(image.Platform), desc.Digest, Absent, checks})
	case errors.Is(err, oci.ErrNotImage) && depth > 0:
	case err != nil:
		return nil, err
	case manifest.MediaType.IsIndex():
		return at.Descend(ctx, manifest.Manifests, 1)
	case w.selects(image.Platform):
		w.images = append(w.images, image)
	}
	return nil, nil
}

// read returns desc's manifest and, unless that is an index, fills in image.
func (w *walker) read(ctx context.Context, desc v1.Descriptor, image *Image) (*oci.Manifest, error) {
	manifest, err := oci.ReadManifest(ctx, w.top.Source.Manifest, desc)
	if err != nil || manifest.MediaType.IsIndex() {
		return manifest, err
	} else if err := manifest.CheckImage(); err != nil {
		return nil, err
	} else if err := manifest.CheckLayers(); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnusual, err)
	}
	if image.Config, err = manifest.ReadConfig(ctx, oci.ConfigReader(image.Open)); err != nil {
		return nil, err
	}
	image.Layers = manifest.Layers
	if image.Platform.Architecture == "" {
		image.Platform = image.Config.Platform
	}
	return manifest, nil
}

// selects also notes a platform that is passed over.
func (w *walker) selects(p v1.Platform) bool {
	if oci.Selects(w.wanted, p) {
		return true
	}
	if name := platformName(p); !slices.Contains(w.others, name) {
		w.others = append(w.others, name)
	}
	return false
}

func platformName(p v1.Platform) string { return cmp.Or(p.String(), "unknown") }
