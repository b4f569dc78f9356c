package store

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// archiveFile is an archive that is open for reading. Commit replaces it with another.
type archiveFile struct {
	client  *Client
	ref     Ref
	tar     *tarFile // nil if there is no archive yet
	foreign error    // set if some other file is in its place
	snapshot
	legacy []entry // those of manifest.json

	elsewhere sync.Map // v1.Hash to the *io.SectionReader of a blob that is not under blobs/
	layers    flight.Group[legacyLayer, v1.Descriptor]
}

func (c *Client) readArchive(ctx context.Context, ref Ref) (*archiveFile, error) {
	tar, err := openTar(ctx, ref.Location, c.opts.Stdin)
	if err != nil {
		return nil, err
	}
	f := &archiveFile{client: c, ref: ref, tar: tar}
	if err := f.readEntries(ctx); err != nil {
		_ = tar.close()
		return nil, err
	}
	return f, nil
}

// readEntries prefers index.json, which has the real manifests, to manifest.json.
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
		return f.explainNoImage()
	case len(f.entries) == 0:
		f.entries = legacy
	case len(f.entries) == 1 && len(legacy) == 1:
		f.entries[0].completeName(legacy[0].full)
	}
	return nil
}

var errEmpty = errors.New("the archive lists no image")

func (f *archiveFile) explainNoImage() error {
	switch {
	case f.tar.has(indexFile) || f.tar.has(legacyFile):
		return errEmpty
	case f.tar.has("repositories"):
		return errors.New("it is in the format of Docker before 1.10; load it and save it again")
	}
	return fmt.Errorf("it has neither %s nor %s, so it is not an image; "+
		"`docker export` writes such a bare filesystem, so use `docker save`", indexFile, legacyFile)
}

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

// readTarget reads the archive at a destination, which need not exist. Writing
// replaces the whole file, so it is an error if any image in it cannot be read.
func (c *Client) readTarget(ctx context.Context, ref Ref) (*archiveFile, error) {
	empty := &archiveFile{client: c, ref: ref, snapshot: snapshot{index: encodeIndex()}}
	info, err := os.Stat(ref.Location)
	switch {
	case oci.IsReadOnlyArchive(ref.Location):
		return nil, errors.New("xz and bzip2 are only read; name an archive that ends in .tar, .tar.gz or .tar.zst")
	case isStream(ref.Location), err == nil && info.Size() == 0:
		return empty, nil
	case errors.Is(err, fs.ErrNotExist) && isDir(filepath.Dir(ref.Location)):
		return empty, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the folder %s does not exist", filepath.Dir(ref.Location))
	}
	f, err := c.readArchive(ctx, ref)
	switch {
	case err == nil:
		return f, f.adoptLegacy(ctx)
	case ctx.Err() != nil:
		return nil, err
	case !surelyHoldsNoImage(ctx, ref.Location):
		return nil, text.WithLines(err, "the file may hold images, so it was kept; to start anew, remove it")
	case errors.Is(err, errEmpty):
		return empty, nil
	case ref.Kind == Detect && oci.ArchiveExtension(ref.Location) == "":
		return nil, errors.New("the file exists, and is no image archive; remove it, or name another")
	}
	empty.foreign = fmt.Errorf("%s exists, and is %w or no image archive: %w", ref.Location, ErrCorrupt, err)
	return empty, nil
}

// adoptLegacy adds the images and names that only manifest.json lists, which a
// new file would otherwise lack.
func (f *archiveFile) adoptLegacy(ctx context.Context) error {
	known := map[string]bool{}
	for _, e := range f.entries {
		known[e.key()], known[canonicalName(e.full)] = true, true
	}
	others := slices.DeleteFunc(slices.Clone(f.legacy), func(e entry) bool { return known[e.key()] })
	if len(others) == 0 {
		return nil
	}
	indexed := newContents()
	for _, e := range f.entries {
		if _, err := indexed.collect(ctx, f, e.desc); err != nil {
			return err
		}
	}
	// An unnamed legacy image is identified by its config's digest.
	f.entries = append(f.entries, slices.DeleteFunc(others, func(e entry) bool { return indexed.seen[e.desc.Digest] })...)
	return nil
}

// partOfImage matches the names that the content of an image has in an archive.
var partOfImage = regexp.MustCompile(`[0-9a-f]{64}|(^|/)(blobs/[^/]+/.+|repositories)$`)

// surelyHoldsNoImage is true of text, of less than a tar header, and of a whole
// tar of other files. Anything else may be an archive that is damaged, encrypted
// or packed in a way that we do not know.
func surelyHoldsNoImage(ctx context.Context, path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	content, err := oci.Decompress(flight.Reader(ctx, file))
	if err != nil {
		return false
	}
	defer content.Close()
	r := bufio.NewReader(flight.Reader(ctx, content))
	head, err := r.Peek(tarBlock)
	if err != nil {
		return errors.Is(err, io.EOF)
	} else if strings.HasPrefix(http.DetectContentType(head), "text/") {
		return true
	}
	for tr := tar.NewReader(r); ; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return onlyZeros(r)
		} else if err != nil || partOfImage.MatchString(h.Name) || oci.ArchiveExtension(h.Name) != "" {
			return false
		} else if name := filepath.Base(h.Name); (name == indexFile || name == legacyFile) && !listsNothing(tr) {
			return false
		}
	}
}

// listsNothing reports whether r is an index.json or a manifest.json without entries.
func listsNothing(r io.Reader) bool {
	data, _ := io.ReadAll(io.LimitReader(r, 64<<10))
	entries, err := parseIndex(data, Detect)
	return err == nil && len(entries) == 0 || string(bytes.TrimSpace(data)) == "[]"
}

func onlyZeros(r io.ByteReader) bool {
	for {
		if b, err := r.ReadByte(); b != 0 || err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}
