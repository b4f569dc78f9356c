// Package flight has concurrency helpers that obey a context. [Group] lets concurrent
// callers share one result, [Map] runs work in parallel, and [Await] stops waiting for
// blocking work when the context ends.
package flight

import (
	"cmp"
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Group runs a function once per key for all concurrent callers, and caches recent
// results. Unlike singleflight, it does not share a failure: that may be due to the
// first caller's context or repository, so the next caller tries for itself.
//
// The zero Group is ready for use.
type Group[K comparable, V any] struct {
	// Remember bounds the results kept, so that memory stays flat in a long
	// run. The default is 256.
	Remember int

	mu      sync.Mutex
	running map[K]chan struct{}
	done    *simplelru.LRU[K, V]
}

// Do returns the cached result for the key, or waits for a call that is computing it,
// or else calls the function itself.
func (g *Group[K, V]) Do(ctx context.Context, key K, work func() (V, error)) (V, error) {
	for {
		g.mu.Lock()
		if g.done == nil {
			g.running = map[K]chan struct{}{}
			g.done, _ = simplelru.NewLRU[K, V](cmp.Or(g.Remember, 256), nil) // fails only on a size below 1
		}
		if v, ok := g.done.Get(key); ok {
			g.mu.Unlock()
			return v, nil
		}
		finished, busy := g.running[key]
		if !busy {
			g.running[key] = make(chan struct{})
			g.mu.Unlock()
			return g.run(key, work)
		}
		g.mu.Unlock()
		select {
		case <-finished:
		case <-ctx.Done():
			var zero V
			return zero, context.Cause(ctx)
		}
	}
}

// run calls the function and caches its result if it succeeds. It wakes the callers
// that wait for the key even if the function panics.
func (g *Group[K, V]) run(key K, work func() (V, error)) (v V, err error) {
	succeeded := false
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if succeeded {
			g.done.Add(key, v)
		}
		close(g.running[key])
		delete(g.running, key)
	}()
	v, err = work()
	succeeded = err == nil
	return v, err
}

// Has reports whether a result for key is remembered.
func (g *Group[K, V]) Has(key K) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.done != nil && g.done.Contains(key)
}

// Forget drops every result.
func (g *Group[K, V]) Forget() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.done != nil {
		g.done.Purge()
	}
}
