package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// archive is a Store in a tar file. go-containerregistry's reads neither
// index.json nor a compressed file, and truncates its target before writing.
type archive struct {
	catalog
	client *Client
	tar    *tarFile // nil if there is none yet
	// elsewhere has the members, by digest, that are not under blobs/.
	elsewhere sync.Map

	unreadable error    // why a file that is to be replaced could not be read
	pending    *Overlay // the manifests that await Commit
	sources    sync.Map // where the blobs that await Commit are, by digest
}

func (c *Client) newArchive(ref Ref) *archive {
	a := &archive{catalog: catalog{ref: Ref{Kind: ref.Kind, Location: ref.Location}}, client: c}
	a.source, a.pending = a, &Overlay{Base: a}
	return a
}

func (c *Client) readArchive(ctx context.Context, ref Ref) (*archive, error) {
	if isDir(ref.Location) {
		return nil, errors.New("it is a folder; for a layout write oci:DIR")
	}
	a := c.newArchive(ref)
	var err error
	if a.tar, err = openTar(ctx, ref.Location, c.opts.Stdin); err != nil {
		return nil, err
	}
	if err := a.readEntries(); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// readEntries prefers index.json, which has the real manifests, to manifest.json.
func (a *archive) readEntries() error {
	var descs []v1.Descriptor
	data, err := a.tar.read(indexFile, oci.MaxManifestSize)
	if err == nil {
		descs, err = parseIndex(data)
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	legacy, err := a.legacyEntries()
	if err != nil && len(descs) == 0 {
		return err
	}
	if len(descs)+len(legacy) == 0 {
		return a.explainNoImage()
	}
	if a.ref.Kind == Detect {
		a.ref.Kind = OCIArchive
		if len(legacy) > 0 && a.tar.open(ociMarkFile) == nil {
			a.ref.Kind = DockerArchive
		}
	}
	var entries []entry
	for _, desc := range descs {
		e := entryOf(desc, a.ref.Kind)
		if e.full == "" && len(descs) == 1 && len(legacy) == 1 && legacy[0].full != "" {
			e.name, e.full = legacy[0].name, legacy[0].full
		}
		entries = append(entries, e)
	}
	if len(entries) == 0 {
		entries = legacy
	}
	a.setEntries(entries)
	return nil
}

func (a *archive) explainNoImage() error {
	switch {
	case a.tar.open(indexFile) != nil || a.tar.open(legacyFile) != nil:
		return errors.New("the archive lists no image")
	case a.tar.open("repositories") != nil:
		return errors.New("it is in the format of Docker before 1.10; load it and save it again")
	}
	return fmt.Errorf("it has neither %s nor %s, so it is not an image; `docker export` writes such a bare filesystem, so use `docker save`", indexFile, legacyFile)
}

func (a *archive) Resolve(ctx context.Context, name string) (Image, error) {
	if a.unreadable != nil {
		return Image{}, a.unreadable
	}
	return a.catalog.Resolve(ctx, name)
}

func (a *archive) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	return oci.ReadAll(ctx, a.Blob, desc, oci.MaxManifestSize)
}

func (a *archive) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	name := blobPath(desc.Digest)
	if other, ok := a.elsewhere.Load(desc.Digest); ok {
		name = other.(string)
	}
	var r *io.SectionReader
	if a.tar != nil {
		r = a.tar.open(name)
	}
	if r == nil {
		return nil, fmt.Errorf("blob %s: %w in %s; pull the image in full, and save it again", desc.Digest, ErrNotFound, a.ref)
	} else if r.Size() != desc.Size {
		return nil, wrongSize(name, r.Size(), desc)
	}
	return oci.Verify(ctx, desc, a.client.registries.Track("reading", desc, io.NopCloser(r))), nil
}

func (a *archive) Close() error {
	if a.tar == nil {
		return nil
	}
	return a.tar.file.Close()
}
