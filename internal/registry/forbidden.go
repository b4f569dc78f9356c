package registry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// listingLifetime is how long a cached tag list is used to decide whether a 403 means
// that a tag is missing.
const listingLifetime = 30 * time.Second

// recentTags caches a repository's tag list.
type recentTags struct {
	lock      *semaphore.Weighted // protects the next three fields; unlike a mutex, it obeys a context
	fetchedAt time.Time
	listed    map[string]bool
	isWhole   bool

	deleted sync.Map // the tags that this process has deleted since the list was fetched
}

// missingIfUnlisted handles Artifactory, which answers 403 for a tag that does not
// exist. If the error is a 403, and the same login can list the tags and this one is
// not among them, it returns oci.ErrNotFound. Otherwise it returns the error unchanged.
//
// The tag of a signature or attestation counts as missing even if the tags cannot be
// listed. It is looked up only after the same login has read the image, so the 403 is
// unlikely to be a real denial.
func (r *Repository) missingIfUnlisted(ctx context.Context, tag string, err error) error {
	if !errors.Is(err, ErrForbidden) {
		return err
	}
	recent := &r.recentTags
	if recent.lock.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer recent.lock.Release(1)
	if time.Since(recent.fetchedAt) > listingLifetime {
		recent.deleted.Clear()
		tags, listErr := r.Tags(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		recent.fetchedAt, recent.listed = time.Now(), map[string]bool{}
		recent.isWhole = listErr == nil || errors.Is(listErr, oci.ErrNotFound)
		if errors.Is(listErr, ErrDenied) {
			recent.fetchedAt = time.Time{} // do not cache a denial, because this run may be about to create the repository
		}
		for _, tag := range tags {
			recent.listed[tag] = true
		}
	}
	_, deleted := recent.deleted.Load(tag)
	if recent.listed[tag] && !deleted || !recent.isWhole && !oci.IsAttachmentTag(tag) {
		return err
	}
	return fmt.Errorf("%w: the registry answers 403 for the tag, and does not list it", oci.ErrNotFound)
}
