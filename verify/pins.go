package verify

import (
	_ "embed" // pins.txt
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
)

// DefaultVersion is the rtk version used when none is named.
const DefaultVersion = "0.50.0"

//go:embed pins.txt
var pinsText string

// Pin is a release asset whose digest is built in.
type Pin struct {
	Version string        `json:"version"`
	Arch    string        `json:"arch"`   // as in an OCI platform
	Static  bool          `json:"static"` // a musl build, which needs nothing from the base
	Asset   string        `json:"asset"`
	Archive digest.Digest `json:"archiveDigest"`
	Binary  digest.Digest `json:"binaryDigest,omitempty"` // empty where it is not known
}

// Pins returns the built-in pins, oldest version first.
func Pins() []Pin {
	var pins []Pin
	for line := range strings.Lines(pinsText) {
		f := strings.Fields(line)
		if len(f) == 0 || f[0] == "#" {
			continue
		}
		pin := Pin{Version: f[0], Asset: f[1], Archive: digest.NewDigestFromEncoded(digest.SHA256, f[2])}
		if len(f) > 3 {
			pin.Binary = digest.NewDigestFromEncoded(digest.SHA256, f[3])
		}
		for _, t := range targets {
			if t.asset(pin.Version) == pin.Asset {
				pin.Arch, pin.Static = t.arch, t.static
			}
		}
		pins = append(pins, pin)
	}
	return pins
}

// findPin returns a version's pin for an architecture. No version has two.
func findPin(version, arch string) (Pin, bool) {
	for _, pin := range Pins() {
		if pin.Version == version && pin.Arch == arch {
			return pin, true
		}
	}
	return Pin{}, false
}

// target is a Linux build that rtk publishes.
type target struct {
	triple, arch string
	static       bool
}

// targets is in order of preference: musl before gnu.
var targets = []target{
	{"x86_64-unknown-linux-musl", "amd64", true},
	{"aarch64-unknown-linux-musl", "arm64", true},
	{"aarch64-unknown-linux-gnu", "arm64", false},
}

func (t target) asset(version string) string {
	if hasEditions(version) {
		return "rtk-oss-" + t.triple + ".tar.gz"
	}
	return "rtk-" + t.triple + ".tar.gz"
}

// hasEditions reports whether an rtk version is 1.0 or later. Those releases come in
// several editions, of which only rtk-oss is Apache-licensed, and their archives
// include a licence file.
func hasEditions(version string) bool {
	return '1' <= version[0] && version[0] <= '9'
}

// StaticAlternative returns the newest other pinned version of rtk that has a static
// build for the architecture, or "" if there is none. Errors suggest it when a
// dynamically linked build cannot run in an image.
func (r *Release) StaticAlternative(arch string) string {
	for _, pin := range slices.Backward(Pins()) {
		if pin.Static && pin.Arch == arch && pin.Version != r.Version() {
			return pin.Version
		}
	}
	return ""
}
