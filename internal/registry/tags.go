package registry

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

const (
	pageSize = 1000 // ECR refuses more
	maxTags  = 2_000_000
)

// Tags lists the repository's tags, all or none. The error is oci.ErrNotFound
// only if the repository does not exist.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	l := &tagListing{repo: r, seen: map[string]bool{}}
	err := l.read(ctx, url.Values{"n": {strconv.Itoa(pageSize)}})
	if err == nil && l.pages == 1 {
		err = l.readUnlinked(ctx)
	}
	if err != nil {
		return nil, listingError("tags", l.pages, err)
	}
	return l.tags, nil
}

type tagListing struct {
	repo  *Repository
	tags  []string
	seen  map[string]bool
	pages int
	page  []string // the last one read
}

func (l *tagListing) read(ctx context.Context, query url.Values) error {
	target := l.repo.url("tags/list")
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	n, err := paginate(ctx, l.repo, target, func(page struct{ Tags []string }) error {
		l.page = page.Tags
		for _, tag := range page.Tags {
			if !l.seen[tag] && oci.ValidTag(tag) { // Artifactory lists digests too
				l.tags = append(l.tags, tag)
			}
			l.seen[tag] = true
		}
		if len(l.seen) > maxTags {
			return errEndless
		}
		return nil
	})
	l.pages += n
	return err
}

// mayBeCut reports whether the last page has the size that was asked for, or a
// round one such as a registry's own cap.
func (l *tagListing) mayBeCut() bool {
	return 0 < len(l.page) && len(l.page) <= pageSize && len(l.page)%50 == 0
}

// readUnlinked goes on where a registry cuts a list short and sends no Link,
// which the spec allows.
func (l *tagListing) readUnlinked(ctx context.Context) error {
	for l.mayBeCut() {
		known, full := len(l.seen), len(l.page) == pageSize
		err := l.read(ctx, url.Values{"n": {strconv.Itoa(pageSize)}, "last": {l.page[len(l.page)-1]}})
		refusesLast := statusOf(err) == http.StatusBadRequest || statusOf(err) == http.StatusNotFound
		ignoresLast := err == nil && len(l.page) > 0 && len(l.seen) == known
		if refusesLast || ignoresLast {
			if !full {
				return nil
			}
			return l.read(ctx, nil) // only a list with no limit can still be whole
		}
		if err != nil {
			return err
		}
	}
	return nil
}
