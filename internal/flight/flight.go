// Package flight runs work under a context: once for all who want it ([Group]),
// side by side ([Map]), or without outlasting the context ([Await]).
package flight

import (
	"cmp"
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Group shares work in flight, and remembers recent results. It differs from
// singleflight in that a failure is not shared: it may be due to the first
// caller's context or repository, so the next caller tries for itself.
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

// Do returns the result for key, calling work only if nobody has it yet.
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

// run lets the next caller have the key even if work panics.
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
