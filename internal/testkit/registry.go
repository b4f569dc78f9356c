package testkit

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Registry is a strict registry in memory. go-containerregistry's shares blobs
// between repositories and takes a manifest whose layers are missing, so a
// push that forgot them would pass.
//
// Set the fields before it serves.
type Registry struct {
	// Username and Password turn logins on: by token if Realm is set, which is
	// the URL of the Token handler, and else by basic auth.
	Username, Password, Realm string
	// AnonymousPull lets the token service grant pulls without a login.
	AnonymousPull bool
	// PageSize caps a page of tags, whatever the client asks for.
	PageSize int
	// Immutable refuses a second write to a tag, even of the same digest.
	Immutable bool
	// Referrers turns on the referrers API, and the OCI-Subject header with it.
	Referrers bool
	// Foreign names the repositories that the login has no right to.
	Foreign []string
	Habits

	mu        sync.Mutex
	repos     map[string]*repository
	uploads   map[string]*upload
	tokens    map[string][]string
	serial    int
	pulls     int
	badLogins int
	scopes    []string
	requests  []string
}

type repository struct {
	blobs     map[v1.Hash][]byte
	manifests map[v1.Hash]v1.Descriptor
	documents map[v1.Hash][]byte
	tags      map[string]v1.Hash
	onlyByTag map[v1.Hash]v1.Descriptor // the manifests that were deleted under KeepsTags
	created   bool                      // by a token, under CreatesOnPush
}

// repo returns a repository, and creates it if necessary. The caller holds the lock.
func (r *Registry) repo(name string) *repository {
	if r.repos == nil {
		r.repos, r.uploads = map[string]*repository{}, map[string]*upload{}
	}
	if r.repos[name] == nil {
		r.repos[name] = &repository{
			blobs: map[v1.Hash][]byte{}, manifests: map[v1.Hash]v1.Descriptor{},
			documents: map[v1.Hash][]byte{}, tags: map[string]v1.Hash{}, onlyByTag: map[v1.Hash]v1.Descriptor{},
		}
	}
	return r.repos[name]
}

// Put stores content as REPOSITORY[:TAG], with no request and no check.
func (r *Registry) Put(name string, c Content) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, tag, _ := strings.Cut(name, ":")
	repo := r.repo(name)
	var put func(v1.Descriptor)
	put = func(desc v1.Descriptor) {
		raw, ok := c.Blobs[desc.Digest]
		if !ok {
			return
		}
		repo.manifests[desc.Digest], repo.documents[desc.Digest] = v1.Descriptor{MediaType: desc.MediaType, Digest: desc.Digest, Size: desc.Size}, raw
		var m references
		_ = json.Unmarshal(raw, &m) // tests store broken ones too
		for _, blob := range m.blobs() {
			if data, ok := c.Blobs[blob.Digest]; ok {
				repo.blobs[blob.Digest] = data
			}
		}
		for _, child := range m.Manifests {
			put(child)
		}
	}
	put(c.Descriptor)
	if tag != "" {
		repo.tags[tag] = c.Digest
	}
}

// Get returns what REPOSITORY:TAG names. Its Digest is zero if there is nothing.
func (r *Registry) Get(name string) Content {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, tag, _ := strings.Cut(name, ":")
	repo := r.repo(name)
	c := Content{Descriptor: repo.manifests[repo.tags[tag]], Blobs: maps.Clone(repo.blobs)}
	maps.Copy(c.Blobs, repo.documents)
	return c
}

// Tags lists a repository's tags in order.
func (r *Registry) Tags(name string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.repo(name).tags))
}

// Untag removes REPOSITORY:TAG.
func (r *Registry) Untag(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, tag, _ := strings.Cut(name, ":")
	delete(r.repo(name).tags, tag)
}

// LoseBlob removes a blob from a repository, as a faulty garbage collection would.
func (r *Registry) LoseBlob(name string, digest v1.Hash) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.repo(name).blobs, digest)
}

