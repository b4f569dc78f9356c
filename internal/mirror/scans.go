package mirror

import (
	"context"
	"slices"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/scancache"
)

// shareScans gives s the cache that its rule names. A check scans nothing, and needs none.
func (r *run) shareScans(s *source) (err error) {
	if s.CacheRef == "" {
		return nil
	} else if r.scans[s.CacheRef] == nil {
		r.scans[s.CacheRef], err = scancache.Open(r.Client, s.CacheRef, r.DryRun)
	}
	if err == nil && !s.Check {
		s.Image.Scans = r.scans[s.CacheRef]
	}
	return err
}

// holdsScans reports whether a cache of this run is under a tag of a store.
func (r *run) holdsScans(in store.Ref, tag string) bool {
	for _, cache := range r.scans {
		if cache.IsAt(in, tag) {
			return true
		}
	}
	return false
}

// withoutScans returns a listing without the tags of caches: this run's, and any
// under the default tag. They are neither bases nor twins.
func (r *run) withoutScans(in store.Ref, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return name == scancache.DefaultTag || r.holdsScans(in, name)
	})
}

func (r *run) saveScans(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	var size int64
	for _, injector := range r.injectors {
		size += injector.Scanned()
	}
	var unsaved []error
	for _, cache := range r.scans {
		if err := cache.Save(ctx); err != nil {
			unsaved = append(unsaved, err)
		}
	}
	r.Scanned(size, unsaved)
}
