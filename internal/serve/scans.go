package serve

import (
	"context"
	"time"
)

// scansPause is the least time between two writes of the cache of scans, each of
// which leaves an untagged manifest in its registry.
const scansPause = 30 * time.Second

// keepSavingScans writes what builds have learnt, until ctx ends.
func (s *Server) keepSavingScans(ctx context.Context) {
	for {
		select {
		case <-s.built:
			s.saveScans(ctx)
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(scansPause):
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) saveScans(ctx context.Context) {
	if err := s.scans.Save(ctx); err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot save scans", "error", s.Explain(err))
	}
}

// noteBuild wakes keepSavingScans, and never waits for it.
func (s *Server) noteBuild() {
	select {
	case s.built <- struct{}{}:
	default:
	}
}
