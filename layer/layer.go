// Package layer makes the layer that adds rtk to a base image.
//
// No fixed layer suits every base, because a folder entry resets the folder's
// owner and mode, and replaces a symlink. [Build] reads the base, and repeats rtk's
// parent folders exactly as the base has them.
//
// Use this package to assemble an image yourself. Package container does more: it
// also sets PATH and the telemetry switch, checks that rtk can run, and caches
// what it has read.
package layer

import (
	"context"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Path is /usr/local/bin/rtk, where the layer puts rtk. If the base has symlinks along
// that path, the file goes where they lead.
const Path = rootfs.RTKPath

var (
	// ErrBadPath means that a base has no place for a file: the path leads through
	// a file or round a loop of links, or a folder is in the way.
	ErrBadPath = rootfs.ErrBadPath
	// ErrCannotRun is what package container reports for a base that lacks rtk's
	// loader or libraries, or whose USER may not execute rtk.
	ErrCannotRun = rootfs.ErrCannotRun
)

// ToolError says that an error, such as [ErrCannotRun], is about an executable
// other than rtk. Its fields are that executable's Name, and the error Err.
type ToolError = rootfs.ToolError

// Build returns a layer that adds rtk and its licence files to base, and changes
// nothing else. It reads every layer of base, in parallel. The result has the same
// digest as the layer that `rtk-inject add` makes, and a media type that suits base.
func Build(ctx context.Context, base v1.Image, rtk *verify.Binary) (v1.Layer, error) {
	manifest, err := base.Manifest()
	if err != nil {
		return nil, fmt.Errorf("read the base's manifest: %w", err)
	}
	open := func(_ context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
		l, err := base.LayerByDigest(desc.Digest)
		if err != nil {
			return nil, err
		}
		return l.Compressed()
	}
	built, err := new(rootfs.Cache).Base(manifest.Layers, open).Build(ctx, rtk)
	if err != nil {
		return nil, err
	}
	mediaType := types.OCILayer
	if oci.IsDocker(manifest.MediaType) {
		mediaType = types.DockerLayer
	}
	return partial.CompressedToLayer(gzipped{built, mediaType})
}

// gzipped presents a built layer to go-containerregistry.
type gzipped struct {
	built     *rootfs.Layer
	mediaType types.MediaType
}

func (g gzipped) Digest() (v1.Hash, error)            { return g.built.Digest, nil }
func (g gzipped) DiffID() (v1.Hash, error)            { return g.built.DiffID, nil }
func (g gzipped) Size() (int64, error)                { return g.built.Size, nil }
func (g gzipped) MediaType() (types.MediaType, error) { return g.mediaType, nil }
func (g gzipped) Compressed() (io.ReadCloser, error)  { return io.NopCloser(g.built.Reader()), nil }
