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

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// readTarget reads an archive that is to be written, which need not be there.
// Writing replaces the file, so this fails unless all images in it are known.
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
	// An unnamed one goes by its config's digest.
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
