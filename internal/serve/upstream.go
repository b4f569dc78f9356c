package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

const dockerHub = "docker.io"

var (
	hostPattern = text.Pattern(`^(?:[a-z0-9][a-z0-9._-]*|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?$`)
	globPattern = text.Pattern(`^[a-z0-9._*-]+(?:/[a-z0-9._*-]+)*$`)
)

// upstreams turns the names that clients ask for into upstream repositories.
type upstreams struct {
	all     []*upstream
	limited bool // whether only the repositories that match an allow pattern are served
	client  *store.Client
	handles *lru.Cache[string, *repository] // open repositories, each of which keeps its token
}

type upstream struct {
	alias  string // selects this upstream, as the first component of a name or as ?ns=
	host   string
	prefix string // empty, or ends in a slash
	allow  []*regexp.Regexp
}

// repository is an upstream repository that clients may read.
type repository struct {
	remote
	name string // REGISTRY/NAME
}

func (r *repository) host() string { return strings.SplitN(r.name, "/", 2)[0] }

// remote is a store.Store, with the further methods that a registry's store has.
type remote interface {
	store.Store
	Referrers(ctx context.Context, subject v1.Hash, artifactType string) ([]v1.Descriptor, error)
	BlobSize(context.Context, v1.Hash) (int64, error)
	BlobSizeByGet(context.Context, v1.Hash) (int64, error)
	BlobFrom(ctx context.Context, desc v1.Descriptor, offset int64) (io.ReadCloser, error)
}

