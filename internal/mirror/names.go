package mirror

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// suffixed appends the rule's variant and a version of rtk to a base's tag, as in
// 1.0-rtk0.50.0.
func (s *source) suffixed(base, version string) string {
	return twintag.Join(base, s.Image.Variant, version)
}

// twinTag returns the tag that the twin of a base gets in the destination.
func (s *source) twinTag(base string) (string, error) {
	if s.SameTag {
		return base, nil
	}
	tag := s.suffixed(base, s.RTKVersion)
	if twintag.IsReserved(tag) {
		return "", fmt.Errorf("its twin's tag would start with %s, which is reserved for rtk-inject's own data", twintag.ReservedPrefix)
	}
	return tag, twintag.CheckLength(base, s.Image.Variant, s.RTKVersion)
}

// baseOf strips the rule's variant and any version of rtk from a twin's tag, and returns the
// base's tag. A tag without that suffix is returned unchanged, with false.
func (s *source) baseOf(tag string) (base string, namedAsTwin bool) {
	if _, version := twintag.Split(tag, s.RTKVersion); version != "" {
		return twintag.Cut(tag, s.Image.Variant, version)
	}
	return tag, false
}

// hasTwinSuffix reports whether a tag ends in -rtk and either this rule's version
// or a plain one such as 0.49.0. Such a tag counts as a twin without being read.
func (s *source) hasTwinSuffix(tag string) bool {
	_, version := twintag.Split(tag, s.RTKVersion)
	return version == s.RTKVersion || version != "" && strings.Trim(version, "0123456789.") == ""
}

// mayBeTwin reports whether a tag resembles a twin's, as latest-rtk and
// 1-rtk0.49.0-gpu do. Only its labels can tell whether it is one.
func mayBeTwin(tag string) bool {
	_, version := twintag.Split(tag, "")
	return version != "" || strings.HasSuffix(tag, twintag.Marker)
}

// isNamedTwin reports whether a tag resembles a twin's, and its image really is a twin.
func (r *run) isNamedTwin(ctx context.Context, tag string, image store.Image) bool {
	if !mayBeTwin(tag) {
		return false
	}
	twin, _ := r.pool.Describe(ctx, image)
	return twin != nil && !twin.Extended
}

// isTwin reports whether a description is that of a twin, and not of an image
// built on one or of an index that someone has assembled from twins.
func isTwin(d *container.Description) bool { return d != nil && d.Base.Hex != "" }

// withoutOurData removes from a list of tags those under which rtk-inject keeps a scan cache
// or the record of --prune. They are not images, and must not be mirrored.
func (r *run) withoutOurData(in store.Ref, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, tag := oci.SplitName(name)
		return twintag.IsReserved(tag) || r.pool.HoldsScans(in, name)
	})
}
