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

// listingLifetime is how long one tag list is used to explain 403s.
const listingLifetime = 30 * time.Second

// recentTags caches a repository's tag list.
type recentTags struct {
	turn    *semaphore.Weighted // a lock on the next three fields
	read    time.Time
	listed  map[string]bool
	isWhole bool

	deleted sync.Map // the tags that this process has deleted since
}

// missingIfUnlisted handles Artifactory, which answers 403 for a tag that does not
// exist. If the error is a 403, and the same login can list the tags and this one is
// not among them, it returns oci.ErrNotFound. Otherwise it returns the error unchanged.
//
// An attachment's tag counts as missing even if there is no list, because it is only
// looked up after the same login has read its image.
func (r *Repository) missingIfUnlisted(ctx context.Context, tag string, err error) error {
	if !errors.Is(err, ErrForbidden) {
		return err
	}
	recent := &r.recentTags
	if recent.turn.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer recent.turn.Release(1)
	if time.Since(recent.read) > listingLifetime {
		recent.deleted.Clear()
		tags, listErr := r.Tags(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		recent.read, recent.listed = time.Now(), map[string]bool{}
		recent.isWhole = listErr == nil || errors.Is(listErr, oci.ErrNotFound)
		if errors.Is(listErr, ErrDenied) {
			recent.read = time.Time{} // this run may be about to create the repository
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
