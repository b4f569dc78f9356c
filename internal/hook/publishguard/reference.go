package publishguard

import (
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const dockerHub = "docker.io"

// A reference is an image's name, with the registry included in the repository.
type reference struct{ repository, tag string }

func (r reference) String() string { return strings.TrimSuffix(r.repository+":"+r.tag, ":") }

// parseReference fills in the default registry and the library/ prefix as docker does,
// and drops any digest.
func parseReference(name string) (r reference) {
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "docker://"), "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name, r.tag = name[:colon], name[colon+1:]
	}
	host, rest, nested := strings.Cut(name, "/")
	if !nested || !strings.ContainsAny(host, ".:") && host != "localhost" {
		host, rest = dockerHub, name
	}
	if host = hostName(host); host == dockerHub && !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	r.repository = host + "/" + rest
	return r
}

// hostName normalises a host, so that different spellings of one registry compare equal.
func hostName(host string) string {
	host = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), ":443"), ".")
	if shell.OneOf(host, "index.docker.io registry-1.docker.io registry.hub.docker.com") {
		return dockerHub
	}
	return host
}

// isLocal reports whether a name starts with a transport such as oci: or dir:, with
// which skopeo, podman and buildah write to this machine instead of a registry.
func isLocal(name string) bool {
	transport, _, ok := strings.Cut(name, ":")
	return ok && shell.OneOf(transport, "oci oci-archive docker-archive docker-daemon containers-storage dir sif tarball ostree")
}

// mayBePublic reports whether a name is in a public registry, or could be once
// the shell has filled it in.
func (f Finder) mayBePublic(name shell.Word) bool {
	text, exact := strings.TrimPrefix(name.Text, "docker://"), true
	if i := strings.IndexAny(text, "$`\\(*?{"); i >= 0 {
		if text, exact = text[:i], false; !strings.Contains(text, "/") {
			return len(f.Registries) > 0
		}
	}
	host, repository, _ := strings.Cut(parseReference(text).repository, "/")
	if !exact && host == dockerHub {
		repository = strings.TrimPrefix(repository, "library/")
	}
	return slices.ContainsFunc(f.Registries, func(entry string) bool {
		if _, rest, ok := strings.Cut(entry, "://"); ok {
			entry = rest
		}
		pattern, prefix, _ := strings.Cut(strings.TrimSuffix(entry, "/*"), "/")
		if same, _ := path.Match(hostName(pattern), host); !same && pattern != "all" {
			return false
		}
		prefix = strings.TrimSuffix(prefix, "/")
		return prefix == "" || strings.HasPrefix(repository+"/", prefix+"/") || !exact && strings.HasPrefix(prefix, repository)
	})
}
