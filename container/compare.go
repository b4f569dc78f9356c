package container

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/twin"
)

// Drift lists the reasons why an image is not an up-to-date twin of a base. The zero
// Drift means that it is up to date.
type Drift struct {
	// Foreign means that the image is not a twin at all. Nothing else is set then.
	Foreign bool
	// Base means that the twin was made from another base.
	Base bool
	// Incomplete means that the twin's index lists an image that is missing from the
	// layout or archive.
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
	// CachedBaseOnly avoids downloading the base's manifests, which Docker Hub counts
	// against its rate limit. Manifests that are not cached are then downloaded only if
	// the twin shows signs of having been edited.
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
	return comparison{pool: in.pool, in: in.withBaseName(ctx, base), base: base, CompareOptions: opts}.ofImage(ctx, twin)
}

// comparison is the one place that decides whether a twin is current.
type comparison struct {
	CompareOptions
	pool *Pool
	in   *Injector // nil if any rtk and any options will do
	base store.Image
	// skipScans saves the time of checking the twin against the cached scans of its base.
	skipScans bool
}

func (c comparison) ofImage(ctx context.Context, twin store.Image) (Drift, error) {
	root, err := c.pool.read(ctx, twin, nil)
	if errors.Is(err, ErrNotImage) {
		return Drift{Foreign: true}, nil
	} else if err != nil {
		return Drift{}, err
	}
	return c.ofTree(ctx, root)
}

// ofTree compares a twin, whose manifests and configs are loaded, with the base. It
// first checks which base and options the twin's labels record, and then checks that
// the twin has not been edited since.
func (c comparison) ofTree(ctx context.Context, root *node) (drift Drift, err error) {
	recorded := recordedBase(root)
	if recorded == (v1.Hash{}) {
		return Drift{Foreign: true}, nil
	}
	drift.Incomplete, drift.Outdated = len(root.all(roleAbsent)) > 0, knownDefect(root)

	proof := proof{comparison: c, original: store.Image{Descriptor: v1.Descriptor{Digest: recorded}, Source: c.base.Source, Kind: c.base.Kind}}
	switch {
	case c.base.Source == nil || root.desc.Digest == c.base.Descriptor.Digest:
		// The base no longer exists, or was overwritten by the twin, so there is no current
		// base to compare digests with.
	case recorded == c.base.ID(), c.in == nil && root.record != nil && root.record.Index == c.base.ID():
		// The twin records this base. In the second condition, the twin is a single platform's
		// image that was copied out of the twin of this index.
		proof.original, proof.mustRead = c.base, true
	default:
		if drift.Base = c.ownBase(ctx, root) != recorded; !drift.Base {
			proof.original, proof.mustRead = c.base, true
		}
	}

	if c.in != nil {
		drift.Recipe = !c.in.hasRecipe(root, c.base)
		for _, n := range patchedImages(root) {
			if n.record.Version != c.in.Version() {
				drift.Version = n.record.Version
			}
		}
		if drift.Base {
			return drift, nil // the twin will be rebuilt anyway, so do not spend requests on looking for edits
		} else if drift.Recipe {
			proof.in = nil // the twin was made with other options, so do not judge it by these
		} else if drift.Outdated == "" && !c.skipScans && c.in.looksBroken(ctx, root) {
			drift.Outdated = "its rtk would not work, or has replaced a folder"
		}
	}
	drift.Edited, err = proof.findEdit(ctx, root)
	return drift, err
}

// ownBase handles a base that is itself a twin, and returns the digest of the image
// that it was made from. For any other base it returns the zero Hash. To save
// requests, it reads only the platforms that have rtk in the twin being compared.
func (c comparison) ownBase(ctx context.Context, root *node) v1.Hash {
	platforms := platformsOf(patchedImages(root))
	base, err := c.pool.read(ctx, c.base, func(entry *node) bool {
		return entry.desc.MediaType.IsImage() && entry.desc.Platform != nil && !slices.ContainsFunc(platforms, entry.platform.Equals)
	})
	if err != nil {
		return v1.Hash{}
	}
	return recordedBase(base)
}

// knownDefect describes a known defect that an earlier release of rtk-inject left in
// the twin, and that calls for a rebuild. It returns "" if there is none.
func knownDefect(root *node) string {
	for _, n := range patchedImages(root) {
		if n.record.Leaks() {
			return "a label holds the base's value of a variable that it overrides"
		} else if n.needsDefaultPath() && !n.hasPath() {
			return "it has no PATH, so containerd finds no program in it"
		} else if twin.UnsetsPath(n.config.Config.Env) {
			return "its variables end with a bare PATH, so podman finds no program in it"
		}
	}
	return ""
}

// hasRecipe reports whether a twin was made with the Injector's rtk and options. It
// compares the recipe label, which is a hash of those, and the settings in the config.
func (in *Injector) hasRecipe(root *node, base store.Image) bool {
	patched := patchedImages(root)
	if len(patched) == 0 || slices.ContainsFunc(patched, in.lacksSettings) {
		return false
	}
	if root.role == roleImage {
		// A single image may also be one platform taken out of a twin index.
		recipes := []string{in.recipe(base, ""), in.recipe(base, root.platform.Architecture)}
		return in.selects(root.platform) && in.checkSelection(root) == nil && slices.Contains(recipes, root.record.Recipe)
	}
	if len(patched) < len(root.all(roleImage)) {
		if in = in.keepingPlatforms(); in.opts.Unsupported != Keep {
			return false
		}
	}
	recipe := in.recipe(base, "")
	return len(root.all(roleUnselected)) == 0 && !slices.ContainsFunc(patched, func(n *node) bool { return n.record.Recipe != recipe })
}

// lacksSettings reports whether a twin's variables, labels or time differ from
// those that the options give it. A tool that edits a config leaves the recipe
// label as it was, so that label alone cannot tell.
func (in *Injector) lacksSettings(n *node) bool {
	settings, replaced := n.config.Config, n.record.Replaced()
	labels := map[string]string{}
	for key := range replaced.Labels {
		labels[key] = settings.Labels[key]
	}
	config := rawjson.Parse(n.config.Raw)
	if created := in.created(); created == "" && len(replaced.Fields) > 0 ||
		created != "" && (len(replaced.Fields) != 1 || !bytes.Equal(config.Raw(config.Field("created")), rawjson.Encode(created))) {
		return true
	}
	env, _, err := in.environment(n)
	return err != nil || !slices.Equal(settings.Env, env) || !maps.Equal(labels, in.opts.Labels) || n.record.Variant != in.opts.Variant
}
