package oci

import (
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// MaxTagLength is the distribution spec's limit.
const MaxTagLength = 128

// ValidTag reports whether the distribution spec allows a tag. It is stricter than
// go-containerregistry, which accepts a leading "-".
func ValidTag(tag string) bool {
	return tag != "" && len(tag) <= MaxTagLength && tag[0] != '.' && tag[0] != '-' &&
		!strings.ContainsFunc(tag, func(c rune) bool {
			return c != '_' && c != '.' && c != '-' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
		})
}

// SplitName splits an image's name in a layout or archive, which is either
// REPOSITORY:TAG, a repository with a slash in it, or a bare tag.
func SplitName(name string) (repository, tag string) {
	if i := strings.LastIndexAny(name, ":/"); i < 0 {
		return "", name
	} else if name[i] == ':' {
		return name[:i], name[i+1:]
	}
	return name, ""
}

// IsAttachmentTag reports whether a tag starts with sha256-HEX or sha512-HEX. cosign,
// and clients of registries without a referrers API, use such tags to attach
// signatures and attestations to a digest.
func IsAttachmentTag(tag string) bool { return attachmentTag().MatchString(tag) }

// ValidRepository reports whether the distribution spec allows a repository's path.
func ValidRepository(path string) bool { return repositoryPath().MatchString(path) }

const nameComponent = `[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*`

var (
	attachmentTag  = text.Pattern(`^sha(256|512)-[0-9a-f]{64}`)
	repositoryPath = text.Pattern(`^` + nameComponent + `(?:/` + nameComponent + `)*$`)
)
