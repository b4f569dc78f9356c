package container

import (
	"context"
	"errors"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// Drift lists what keeps an image from being the current twin of a base. The
// zero Drift means that it is current.
type Drift struct {
	// Foreign means that the image is not a twin at all. Nothing else is set then.
	Foreign bool
	// Base means that the twin was made from another base.
	Base bool
	// Incomplete means that its layout or archive lacks one of its images.
	Incomplete bool
	// Edited, if not empty, says how the twin differs from its base plus what its
	// labels record.
	Edited string
	// Outdated, if not empty, names a fault that an earlier release left in the twin.
	Outdated string

	// Recipe means that the twin was made with another rtk or other options. Only
	// [Injector.Compare] sets this field and the next.
	Recipe bool
	// Version is the twin's version of rtk, if that is not the Injector's.
	Version string
}

// String gives the causes in words.
func (d Drift) String() string {
	var causes []string
	if d.Foreign {
		causes = append(causes, "rtk-inject did not make it")
	}
	if d.Base {
		causes = append(causes, "the base has moved")
	}
	if d.Version != "" {
		causes = append(causes, "it has rtk "+d.Version)
	} else if d.Recipe {
		causes = append(causes, "an option or a digest of rtk has changed")
	}
	if d.Incomplete {
		causes = append(causes, "one of its images is missing")
	}
	if d.Edited != "" {
		causes = append(causes, "it was edited: "+d.Edited)
	}
	if d.Outdated != "" {
		causes = append(causes, d.Outdated)
	}
	return strings.Join(causes, "; ")
}

// CompareOptions configure a comparison of a twin with its base.
type CompareOptions struct {
	// CachedBaseOnly spares the base's registry the download of manifests, which
	// Docker Hub counts against its rate limit.
	CachedBaseOnly bool
}

// Compare reports whether twin is the current twin of base, whatever rtk and
// options it was made with. If the base is gone, pass the zero Image. Compare
// reads manifests and configs, and no layer.
func (p *Pool) Compare(ctx context.Context, base, twin store.Image, opts CompareOptions) (Drift, error) {
	return comparison{pool: p, base: base, CompareOptions: opts}.ofImage(ctx, twin)
}

// Compare is like [Pool.Compare], but the twin must also have the Injector's rtk
// and options. It does not download rtk.
func (in *Injector) Compare(ctx context.Context, base, twin store.Image, opts CompareOptions) (Drift, error) {
	return comparison{pool: in.pool, in: in, base: base, CompareOptions: opts}.ofImage(ctx, twin)
}

// comparison is the one place that decides whether a twin is current.
type comparison struct {
	CompareOptions
	pool *Pool
	in   *Injector // nil if any rtk and any options will do
	base store.Image
}

func (c comparison) ofImage(ctx context.Context, twin store.Image) (Drift, error) {
	root, err := c.pool.read(ctx, twin, nil)
	if errors.Is(err, ErrNotImage) {
		return Drift{Foreign: true}, nil
	} else if err != nil {
		return Drift{}, err
	}
	drift := c.ofTree(root)
	if drift.Base && twin.ID() == c.base.ID() {
		drift.Base = false
	} else if drift.Base {
		// A base that is itself a twin stands for its own base.
		described, _ := c.pool.Describe(ctx, c.base)
		drift.Base = described == nil || described.Base != recordedBase(root)
	}
	return drift, nil
}

// ofTree compares the labels of a twin whose manifests are loaded.
func (c comparison) ofTree(root *node) Drift {
	recorded := recordedBase(root)
	if recorded == (v1.Hash{}) {
		return Drift{Foreign: true}
	}
	drift := Drift{Base: c.base.Source != nil && recorded != c.base.ID(), Incomplete: len(root.all(roleAbsent)) > 0}
	if c.in == nil {
		return drift
	}
	drift.Recipe = !c.in.hasRecipe(root, c.base)
	for _, n := range patchedImages(root) {
		if n.record.Version != c.in.Version() {
			drift.Version = n.record.Version
		}
	}
	return drift
}

// hasRecipe reports whether the twins under root were made with the Injector's
// rtk and options.
func (in *Injector) hasRecipe(root *node, base store.Image) bool {
	if slices.ContainsFunc(patchedImages(root), in.lacksSettings) {
		return false
	}
	ofIndex := in.recipe(base, "")
	if root.role == roleImage {
		// A single image may also be one platform taken out of a twin index.
		return root.record != nil && in.selects(root.platform) && in.checkSelection(root) == nil &&
			(root.record.Recipe == ofIndex || root.record.Recipe == in.recipe(base, root.platform.Architecture))
	}
	if len(patchedImages(root)) == 0 || len(root.all(roleUnselected)) > 0 {
		return false
	}
	return !slices.ContainsFunc(root.all(roleImage), func(n *node) bool {
		if n.record == nil {
			return in.opts.Unsupported != Keep
		}
		return n.record.Recipe != ofIndex
	})
}

// lacksSettings reports whether a twin's config has lost a variable or a label
// that the options set. A tool that edits a config leaves our labels as they were.
func (in *Injector) lacksSettings(n *node) bool {
	settings := n.config.Config
	for key, want := range in.opts.Labels {
		if got, ok := settings.Labels[key]; !ok || got != want {
			return true
		}
	}
	return !slices.Equal(settings.Env, patchEnv(settings.Env, in.opts.Env, map[string][]string{}))
}
