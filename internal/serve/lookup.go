package serve

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// staleGrace is how long upstream may keep a client from the last good answer.
const staleGrace = 2 * time.Second

// question is something that upstream knows, and the store remembers.
type question struct {
	repo *repository
	key  string
	// recall is the store's get or getManifest.
	recall func(*repository, string) *record
	// ask gets a new answer. The last one may be nil. It calls reached if it
	// has heard from upstream and has more to do.
	ask func(ctx context.Context, last *record, reached func()) (*record, error)
}

// answer returns the stored answer while it is fresh, and else upstream's. If
// upstream gives none, the stored one serves however old it is.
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
	current, err := s.jobs.join(q.repo.name+" "+q.key, func(ctx context.Context, reached func()) (*record, error) {
		return s.refresh(ctx, q, reached)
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

// fresh takes the age without its sign: a replica's clock may be ahead.
func (s *Server) fresh(r *record) bool { return r != nil && time.Since(r.Checked).Abs() < s.TTL }

func (s *Server) refresh(ctx context.Context, q question, reached func()) (*record, error) {
	last := q.recall(q.repo, q.key) // another job or replica may just have finished
	if s.fresh(last) {
		return last, nil
	}
	checked := time.Now()
	current, err := q.ask(ctx, last, reached)
	// A slow answer must not undo what a replica has learnt since it was asked for.
	if other := q.recall(q.repo, q.key); other != nil && other.Checked.After(checked) && other.Checked.Before(time.Now()) {
		return other, nil
	}
	if err != nil {
		if r := asRefusal(err); r.status == http.StatusNotFound {
			s.store.remove(q.repo, q.key) // or an outage would bring it back
		} else if !r.final() {
			s.Log.Error("look-up failed", "repository", q.repo.name, "key", q.key, "error", s.Explain(err))
		}
		return nil, err
	}
	current.Checked = checked
	s.warnUnstored(s.store.put(q.repo, q.key, *current))
	return current, nil
}

// warnUnstored is for what upstream can give again: a full disk need not stop a pull.
func (s *Server) warnUnstored(err error) {
	if err != nil {
		s.Log.Warn("cannot write to the store", "error", err.Error())
	}
}

// withUpstreamTimeout bounds a HEAD upstream, which the transport alone would retry for
// longer than a client waits.
func (s *Server) withUpstreamTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.UpstreamTimeout, fmt.Errorf("no answer from upstream in %s", s.UpstreamTimeout))
}
