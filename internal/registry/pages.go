package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

const (
	maxPages    = maxTags/100 + 1 // Quay's pages hold 100 tags
	maxPageSize = 64 << 20
)

var errEndless = errors.New("the registry's pages do not end")

// paginate follows the Link headers of a listing, and passes each page to visit. It
// returns the number of pages that it requested.
func paginate[Page any](ctx context.Context, r *Repository, first string, visit func(Page) error) (int, error) {
	seen := map[string]bool{}
	for target := first; target != ""; {
		if seen[target] {
			return len(seen), errEndless
		} else if len(seen) == maxPages {
			return len(seen), fmt.Errorf("%w within the limit of %d pages, or %d million tags", errEndless, maxPages, maxTags/1_000_000)
		}
		seen[target] = true
		var next string
		page, err := oci.Reread(func() (page Page, err error) {
			next, err = r.getPage(ctx, target, &page)
			return page, err
		})
		if err == nil {
			err = visit(page)
		}
		if err != nil {
			return len(seen), err
		}
		target = next
	}
	return len(seen), nil
}

// listingError wraps the error from page n of a listing. After the first page it hides
// the status, so that a missing page is not mistaken for a missing repository.
func listingError(what string, n int, err error) error {
	if n == 1 || errors.Is(err, errEndless) {
		return fmt.Errorf("list %s: %w", what, err)
	}
	if statusOf(err) != 0 && !errors.Is(err, ErrDenied) {
		err = errors.New(err.Error())
	}
	return fmt.Errorf("list %s, page %d: %w", what, n, err)
}

var linkPattern = regexp.MustCompile(`<([^>]*)>([^<]*)`)

// getPage decodes one page of JSON into the given value, and returns the URL of the next, if any.
func (r *Repository) getPage(ctx context.Context, target string, body any) (next string, err error) {
	resp, err := r.do(transport.Buffered(ctx, maxPageSize), request{method: http.MethodGet, url: target, want: []int{200}})
	if err != nil {
		return "", err
	}
	if err := json.NewDecoder(resp.Body).Decode(body); err != nil {
		return "", fmt.Errorf("the reply is %w: %w", oci.ErrCorrupt, err)
	}
	for _, link := range linkPattern.FindAllStringSubmatch(strings.Join(resp.Header.Values("Link"), ","), -1) {
		if params := strings.ToLower(link[2]); strings.Contains(params, "next") || !strings.Contains(params, "rel") {
			return nextPage(resp, target, link[1])
		}
	}
	return "", nil
}

// nextPage returns the URL of the next page. If the link is to the same endpoint, only
// its query is used, because Nexus and Artifactory leave their path prefix out of links.
func nextPage(resp *http.Response, asked, link string) (string, error) {
	next, err := locate(resp, link)
	if err != nil {
		return "", err
	}
	if ours, err := url.Parse(asked); err == nil && endpoint(ours) == endpoint(next) {
		ours.RawQuery = next.RawQuery
		return ours.String(), nil
	}
	return next.String(), nil
}

// endpoint returns what follows the repository in a path, such as tags/list.
func endpoint(u *url.URL) string {
	return path.Join(path.Base(path.Dir(u.Path)), path.Base(u.Path))
}

// locate resolves the URL in a Location or Link header against the URL of the request.
func locate(resp *http.Response, target string) (*url.URL, error) {
	u, err := resp.Request.URL.Parse(target)
	if err != nil || target == "" {
		return nil, errors.New("the registry's reply lacks a valid Location or Link")
	}
	return u, nil
}
