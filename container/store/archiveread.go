package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// archiveFile is an archive that is open for reading. Commit replaces it with another.
type archiveFile struct {
	client *Client
	ref    Ref
	tar    *tarFile // nil if there is no archive yet
	mask   mask     // the permission bits that the file denies to its group and to others
	lost   error    // describes what is lost if the file is overwritten, if anything is
	snapshot
	legacy      []entry  // the entries of manifest.json
	legacyFiles []string // the configs and layers that manifest.json names

	// elsewhere maps the digest of each blob that is not under blobs/ to its *io.SectionReader.
	elsewhere sync.Map
	layers    flight.Group[legacyLayer, v1.Descriptor]
}

func (c *Client) readArchive(ctx context.Context, ref Ref) (*archiveFile, error) {
	tar, err := openTar(ctx, ref.Location, c.opts.Stdin)
	if err != nil {
		return nil, err
	}
	f := &archiveFile{client: c, ref: ref, tar: tar}
	if ref.Location != Stdio {
		f.mask = maskOf(ref.Location)
	}
	if err := f.readEntries(ctx); err != nil {
		_ = tar.close()
		return nil, err
	}
	return f, nil
}

// readEntries lists the archive's images and detects its format. It prefers index.json
// to manifest.json, because only the former leads to the original manifests.
func (f *archiveFile) readEntries(ctx context.Context) (err error) {
	legacy, legacyErr := f.legacyEntries(ctx)
	f.legacy = legacy
	if f.ref.Kind == Detect {
		f.ref.Kind = OCIArchive
		if len(legacy) > 0 && !f.tar.has(ociMarkFile) {
			f.ref.Kind = DockerArchive
		}
	}
	f.index = encodeIndex()
	if f.tar.has(indexFile) {
		if f.index, err = f.tar.readJSON(indexFile); err != nil {
			return err
		}
	}
	f.entries, err = parseIndex(f.index, f.ref.Kind)
	switch {
	case err != nil:
		return err
	case len(f.entries) == 0 && legacyErr != nil:
		return legacyErr
	case len(f.entries)+len(legacy) == 0:
		return f.checkEmpty()
	case len(f.entries) == 0:
		f.entries = legacy
	case len(f.entries) == 1 && len(legacy) == 1:
		f.entries[0].completeName(legacy[0].full)
	}
	return nil
}

// checkEmpty explains why a tar that lists no image is not an image archive. It
// returns nil for an archive whose index is merely empty.
func (f *archiveFile) checkEmpty() error {
	switch {
	case f.tar.has(indexFile) || f.tar.has(legacyFile):
		return nil
	case f.tar.has("repositories"):
		return errors.New("it is in the format of Docker before 1.10; load it and save it again")
	}
	return errNoImage
}

var errNoImage = errors.New("it has neither " + indexFile + " nor " + legacyFile + ", so it is not an image; " +
	"`docker export` writes such a bare filesystem, so use `docker save`")

func (f *archiveFile) masks(v1.Hash) (all, blob mask) { return f.mask, 0 }

func (f *archiveFile) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	return oci.ReadAll(ctx, f.Blob, desc, oci.MaxManifestSize)
}

func (f *archiveFile) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	name := blobPath(desc.Digest)
	r := f.tar.open(name)
	if other, ok := f.elsewhere.Load(desc.Digest); ok {
		r = oci.Rewound(other.(*io.SectionReader))
	}
	if r == nil {
		return nil, fmt.Errorf("blob %s: %w in %s; pull the image in full, and save it again", desc.Digest, ErrNotFound, f.ref)
	} else if r.Size() != desc.Size {
		return nil, wrongSize(name, r.Size(), desc)
	}
	return oci.Verify(ctx, desc, f.client.registries.Track("reading", desc, io.NopCloser(r))), nil
}