func newUpstreams(ctx context.Context, client *store.Client, specs, allow []string) (*upstreams, error) {
	u := &upstreams{limited: len(allow) > 0, client: client}
	u.handles, _ = lru.New[string, *repository](1024) // fails only on a size below 1
	for _, spec := range specs {
		up, err := u.parse(spec)
		switch {
		case err != nil:
			return nil, fmt.Errorf("invalid upstream %q: %w", spec, err)
		case u.named(up.alias) != nil:
			return nil, fmt.Errorf("two upstreams have the alias %s; tell them apart as ALIAS=REGISTRY", up.alias)
		case len(u.all) > 0 && !strings.Contains(spec, "=") && !oci.ValidRepository(up.alias):
			return nil, fmt.Errorf("%s cannot be part of an image's name; give it an alias, as other=%s", up.alias, spec)
		}
		// Open a dummy repository, which sends no request. It makes the server fail at start-up
		// if the login that was given would be sent to a second registry.
		if _, err := u.repository(ctx, up.host+"/"+up.prefix+"any"); err != nil {
			return nil, err
		}
		u.all = append(u.all, up)
	}
	if len(u.all) == 0 {
		return nil, errors.New("there is no registry to serve; name one, as in --upstream docker.io")
	}
	for _, given := range allow {
		up, glob := u.split(given)
		if !globPattern().MatchString(glob) {
			return nil, fmt.Errorf("cannot allow %q: want a repository without a tag, such as library/* or team/**", given)
		}
		up = cmp.Or(up, u.all[0])
		if glob != "**" {
			glob = up.complete(glob)
		}
		pattern := strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/]*`).Replace(regexp.QuoteMeta(glob))
		up.allow = append(up.allow, regexp.MustCompile("^"+pattern+"$"))
	}
	return u, nil
}

// parse reads [ALIAS=]REGISTRY[/PREFIX].
func (u *upstreams) parse(spec string) (*upstream, error) {
	alias, target, aliased := strings.Cut(spec, "=")
	if !aliased {
		target = spec
	} else if !hostPattern().MatchString(alias) || !strings.Contains(alias, ":") && !oci.ValidRepository(alias) {
		return nil, errors.New("an alias is one word in lower case, or the name of a registry")
	}
	target, plain := strings.CutPrefix(strings.TrimPrefix(target, "https://"), "http://")
	host, prefix, _ := strings.Cut(strings.TrimSuffix(target, "/"), "/")
	switch host = strings.ToLower(host); {
	case canonicalHost(host) == dockerHub:
		host = dockerHub
	case !hostPattern().MatchString(host) || prefix != "" && !oci.ValidRepository(prefix):
		return nil, errors.New("want [ALIAS=]REGISTRY[/PREFIX], such as docker.io or registry.example.com/team")
	case !strings.ContainsAny(host, ".:"): // such a name would be read as a Docker Hub repository
		return nil, fmt.Errorf("a registry's name has a dot or a port; write %s:443, or docker.io/%[1]s", host)
	case plain && !u.client.AllowsPlain(host):
		return nil, fmt.Errorf("%s is reached only over TLS; if it has none, pass --plain-http %[1]s", host)
	}
	if !aliased {
		alias = host
	}
	if prefix != "" {
		prefix += "/"
	}
	return &upstream{alias: alias, host: host, prefix: prefix}, nil
}

func (u *upstreams) hosts() (hosts []string) {
	for _, up := range u.all {
		hosts = append(hosts, up.host)
	}
	return hosts
}

func (u *upstreams) named(alias string) *upstream {
	if i := slices.IndexFunc(u.all, func(up *upstream) bool { return up.alias == alias }); i >= 0 {
		return u.all[i]
	}
	return nil
}

// split takes an alias off the front of a repository's name. It returns a nil
// upstream and the whole name if the name starts with no alias.
func (u *upstreams) split(name string) (*upstream, string) {
	first, rest, _ := strings.Cut(name, "/")
	if up := u.named(first); up != nil && rest != "" {
		return up, rest
	}
	return nil, name
}

// complete puts "library/" before the short name of one of Docker Hub's official images.
func (up *upstream) complete(path string) string {
	if up.host == dockerHub && up.prefix == "" && !strings.Contains(path, "/") {
		return "library/" + path
	}
	return path
}

// locate returns the upstream that a request is for, and the repository's path
// below that upstream's prefix.
//
// The namespace is the request's ?ns=, by which containerd tells a mirror which
// registry the image's name is from. An image of the same name in another registry
// is another image, so an unknown namespace is refused.
func (u *upstreams) locate(asked, namespace string) (*upstream, string, error) {
	aliased, rest := u.split(asked)
	if namespace == "" {
		return cmp.Or(aliased, u.all[0]), rest, nil
	}
	namespace = canonicalHost(namespace)
	if aliased != nil {
		// With override_path, containerd puts the alias before the image's name.
		if path, ok := aliased.pathOf(namespace, rest); ok {
			return aliased, path, nil
		}
	}
	for _, up := range u.all {
		if path, ok := up.pathOf(namespace, asked); ok {
			return up, path, nil
		}
	}
	if aliased != nil {
		return aliased, rest, nil // override_path has mapped another registry to this upstream
	}
	if !hostPattern().MatchString(namespace) {
		return nil, "", refuse(http.StatusNotFound, "NAME_UNKNOWN", "ns is not the name of a registry")
	}
	return nil, "", refuse(http.StatusNotFound, "NAME_UNKNOWN",
		"this registry does not mirror %s/%s; if one of its upstreams stands in for %[1]s, give it that alias: --upstream %[1]s=%[3]s",
		namespace, asked, strings.TrimSuffix(u.all[0].host+"/"+u.all[0].prefix, "/"))
}

// pathOf returns the path below the upstream's prefix of the repository
// REGISTRY/NAME, and reports whether the upstream serves that repository.
func (up *upstream) pathOf(registry, name string) (string, bool) {
	if registry == canonicalHost(up.host) {
		return strings.CutPrefix(name, up.prefix)
	}
	return name, registry == canonicalHost(up.alias)
}

// canonicalHost returns one spelling for all the names of a registry.
func canonicalHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == name.DefaultRegistry || host == "registry-1.docker.io" {
		return dockerHub
	}
	return host
}

// open returns the repository for the name and the ?ns= of a request.
func (u *upstreams) open(ctx context.Context, asked, namespace string) (*repository, error) {
	if len(asked) > 255 || !oci.ValidRepository(asked) {
		return nil, refuse(http.StatusBadRequest, "NAME_INVALID",
			"a repository's name is up to 255 lower-case letters, digits and separators")
	}
	up, path, err := u.locate(asked, namespace)
	if err != nil {
		return nil, err
	}
	path = up.complete(path)
	if u.limited && !slices.ContainsFunc(up.allow, func(re *regexp.Regexp) bool { return re.MatchString(path) }) {
		return nil, refuse(http.StatusForbidden, "DENIED", "%s is not among the repositories that this registry serves; its --allow names them", asked)
	}
	repo, err := u.repository(ctx, up.host+"/"+up.prefix+path)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "NAME_INVALID", "%s is not a valid name upstream", asked)
	}
	return repo, nil
}

// repository opens REGISTRY/NAME, or returns it if it is open already.
func (u *upstreams) repository(ctx context.Context, location string) (*repository, error) {
	if repo, ok := u.handles.Get(location); ok {
		return repo, nil
	}
	opened, err := u.client.Source(ctx, store.Ref{Kind: store.Registry, Location: location})
	if err != nil {
		return nil, err
	}
	repo := &repository{opened.(remote), location}
	if first, raced, _ := u.handles.PeekOrAdd(location, repo); raced {
		return first, nil
	}
	return repo, nil
}
