package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// Referrers lists the manifests in s whose subject is the given digest. A registry
// is asked by the referrers API or, lacking that, for its fallback tag.
func Referrers(ctx context.Context, s Store, subject v1.Hash) ([]v1.Descriptor, error) {
	if r, ok := unwrap(s).(*repository); ok {
		return r.Referrers(ctx, subject, "")
	}
	found, err := fallbackReferrers(ctx, s, subject)
	if c := catalogOf(s); c != nil && err == nil {
		var entries []v1.Descriptor
		entries, err = c.referrers(ctx, subject)
		for _, entry := range entries {
			if !slices.ContainsFunc(found, func(d v1.Descriptor) bool { return d.Digest == entry.Digest }) {
				found = append(found, entry)
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("list what refers to %s in %s: %w", subject, s.Ref(), err)
	}
	return found, nil
}

// fallbackReferrers reads the fallback tag, which regctl writes into layouts too.
func fallbackReferrers(ctx context.Context, s Store, subject v1.Hash) ([]v1.Descriptor, error) {
	image, err := s.Resolve(ctx, registry.ReferrersTag(subject))
	if errors.Is(err, ErrNotFound) {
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

// referrer is a manifest as a listing of referrers describes it. The subject is
// zero if it has none.
type referrer struct {
	subject v1.Hash
	desc    v1.Descriptor
}

func referrerOf(desc v1.Descriptor, m *oci.Manifest) referrer {
	if m.Subject == nil {
		return referrer{}
	}
	r := referrer{m.Subject.Digest, stated(oci.Bare(desc), m)}
	r.desc.ArtifactType, r.desc.Annotations = m.ArtifactType, m.Annotations
	if m.ArtifactType == "" && m.Config != nil {
		r.desc.ArtifactType = string(m.Config.MediaType)
	}
	return r
}

// referrerIndex finds the referrers among a catalog's entries. Only a manifest
// itself tells what its subject is, so each is read, once.
type referrerIndex struct {
	mu        sync.Mutex
	read      map[v1.Hash]referrer
	of        *listing // what bySubject was made from
	bySubject map[v1.Hash][]v1.Descriptor
}

func (c *catalog) referrers(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error) {
	x, l := &c.subjects, c.listed.Load()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.of == l {
		return x.bySubject[subject], nil
	}
	read, bySubject := map[v1.Hash]referrer{}, map[v1.Hash][]v1.Descriptor{}
	for _, e := range l.entries {
		r, known := x.read[e.desc.Digest]
		if e.makeUp != nil || l.byDigest[e.desc.Digest][0] != e {
			continue
		} else if !known {
			m, err := oci.ReadManifest(ctx, c.store.Manifest, e.desc)
			if errors.Is(err, ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
			r = referrerOf(e.desc, m)
		}
		read[e.desc.Digest] = r
		if r.subject != (v1.Hash{}) {
			bySubject[r.subject] = append(bySubject[r.subject], r.desc)
		}
	}
	x.read, x.of, x.bySubject = read, l, bySubject
	return bySubject[subject], nil
}

// writeReferrer copies an image that has a subject, so that Referrers lists it.
func (w *Writer) writeReferrer(ctx context.Context, image Image) error {
	m, err := w.parts(ctx, image)
	if err != nil {
		return err
	}
	r := referrerOf(image.Descriptor, m)
	if remote, ok := unwrap(w).(*repository); ok {
		return remote.PutReferrer(ctx, r.subject, r.desc, m.Raw)
	} else if err := w.PutManifest(ctx, r.desc, m.Raw); err != nil {
		return err
	}
	if c := catalogOf(w); c != nil {
		// The manifest's own annotations stay out: one of them could be taken for a name.
		r.desc.Annotations = map[string]string{referrerKey: r.subject.String()}
		c.changeIf(condition{}, func(l *listing) { l.put(entry{desc: r.desc, hidden: true}) })
	}
	return nil
}
