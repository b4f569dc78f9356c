package container

import (
	"fmt"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/twintag"
)

// SplitTag takes a twin's tag apart: "12-rtk0.50.0" is base "12" with version
// "0.50.0". For any other tag it returns the tag itself and no version.
func SplitTag(tag string) (base, version string) { return twintag.Split(tag, "") }

// TwinTag returns tag with "-rtk" and the version after it, in place of any
// earlier such suffix. It fails if that is too long for a tag.
func TwinTag(tag, version string) (string, error) {
	twin, suffix := twintag.Of(tag, version), twintag.Marker+version
	if len(twin) > oci.MaxTagLength {
		return "", fmt.Errorf("tag %q is too long: %s leaves room for %d characters, and it has %d",
			tag, suffix, oci.MaxTagLength-len(suffix), len(twin)-len(suffix))
	}
	return twin, nil
}
