package oci

import (
	"fmt"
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
