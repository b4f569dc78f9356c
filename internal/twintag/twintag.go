// Package twintag is the rule that names a twin: its base's tag, "-rtk" and the
// version of rtk. It imports nothing of ours, so that the hook can link it.
package twintag

import "strings"

// Marker stands between the base's tag and the version.
const Marker = "-rtk"

// Of returns the tag of the twin of tag, which may itself be a twin's. The
// result may be too long for a tag.
func Of(tag, version string) string {
	base, _ := Split(tag, version)
	return base + Marker + version
}

// Split takes a twin's tag apart: "12-rtk0.50.0" is the base "12" with the
// version "0.50.0". Any other tag is its own base, and has no version.
//
// A version starts like 1.2, so that "1-rtkit" is no twin. The version in use,
// own, may have any form.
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
	const digits = "0123456789"
	const tagCharacters = digits + "._-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	major, minor, _ := strings.Cut(s, ".")
	return major != "" && strings.Trim(major, digits) == "" &&
		strings.IndexAny(minor, digits) == 0 && strings.Trim(minor, tagCharacters) == ""
}
