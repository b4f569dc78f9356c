package serve

import (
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
	limited bool // to the repositories that match a pattern
	client  *store.Client
	handles *lru.Cache[string, *repository] // each holds a token
}

type upstream struct {
	alias  string // selects it, as a name's first component or as ?ns=
	host   string
	prefix string // empty, or ends in a slash
	allow  []*regexp.Regexp
}

// repository is an upstream repository that clients may read.
type repository struct {
	remote
	name string // in full, as add would print it
}

func (r *repository) host() string { return strings.SplitN(r.name, "/", 2)[0] }

// remote is what a store in a registry can do.
type remote interface {
	store.Store
	Referrers(ctx context.Context, subject v1.Hash, artifactType string) ([]v1.Descriptor, error)
	BlobSize(context.Context, v1.Hash) (int64, error)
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
			return nil, fmt.Errorf("two upstreams go by %s; tell them apart as ALIAS=REGISTRY", up.alias)
		case len(u.all) > 0 && !oci.ValidRepository(up.alias):
			return nil, fmt.Errorf("%s cannot be part of an image's name; give it an alias, as other=%s", up.alias, spec)
		}
		// Opening makes no request, but shows now whether the client's login may go there.
		if _, err := u.repository(ctx, up.host+"/"+up.prefix+"any"); err != nil {
			return nil, err
		}
		u.all = append(u.all, up)
	}
	if len(u.all) == 0 {
		return nil, errors.New("there is no registry to serve; name one, as in --upstream docker.io")
	}
	for _, glob := range allow {
		if !globPattern().MatchString(glob) {
			return nil, fmt.Errorf("cannot allow %q: want a repository without a tag, such as library/* or team/**", glob)
		}
		up, glob := u.split(glob)
		if glob != "**" {
			glob = up.complete(glob)
		}
		pattern := strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/]*`).Replace(regexp.QuoteMeta(glob))
		up.allow = append(up.allow, regexp.MustCompile("^"+pattern+"$"))
	}
	return u, nil
}

func (u *upstreams) parse(spec string) (*upstream, error) {
	alias, target, aliased := strings.Cut(spec, "=")
	if !aliased {
		target = spec
	} else if !oci.ValidRepository(alias) || strings.Contains(alias, "/") {
		return nil, errors.New("an alias is one word in lower case")
	}
	target, plain := strings.CutPrefix(strings.TrimPrefix(target, "https://"), "http://")
	host, prefix, _ := strings.Cut(strings.TrimSuffix(target, "/"), "/")
	switch host = strings.ToLower(host); {
	case host == name.DefaultRegistry || host == "registry-1.docker.io":
		host = dockerHub
	case !hostPattern().MatchString(host) || prefix != "" && !oci.ValidRepository(prefix):
		return nil, errors.New("want [ALIAS=]REGISTRY[/PREFIX], such as docker.io or registry.example.com/team")
	case !strings.ContainsAny(host, ".:"): // package name would take it for a part of Docker Hub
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

// split takes an alias off the front of path. Without one, it is the first upstream's.
func (u *upstreams) split(path string) (*upstream, string) {
	first, rest, _ := strings.Cut(path, "/")
	if up := u.named(first); up != nil && rest != "" {
		return up, rest
	}
	return u.all[0], path
}

// complete gives Docker Hub's official images their one true name.
func (up *upstream) complete(path string) string {
	if up.host == dockerHub && up.prefix == "" && !strings.Contains(path, "/") {
		return "library/" + path
	}
	return path
}

// open returns the repository for a request's name and ?ns=, which is how
// containerd tells a mirror the registry that it had in mind.
func (u *upstreams) open(ctx context.Context, asked, namespace string) (*repository, error) {
	if len(asked) > 255 || !oci.ValidRepository(asked) {
		return nil, refuse(http.StatusBadRequest, "NAME_INVALID",
			"a repository's name is up to 255 lower-case letters, digits and separators")
	}
	up, path := u.split(asked)
	if named := u.named(namespace); named != nil {
		up, path = named, asked
	} else if namespace != "" && len(u.all) > 1 {
		return nil, refuse(http.StatusNotFound, "NAME_UNKNOWN", "the registry that ns names is no upstream of this one")
	}
	path = up.complete(path)
	if u.limited && !slices.ContainsFunc(up.allow, func(re *regexp.Regexp) bool { return re.MatchString(path) }) {
		return nil, refuse(http.StatusForbidden, "DENIED", "%s is not among the repositories that this registry serves; its --allow names them", asked)
	}
	repo, err := u.repository(ctx, up.host+"/"+up.prefix+path)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "NAME_INVALID", "%s is no valid name upstream", asked)
	}
	return repo, nil
}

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