// BadLogins returns how many requests have had a wrong password.
func (r *Registry) BadLogins() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.badLogins
}

// Empty removes all of a repository.
func (r *Registry) Empty(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.repos, name)
}

// Restart forgets uploads and tokens, as a real restart does.
func (r *Registry) Restart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.uploads)
	clear(r.tokens)
}

// Requests returns, as "METHOD /path?query", the requests since the last call.
func (r *Registry) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests := r.requests
	r.requests = nil
	return requests
}

// Scopes returns the scopes that tokens were asked for since the last call.
func (r *Registry) Scopes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	scopes := r.scopes
	r.scopes = nil
	return scopes
}

// Change lets f set fields while the registry serves.
func (r *Registry) Change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// Matching returns the requests that match a regular expression.
func Matching(requests []string, pattern string) []string {
	re := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(requests), func(s string) bool { return !re.MatchString(s) })
}

// Writes matches the requests that change a registry.
const Writes = `^(POST|PUT|PATCH|DELETE) /v2/`

// Token is the token service.
func (r *Registry) Token(w http.ResponseWriter, req *http.Request) {
	_ = req.ParseForm()
	r.mu.Lock()
	defer r.mu.Unlock()
	if req.Method == http.MethodPost && r.NoTokenPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	user, password, named := req.BasicAuth()
	if refresh := req.PostForm.Get("refresh_token"); refresh != "" {
		user, password, named = r.Username, refresh, true
	}
	if named && (user != r.Username || password != r.Password) {
		r.badLogins++
		fail(w, http.StatusUnauthorized, "UNAUTHORIZED", "wrong login")
		return
	}
	var granted []string
	for scope := range strings.FieldsSeq(strings.Join(req.Form["scope"], " ")) {
		r.scopes = append(r.scopes, scope)
		colon := strings.LastIndex(scope, ":")
		for action := range strings.SplitSeq(scope[colon+1:], ",") {
			if r.grants(strings.TrimPrefix(scope[:colon], "repository:"), action, named, strings.Contains(scope[colon:], "push")) {
				granted = append(granted, scope[:colon+1]+action)
			} else if r.WholeScopes {
				fail(w, http.StatusForbidden, "DENIED", "not every scope can be granted")
				return
			}
		}
	}
	if r.serial++; r.tokens == nil {
		r.tokens = map[string][]string{}
	}
	token := fmt.Sprintf("secret-token-%d", r.serial)
	r.tokens[token] = granted
	_, _ = w.Write(JSON(Object{"token": token, "expires_in": 300}))
}

// grants reports whether a token may have the action in a repository. The caller holds the lock.
func (r *Registry) grants(name, action string, loggedIn, withPush bool) bool {
	if r.CreatesOnPush {
		repo := r.repo(name)
		repo.created = repo.created || loggedIn && withPush || len(repo.manifests) > 0
		if !repo.created {
			return false
		}
	}
	if loggedIn {
		return !slices.Contains(r.Foreign, name)
	}
	return action == "pull" && r.AnonymousPull
}

// allows reports whether the request's login permits the action. The caller holds the lock.
func (r *Registry) allows(req *http.Request, repo, action string) bool {
	if r.Realm != "" {
		granted, ok := r.tokens[strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")]
		return ok && (repo == "" || slices.Contains(granted, "repository:"+repo+":"+action))
	}
	user, password, named := req.BasicAuth()
	ok := r.Username == "" || user == r.Username && password == r.Password
	if named && !ok {
		r.badLogins++
	}
	return ok
}

func (r *Registry) challenge(w http.ResponseWriter, repo, action string) {
	w.Header().Set("WWW-Authenticate", `Basic realm="testkit"`)
	if r.Realm != "" {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm=%q,service="testkit",scope="repository:%s:%s"`, r.Realm, repo, action))
	}
	fail(w, http.StatusUnauthorized, "UNAUTHORIZED", "authentication required")
}

func fail(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(JSON(Object{"errors": []Object{{"code": code, "message": message}}}))
}
