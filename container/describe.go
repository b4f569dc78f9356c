package container

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// Description is what a twin's labels say about it. Anyone can edit labels, so
// use [Pool.Compare] to learn whether they are true.
type Description struct {
	// Version is the version of rtk.
	Version string
	// Variant is Options.Variant.
	Variant string
	// Base is the digest of the image or index that the twin was made from. It is
	// zero for an index that someone else has assembled from twins.
	Base v1.Hash
	// BaseName is the base.name annotation, if the twin has one.
	BaseName string
	// Platforms have rtk, and Unpatched are the twin's other platforms.
	Platforms, Unpatched []v1.Platform
	// Extras are the paths that were added besides rtk.
	Extras []string
	// Variables and Labels are the keys that Options.Env and Options.Labels set.
	Variables, Labels []string
	// Extended means that the image is not a twin, but has inherited the labels of
	// one, as an image built FROM a twin does. Only Version and Variant are set then.
	Extended bool
}

// Describe reads the labels of a twin. It returns nil for an image or artifact
// that has none. It reads no layer.
func (p *Pool) Describe(ctx context.Context, image store.Image) (*Description, error) {
	root, err := p.read(ctx, image, nil)
	if errors.Is(err, ErrNotImage) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return describeTree(root), nil
}

// withoutSuffix takes the twin's suffix off an image's name. It does so only if the
// name ends with the variant and the version that the labels record. d may be nil.
func (d *Description) withoutSuffix(name string) string {
	if d == nil {
		return name
	}
	repository, tag := oci.SplitName(name)
	base, found := twintag.Cut(tag, d.Variant, d.Version)
	if !found {
		base, _ = twintag.Cut(tag, "", d.Version) // its owner chose a tag without the variant
	}
	return qualify(base, repository)
}

// isTwin reports whether d describes a twin, and not merely an image that has a twin's labels.
func (d *Description) isTwin() bool { return d != nil && d.Base != (v1.Hash{}) }

func describeTree(root *node) *Description {
	patched := patchedImages(root)
	if len(patched) == 0 {
		for _, n := range root.all(roleImage) {
			if labels := n.config.Config.Labels; labels[twin.LabelVersion] != "" {
				return &Description{Version: labels[twin.LabelVersion], Variant: labels[twin.LabelVariant], Extended: true}
			}
		}
		return nil
	}
	first := patched[0].record
	d := &Description{Version: first.Version, Variant: first.Variant, Base: recordedBase(root), Platforms: platformsOf(patched)}
	d.BaseName = root.manifest.Annotations[twin.BaseNameKey]
	d.Unpatched = platformsOf(slices.DeleteFunc(root.all(roleImage), func(n *node) bool { return slices.Contains(patched, n) }))
	for _, n := range patched {
		d.Extras = append(d.Extras, n.record.Extras()...)
		env, labels := n.addedSettings()
		for _, entry := range env {
			key, _, _ := strings.Cut(entry, "=")
			d.Variables = append(d.Variables, key)
		}
		d.Labels = slices.AppendSeq(d.Labels, maps.Keys(labels))
	}
	for _, list := range []*[]string{&d.Extras, &d.Variables, &d.Labels} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return d
}

// recordedBase returns the digest of the base that the twins under root record.
// It is zero if there are none, or if they do not agree.
func recordedBase(root *node) (base v1.Hash) {
	for i, n := range patchedImages(root) {
		recorded := n.record.Base
		if root.role == roleIndex {
			recorded = n.record.Index
		}
		if i > 0 && recorded != base {
			return v1.Hash{}
		}
		base = recorded
	}
	return base
}
