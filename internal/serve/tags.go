package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/rtk-inject/rtk-inject/container/store"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// tagPageLife is how long the rest of a tag list stays in memory for a client that
// pages through it. Reading and sorting the list for each page would be quadratic.
const tagPageLife = time.Minute

// tagCursor identifies the next page of a tag list, as our Link header does.
type tagCursor struct{ repository, last string }

type tagPage struct {
	rest []string
	sent time.Time
}

func (s *Server) serveTags(w http.ResponseWriter, req *http.Request, repo *repository, name string) error {
	query := req.URL.Query()
	limit, err := strconv.ParseUint(query.Get("n"), 10, 63)
	if query.Get("n") != "" && err != nil {
		return refuse(http.StatusBadRequest, "PAGINATION_NUMBER_INVALID", "n must be a number, zero or more")
	}
	tags, err := s.tagsAfter(req.Context(), repo, name, query.Get("last"))
	if err != nil {
		return err
	}
	if query.Get("n") != "" && uint64(len(tags)) > limit {
		if limit > 0 {
			last := tags[limit-1]
			s.tagPages.Add(tagCursor{repo.name, last}, tagPage{tags[limit:], time.Now()})
			next := url.Values{"n": query["n"], "last": {last}, "ns": query["ns"]}
			w.Header().Set("Link", fmt.Sprintf(`</v2/%s/tags/list?%s>; rel="next"`, name, next.Encode()))
		}
		tags = tags[:limit]
	}
	writeJSON(w, http.StatusOK, map[string]any{"name": name, "tags": tags})
	return nil
}

func (s *Server) tagsAfter(ctx context.Context, repo *repository, name, last string) ([]string, error) {
	cursor := tagCursor{repo.name, last}
	if page, ok := s.tagPages.Peek(cursor); ok && time.Since(page.sent) < tagPageLife {
		s.tagPages.Remove(cursor)
		return page.rest, nil
	}
	list := func(ctx context.Context, _ *record, _ func()) (*record, error) {
		tags, err := repo.Names(ctx)
		if err != nil && !errors.Is(err, store.ErrIncomplete) { // the client would get the same list from upstream
			return nil, fromUpstream(err, "NAME_UNKNOWN", "tags of "+name)
		}
		return &record{Tags: tags}, nil
	}
	listed, err := s.answer(ctx, question{repo, tagListKey, s.store.get, list})
	if err != nil {
		return nil, err
	}
	tags := s.withTwins(listed.Tags)
	start, found := slices.BinarySearch(tags, last)
	if found {
		start++
	}
	return tags[start:], nil
}

// withTwins returns upstream's tags and the tags of their twins, sorted.
func (s *Server) withTwins(upstream []string) []string {
	tags := make([]string, 0, 2*len(upstream))
	for _, tag := range upstream {
		_, m, err := s.splitTag(tag)
		if err != nil {
			continue
		}
		tags = append(tags, tag)
		if s.SameTag || m != nil || oci.IsAttachmentTag(tag) || twintag.IsReserved(tag) {
			continue
		}
		if twin := twintag.Of(tag, s.makers[0].version); oci.ValidTag(twin) {
			tags = append(tags, twin)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}
