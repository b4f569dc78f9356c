package store

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// Kind is a kind of store, named as skopeo names its transports.
type Kind string

// The kinds of store.
const (
	Registry      Kind = "docker"
	Layout        Kind = "oci"
	OCIArchive    Kind = "oci-archive"
	DockerArchive Kind = "docker-archive"
	// Detect is the kind of a plain path or of Stdio. The content decides the real kind.
	Detect Kind = ""
)

// IsArchive reports whether the kind is one of the two archive formats.
func (k Kind) IsArchive() bool { return k == OCIArchive || k == DockerArchive }

// Stdio is the Location of an archive on standard input or output.
const Stdio = "-"

// Ref names a store, and perhaps an image in it.
type Ref struct {
	Kind Kind
	// Location is a fully qualified repository, a path, or Stdio.
	Location string
	// Name is a tag or, outside registries, REPOSITORY:TAG. It may be empty.
	Name   string
	Digest v1.Hash
}

// ParseRef parses a reference in one of these forms, each of which may end in @DIGEST:
//
//	[docker://]REGISTRY/REPOSITORY[:TAG]
//	oci:DIR[:TAG]
//	oci-archive:FILE[:TAG]
//	docker-archive:FILE[:REPOSITORY:TAG]
//	./PATH or /PATH    a layout or an archive, as its content shows
//	-                  an archive on standard input or output
func ParseRef(s string) (Ref, error) {
	ref, err := parseRef(s)
	if err != nil {
		return Ref{}, fmt.Errorf("invalid image name %q: %w", text.HideLogin(s), err)
	}
	return ref, nil
}

func parseRef(s string) (ref Ref, err error) {
	if at := strings.LastIndex(s, "@sha"); at >= 0 && !strings.Contains(s[at:], "/") {
		if ref.Digest, err = v1.NewHash(s[at+1:]); err != nil {
			return ref, errors.New("a digest is sha256: and 64 hex digits")
		}
		s = s[:at]
	}
	prefix, rest, _ := strings.Cut(s, ":")
	switch kind := Kind(prefix); {
	case s != prefix && (kind == Layout || kind.IsArchive()):
		ref.Kind = kind
		return ref.withPath(rest)
	case prefix == Stdio || strings.HasPrefix(s, ".") || strings.HasPrefix(s, "/"):
		if _, err := os.Lstat(s); err == nil { // a colon may be part of a file's name
			ref.Location = s
			return ref, nil
		}
		return ref.withPath(s)
	case text.HideLogin(s) != s && (strings.Contains(s[strings.LastIndex(s, "@"):], "/") || strings.Contains(s, "://")):
		return ref, errors.New("an image's name cannot hold a login; store the login with `docker login`")
	case s != prefix && engines[prefix] != "":
		return ref, text.WithLines(errors.New("no daemon is used; pipe the image instead"), pipeHint(engines[prefix], rest))
	case prefix == "http" || prefix == "https":
		return ref, ErrURLScheme
	case oci.ArchiveExtension(s) != "" && !strings.ContainsAny(s, ":@"):
		return ref, fmt.Errorf("write ./%s for a file, or docker://%[1]s for a repository", s)
	}
	ref.Kind = Registry
	return ref.withRepository(strings.TrimPrefix(s, "docker://"))
}

// ErrURLScheme means that an image's name was written as a URL.
var ErrURLScheme = errors.New("leave out the URL scheme")

// engines maps each of skopeo's daemon transports to the program that can export its images.
var engines = map[string]string{"docker-daemon": "docker", "containers-storage": "podman"}

func pipeHint(engine, image string) string {
	return fmt.Sprintf("  %s save %s | rtk-inject add - - | %[1]s load", engine, image)
}

func (r Ref) withPath(s string) (Ref, error) {
	r.Location, r.Name, _ = strings.Cut(s, ":")
	if r.Location == "" {
		return r, errors.New("the path is missing")
	}
	if r.Name == "" {
		return r, nil
	}
	repository, tag := oci.SplitName(r.Name)
	if repository != "" || tag != r.Name {
		if _, err := parseRepository(repository); err != nil {
			return r, err
		}
	}
	if repository == r.Name {
		return r, nil
	}
	return r, checkTag(tag)
}

func (r Ref) withRepository(s string) (Ref, error) {
	repository := s
	if colon := strings.LastIndex(s, ":"); colon > strings.LastIndex(s, "/") {
		repository, r.Name = s[:colon], s[colon+1:]
		if err := checkTag(r.Name); err != nil {
			return r, err
		}
	}
	repo, err := parseRepository(repository)
	r.Location = qualified(repo)
	return r, err
}

func checkTag(tag string) error {
	if !oci.ValidTag(tag) {
		return fmt.Errorf("a tag has 1 to %d letters, digits, '_', '.' and '-', "+
			"and does not start with '.' or '-'", oci.MaxTagLength)
	}
	return nil
}

// parseRepository parses REGISTRY/REPOSITORY. It is stricter than go-containerregistry's
// parser, which accepts ".." as a part of the path.
func parseRepository(s string) (name.Repository, error) {
	repo, err := name.NewRepository(s)
	oddHost := strings.ContainsAny(repo.RegistryStr(), "@%") || strings.HasPrefix(s, ".")
	if err != nil || oddHost || !oci.ValidRepository(repo.RepositoryStr()) {
		return repo, errors.New("want REGISTRY/REPOSITORY[:TAG], with the repository in lower case")
	}
	return repo, nil
}

// qualified returns the repository's full name. Docker Hub is written as docker.io,
// where go-containerregistry would write index.docker.io.
func qualified(repo name.Repository) string {
	if repo.RegistryStr() == name.DefaultRegistry {
		return "docker.io/" + repo.RepositoryStr()
	}
	return repo.Name()
}

// canonicalName returns the full form of REPOSITORY:TAG, so that names can be compared.
func canonicalName(s string) string {
	repository, tag := oci.SplitName(s)
	if _, notDigest := v1.NewHash(s); repository == "" || notDigest == nil {
		return s
	}
	repo, err := parseRepository(repository)
	if err != nil {
		return s
	} else if tag == "" {
		tag = name.DefaultTag
	}
	return qualified(repo) + ":" + tag
}

// String returns the form that ParseRef reads.
func (r Ref) String() string {
	s := r.Location
	if r.Kind != Registry && r.Kind != Detect {
		s = string(r.Kind) + ":" + s
	}
	if r.Name != "" {
		s += ":" + r.Name
	}
	if r.Digest != (v1.Hash{}) {
		s += "@" + r.Digest.String()
	}
	return s
}

func (r Ref) host() string {
	host, _, _ := strings.Cut(r.Location, "/")
	return host
}

// SameStore reports whether two references name one repository, folder or file.
func (r Ref) SameStore(other Ref) bool {
	if r.Kind == Registry || other.Kind == Registry {
		return r.Kind == other.Kind && r.Location == other.Location
	}
	a, errA := os.Stat(r.Location)
	b, errB := os.Stat(other.Location)
	return r.Location != Stdio && errA == nil && errB == nil && os.SameFile(a, b)
}
