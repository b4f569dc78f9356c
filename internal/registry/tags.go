package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

const (
	pageSize = 1000 // the number of tags to request per page; ECR refuses more
	maxTags  = 2_000_000
	// googleLimit is the number of tags or manifests at which Google's registries end
	// a listing, with no sign that there are more.
	googleLimit = 10_000
)

var errTooManyTags = fmt.Errorf("the repository has more than the limit of %d million tags", maxTags/1_000_000)

// Tags lists the repository's tags. If the registry may have left some out, it returns
// those that it got together with ErrIncomplete. After any other error it returns
// none. The error is oci.ErrNotFound only if the repository does not exist.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	l := &tagListing{repo: r, seen: map[string]bool{}}
	err := l.read(ctx, url.Values{"n": {strconv.Itoa(pageSize)}})
	if err == nil && l.pages == 1 {
		err = l.readRemainingPages(ctx)
	}
	switch {
	case errors.Is(err, errTooManyTags):
		return nil, fmt.Errorf("list tags: %w", err)
	case err != nil:
		return nil, listingError("tags", l.pages, err)
	case l.inDoubt || len(l.seen) == googleLimit || l.manifests >= googleLimit:
		return l.tags, fmt.Errorf("%w: it ends after exactly %d tags, which may be the registry's limit", ErrIncomplete, len(l.seen))
	}
	return l.tags, nil
}

// tagListing collects the pages of a tag list.
type tagListing struct {
	repo      *Repository
	tags      []string
	seen      map[string]bool
	pages     int
	page      []string // the tags on the last page that was read
	manifests int      // the number of manifests on the first page; only Google's registries list them
	inDoubt   bool     // the list may be truncated, and there is no way to request the rest
}

type tagPage struct {
	Tags     []string
	Manifest json.RawMessage
}

func (l *tagListing) read(ctx context.Context, query url.Values) error {
	target := l.repo.url("tags/list")
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	n, err := paginate(ctx, l.repo, target, func(page tagPage) error {
		var manifests map[string]struct{}
		if len(l.seen) == 0 && json.Unmarshal(page.Manifest, &manifests) == nil {
			l.manifests = len(manifests)
		}
		l.page = page.Tags
		for _, tag := range page.Tags {
			if !l.seen[tag] && oci.ValidTag(tag) { // Artifactory lists digests too
				l.tags = append(l.tags, tag)
			}
			if l.seen[tag] = true; len(l.seen) > maxTags {
				return errTooManyTags
			}
		}
		return nil
	})
	l.pages += n
	return err
}

// mayBeTruncated reports whether the last page has a round number of tags, which
// suggests that the registry stopped at a page limit and has more.
func (l *tagListing) mayBeTruncated() bool {
	n := len(l.page)
	return n > 0 && (n <= pageSize && n%50 == 0 || n%pageSize == 0)
}

// readRemainingPages continues a tag list whose last page looks full but has no Link
// header, which the specification allows. It requests the following tags with the
// query parameter "last".
func (l *tagListing) readRemainingPages(ctx context.Context) error {
	for l.mayBeTruncated() {
		known, size := len(l.seen), len(l.page)
		err := l.read(ctx, url.Values{"n": {strconv.Itoa(pageSize)}, "last": {l.page[size-1]}})
		switch status := statusOf(err); {
		case status == http.StatusMethodNotAllowed:
			return nil // ECR refuses a tag as "last", but always sends a Link if there is more, so the list is complete
		case status == http.StatusBadRequest, status == http.StatusNotFound, status == http.StatusUnprocessableEntity,
			status == http.StatusNotImplemented, err == nil && len(l.page) > 0 && len(l.seen) == known:
			return l.checkForTruncation(ctx, size)
		case err != nil:
			return err
		}
	}
	return nil
}

// checkForTruncation handles a page that looks full, from a registry that refuses or
// ignores the query parameter "last". It tries to get the whole list in one request,
// and sets inDoubt if tags may still be missing.
func (l *tagListing) checkForTruncation(ctx context.Context, size int) error {
	if size == pageSize { // the page size that we asked for may have cut the list, so ask without one
		before := l.pages
		if err := l.read(ctx, nil); err != nil || l.pages > before+1 || !l.mayBeTruncated() {
			return err
		}
	}
	// Asking for a single tag shows how the registry paginates. If it sends a Link now, it
	// would have sent one for a cut list too, so the list is whole. If it sends more than
	// one tag, it does not paginate at all, and only a long list can have hit a limit.
	var first tagPage
	next, err := l.repo.getPage(ctx, l.repo.url("tags/list?n=1"), &first)
	l.pages++
	l.inDoubt = next == "" && (len(first.Tags) <= 1 || len(l.seen) >= pageSize)
	return err
}
