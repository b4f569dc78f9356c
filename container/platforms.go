package container

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// checkSelection fails if a platform that was asked for is not in the base.
func (in *Injector) checkSelection(root *node) error {
	images := root.all(roleImage)
	for _, want := range in.opts.Platforms {
		if slices.ContainsFunc(images, func(n *node) bool { return oci.Matches(n.platform, want) }) {
			continue
		}
		var others []string
		for _, p := range platformsOf(slices.Concat(images, root.all(roleUnselected))) {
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

// checkServed fails if none of the images can get rtk, or one that must cannot.
func (in *Injector) checkServed(images []*node) error {
	noneLeft := !slices.ContainsFunc(images, func(n *node) bool { return n.unsupported == nil })
	var causes []string
	for _, n := range images {
		if n.unsupported != nil && (noneLeft || in.opts.Unsupported == Fail || in.names(n.platform)) {
			causes = append(causes, fmt.Sprintf("to %s: %v%s", n.platform, n.unsupported, in.staticVersionHint(n)))
		}
	}
	if len(causes) == 0 {
		return nil
	}
	return fmt.Errorf("%w %s", ErrUnsupported, strings.Join(slices.Compact(causes), "\nnor "))
}

func (in *Injector) unsupportedWarning(n *node) string {
	if in.opts.Unsupported == Keep {
		return fmt.Sprintf("kept %s without rtk: %v%s", n.platform, n.unsupported, in.staticVersionHint(n))
	}
	return fmt.Sprintf("dropped %s: %v%s (--unsupported keep passes it through without rtk; --unsupported fail makes this an error)", n.platform, n.unsupported, in.staticVersionHint(n))
}

func (in *Injector) staticVersionHint(n *node) string {
	if version := in.rtk.StaticAlternative(n.platform.Architecture); version != "" && n.platform.OS == "linux" {
		return "; --rtk-version " + version + " has a static build for it"
	}
	return ""
}
