package audit

import (
	"context"
	"io"
	"maps"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/layer"
)

// Scans lets audits, one after another, read a layer that they share once. The
// zero Scans is ready for use, and keeps nothing on disk.
type Scans struct {
	cache layer.Cache
	// paths are watched in every image. A scan serves only those that watch the
	// same names as it did.
	paths map[string]bool
}

// ScansAfter returns Scans that need not repeat those which c has made in this process.
func ScansAfter(c *layer.Cache) *Scans { return &Scans{cache: layer.Cache{Lender: c}} }

// Expect announces an image that will be audited, so that earlier audits watch
// its PATH too. If it cannot be read, its own audit says so.
func (s *Scans) Expect(ctx context.Context, top store.Image, platforms ...v1.Platform) {
	images, _ := Images(ctx, top, platforms...)
	s.expect(images)
}

func (s *Scans) expect(images []*Image) {
	if s.paths == nil {
		s.paths = map[string]bool{}
	}
	for _, image := range images {
		if !image.Absent {
			for _, p := range image.process().Candidates("rtk") {
				s.paths[p] = true
			}
		}
	}
}

// filesystem watches the same names in every image and base.
func (e *exam) filesystem(image *Image) *layer.Base {
	files := e.opts.Scans.cache.Base(image.Layers, image.Open)
	files.Expect(slices.Collect(maps.Keys(e.opts.Scans.paths))...)
	e.opts.Extras.Expect(files, e.tools)
	if e.opts.Run {
		files.Expect("bash", "sh", "dash", "busybox")
	}
	return files
}

// keepRereadLayers has kept hold the layers that are read again after their
// scan: all of an image that is run, and those that are compared with a base.
func (e *exam) keepRereadLayers(kept *store.Spooled) {
	runs := e.opts.Run && e.image.Platform.Architecture == runtime.GOARCH
	if !runs && e.opts.Base == nil {
		return
	}
	inBase := map[v1.Hash]bool{}
	for _, base := range e.matchingBases() {
		for _, desc := range base.Layers {
			inBase[desc.Digest] = true
		}
	}
	direct := e.image.Open
	e.image.Open = func(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
		if inBase[desc.Digest] && !runs {
			return direct(ctx, desc)
		}
		return kept.Blob(ctx, desc)
	}
}
