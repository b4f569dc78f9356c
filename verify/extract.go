package verify

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// maxUnpacked bounds the work of looking through a compressed tar.
const maxUnpacked = 8 * maxSize

var errNoMember = errors.New("it is an archive; name the executable in it as member")

// extract returns a file of a tar or zip archive, or with no member all of
// data, decompressed.
func extract(ctx context.Context, data []byte, member string) ([]byte, error) {
	search := memberSearch{name: cleanMember(member)}
	if bytes.HasPrefix(data, []byte("PK")) {
		if member == "" {
			return nil, errNoMember
		}
		return search.inZip(data)
	}
	plain, err := oci.Decompress(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	content := bufio.NewReader(plain)
	head, _ := content.Peek(512) // a failed read comes again below
	switch {
	case member == "" && bytes.HasPrefix(head[min(257, len(head)):], []byte("ustar")):
		return nil, errNoMember
	case member == "":
		return readBounded(content, int64(len(data)))
	case bytes.HasPrefix(head, []byte("\x7fELF")):
		return nil, errors.New("it is a bare executable; leave out member")
	}
	return search.inTar(ctx, content)
}

func cleanMember(name string) string { return path.Clean("/" + name)[1:] }

// memberSearch looks at each entry of an archive for one name.
type memberSearch struct {
	name    string
	found   []byte
	similar []string // for the message, if nothing is found
}

func (s *memberSearch) inTar(ctx context.Context, r io.Reader) ([]byte, error) {
	limited := &io.LimitedReader{R: r, N: maxUnpacked}
	for tr := tar.NewReader(limited); ctx.Err() == nil; {
		h, err := tr.Next()
		switch {
		case limited.N == 0:
			return nil, fmt.Errorf("it unpacks to over the limit of %d MiB", maxUnpacked>>20)
		case errors.Is(err, io.EOF):
			return s.result()
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // names are never used on disk
			return nil, fmt.Errorf("not a tar or zip archive: %w", err)
		case h.Linkname != "" && cleanMember(h.Name) == s.name:
			return nil, fmt.Errorf("the member %s is a link to %s; name the file itself", s.name, h.Linkname)
		}
		if err := s.visit(h.Name, h.FileInfo(), func() (io.ReadCloser, error) { return io.NopCloser(tr), nil }); err != nil {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}

func (s *memberSearch) inZip(data []byte) ([]byte, error) {
	zr, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	for _, f := range zr.File {
		if err := s.visit(f.Name, f.FileInfo(), f.Open); err != nil {
			return nil, err
		}
	}
	return s.result()
}

func (s *memberSearch) visit(name string, info fs.FileInfo, open func() (io.ReadCloser, error)) error {
	name = cleanMember(name)
	regular := info.Mode().IsRegular()
	switch {
	case name != s.name:
		likely := path.Base(name) == path.Base(s.name) || info.Mode()&0o100 != 0
		if regular && likely && len(s.similar) < 5 {
			s.similar = append(s.similar, name)
		}
		return nil
	case !regular:
		return fmt.Errorf("the member %s is not a regular file", name)
	case s.found != nil:
		return fmt.Errorf("it holds %s twice", name)
	}
	content, err := open()
	if err == nil {
		defer content.Close()
		s.found, err = readBounded(content, info.Size())
	}
	if err != nil {
		return fmt.Errorf("the member %s: %w", name, err)
	}
	return nil
}

func (s *memberSearch) result() ([]byte, error) {
	switch {
	case s.found != nil:
		return s.found, nil
	case len(s.similar) > 0:
		return nil, fmt.Errorf("it has no member %s, but has %s", s.name, strings.Join(s.similar, ", "))
	}
	return nil, fmt.Errorf("it has no member %s", s.name)
}
