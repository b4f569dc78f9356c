package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// Referrers lists the manifests that refer to the subject. It merges those listed
// under the subject's sha256-HEX tag with those that index.json lists directly.
func (c *catalog) Referrers(ctx context.Context, subject v1.Hash, artifactType string) ([]v1.Descriptor, error) {
	listed, listErr := c.fallbackReferrers(ctx, subject)
	entries, entriesErr := c.entriesReferringTo(ctx, subject)
	if err := cmp.Or(listErr, entriesErr); err != nil {
		return nil, fmt.Errorf("list what refers to %s in %s: %w", subject, c.ref, err)
	}
	seen := map[v1.Hash]bool{}
	return slices.DeleteFunc(slices.Concat(listed, entries), func(d v1.Descriptor) bool {
		repeated := seen[d.Digest]
		seen[d.Digest] = true
		return repeated || artifactType != "" && d.ArtifactType != artifactType
	}), nil
}

// fallbackReferrers reads the index under the subject's sha256-HEX tag. Registries
// without the referrers API use that tag, and regctl writes it into layouts too.
func (c *catalog) fallbackReferrers(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error) {
	image, err := c.Resolve(ctx, registry.ReferrersTag(subject))
	if errors.Is(err, ErrNotFound) || err == nil && image.Descriptor.Digest == subject {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	index, err := oci.ReadManifest(ctx, image.Source.Manifest, image.Descriptor)
	if err != nil {
		return nil, err
	}
	return index.Manifests, nil
}

// referrer is a manifest's subject and its entry in a list of referrers. Both are
// zero for a manifest without a subject.
type referrer struct {
	subject v1.Hash
	desc    v1.Descriptor
}

// referrerEntry returns the descriptor by which a list of referrers shows the manifest.
func referrerEntry(desc v1.Descriptor, m *oci.Manifest) v1.Descriptor {
	entry := withStatedType(oci.Bare(desc), m)
	entry.ArtifactType, entry.Annotations = m.ArtifactType, m.Annotations
	if m.ArtifactType == "" && m.Config != nil {
		entry.ArtifactType = string(m.Config.MediaType)
	}
	return entry
}

// referrerIndex finds the referrers among a catalog's entries. index.json does not
// record subjects, so each manifest is read once and its subject is remembered.
type referrerIndex struct {
	mu        sync.Mutex
	read      map[v1.Hash]referrer
	madeFrom  *listing // the listing that bySubject describes
	bySubject map[v1.Hash][]v1.Descriptor
}

func (c *catalog) entriesReferringTo(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error) {
	x, l := &c.subjects, c.listed.Load()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.madeFrom == l {
		return x.bySubject[subject], nil
	}
	read, bySubject := map[v1.Hash]referrer{}, map[v1.Hash][]v1.Descriptor{}
	for _, e := range l.entries {
		r, known := x.read[e.desc.Digest]
		if e.synthesize != nil || l.byDigest[e.desc.Digest][0] != e {
			continue
		} else if !known {
			m, err := oci.ReadManifest(ctx, c.store.Manifest, e.desc)
			if errors.Is(err, ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
			if m.Subject != nil {
				r = referrer{m.Subject.Digest, referrerEntry(e.desc, m)}
			}
		}
		read[e.desc.Digest] = r
		if r.subject != (v1.Hash{}) {
			bySubject[r.subject] = append(bySubject[r.subject], r.desc)
		}
	}
	x.read, x.madeFrom, x.bySubject = read, l, bySubject
	return bySubject[subject], nil
}

func (c *catalog) PutReferrers(ctx context.Context, subject v1.Hash, referrers ...Image) error {
	for _, image := range referrers {
		if err := c.copyManifest(ctx, image); err != nil {
			return err
		}
		// Leave the manifest's own annotations out of index.json, where one such as
		// org.opencontainers.image.ref.name would be read as a tag.
		desc := image.Descriptor
		desc.Annotations = map[string]string{referrerKey: subject.String()}
		c.changeIf(condition{}, func(l *listing) { l.put(entry{desc: desc, hidden: true}) })
	}
	return nil
}
