package verify

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"debug/elf"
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

// extract returns a member of a tar or zip archive. Without a member's name, it
// returns the whole file, decompressed.
func extract(ctx context.Context, file content, member string) (content, error) {
	search := memberSearch{name: cleanMember(member)}
	switch isZip := file.hasPrefix("PK"); {
	case isZip && member == "":
		return content{}, errNoMember
	case isZip:
		return search.inZip(file)
	case file.hasPrefix(elf.ELFMAG) && member == "":
		return file, nil
	}
	plain, err := oci.Decompress(file.reader())
	if err != nil {
		return content{}, err
	}
	defer plain.Close()
	r := bufio.NewReader(plain)
	head, _ := r.Peek(512) // if this read fails, the reads below return the same error
	switch {
	case member == "" && bytes.HasPrefix(head[min(257, len(head)):], []byte("ustar")):
		return content{}, errNoMember
	case member == "":
		return onDisk(r, file.size)
	case bytes.HasPrefix(head, []byte(elf.ELFMAG)):
		return content{}, errors.New("it is a bare executable; leave out member")
	}
	return search.inTar(ctx, r)
}

func cleanMember(name string) string { return path.Clean("/" + name)[1:] }

// memberSearch looks at each entry of an archive for one name.
type memberSearch struct {
	name    string
	found   content
	similar []string // names to suggest in the error if the member is not found
}

func (s *memberSearch) inTar(ctx context.Context, r io.Reader) (content, error) {
	limited := &io.LimitedReader{R: r, N: maxUnpacked}
	for tr := tar.NewReader(limited); ctx.Err() == nil; {
		h, err := tr.Next()
		switch {
		case limited.N == 0:
			return content{}, fmt.Errorf("it unpacks to over the limit of %d MiB", maxUnpacked>>20)
		case errors.Is(err, io.EOF):
			return s.result()
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // names are never used on disk
			return content{}, fmt.Errorf("not a tar or zip archive: %w", err)
		case h.Linkname != "" && cleanMember(h.Name) == s.name:
			return content{}, fmt.Errorf("the member %s is a link to %s; name the file itself", s.name, h.Linkname)
		}
		if err := s.visit(h.Name, h.FileInfo(), func() (io.ReadCloser, error) { return io.NopCloser(tr), nil }); err != nil {
			return content{}, err
		}
	}
	return content{}, context.Cause(ctx)
}

func (s *memberSearch) inZip(file content) (content, error) {
	zr, err := zip.NewReader(file.reader(), file.size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return content{}, err
	}
	for _, f := range zr.File {
		if err := s.visit(f.Name, f.FileInfo(), f.Open); err != nil {
			return content{}, err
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
	case s.found.file != nil:
		return fmt.Errorf("it holds %s twice", name)
	}
	r, err := open()
	if err == nil {
		defer r.Close()
		s.found, err = onDisk(r, info.Size())
	}
	if err != nil {
		return fmt.Errorf("the member %s: %w", name, err)
	}
	return nil
}

func (s *memberSearch) result() (content, error) {
	switch {
	case s.found.file != nil:
		return s.found, nil
	case len(s.similar) > 0:
		return content{}, fmt.Errorf("it has no member %s, but has %s", s.name, strings.Join(s.similar, ", "))
	}
	return content{}, fmt.Errorf("it has no member %s", s.name)
}
