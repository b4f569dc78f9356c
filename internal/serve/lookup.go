package serve

import (
	"context"
	"fmt"
	"net/http"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// staleGrace is how long a request waits for upstream before an expired answer from the store
// is served instead.
const staleGrace = 2 * time.Second

// question describes a look-up of a tag or of a tag list: where its answer is cached in the
// store, and how to get a new one from upstream.
type question struct {
	repo *repository
	key  string
	// recall reads the cached answer. It is the store's get or getManifest.
	recall func(*repository, string) *record
	// ask gets a new answer from upstream, given the cached one or nil. It calls
	// answered once upstream has replied, if slow work such as a build remains.
	ask func(ctx context.Context, last *record, answered func()) (*record, error)
}

// answer returns the cached answer if it is younger than the TTL, and otherwise asks
// upstream. If upstream is down or slow, it returns the cached answer of any age.
func (s *Server) answer(ctx context.Context, q question) (*record, error) {
	last := q.recall(q.repo, q.key)
	if s.fresh(last) {
		s.metrics.lookup("fresh")
		return last, nil
	}
	var grace time.Duration
	if last != nil {
		grace = staleGrace
	}
	current, err := s.jobs.join(q.repo.name+" "+q.key, func(ctx context.Context, answered func()) (*record, error) {
		return s.refresh(ctx, q, answered)
	}).wait(ctx, s.Patience, grace)
	switch {
	case err == nil:
		s.metrics.lookup("checked")
	case last != nil && ctx.Err() == nil && !asRefusal(err).final():
		s.metrics.lookup("stale")
		s.Log.Warn("serving the last good answer", "repository", q.repo.name, "key", q.key,
			"checked", last.Checked, "error", s.Explain(err))
		return last, nil
	default:
		s.metrics.lookup("failed")
	}
	return current, err
}

// fresh reports whether a record may be served without asking upstream, because it is younger
// than the TTL. Its age may be negative, if it was written by a replica whose clock is ahead.
// A twin that an earlier release stored without checking it is never fresh, because it may not
// work, or may hold a secret of its base.
func (s *Server) fresh(r *record) bool {
	return r != nil && time.Since(r.Checked).Abs() < s.TTL && (r.Vetted || r.Base == v1.Hash{})
}

// refresh asks upstream, and caches the answer.
func (s *Server) refresh(ctx context.Context, q question, answered func()) (*record, error) {
	last := q.recall(q.repo, q.key) // another job or replica may just have finished
	if s.fresh(last) {
		return last, nil
	}
	checked := time.Now()
	current, err := q.ask(ctx, last, answered)
	// If a replica has stored a newer answer in the meantime, do not overwrite it.
	if other := q.recall(q.repo, q.key); other != nil && other.Checked.After(checked) && other.Checked.Before(time.Now()) {
		return other, nil
	}
	if err != nil {
		if r := asRefusal(err); r.status == http.StatusNotFound {
			s.store.remove(q.repo, q.key) // otherwise the deleted tag would be served again in an outage
		} else if !r.final() {
			s.Log.Error("look-up failed", "repository", q.repo.name, "key", q.key, "error", s.Explain(err))
		}
		return nil, err
	}
	current.Checked = checked
	s.store.put(q.repo, q.key, *current)
	return current, nil
}

// withUpstreamTimeout limits the time of a look-up upstream. The transport would
// otherwise retry it for longer than a client waits.
func (s *Server) withUpstreamTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.UpstreamTimeout, fmt.Errorf("no answer from upstream in %s", s.UpstreamTimeout))
}
