package serve

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/twintag"
)

func (s *Server) serveTags(w http.ResponseWriter, req *http.Request, repo *repository, name string) error {
	query := req.URL.Query()
	limit, err := strconv.ParseUint(query.Get("n"), 10, 63)
	if query.Get("n") != "" && err != nil {
		return refuse(http.StatusBadRequest, "PAGINATION_NUMBER_INVALID", "n must be a number, zero or more")
	}
	listed, err := s.answer(req.Context(), question{repo, tagListKey, s.store.get, func(ctx context.Context, _ *record, _ func()) (*record, error) {
		tags, err := repo.Names(ctx)
		if err != nil {
			return nil, fromUpstream(err, "NAME_UNKNOWN", "tags of "+name)
		}
		return &record{Tags: tags}, nil
	}})
	if err != nil {
		return err
	}

	tags := s.withTwins(listed.Tags)
	start, found := slices.BinarySearch(tags, query.Get("last"))
	if found {
		start++
	}
	if tags = tags[start:]; query.Get("n") != "" && uint64(len(tags)) > limit {
		if tags = tags[:limit]; limit > 0 {
			next := url.Values{"n": query["n"], "last": {tags[limit-1]}, "ns": query["ns"]}
			w.Header().Set("Link", fmt.Sprintf(`</v2/%s/tags/list?%s>; rel="next"`, name, next.Encode()))
		}
	}
	writeJSON(w, http.StatusOK, map[string]any{"name": name, "tags": tags})
	return nil
}

// withTwins returns, sorted, the tags that can be pulled here.
func (s *Server) withTwins(upstream []string) []string {
	tags := make([]string, 0, 2*len(upstream))
	for _, tag := range upstream {
		_, m, err := s.splitTag(tag)
		if err != nil {
			continue
		}
		tags = append(tags, tag)
		if twin := twintag.Of(tag, s.makers[0].version); m == nil && oci.ValidTag(twin) && !oci.IsAttachmentTag(tag) {
			tags = append(tags, twin)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}
