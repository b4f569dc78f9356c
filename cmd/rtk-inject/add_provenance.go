package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// checkProvenanceFile refuses, before anything is pushed, a file that could not
// be written afterwards, or that is one of the images.
func checkProvenanceFile(file string, images ...string) error {
	if info, err := os.Stat(file); err == nil && info.IsDir() || file == "" || file == store.Stdio {
		return usagef("--provenance takes the name of a file, not %q", file)
	}
	for _, image := range images {
		ref, _ := store.ParseRef(image)
		isNamedAlike := ref.Kind != store.Registry && filepath.Clean(ref.Location) == filepath.Clean(file)
		if isNamedAlike || ref.SameStore(store.Ref{Location: file}) {
			return usagef("%s holds images; give --provenance a file of its own", file)
		}
	}
	if _, err := os.Stat(filepath.Dir(file)); err != nil {
		return fmt.Errorf("write the provenance: %w", err)
	}
	return nil
}
