package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
	"github.com/rtk-inject/rtk-inject/internal/version"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// maker makes the twins for one version of rtk.
type maker struct {
	*container.Injector
	version string
	key     string // a hash of the options, so that servers with other options can share a store
}

// newMakers returns a maker for the configured version of rtk, followed by one for each
// other pinned version. If rtk is given as a file and no URL is set, the user does
// not want downloads, so the other versions are left out.
func (s *Server) newMakers(ctx context.Context) ([]*maker, error) {
	opts := s.RTK
	wanted := []verify.Options{opts}
	if len(opts.Files) == 0 || opts.BaseURL != "" {
		for _, pin := range verify.Pins() {
			wanted = append(wanted, verify.Options{
				Version: pin.Version, BaseURL: opts.BaseURL, CacheDir: opts.CacheDir, Client: opts.Client,
			})
		}
	}
	var makers []*maker
	for _, opts := range wanted {
		if slices.ContainsFunc(makers, func(m *maker) bool { return m.version == opts.Version }) {
			continue
		}
		m, err := s.newMaker(ctx, opts, s.Image)
		if err != nil {
			return nil, err
		}
		makers = append(makers, m)
	}
	return makers, nil
}

func (s *Server) newMaker(ctx context.Context, rtk verify.Options, image container.Options) (*maker, error) {
	injector, err := s.pool.Injector(ctx, rtk, image, s.CacheRef)
	if err != nil {
		return nil, err
	}
	return &maker{injector, injector.Version(), injector.Key()}, nil
}

// splitTag returns the base's tag and the maker for a twin's tag. For any other tag,
// the maker is nil.
func (s *Server) splitTag(tag string) (string, *maker, error) {
	var known []string
	for _, m := range s.makers {
		if base, version := twintag.Split(tag, m.version); version == m.version {
			return base, m, nil
		}
		known = append(known, m.version)
	}
	if _, unknown := twintag.Split(tag, ""); unknown != "" {
		return "", nil, refuse(http.StatusNotFound, "MANIFEST_UNKNOWN",
			"this registry has no rtk %s; it has %s", unknown, strings.Join(known, ", "))
	}
	return tag, nil, nil
}

// twin returns the twin of baseTag, and builds it if the stored one is missing or stale. The
// argument tag is what the client asked for. With --same-tag, the two may be equal.
func (s *Server) twin(ctx context.Context, repo *repository, tag, baseTag string, m *maker) (*record, error) {
	key := "twin " + tag + " " + m.key
	ask := func(ctx context.Context, last *record, answered func()) (*record, error) {
		base, err := s.findBase(ctx, repo, baseTag, tag)
		if err != nil {
			return nil, err
		}
		answered()
		if last != nil && last.Vetted && last.Base == base.Descriptor.Digest && last.Builder == version.String() {
			return last, nil
		}
		twin, err := s.builds.run(ctx, repo, func(ctx context.Context, src store.Source) (*record, error) {
			base.Source = src
			return s.build(ctx, repo, base, m)
		})
		if err != nil && tag == baseTag && asRefusal(err).status == http.StatusNotFound {
			return s.withoutTwin(ctx, repo, base, err)
		}
		return twin, err
	}
	return s.answer(ctx, question{repo, key, s.store.getManifest, ask})
}

// withoutTwin decides what --same-tag serves for a base that cannot get rtk. An artifact is
// served unchanged. An image is refused, unless --unsupported is keep. Whatever is served
// without rtk gets a warning in the log and in the response.
func (s *Server) withoutTwin(ctx context.Context, repo *repository, base store.Image, why error) (*record, error) {
	isArtifact := errors.Is(why, container.ErrNotImage) && !base.Descriptor.MediaType.IsSchema1()
	if !isArtifact && s.Image.Unsupported != container.Keep {
		s.Log.Warn("refused a tag that can have no twin", "base", base.Name, "error", s.Explain(why))
		return nil, why
	}
	plain, err := s.copyManifest(ctx, repo, base.Descriptor.Digest.String())
	if err != nil {
		return nil, err
	}
	s.Log.Warn("serving a tag without rtk", "base", base.Name, "error", s.Explain(why))
	plain.Base, plain.Builder, plain.Vetted, plain.Unpatched = base.Descriptor.Digest, version.String(), true, text.Line(why)
	return plain, nil
}

// findBase resolves the base's tag. If upstream lacks it, findBase tries the twin's
// tag, since a repository filled by add or mirror may have only that. The image there
// is patched like any other base, in case its tag only looks like a twin's.
func (s *Server) findBase(ctx context.Context, repo *repository, baseTag, twinTag string) (store.Image, error) {
	base, err := s.resolve(ctx, repo, baseTag)
	if err != nil && twinTag != baseTag && asRefusal(err).status == http.StatusNotFound {
		if own, err := s.resolve(ctx, repo, twinTag); err == nil || !asRefusal(err).final() {
			return own, err
		}
	}
	return base, err
}

func (s *Server) build(ctx context.Context, repo *repository, base store.Image, m *maker) (twin *record, err error) {
	began, log := time.Now(), s.Log.With("base", base.Name, "rtk", m.version)
	defer func() { s.metrics.build(err, time.Since(began)) }()
	defer cache.Dir(s.RTK.CacheDir).Trim(s.CacheMaxSize, began)

	result, err := m.Inject(ctx, base)
	s.noteBuild()
	if err != nil {
		return nil, buildRefusal(err)
	}
	for _, notice := range result.Notices {
		log.Warn(text.Line(notice))
	}
	twin = &record{Content: result.Image.Descriptor, Base: base.Descriptor.Digest, Builder: version.String(), Vetted: true}
	writer := store.NewWriter(&twinSink{Store: repo, disk: s.store, repo: repo, twin: twin})
	writer.OnlyGenerated = true
	if err := writer.Write(ctx, result.Image); err != nil {
		return nil, fmt.Errorf("store the twin of %s: %w", base.Name, err)
	}
	log.Info("built", "digest", twin.Content.Digest.String(), "baseDigest", twin.Base.String(),
		"seconds", time.Since(began).Seconds())
	return twin, nil
}

// buildRefusal turns a failed build into a response. The client gets the details only
// if the cause lies in the image itself.
func buildRefusal(err error) error {
	_, wouldNotWork := errors.AsType[*container.CheckError](err)
	switch {
	case wouldNotWork, errors.Is(err, container.ErrUnsupported), errors.Is(err, container.ErrNotImage), errors.Is(err, layer.ErrBadPath):
		return refuse(http.StatusNotFound, "MANIFEST_UNKNOWN", "this tag can have no twin: %w", err)
	case errors.Is(err, verify.ErrChecksum):
		return refuse(http.StatusBadGateway, "UNAVAILABLE",
			"the download of rtk does not have its expected checksum, so no twin was made").because(err)
	}
	return unavailable(err, "could not get the base or rtk, so no twin was made")
}
