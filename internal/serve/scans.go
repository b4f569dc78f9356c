package serve

import (
	"context"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// scansPause is the least time between two writes of the cache of scans, each of
// which leaves an untagged manifest in its registry.
const scansPause = 30 * time.Second

// keepSavingScans writes what builds have learnt, until ctx ends.
func (s *Server) keepSavingScans(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-s.built:
			s.saveScans(ctx)
			_ = flight.Sleep(ctx, scansPause)
		case <-ctx.Done():
		}
	}
}

func (s *Server) saveScans(ctx context.Context) {
	for _, err := range s.pool.SaveScans(ctx) {
		if ctx.Err() == nil {
			s.Log.Warn("cannot save scans", "error", s.Explain(err))
		}
	}
}

// noteBuild wakes keepSavingScans, and never waits for it.
func (s *Server) noteBuild() {
	select {
	case s.built <- struct{}{}:
	default:
	}
}
