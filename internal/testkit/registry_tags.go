package testkit

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func (c *call) listTags() {
	repo, query := c.repo(c.name), c.req.URL.Query()
	if len(repo.manifests)+len(repo.tags) == 0 {
		fail(c.w, http.StatusNotFound, "NAME_UNKNOWN", "repository unknown")
		return
	}
	var tokenPrefix string
	if c.OwnPageTokens {
		tokenPrefix = "token."
	}
	last, isToken := strings.CutPrefix(query.Get("last"), tokenPrefix)
	if query.Has("last") && !isToken {
		fail(c.w, http.StatusMethodNotAllowed, "UNSUPPORTED", "Invalid parameter at 'NextToken'")
		return
	}
	tags := slices.Sorted(maps.Keys(repo.tags))
	if c.ListLimit > 0 {
		tags = tags[:min(len(tags), c.ListLimit)]
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return tag <= last })
	asked, _ := strconv.Atoi(query.Get("n"))
	if size := min(cmp.Or(asked, 1000), cmp.Or(c.PageSize, 1000)); len(tags) > size {
		tags = tags[:size]
		if !c.NoLink {
			c.w.Header().Set("Link",
				fmt.Sprintf(`</v2/%s/tags/list?n=%d&last=%s%s>; rel="next"`, c.linkName(), size, tokenPrefix, tags[size-1]))
		}
	}
	_, _ = c.w.Write(JSON(Object{"name": c.name, "tags": tags}))
}

// linkName returns the repository's name as it is written in a Link header.
func (c *call) linkName() string {
	if _, rest, ok := strings.Cut(c.name, "/"); ok && c.LinkWithoutKey {
		return rest
	}
	return c.name
}
