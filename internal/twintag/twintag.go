// Package twintag names twins. A twin's tag is its base's tag, then its variant
// if it has one, then "-rtk" and the version of rtk. The package imports nothing
// of ours, so that the hook can link it.
//
// [Join] and [Cut] are exact. [Of] and [Split] guess from the tag alone, and are
// for callers that cannot read the image's labels.
package twintag

import (
	"fmt"
	"strings"
)

const (
	// Marker is the text that comes before the version of rtk in a twin's tag.
	Marker = "-rtk"
	// MaxVariantLength limits the name of a variant, so that most of a tag's 128 characters
	// remain for the base's tag.
	MaxVariantLength = 40

	maxTagLength  = 128 // the distribution spec's limit
	digits        = "0123456789"
	punctuation   = "._-"
	tagCharacters = digits + punctuation + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// Join returns a twin's tag, given its base's tag, its variant and its version of rtk. The
// variant may be empty. The result may be too long; see [CheckLength].
func Join(base, variant, version string) string {
	if variant != "" {
		base += "-" + variant
	}
	return base + Marker + version
}

// Cut undoes Join, given the variant and the version that a twin's labels record.
// If the tag does not end with those, it returns the whole tag and false.
func Cut(tag, variant, version string) (base string, found bool) {
	if base, found = strings.CutSuffix(tag, Join("", variant, version)); !found || base == "" {
		return tag, false
	}
	return base, true
}

// CheckLength fails if the result of Join would be too long for a tag.
func CheckLength(base, variant, version string) error {
	if suffix := Join("", variant, version); len(base)+len(suffix) > maxTagLength {
		return fmt.Errorf("tag %q is too long: %s leaves room for %d characters, and it has %d",
			base, suffix, maxTagLength-len(suffix), len(base))
	}
	return nil
}

// ValidVariant reports whether a variant can be part of a tag, without looking
// like a version of rtk there.
func ValidVariant(variant string) bool {
	_, version := Split("tag-"+variant, "")
	return variant != "" && len(variant) <= MaxVariantLength && version == "" &&
		strings.Trim(variant, tagCharacters) == "" && strings.IndexAny(variant, punctuation) != 0
}

// Of returns the tag that the twin of a given tag most likely has. If the given tag already
// ends in a version of rtk, that version is replaced. The result may be too long for a tag.
func Of(tag, version string) string {
	base, _ := Split(tag, version)
	return base + Marker + version
}

// Split guesses the parts of a twin's tag: "12-rtk0.50.0" is the base "12" with the
// version "0.50.0". Any other tag is its own base, and has no version.
//
// A version must start like 1.2, so "1-rtkit" is not a twin's tag. The exception is the
// version in the second argument, which is recognized whatever its form.
func Split(tag, own string) (base, version string) {
	if base, found := strings.CutSuffix(tag, Marker+own); found && own != "" && base != "" {
		return base, own
	}
	for i := strings.LastIndex(tag, Marker); i > 0; i = strings.LastIndex(tag[:i], Marker) {
		if version := tag[i+len(Marker):]; isVersion(version) {
			return tag[:i], version
		}
	}
	return tag, ""
}

func isVersion(s string) bool {
	major, minor, _ := strings.Cut(s, ".")
	return major != "" && strings.Trim(major, digits) == "" &&
		strings.IndexAny(minor, digits) == 0 && strings.Trim(minor, tagCharacters) == ""
}
