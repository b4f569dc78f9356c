package container

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/layer"
)

func (in *Injector) selects(p v1.Platform) bool { return oci.Selects(in.opts.Platforms, p) }

// checkSelection fails if a platform that was asked for is not in the base.
func (in *Injector) checkSelection(root *node) error {
	images := root.all(roleImage)
	for _, want := range in.opts.Platforms {
		if slices.ContainsFunc(images, func(n *node) bool { return oci.Matches(n.platform, want) }) {
			continue
		}
		var others []string
		for _, p := range platformsOf(slices.Concat(images, root.all(roleUnselected))) {
			if p.OS == "" || p.Architecture == "" {
				return fmt.Errorf("%w to %s: the image states no platform; its config needs both os and architecture", ErrUnsupported, want)
			}
			others = append(others, p.String())
		}
		return fmt.Errorf("%w to %s: the base has no such image, only %s", ErrUnsupported, want, cmp.Or(strings.Join(others, ", "), "other content"))
	}
	switch {
	case len(images) > 0:
		return nil
	case len(root.all(roleAbsent)) > 0:
		return fmt.Errorf("the images that the index lists were %w there; pull the image in full, and save it again", oci.ErrNotFound)
	}
	return fmt.Errorf("%w: it is an index of no images", ErrNotImage)
}

// checkSupported fails if none of the images can get rtk. It also fails for an
// unsupported image whose platform is named in Options.Platforms, and for any
// unsupported image if the policy is Fail.
func (in *Injector) checkSupported(images []*node) error {
	// The map is keyed by platform, because an index may list a platform twice, and it is
	// enough if one of those entries gets rtk.
	supported := map[string]bool{}
	for _, n := range images {
		if n.unsupported == nil {
			supported[n.platform.String()] = true
		}
	}
	var first *PlatformError
	var others []string
	for _, n := range images {
		named := len(in.opts.Platforms) > 0 && in.selects(n.platform)
		needed := len(supported) == 0 || in.opts.Unsupported == Fail || named && !supported[n.platform.String()]
		if n.unsupported == nil || !needed {
			continue
		}
		if cause := in.platformError(n, Fail); first == nil {
			first = cause
		} else if cause.Error() != first.Error() {
			others = append(others, "nor "+cause.Error())
		}
	}
	if first == nil {
		return nil
	}
	return text.WithLines(unsupportedError{first}, slices.Compact(others)...)
}

// platformError explains why an image gets no rtk, and looks for a version of rtk that would run there.
func (in *Injector) platformError(n *node, outcome Policy) *PlatformError {
	err := &PlatformError{Platform: n.platform, Outcome: outcome, Cause: n.unsupported}
	_, byTool := errors.AsType[*layer.ToolError](n.unsupported)
	if n.platform.OS == "linux" && !byTool {
		err.StaticVersion = in.rtk.StaticAlternative(n.platform.Architecture)
	}
	return err
}
