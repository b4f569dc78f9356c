package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// dockerDir is a read-only Store in podman's docker-dir format, which is skopeo's
// dir: format. It holds one unnamed image, with each blob in a file named by its digest.
type dockerDir struct{ catalog }

var errReadOnly = errors.New("a docker-dir can only be read")

func isDockerDir(folder string) bool {
	data, _ := readFile(filepath.Join(folder, "version"), 1<<10)
	return bytes.HasPrefix(data, []byte("Directory Transport Version:"))
}

func openDockerDir(ref Ref) (*dockerDir, error) {
	raw, err := readFile(filepath.Join(ref.Location, legacyFile), oci.MaxManifestSize)
	if err != nil {
		return nil, err
	}
	m, err := oci.ParseManifest("", raw)
	if err != nil {
		return nil, err
	}
	d := &dockerDir{}
	image := imageInMemory(d, m.MediaType, raw)
	only := entry{desc: image.Descriptor, synthesize: func(context.Context) (Image, error) { return image, nil }}
	d.open(Ref{Kind: Layout, Location: ref.Location}, d, snapshot{entries: []entry{only}},
		maskOf(ref.Location, filepath.Join(ref.Location, legacyFile)))
	return d, nil
}

func (d *dockerDir) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	return oci.ReadAll(ctx, func(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
		return openBlob(ctx, d.ref, desc.Digest.Hex+"."+legacyFile, desc)
	}, desc, oci.MaxManifestSize)
}

func (d *dockerDir) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	return openBlob(ctx, d.ref, desc.Digest.Hex, desc)
}

func (*dockerDir) PutBlob(context.Context, v1.Descriptor, Source) error     { return errReadOnly }
func (*dockerDir) PutManifest(context.Context, v1.Descriptor, []byte) error { return errReadOnly }
func (*dockerDir) Remove(context.Context, v1.Hash, ...string) error         { return errReadOnly }
func (*dockerDir) Commit(context.Context) error                             { return nil }
func (*dockerDir) Close() error                                             { return nil }
