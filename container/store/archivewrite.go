package store

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// stream writes the archive straight to standard output, a pipe or a device.
func (a *archive) stream(ctx context.Context, next *snapshot) error {
	c, err := a.gather(ctx, next)
	if err != nil {
		return err
	}
	return flight.Await(ctx, func() error {
		if a.ref.Location == Stdio {
			return a.encode(ctx, a.client.opts.Stdout, c, a.verifiedFirst)
		}
		f, err := os.OpenFile(a.ref.Location, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		if text.IsTerminal(f) {
			return errors.New("it is a terminal; pipe the archive into another command, or name a file")
		}
		return a.encode(ctx, f, c, a.verifiedFirst)
	})
}

// verifiedFirst downloads and verifies a whole blob before it returns a reader,
// because bytes that were written to a stream cannot be taken back for a retry.
func (a *archive) verifiedFirst(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if from, ok := a.staged.Load(desc.Digest); !ok || remoteOrigin(from.(Source), desc.Digest) == nil {
		return a.Blob(ctx, desc)
	}
	return oci.Reread(func() (io.ReadCloser, error) {
		return oci.FillSpool(func(w io.Writer) error { return copyBlob(ctx, w, desc, a.Blob) })
	})
}

func copyBlob(ctx context.Context, w io.Writer, desc v1.Descriptor, open oci.Opener) error {
	r, err := open(ctx, desc)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.CopyBuffer(w, r, make([]byte, min(desc.Size+1, 256<<10)))
	return err
}

var blobFolders = []string{"blobs/", "blobs/sha256/"}

// encode writes the tar. The indexes come last, so that no tool mistakes a stream
// that was cut off for an image.
func (a *archive) encode(ctx context.Context, w io.Writer, c *contents, open oci.Opener) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	compressed, err := oci.Compress(buffered, a.ref.Location)
	if err != nil {
		return err
	}
	tw := tar.NewWriter(compressed)
	header := func(kind byte, name string, mode, size int64) error {
		return tw.WriteHeader(&tar.Header{Typeflag: kind, Name: name, Mode: mode, Size: size, ModTime: time.Unix(0, 0)})
	}
	for _, folder := range blobFolders {
		if err := header(tar.TypeDir, folder, 0o755, 0); err != nil {
			return err
		}
	}
	for _, blob := range c.blobs {
		if err := header(tar.TypeReg, blobPath(blob.Digest), 0o644, blob.Size); err != nil {
			return err
		}
		if err := copyBlob(ctx, tw, blob, open); err != nil {
			return err
		}
	}
	for _, file := range c.files {
		if err := header(tar.TypeReg, file.name, 0o644, int64(len(file.data))); err != nil {
			return err
		}
		if _, err := tw.Write(file.data); err != nil {
			return err
		}
	}
	return cmp.Or(tw.Close(), compressed.Close(), buffered.Flush())
}

// ociMarkFile marks an archive that we wrote as an oci-archive. The files alone would
// not show it, because both formats get index.json and manifest.json.
const ociMarkFile = ".oci-archive"

// contents lists the blobs and files of an archive that is about to be written.
type contents struct {
	blobs []v1.Descriptor
	files []textFile

	seen     map[v1.Hash]bool
	legacy   []*legacyImage
	byConfig map[v1.Hash]*legacyImage
}

func newContents() *contents {
	return &contents{seen: map[v1.Hash]bool{}, legacy: []*legacyImage{}, byConfig: map[v1.Hash]*legacyImage{}}
}

type textFile struct {
	name string
	data []byte
}

// gather lists the contents of an archive that has the snapshot's entries. It gives
// each legacy entry a manifest, and updates the snapshot's index.
func (a *archive) gather(ctx context.Context, s *snapshot) (*contents, error) {
	c := newContents()
	for i, e := range s.entries {
		if e.synthesize != nil {
			image, err := e.synthesize(ctx)
			if err != nil {
				return nil, err
			}
			a.staged.Store(image.Descriptor.Digest, image.Source)
			e = newEntry(e.name, image)
			s.entries[i] = e
		}
		m, err := c.collect(ctx, a, e.desc)
		if err != nil {
			return nil, err
		} else if m != nil {
			c.addLegacy(m, e.full)
		}
	}
	s.index = editIndex(s.index, s.entries)
	c.files = []textFile{{indexFile, s.index}, {legacyFile, rawjson.Encode(c.legacy)}, {markerFile, []byte(markerText)}}
	if a.ref.Kind == OCIArchive {
		c.files = append(c.files, textFile{name: ociMarkFile})
	}
	return c, c.checkLimits()
}

// checkLimits refuses to write an archive that would be too large to read back.
func (c *contents) checkLimits() error {
	for _, file := range c.files {
		if len(file.data) > oci.MaxManifestSize {
			return tooLarge(file.name, oci.MaxManifestSize)
		}
	}
	if members := len(blobFolders) + len(c.blobs) + len(c.files); members > oci.MaxArchiveMembers {
		return fmt.Errorf("it would have %d members, over the limit of %d", members, oci.MaxArchiveMembers)
	}
	return nil
}

// collect adds an image or index and everything that it refers to. It also returns
// the image to list in manifest.json, which cannot hold an index. That is the one for
// linux/amd64, or else the first.
func (c *contents) collect(ctx context.Context, src Source, root v1.Descriptor) (*oci.Manifest, error) {
	return oci.Walk(ctx, root, func(ctx context.Context, at oci.Step[*oci.Manifest]) (*oci.Manifest, error) {
		m, err := oci.ReadManifest(ctx, src.Manifest, at.Desc)
		if errors.Is(err, ErrNotFound) && at.Depth > 0 {
			return nil, nil // a platform that the old archive listed but never had
		} else if err != nil {
			return nil, err
		}
		for _, blob := range append(m.StoredBlobs(), at.Desc) {
			if !c.seen[blob.Digest] {
				c.seen[blob.Digest] = true
				c.blobs = append(c.blobs, blob)
			}
		}
		if m.CheckImage() == nil {
			return m, nil
		}
		images, err := at.Descend(ctx, m.Manifests, 1)
		for i, image := range images {
			if p := m.Manifests[i].Platform; image != nil && p != nil && oci.Matches(*p, linuxAMD64) {
				return image, err
			}
		}
		return cmp.Or(images...), err
	})
}

var linuxAMD64 = v1.Platform{OS: "linux", Architecture: "amd64"}

// addLegacy lists an image in manifest.json, under the name if that is not empty.
func (c *contents) addLegacy(m *oci.Manifest, name string) {
	image := c.byConfig[m.Config.Digest]
	if image == nil {
		image = &legacyImage{Config: blobPath(m.Config.Digest), Layers: []string{}}
		for _, layer := range m.Layers {
			image.Layers = append(image.Layers, blobPath(layer.Digest))
		}
		c.byConfig[m.Config.Digest], c.legacy = image, append(c.legacy, image)
	}
	if name != "" {
		image.RepoTags = append(image.RepoTags, name)
	}
}
