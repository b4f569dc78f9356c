package oci

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"sync"
	"syscall"
	"weak"
)

// Spool returns a temporary file that has no name, so that nothing is left
// behind even if the process is killed. Write to it through [Reclaiming].
func Spool() (*os.File, error) {
	f, err := os.CreateTemp("", "rtk-inject-")
	if err != nil {
		return nil, fmt.Errorf("make a temporary file: %w; set TMPDIR to a writable folder", err)
	}
	if err := os.Remove(f.Name()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// optional has the final size of each file from OptionalSpool. The pointers are
// weak because some of those files are closed only by the garbage collector.
var optional = struct {
	sync.Mutex
	sizes map[weak.Pointer[os.File]]int64
}{sizes: map[weak.Pointer[os.File]]int64{}}

// OptionalSpool returns a temporary file of the given size for a copy that is not
// essential, because the content can be downloaded again. It returns nil if all such
// files together would exceed the limit, or take nearly all the free space. The file
// may be closed at any time, when an essential write needs the space.
func OptionalSpool(size, limit int64) *os.File {
	if size > limit {
		return nil
	}
	f, err := Spool()
	if err != nil {
		return nil
	}
	optional.Lock()
	defer optional.Unlock()
	total, unwritten := size, size
	maps.DeleteFunc(optional.sizes, func(other weak.Pointer[os.File], finalSize int64) bool {
		info, err := other.Value().Stat() // this fails for a file that is closed or collected
		if err == nil {
			total, unwritten = total+finalSize, unwritten+finalSize-info.Size()
		}
		return err != nil
	})
	var disk syscall.Statfs_t
	isTight := syscall.Fstatfs(int(f.Fd()), &disk) == nil && float64(unwritten) > 0.9*float64(disk.Bavail)*float64(disk.Bsize)
	if total > limit || isTight {
		f.Close()
		return nil
	}
	optional.sizes[weak.Make(f)] = size
	return f
}

// Reclaiming returns a writer to a file that the run cannot do without. When the
// disk is full, it closes every file from [OptionalSpool] and tries again.
func Reclaiming(f io.Writer) io.Writer { return reclaiming{f} }

type reclaiming struct{ file io.Writer }

func (r reclaiming) Write(p []byte) (written int, err error) {
	for range 3 { // another copy may take the room that was freed
		var n int
		n, err = r.file.Write(p[written:])
		if written += n; !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			break
		}
		optional.Lock()
		for f := range optional.sizes {
			// Truncating frees the room at once, even while a read keeps the file open.
			_, _ = f.Value().Truncate(0), f.Value().Close()
		}
		clear(optional.sizes)
		optional.Unlock()
	}
	return written, err
}

// Spooled is the content of a temporary file. Close frees it, and so does the
// garbage collector.
type Spooled struct {
	*io.SectionReader
	io.Closer
}

// FillSpool calls fill to write a temporary file, and returns the file's content.
func FillSpool(fill func(io.Writer) error) (Spooled, error) {
	f, err := Spool()
	if err != nil {
		return Spooled{}, err
	}
	var size int64
	if err = fill(Reclaiming(f)); err == nil {
		size, err = f.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		f.Close()
	}
	return Spooled{io.NewSectionReader(f, 0, size), f}, err
}

// Rewound returns a new reader of the same bytes, from their start.
func Rewound(r *io.SectionReader) *io.SectionReader { return io.NewSectionReader(r, 0, r.Size()) }

// WithMapped calls use with the first size bytes of a file, which are valid only
// during the call. Only the pages that it touches take memory.
func WithMapped(f *os.File, size int64, use func([]byte) error) error {
	mapped, err := syscall.Mmap(int(f.Fd()), 0, int(size), syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("map a temporary file: %w", err)
	}
	defer syscall.Munmap(mapped) //nolint:errcheck // it fails only for a slice that is not mapped
	return use(mapped)
}
