package store

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// ErrConflict means that a name was left alone, because another writer changed
// it after the caller had looked. The error is a *ConflictError.
var ErrConflict = errors.New("was changed by another writer")

// ConflictError names what was not written or removed.
type ConflictError struct {
	Ref    Ref      // of the store
	Name   string   // the name that had changed
	Digest v1.Hash  // what it points at now; zero if it is gone
	Names  []string // all names of the call, which stand or fall together
}

func (e *ConflictError) Error() string {
	now := "is gone"
	if e.Digest != (v1.Hash{}) {
		now = "is now " + e.Digest.String()
	}
	return fmt.Sprintf("%s:%s %v, and %s; it was left so", e.Ref, e.Name, ErrConflict, now)
}

func (e *ConflictError) Unwrap() error { return ErrConflict }

// Conflicts lists the conflicts in an error of Commit, WriteIf or Remove.
func Conflicts(err error) []*ConflictError {
	if all, ok := errors.AsType[conflicts](err); ok {
		return all
	} else if one, ok := errors.AsType[*ConflictError](err); ok {
		return []*ConflictError{one}
	}
	return nil
}

// conflicts are those of one Commit, which has published all else.
type conflicts []*ConflictError

func (c conflicts) Error() string {
	if len(c) == 1 {
		return c[0].Error()
	}
	return fmt.Sprintf("%v, as were %d more", c[0], len(c)-1)
}

func (c conflicts) Unwrap() error { return c[0] }

// Seen is what names pointed at when a caller looked: the zero Hash for nothing.
type Seen map[string]v1.Hash

type resolver = func(context.Context, string) (Image, error)

// condition is what must hold for some names to be changed.
type condition struct {
	names []string
	seen  Seen    // a name that it lacks is changed whatever it points at
	goal  v1.Hash // a name that points here already is no conflict
}

// check returns a *ConflictError unless the condition holds.
func (c condition) check(ctx context.Context, ref Ref, resolve resolver) error {
	return flight.Each(ctx, c.names, parallelTransfers, func(ctx context.Context, name string) error {
		seen, guarded := c.seen[name]
		if !guarded || name == "" { // an unnamed image takes no place but that of one which was seen
			return nil
		}
		now, err := digestAt(ctx, resolve, name)
		if err == nil && now != seen && now != c.goal {
			return &ConflictError{Ref: ref, Name: name, Digest: now, Names: c.names}
		}
		return err
	})
}

// digestAt returns what a name points at: the zero Hash for nothing.
func digestAt(ctx context.Context, resolve resolver, name string) (v1.Hash, error) {
	image, err := resolve(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return v1.Hash{}, nil
	}
	return image.Descriptor.Digest, err
}

// Remove takes names off a manifest, unless one of them has moved. Conflicts are
// as for WriteIf.
//
// In a layout or archive other names of the manifest stay, and with no names it
// is the unnamed entry that goes. A registry deletes the manifest with every tag
// that it has, so the caller must know that there is no other.
func (w *Writer) Remove(ctx context.Context, digest v1.Hash, names ...string) error {
	unmoved := condition{names: names, seen: Seen{}}
	for _, name := range names {
		unmoved.seen[name] = digest
	}
	if c := catalogOf(w.Store); c != nil {
		c.untag(digest, unmoved)
		return nil
	} else if err := unmoved.check(ctx, w.Ref(), w.Resolve); err != nil {
		return err
	}
	var err error
	if r, ok := unwrap(w).(*repository); ok {
		err = r.DeleteManifest(ctx, digest, names...) // some registries delete no manifest that still has a tag
	} else {
		err = w.Delete(ctx, digest)
	}
	if errors.Is(err, ErrNotFound) {
		// Either another writer came first, or the registry has no such route.
		if _, again := w.Resolve(ctx, digest.String()); errors.Is(again, ErrNotFound) {
			return nil
		}
	}
	return err
}
