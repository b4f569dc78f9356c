package oci

import (
	"fmt"
	"io"
	"os"
)

// Spool returns a temporary file that has no name, so that not even a kill
// leaves it behind.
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

// Spooled is the content of such a file, which goes with Close or when it is collected.
type Spooled struct {
	*io.SectionReader
	io.Closer
}

// FillSpool returns what fill writes.
func FillSpool(fill func(io.Writer) error) (Spooled, error) {
	f, err := Spool()
	if err != nil {
		return Spooled{}, err
	}
	var size int64
	if err = fill(f); err == nil {
		size, err = f.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		f.Close()
	}
	return Spooled{io.NewSectionReader(f, 0, size), f}, err
}

// Rewound returns a reader of its own of the same bytes.
func Rewound(r *io.SectionReader) *io.SectionReader { return io.NewSectionReader(r, 0, r.Size()) }
