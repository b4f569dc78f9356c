package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/version"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// maker makes the twins for one version of rtk.
type maker struct {
	*container.Injector
	version string
	key     string // keeps apart, in one store, twins that were made with other options
}

func (m *maker) suffix() string { return "-rtk" + m.version }

// splitTag returns a twin's base tag and maker, and no maker for another tag.
func (s *Server) splitTag(tag string) (string, *maker, error) {
	var known []string
	for _, m := range s.makers {
		if base, ok := strings.CutSuffix(tag, m.suffix()); ok {
			return base, m, nil
		}
		known = append(known, m.version)
	}
	if _, unknown := container.SplitTag(tag); unknown != "" {
		return "", nil, refuse(http.StatusNotFound, "MANIFEST_UNKNOWN", "this registry has no rtk %s; it has %s", unknown, strings.Join(known, ", "))
	}
	return tag, nil, nil
}

func (s *Server) twin(ctx context.Context, repo *repository, baseTag string, m *maker) (*record, error) {
	key := "twin " + baseTag + m.suffix() + " " + m.key
	return s.answer(ctx, question{repo, key, s.store.getManifest, func(ctx context.Context, last *record, reached func()) (*record, error) {
		base, err := s.findBase(ctx, repo, baseTag, m)
		if err != nil {
			return nil, err
		}
		reached()
		if last != nil && last.Base == base.Descriptor.Digest && last.Builder == version.String() {
			return last, nil
		}
		return s.build(ctx, repo, base, m)
	}})
}

// findBase falls back on the twin's own tag, which is all that a repository
// filled by add or mirror has. That image is a base like any other, so a tag
// that merely looks like a twin's gets rtk too.
func (s *Server) findBase(ctx context.Context, repo *repository, tag string, m *maker) (store.Image, error) {
	desc, err := s.resolve(ctx, repo, tag)
	if err != nil && asRefusal(err).status == http.StatusNotFound {
		if own, ownErr := s.resolve(ctx, repo, tag+m.suffix()); ownErr == nil || !asRefusal(ownErr).final() {
			desc, tag, err = own, tag+m.suffix(), ownErr
		}
	}
	return store.Image{Descriptor: desc, Source: repo, Kind: store.Registry, Name: repo.name + ":" + tag}, err
}

func (s *Server) build(ctx context.Context, repo *repository, base store.Image, m *maker) (twin *record, err error) {
	if err := s.builds.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.builds.release()
	began, log := time.Now(), s.Log.With("base", base.Name, "rtk", m.version)
	defer func() { s.metrics.build(err, time.Since(began)) }()
	defer cache.Dir(s.Image.CacheDir).Trim(s.CacheMaxSize, began)

	result, err := m.Inject(ctx, base)
	if err != nil {
		return nil, buildRefusal(err)
	}
	for _, warning := range result.Warnings {
		log.Warn(warning)
	}
	twin = &record{Content: result.Image.Descriptor, Base: base.Descriptor.Digest, Builder: version.String()}
	if twin.manifest, err = s.keep(ctx, repo, result.Image.Source.(*store.Overlay), twin.Content, twin); err != nil {
		return nil, fmt.Errorf("store the twin of %s: %w", base.Name, err)
	}
	log.Info("built", "digest", twin.Content.Digest.String(), "baseDigest", twin.Base.String(), "seconds", time.Since(began).Seconds())
	return twin, nil
}

// buildRefusal passes on only what is said of the image itself.
func buildRefusal(err error) error {
	switch {
	case errors.Is(err, container.ErrUnsupported), errors.Is(err, container.ErrNotImage), errors.Is(err, layer.ErrBadPath):
		return refuse(http.StatusNotFound, "MANIFEST_UNKNOWN", "this tag can have no twin: %v", err)
	case errors.Is(err, verify.ErrChecksum):
		return refuse(http.StatusBadGateway, "UNAVAILABLE", "the download of rtk does not have its pinned checksum, so no twin was made").because(err)
	}
	return refuse(http.StatusBadGateway, "UNAVAILABLE", "could not get the base or rtk, so no twin was made; this registry's log says why").because(err)
}

// keep stores a manifest after all that was generated under it, and notes
// each as a part of twin.
func (s *Server) keep(ctx context.Context, repo *repository, from *store.Overlay, desc v1.Descriptor, twin *record) ([]byte, error) {
	raw, err := from.Manifest(ctx, desc)
	if err != nil {
		return nil, err
	}
	manifest, err := oci.ParseManifest(desc.MediaType, raw)
	if err != nil {
		return nil, err
	}
	for _, child := range manifest.Manifests {
		if from.Added(child.Digest) {
			if _, err := s.keep(ctx, repo, from, child, twin); err != nil {
				return nil, err
			}
		}
	}
	for _, blob := range manifest.Blobs() {
		if from.Added(blob.Digest) {
			if err := s.keepBlob(ctx, repo, from, blob); err != nil {
				return nil, err
			}
			twin.Parts = append(twin.Parts, blobKey(blob.Digest))
		}
	}
	twin.Parts = append(twin.Parts, manifestKey(desc.Digest))
	return raw, s.keepManifest(repo, desc, raw)
}

func (s *Server) keepBlob(ctx context.Context, repo *repository, from store.Source, desc v1.Descriptor) error {
	body, err := from.Blob(ctx, desc)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := s.store.putContent(desc, body); err != nil {
		return err
	}
	return s.store.put(repo, blobKey(desc.Digest), record{Content: oci.Bare(desc)})
}
