package store

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// ConflictError describes a write or a removal that was refused with [ErrConflict].
type ConflictError struct {
	Ref    Ref      // the store
	Name   string   // the name that had changed
	Digest v1.Hash  // what it points at now; zero if it is gone
	Names  []string // all the names in the call, none of which was changed
}

func (e *ConflictError) Error() string {
	now := "is gone"
	if e.Digest != (v1.Hash{}) {
		now = "is now " + e.Digest.String()
	}
	return fmt.Sprintf("%s:%s %v, and %s; it was left as it is", e.Ref, e.Name, ErrConflict, now)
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

// conflicts is the error of a Commit that refused these changes and published all the others.
type conflicts []*ConflictError

func (c conflicts) Error() string {
	if len(c) == 1 {
		return c[0].Error()
	}
	return fmt.Sprintf("%v, as were %d more", c[0], len(c)-1)
}

func (c conflicts) Unwrap() error { return c[0] }

// Seen maps names to the digests that they had when the caller looked them up.
// The zero Hash means that the name did not exist.
type Seen map[string]v1.Hash

type resolver = func(context.Context, string) (Image, error)

// condition is the precondition for changing some names: none may have moved since the
// caller looked it up.
type condition struct {
	names []string
	seen  Seen    // a name that is not in this map is changed unconditionally
	goal  v1.Hash // the digest being written; a name that already has it is not a conflict
}

// check returns a *ConflictError unless the condition holds.
func (c condition) check(ctx context.Context, ref Ref, resolve resolver) error {
	return flight.Each(ctx, c.names, parallelTransfers, func(ctx context.Context, name string) error {
		seen, wasSeen := c.seen[name]
		if !wasSeen || name == "" { // an unnamed image never replaces one that another writer added
			return nil
		}
		now, err := digestAt(ctx, resolve, name)
		if err == nil && now != seen && now != c.goal {
			return &ConflictError{Ref: ref, Name: name, Digest: now, Names: c.names}
		}
		return err
	})
}

// digestAt returns the digest that a name points at, or the zero Hash if the name does not exist.
func digestAt(ctx context.Context, resolve resolver, name string) (v1.Hash, error) {
	image, err := resolve(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return v1.Hash{}, nil
	}
	return image.Descriptor.Digest, err
}

// pointsAt returns the condition that each of the names still has the digest, or is gone.
func pointsAt(digest v1.Hash, names []string) condition {
	cond := condition{names: names, seen: Seen{}}
	for _, name := range names {
		cond.seen[name] = digest
	}
	return cond
}
