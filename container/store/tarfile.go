package store

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

const tarBlock = 512

// tarFile gives random access to a tar's members. Nothing is extracted, and names
// are only used as keys of a map, so no name can lead outside the archive.
type tarFile struct {
	file    *os.File // the uncompressed tar, which is either the input or a temporary copy of it
	input   *os.File // nil for standard input
	opened  fs.FileInfo
	members map[string]member
}

type member struct {
	offset, size int64
	link         string // the target's name, if the member is a link
}

// openTar opens a plain tar file in place. A stream or a compressed file is first
// copied to a temporary file, because an archive's index comes after its layers.
func openTar(ctx context.Context, location string, stdin io.Reader) (_ *tarFile, err error) {
	t := &tarFile{members: map[string]member{}}
	defer func() {
		if err != nil {
			_ = t.close()
		}
	}()
	input := stdin
	if location != Stdio {
		// Opening a named pipe blocks until it has a writer, so it must be possible to cancel.
		if t.input, err = flight.AwaitValue(ctx, func() (*os.File, error) { return os.Open(location) }); err != nil {
			return nil, cmp.Or(context.Cause(ctx), damaged(err))
		} else if t.opened, err = t.input.Stat(); err != nil {
			return nil, damaged(err)
		} else if t.opened.Mode().IsRegular() && oci.SniffAt(t.input) == oci.Plain {
			t.file = t.input
			return t, t.index(ctx)
		}
		input = t.input
	}
	if t.file, err = oci.Spool(); err != nil {
		return nil, err
	} else if err := flight.Await(ctx, func() error { return decompressTo(t.file, flight.Reader(ctx, input)) }); err != nil {
		return nil, err
	}
	return t, t.index(ctx)
}

// isStillAt reports whether the file at the path is still the one that was opened, unmodified.
func (t *tarFile) isStillAt(path string) bool {
	now, err := os.Stat(path)
	if t == nil || err != nil {
		return false
	}
	return os.SameFile(t.opened, now) && t.opened.ModTime().Equal(now.ModTime()) && t.opened.Size() == now.Size()
}

func (t *tarFile) close() error {
	if t == nil {
		return nil
	} else if t.input != t.file {
		t.input.Close()
	}
	return t.file.Close()
}

// decompressTo writes the decompressed tar to the file. It parses the tar on the way,
// so that input which is no tar, or has too many members, is refused before it fills the disk.
func decompressTo(spool *os.File, r io.Reader) error {
	content, err := oci.Decompress(r)
	if err != nil {
		return damaged(err)
	}
	defer content.Close()
	copied := io.TeeReader(content, oci.Reclaiming(spool))
	tr, buf := tar.NewReader(copied), make([]byte, 256<<10)
	for members := 0; ; members++ {
		if _, err := nextMember(tr, members); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if _, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, tr, buf); err != nil {
			return damaged(err)
		}
	}
	// What follows the tar is padding, and the compressor's checksum.
	if _, err := io.CopyN(io.Discard, content, 64<<20); err != nil && !errors.Is(err, io.EOF) {
		return damaged(err)
	}
	return nil
}

// nextMember reads the next header, and refuses one that no image archive could have.
func nextMember(tr *tar.Reader, seen int) (*tar.Header, error) {
	h, err := tr.Next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, err
	case seen == 0 && errors.Is(err, tar.ErrHeader):
		return nil, fmt.Errorf("it is %w or not a tar archive (plain, gzip, zstd, xz or bzip2)", ErrCorrupt)
	case err != nil && !errors.Is(err, tar.ErrInsecurePath):
		return nil, damaged(err)
	case seen >= oci.MaxArchiveMembers:
		return nil, fmt.Errorf("it has over %d members, which is the limit; "+
			"is it the output of `docker save`, not `docker export`?", oci.MaxArchiveMembers)
	case len(h.Name)+len(h.Linkname) > 8192:
		return nil, fmt.Errorf("the archive is %w: a member's name is longer than any path", ErrCorrupt)
	}
	return h, nil
}

// damaged turns an error from reading an archive into one that tells the user what to do.
func damaged(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		if failed.Op == "write" {
			return fmt.Errorf("keep a temporary copy: %w; set TMPDIR to a folder with room", failed.Err)
		}
		return failed.Err
	}
	if errors.Is(err, oci.ErrWindow) {
		return err
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the archive is truncated, or %w; save or copy it again", ErrCorrupt)
	}
	return fmt.Errorf("the archive is %w (%w); save or copy it again", ErrCorrupt, err)
}

// index records the offset and size of each member.
func (t *tarFile) index(ctx context.Context) error {
	r := io.NewSectionReader(t.file, 0, 1<<62)
	var end int64
	for tr, seen := tar.NewReader(r), 0; ctx.Err() == nil; seen++ {
		h, err := nextMember(tr, seen)
		offset, _ := r.Seek(0, io.SeekCurrent) // this cannot fail on a SectionReader
		switch {
		case errors.Is(err, io.EOF) && offset == 0:
			return errors.New("it is empty; did the command that writes it fail?")
		case errors.Is(err, io.EOF) && offset < end+tarBlock:
			return damaged(io.ErrUnexpectedEOF) // it was cut exactly between two members
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		name := path.Clean("/" + h.Name)
		end = offset
		switch h.Typeflag {
		case tar.TypeReg:
			t.members[name] = member{offset: offset, size: h.Size}
			end += h.Size
		case tar.TypeSymlink: // Docker and Podman store a repeated layer as a link
			t.members[name] = member{link: path.Join(path.Dir(name), h.Linkname)}
		case tar.TypeLink:
			t.members[name] = member{link: path.Clean("/" + h.Linkname)}
		}
	}
	return context.Cause(ctx)
}

func (t *tarFile) has(name string) bool { return t.open(name) != nil }

// open returns the content of a member, following links. It returns nil if there is no such member.
func (t *tarFile) open(name string) *io.SectionReader {
	if t == nil {
		return nil
	}
	name = path.Clean("/" + name)
	for range 8 {
		m, ok := t.members[name]
		if !ok {
			break
		} else if m.link == "" {
			return io.NewSectionReader(t.file, m.offset, m.size)
		}
		name = m.link
	}
	return nil
}

func (t *tarFile) read(name string, limit int64) ([]byte, error) {
	r := t.open(name)
	if r == nil {
		return nil, fmt.Errorf("%q: %w in the archive", name, ErrNotFound)
	} else if r.Size() > limit {
		return nil, fmt.Errorf("%q has %d bytes, over the limit of %d MiB", name, r.Size(), limit>>20)
	}
	return io.ReadAll(r)
}

// readJSON reads index.json or manifest.json, and removes a byte order mark that an editor added.
func (t *tarFile) readJSON(name string) ([]byte, error) {
	data, err := t.read(name, oci.MaxManifestSize)
	return []byte(text.Decode(data)), err
}
