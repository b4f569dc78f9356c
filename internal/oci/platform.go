package oci

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// ParsePlatform reads OS/ARCH[/VARIANT], or a bare architecture of Linux.
func ParsePlatform(s string) (v1.Platform, error) {
	parts := strings.Split(strings.ToLower(strings.TrimSpace(s)), "/")
	if len(parts) > 3 || slices.Contains(parts, "") || s == "linux" {
		return v1.Platform{}, fmt.Errorf("platform %q is not OS/ARCH[/VARIANT], such as linux/amd64", s)
	}
	if len(parts) == 1 {
		parts = []string{"linux", parts[0]}
	}
	parts = append(parts, "")
	p := Normalize(v1.Platform{OS: parts[0], Architecture: parts[1], Variant: parts[2]})
	// Reject unknown names here. Otherwise a misspelt platform would match no image, and
	// `rtk-inject mirror` would just skip every tag.
	if !slices.Contains(systems, p.OS) || !slices.Contains(architectures, p.Architecture) {
		return p, fmt.Errorf("platform %q is unknown; rtk is released for linux/amd64 and linux/arm64", s)
	}
	return p, nil
}

// These are the known operating systems and architectures. OCI uses Go's GOOS and GOARCH names.
var (
	systems = []string{
		"linux", "windows", "darwin", "freebsd", "netbsd", "openbsd", "illumos", "solaris", "aix", "wasi", "wasip1",
	}
	architectures = []string{
		"386", "amd64", "arm", "arm64", "loong64", "mips", "mipsle", "mips64", "mips64le",
		"ppc64", "ppc64le", "riscv64", "s390x", "wasm",
	}
)

// Normalize reduces a platform to OS, architecture and variant, each under
// its usual name.
func Normalize(p v1.Platform) v1.Platform {
	p = v1.Platform{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant}
	switch p.Architecture {
	case "x86_64", "x86-64":
		p.Architecture = "amd64"
	case "aarch64":
		p.Architecture = "arm64"
	case "i386":
		p.Architecture = "386"
	}
	return p
}

// Matches reports whether an image's platform is the wanted one. If the wanted
// platform has no variant, any variant matches.
func Matches(have, want v1.Platform) bool {
	have, want = Normalize(have), Normalize(want)
	if have.Variant == "" {
		have.Variant = map[string]string{"amd64": "v1", "arm64": "v8", "arm": "v7"}[have.Architecture]
	}
	return have.OS == want.OS && have.Architecture == want.Architecture && (want.Variant == "" || have.Variant == want.Variant)
}

// Selects reports whether a platform is among the wanted ones. An empty list selects
// every platform.
func Selects(wanted []v1.Platform, p v1.Platform) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(want v1.Platform) bool { return Matches(p, want) })
}
