package rootfs

import (
	"context"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/semaphore"
)

// These limits bound a scan's memory and time, whatever a layer holds. They are
// listed in docs/reference/formats.md.
const (
	maxIndexSize    = 32 << 20   // the index of one layer
	maxImageSize    = 128 << 20  // the indexes and listings of one image
	maxLayerLinks   = 1_000_000  // the links in one layer, whose hashes take up to 45 MiB
	maxLinkSize     = 4095       // a link's target, as in Linux
	maxDetours      = 10_000_000 // the extra steps spent on following links and emptying opaque folders
	maxHashedSize   = 8 << 30    // one hashed file, and the total that is hashed before a look-up needs it
	maxFilesRead    = 200_000    // the files that are read in one layer
	maxELFSize      = 64 << 20   // a larger program is only hashed
	maxAccountsSize = 4 << 20    // a larger passwd or group file is only hashed
	maxSettingsSize = 1 << 20    // a file for ReadFile
	maxMatches      = 1000       // the result of Glob
)

// These limits bound what runs in parallel.
const (
	// An image downloads 8 large layers at a time, or 32 small ones. All the
	// images of a Cache together download twice as many.
	imageDownloads, cacheDownloads = 32, 64
	largeLayerCost                 = 4
	smallLayerSize                 = 512 << 10
	// Listings are indexed in parallel while their plain sizes add up to no more
	// than this. A larger one is indexed alone.
	indexingBudget = 8 << 20
)

// downloadCost returns how many download slots a layer takes.
func downloadCost(desc v1.Descriptor) int64 {
	if desc.Size <= smallLayerSize {
		return 1
	}
	return largeLayerCost
}

// reserve waits for n units of a semaphore, and returns the function that gives them back.
func reserve(ctx context.Context, s *semaphore.Weighted, n int64) (release func(), err error) {
	if s.Acquire(ctx, n) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { s.Release(n) }, nil
}

func (u *unpacker) checkLimits() error {
	switch {
	case u.size > maxIndexSize:
		return fmt.Errorf("its paths that matter to rtk take over %d MiB to record, which is the limit", maxIndexSize>>20)
	case len(u.links) > maxLayerLinks:
		return fmt.Errorf("it has over %d links, which is the limit", maxLayerLinks)
	case u.detours > maxDetours:
		return fmt.Errorf("its links and whiteouts take over %d steps to follow, which is the limit", maxDetours)
	}
	return nil
}
