package mirror

import (
	"cmp"
	"context"
	"errors"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/net/registry"
)

// pointer is where a name pointed: a store.Image at a quarter of its size. The
// zero pointer is a name that was not there.
type pointer struct {
	digest    v1.Hash
	mediaType types.MediaType
	size      int64
}

func (p pointer) exists() bool { return p.digest != v1.Hash{} }

func resolve(ctx context.Context, s store.Store, name string) (pointer, error) {
	image, err := s.Resolve(ctx, name)
	return pointer{image.Descriptor.Digest, image.Descriptor.MediaType, image.Descriptor.Size}, err
}

// image undoes resolve, with no request.
func (p pointer) image(ctx context.Context, s store.Store, name string) (store.Image, error) {
	if !p.exists() {
		return store.Image{}, store.ErrNotFound
	} else if s.Ref().Kind != store.Registry {
		return s.Resolve(ctx, name)
	}
	desc := v1.Descriptor{Digest: p.digest, MediaType: p.mediaType, Size: p.size}
	return store.Image{Descriptor: desc, Source: s, Kind: store.Registry, Name: s.Ref().Location + ":" + name}, nil
}

// lookedUp is a Store that answers from the pointers in known, each once. It
// spares Injector.Add a request that lookUp has made.
type lookedUp struct {
	store.Store
	known *sync.Map
}

func (s lookedUp) Resolve(ctx context.Context, name string) (store.Image, error) {
	if p, ok := s.known.LoadAndDelete(name); ok {
		return p.(pointer).image(ctx, s.Store, name)
	}
	return s.Store.Resolve(ctx, name)
}

// tagError is the failure of one name, where another may succeed.
type tagError struct{ error }

func (e tagError) Unwrap() error { return e.error }

func (s lookedUp) Tag(ctx context.Context, name string, image store.Image) error {
	if err := s.Store.Tag(ctx, name, image); err != nil {
		return tagError{err}
	}
	return nil
}

// lookUp asks both sides at once where a task's tags point, by HEAD alone.
func (d *destination) lookUp(ctx context.Context, t *task) {
	var wg sync.WaitGroup
	var errs [4]error
	if !t.carried || t.copiesBase() {
		wg.Go(func() { t.base, errs[0] = resolve(ctx, t.store, t.names[t.tag]) })
	}
	if t.carried {
		wg.Go(func() { t.ready, errs[1] = resolve(ctx, t.store, t.names[t.twinTag]) })
	}
	if t.copiesBase() {
		wg.Go(func() { t.copied, errs[2] = d.resolveTarget(ctx, t, t.tag) })
	}
	t.twin, errs[3] = d.resolveTarget(ctx, t, t.twinTag)
	wg.Wait()
	if err := cmp.Or(errs[:]...); err != nil {
		t.lookUpFailure = true
		d.fail(ctx, t.twinOutcome(), err)
	}
}

// resolveTarget forgives what Injector.Add does.
func (d *destination) resolveTarget(ctx context.Context, t *task, tag string) (pointer, error) {
	p, err := resolve(ctx, d.store, tag)
	if errors.Is(err, store.ErrNotFound) || !t.NoClobber && registry.LeaveToWrite(err, d.DryRun) {
		return pointer{}, nil
	}
	return p, err
}

func (t *task) copiesBase() bool { return t.CopyBase && !t.inPlace && t.names[t.tag] != "" }

func (t *task) twinOutcome() Outcome {
	if t.carried {
		return t.outcome(Twin, t.names[t.twinTag], t.twinTag)
	}
	o := t.outcome(Twin, t.names[t.tag], t.twinTag)
	o.BaseDigest = t.base.digest
	return o
}

// byDigest groups the tasks that have one and the same twin.
func byDigest(tasks []*task) (groups [][]*task) {
	type key struct {
		*source
		base, ready v1.Hash
		name        string
	}
	at := map[key]int{}
	for _, t := range tasks {
		if t.lookUpFailure {
			continue
		}
		k := key{source: t.source, base: t.base.digest, ready: t.ready.digest}
		if t.Image.RecordBaseName && t.Image.BaseName == "" || t.mayBeTwin() {
			k.name = t.tag
		}
		i, seen := at[k]
		if !seen {
			i, at[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], t)
	}
	return groups
}
