package oci

import (
	"archive/tar"
	"strings"
)

// maxSparseSize bounds the work on a sparse file, which can claim any size.
const maxSparseSize = 1 << 30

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
