package container

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

var twinPattern = regexp.MustCompile(`^(.+)-rtk([0-9]+\.[0-9][A-Za-z0-9._-]*)$`)

// SplitTag takes a twin's tag apart: "12-rtk0.50.0" is base "12" with version
// "0.50.0". For any other tag it returns the tag itself and no version.
func SplitTag(tag string) (base, version string) {
	if m := twinPattern.FindStringSubmatch(tag); m != nil {
		return m[1], m[2]
	}
	return tag, ""
}

// TwinTag returns tag with "-rtk" and the version after it, in place of any
// earlier such suffix. It fails if that is too long for a tag.
func TwinTag(tag, version string) (string, error) {
	suffix := "-rtk" + version
	base, own := strings.CutSuffix(tag, suffix) // one's own version may have any form
	if !own {
		base, _ = SplitTag(tag)
	}
	if len(base+suffix) > oci.MaxTagLength {
		return "", fmt.Errorf("tag %q is too long: %s leaves room for %d characters, and it has %d", tag, suffix, oci.MaxTagLength-len(suffix), len(base))
	}
	return base + suffix, nil
}
