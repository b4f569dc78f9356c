package scancache

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/artifact"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
)

var format = artifact.Format[entry]{Name: "scans", Version: 1, MaxValues: 20_000, MaxSize: 8 << 20, MaxCompressedSize: 1 << 20}

// entry is the scan of one layer, under the key that package rootfs gave it.
type entry struct {
	Key  string          `json:"key"`
	Scan json.RawMessage `json:"scan"`
}

// storable reports whether the entry can be written and read back unchanged.
func (e entry) storable() bool {
	return utf8.ValidString(e.Key) && json.Valid(e.Scan) && len(rawjson.Encode(e)) < artifact.MaxLineSize
}

// snapshot is the content of the cache when it was last fetched.
type snapshot struct {
	repository store.Store // open for writing, if writeErr is nil
	digest     v1.Hash
	entries    []entry
	scans      map[string][]byte // the entries, by key
	// readErr and writeErr say why the cache could not be read, or opened for writing. Either
	// one prevents a write, so that content which could not be read is never overwritten.
	readErr, writeErr error
}

// fetch returns an up-to-date copy of a snapshot. After a failure, the copy keeps the old entries.
func (c *Cache) fetch(ctx context.Context, s snapshot) *snapshot {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, fmt.Errorf("no answer in %s", readTimeout))
	defer cancel()
	s.readErr = c.read(ctx, &s)
	if s.readErr != nil && ctx.Err() != nil {
		s.readErr = context.Cause(ctx)
	}
	return &s
}

func (c *Cache) read(ctx context.Context, s *snapshot) (err error) {
	if s.repository == nil || s.writeErr != nil {
		if s.repository, err = c.client.Auxiliary(c.ref, !c.readOnly); err != nil {
			return err
		}
	}
	s.writeErr = nil
	image, err := s.repository.Resolve(ctx, c.ref.Name)
	if !c.readOnly && errors.Is(err, store.ErrDenied) && !errors.Is(err, registry.ErrForbidden) {
		// Some token services grant nothing if they cannot grant a push, so ask for a pull alone.
		s.writeErr = err
		if s.repository, err = c.client.Auxiliary(c.ref, false); err == nil {
			image, err = s.repository.Resolve(ctx, c.ref.Name)
		}
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, registry.ErrForbidden) {
		s.setEntries(v1.Hash{}, nil)
		return nil
	} else if err != nil || image.ID() == s.digest {
		return err
	}
	entries, err := format.Unpack(ctx, image)
	if errors.Is(err, artifact.ErrForeign) {
		return fmt.Errorf("%w; choose another tag", err)
	} else if err != nil && !errors.Is(err, artifact.ErrDamaged) {
		return err
	}
	s.setEntries(image.ID(), entries)
	return nil
}

func (s *snapshot) setEntries(digest v1.Hash, entries []entry) {
	s.digest, s.entries, s.scans = digest, entries, make(map[string][]byte, len(entries))
	for _, e := range entries {
		s.scans[e.Key] = e.Scan
	}
}

// merge returns the snapshot's entries together with the unsaved scans, and whether the result
// differs from the snapshot. The scans that this run needed come first, so that the others are
// dropped if the cache is full.
func (s *snapshot) merge(unsaved map[string][]byte, used map[string]bool) (entries []entry, changed bool) {
	var idle []entry
	for _, e := range s.entries {
		if redacted := rootfs.RedactScan(e.Key, e.Scan); !bytes.Equal(redacted, e.Scan) {
			e.Scan, changed = redacted, true
		}
		if unsaved[e.Key] == nil && used[e.Key] {
			entries = append(entries, e)
		} else if unsaved[e.Key] == nil {
			idle = append(idle, e)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(unsaved)) {
		entries = append(entries, entry{key, unsaved[key]})
		changed = changed || !bytes.Equal(s.scans[key], unsaved[key])
	}
	return append(entries, idle...), changed
}
