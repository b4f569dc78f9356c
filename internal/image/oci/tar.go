package oci

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// maxSparseSize bounds the work on a sparse file, which can claim any size.
const maxSparseSize = 1 << 30

// EntryFunc is given an entry of a tar. It may return fs.SkipAll to end the reading.
type EntryFunc func(h *tar.Header, content io.Reader) error

// EachEntry visits the entries of a tar, but for global headers, which runtimes
// ignore. A name may lead anywhere, and must not be used on disk as it is.
func EachEntry(ctx context.Context, r io.Reader, visit EntryFunc) error {
	tr := tar.NewReader(r)
	content := flight.Reader(ctx, tr) // the holes of a sparse file do not come from r
	for range MaxLayerEntries {
		h, err := tr.Next()
		if err == io.EOF { // a wrapped EOF is a failed read
			return nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		} else if h.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if err := visit(h, content); errors.Is(err, fs.SkipAll) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("it has over %d entries, which is the limit", MaxLayerEntries)
}

// ReadEntries is EachEntry for a layer, as ReadLayer gives it.
func ReadEntries(ctx context.Context, open Opener, desc v1.Descriptor, visit EntryFunc) error {
	return ReadLayer(ctx, open, desc, func(r io.Reader) error { return EachEntry(ctx, r, visit) })
}

// HashedSize returns how much of a tar's entry to hash. A large sparse file is
// cut short, so that its digest matches nothing.
func HashedSize(h *tar.Header) int64 {
	sparse := h.Typeflag == tar.TypeGNUSparse
	for key := range h.PAXRecords {
		sparse = sparse || strings.HasPrefix(key, "GNU.sparse.")
	}
	if sparse {
		return min(h.Size, maxSparseSize)
	}
	return h.Size
}
