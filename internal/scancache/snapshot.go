package scancache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// snapshot is what the registry held at one time.
type snapshot struct {
	repository store.Store // open for writing, if unwritable is nil
	digest     v1.Hash
	notes      []note
	scans      map[string][]byte
	// A write must not replace what could not be read.
	unreadable, unwritable error
}

// fetch brings s up to date. After a failure it keeps the notes that it had.
func (c *Cache) fetch(ctx context.Context, s snapshot) *snapshot {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, fmt.Errorf("no answer in %s", readTimeout))
	defer cancel()
	s.unreadable = c.read(ctx, &s)
	if s.unreadable != nil && ctx.Err() != nil {
		s.unreadable = context.Cause(ctx)
	}
	return &s
}

func (c *Cache) read(ctx context.Context, s *snapshot) (err error) {
	if s.repository == nil || s.unwritable != nil {
		if s.repository, err = c.client.Beside(c.ref, !c.readOnly); err != nil {
			return err
		}
	}
	s.unwritable = nil
	artifact, err := s.repository.Resolve(ctx, c.ref.Name)
	if !c.readOnly && errors.Is(err, store.ErrDenied) && !errors.Is(err, registry.ErrForbidden) {
		// Some token services grant nothing if they cannot grant a push.
		s.unwritable = err
		if s.repository, err = c.client.Beside(c.ref, false); err == nil {
			artifact, err = s.repository.Resolve(ctx, c.ref.Name)
		}
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, registry.ErrForbidden) {
		s.hold(v1.Hash{}, nil)
		return nil
	} else if err != nil || artifact.ID() == s.digest {
		return err
	}
	notes, err := unpack(ctx, artifact)
	if err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	s.hold(artifact.ID(), notes)
	return nil
}

func (s *snapshot) hold(digest v1.Hash, notes []note) {
	s.digest, s.notes, s.scans = digest, notes, make(map[string][]byte, len(notes))
	for _, n := range notes {
		s.scans[n.Key] = n.Scan
	}
}

// merge returns all notes, the most recently needed first, and whether any is new.
func (s *snapshot) merge(learnt map[string][]byte, used map[string]bool) (notes []note, grown bool) {
	var idle []note
	for _, n := range s.notes {
		if learnt[n.Key] == nil && used[n.Key] {
			notes = append(notes, n)
		} else if learnt[n.Key] == nil {
			idle = append(idle, n)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(learnt)) {
		notes = append(notes, note{key, learnt[key]})
		grown = grown || !bytes.Equal(s.scans[key], learnt[key])
	}
	return append(notes, idle...), grown
}
