package mirror

import (
	"context"
	"slices"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/scancache"
)

// withoutScans returns a listing without the tags of caches: this run's, and any
// under the default tag. They are neither bases nor twins.
func (r *run) withoutScans(in store.Ref, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return name == scancache.DefaultTag || r.pool.HoldsScans(in, name)
	})
}

func (r *run) saveScans(ctx context.Context) {
	if ctx.Err() == nil {
		r.Scanned(r.pool.Scanned(), r.pool.SaveScans(ctx))
	}
}
