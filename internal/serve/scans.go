package serve

import (
	"context"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// scansPause is the least time between two writes to the scan cache that --cache-ref names.
// Writes are kept rare, because each leaves an untagged manifest behind in that registry.
const scansPause = 30 * time.Second

// keepSavingScans saves new scans of layers to --cache-ref after builds, until ctx ends.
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

// noteBuild tells keepSavingScans that a build may have made new scans. It never blocks.
func (s *Server) noteBuild() {
	select {
	case s.built <- struct{}{}:
	default:
	}
}
