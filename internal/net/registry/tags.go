package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/net/web"
)

const (
	pageSize = 1000 // ECR refuses more
	maxPages = 20_000
	maxTags  = 2_000_000
)

// Tags lists the repository's tags, all or none. The error is oci.ErrNotFound
// only if the repository does not exist.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	var tags []string
	seenTags, seenPages := map[string]bool{}, map[string]bool{}
	for page := r.url(fmt.Sprintf("tags/list?n=%d", pageSize)); page != ""; {
		if seenPages[page] || len(seenPages) == maxPages || len(tags) > maxTags {
			return nil, errors.New("list tags: the registry's pages do not end")
		}
		seenPages[page] = true
		var next string
		listed, err := oci.Reread(func() (listed []string, err error) {
			listed, next, err = r.tagPage(ctx, page)
			return listed, err
		})
		if err != nil && len(seenPages) > 1 {
			return nil, fmt.Errorf("list tags, page %d: %s", len(seenPages), err.Error()) // not ErrNotFound
		} else if err != nil {
			return nil, fmt.Errorf("list tags: %w", err)
		}
		for _, tag := range listed {
			// Artifactory lists digests too.
			if oci.ValidTag(tag) && !seenTags[tag] {
				seenTags[tag] = true
				tags = append(tags, tag)
			}
		}
		page = next
	}
	return tags, nil
}

var linkPattern = regexp.MustCompile(`<([^>]*)>([^<]*)`)

func (r *Repository) tagPage(ctx context.Context, page string) (tags []string, next string, err error) {
	resp, err := r.do(web.Buffered(ctx, 64<<20), request{method: http.MethodGet, url: page, want: []int{200}})
	if err != nil {
		return nil, "", err
	}
	var reply struct{ Tags []string }
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil {
		return nil, "", fmt.Errorf("the reply is %w: %w", oci.ErrCorrupt, err)
	}
	for _, link := range linkPattern.FindAllStringSubmatch(strings.Join(resp.Header.Values("Link"), ","), -1) {
		if params := strings.ToLower(link[2]); strings.Contains(params, "next") || !strings.Contains(params, "rel") {
			u, err := locate(resp, link[1])
			if err != nil {
				return nil, "", err
			}
			return reply.Tags, u.String(), nil
		}
	}
	return reply.Tags, "", nil
}
