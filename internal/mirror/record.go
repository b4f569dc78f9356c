package mirror

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/artifact"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

const recordTag = twintag.ReservedPrefix + "mirror"

var recordFormat = artifact.Format[recordLine]{
	Name: "mirror", Version: 1, MaxValues: 200_000, MaxSize: 64 << 20, MaxCompressedSize: 16 << 20,
}

// record lists the twins that a run with --prune has seen while their base was in
// the source. A name alone cannot tell whose a twin is, so only these may be pruned.
// It is stored in the destination, and losing any part of it only means that more is kept.
type record struct {
	mu    sync.Mutex // guards twins while the destination's tags are examined
	twins map[recordKey]v1.Hash
	// deleting lists the manifests of each twin that is being deleted, by the twin's digest. It
	// lets a later run delete their attachments if this run is interrupted.
	deleting map[v1.Hash][]v1.Hash

	digest   v1.Hash      // of the stored artifact, or zero if there is none
	stored   []recordLine // its content
	readOnly bool         // a read or a write has failed
}

type recordKey struct{ source, tag string }

// recordLine is one line of the stored record. A line with Source and Tag is an entry of
// record.twins, and a line with Deleting is an entry of record.deleting.
type recordLine struct {
	Source   string    `json:"source,omitempty"`
	Tag      string    `json:"tag,omitempty"`
	Digest   v1.Hash   `json:"digest"`
	Deleting []v1.Hash `json:"deleting,omitempty"`
}

// recordedName returns the name by which the record of --prune identifies a source. It is a
// hash, so that those who can pull from the destination do not learn the source's host or
// folder.
func recordedName(ref store.Ref, inPlace bool) string {
	name := ref.Location
	if inPlace {
		name = "" // the record stays valid when the destination is moved or renamed
	} else if ref.Kind != store.Registry && name != store.Stdio {
		name, _ = filepath.Abs(name)
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x", sum[:16])
}

// readRecord reads the record of --prune from the destination. If that fails, it warns and
// returns an empty record. That one is saved only if the stored record was damaged.
func (c *cleanup) readRecord(ctx context.Context) *record {
	r := &record{twins: map[recordKey]v1.Hash{}, deleting: map[v1.Hash][]v1.Hash{}}
	image, err := c.writer.Resolve(ctx, recordTag)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, registry.ErrForbidden) && !c.listed[recordTag] {
		return r
	} else if err == nil {
		r.digest = image.Descriptor.Digest
		r.stored, err = recordFormat.Unpack(ctx, image)
	}
	if err != nil {
		r.readOnly = !errors.Is(err, artifact.ErrDamaged)
		c.warn(ctx, fmt.Errorf("cannot use the record %s:%s, so every orphan counts as unrecorded: %w", c.writer.Ref(), recordTag, err))
	}
	for _, line := range r.stored {
		switch {
		case line.Digest == v1.Hash{}:
		case len(line.Deleting) > 0:
			r.deleting[line.Digest] = line.Deleting
		case c.listed[line.Tag]:
			r.twins[recordKey{line.Source, line.Tag}] = line.Digest
		}
	}
	return r
}

// lookUp returns the digest that a tag had when it was last seen with a base in the source, or zero.
func (r *record) lookUp(s *source, tag string) v1.Hash {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.twins[recordKey{s.recordedName, tag}]
}

func (r *record) add(s *source, tag string, digest v1.Hash) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.twins[recordKey{s.recordedName, tag}] = digest
}

// finish removes from the record each twin that has been deleted together with its
// attachments. A twin whose deletion failed stays in it, because the registry may have deleted
// it despite the error.
func (r *record) finish(deleted func(v1.Hash) bool) {
	maps.DeleteFunc(r.twins, func(_ recordKey, digest v1.Hash) bool { return deleted(digest) })
	maps.DeleteFunc(r.deleting, func(digest v1.Hash, _ []v1.Hash) bool { return deleted(digest) })
}

// lines returns the record's content in a fixed order. The pending deletions come first, so
// that they are kept if the record is cut off at its size limit.
func (r *record) lines() (lines []recordLine) {
	for digest, manifests := range r.deleting {
		lines = append(lines, recordLine{Digest: digest, Deleting: manifests})
	}
	for key, digest := range r.twins {
		lines = append(lines, recordLine{Source: key.source, Tag: key.tag, Digest: digest})
	}
	slices.SortFunc(lines, func(a, b recordLine) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.Digest.Hex, b.Digest.Hex))
	})
	return lines
}

// saveRecord writes the record if it has changed. A failure is only a warning.
func (c *cleanup) saveRecord(ctx context.Context) {
	r := c.record
	if r == nil || r.readOnly || c.dry {
		return
	}
	lines := r.lines()
	if slices.EqualFunc(lines, r.stored, func(a, b recordLine) bool { return a.Source == b.Source && a.Tag == b.Tag && a.Digest == b.Digest }) {
		return
	}
	image, _ := recordFormat.Pack(lines)
	seen := store.Seen{recordTag: r.digest} // the write fails if another run has changed the record meanwhile
	if r.digest == (v1.Hash{}) && c.writer.Ref().Kind == store.Registry {
		seen = nil // Artifactory cannot confirm that a tag is still missing
	}
	err := c.writer.WriteIf(ctx, image, seen, recordTag)
	if err == nil {
		err = commitWithPatience(ctx, c.writer)
	}
	if err != nil {
		r.readOnly = true
		c.warn(ctx, fmt.Errorf("the record %s:%s was not updated, so --prune will keep the twins that it lacks: %w",
			c.writer.Ref(), recordTag, err))
	}
	r.digest, r.stored = image.Descriptor.Digest, lines
}
