package testkit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

var (
	route      = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs/uploads|blobs|tags|referrers)/([^/]*)$`)
	tagPattern = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
)

// call is one request, answered under the registry's lock.
type call struct {
	*Registry
	w        http.ResponseWriter
	req      *http.Request
	body     []byte
	name, id string
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if r.refuseAtGateway(w, req) {
		return
	} else if req.URL.Path == "/token" {
		r.Token(w, req)
		return
	}
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return
	}
	// Answered into memory first, so that a slow client holds no lock.
	reply := httptest.NewRecorder()
	r.answer(&call{Registry: r, w: reply, req: req, body: body})
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func (r *Registry) answer(c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, c.req.Method+" "+c.req.URL.RequestURI())
	m := route.FindStringSubmatch(c.req.URL.Path)
	if m == nil {
		m = make([]string, 4)
	}
	c.name, c.id = m[1], m[3]
	action := cmp.Or(map[string]string{http.MethodGet: "pull", http.MethodHead: "pull", http.MethodDelete: "delete"}[c.req.Method], "push")
	if r.LocksAfter > 0 && r.badLogins >= r.LocksAfter {
		c.w.Header().Set("Retry-After", "1")
		fail(c.w, http.StatusTooManyRequests, "TOOMANYREQUESTS", "Too many authentication attempts")
		return
	}
	if !r.allows(c.req, c.name, action) {
		if r.ExpiredIs403 && c.req.Header.Get("Authorization") != "" {
			fail(c.w, http.StatusForbidden, "DENIED", "Your authorization token has expired. Reauthenticate and try again.")
		} else {
			r.challenge(c.w, c.name, action)
		}
		return
	}
	if c.refuseByHabit(m[2]) {
		return
	}
	switch action + " " + m[2] {
	case "pull manifests":
		c.getManifest()
	case "push manifests":
		c.putManifest()
	case "delete manifests":
		c.deleteManifest()
	case "pull blobs":
		c.getBlob()
	case "push blobs/uploads":
		c.upload()
	case "pull tags":
		c.listTags()
	case "pull referrers":
		c.listReferrers()
	default:
		if c.req.URL.Path != "/v2/" {
			fail(c.w, http.StatusNotFound, "UNSUPPORTED", "no such route")
		}
	}
}

func (c *call) digest() v1.Hash {
	if digest, err := v1.NewHash(c.id); err == nil {
		return digest
	}
	if digest, err := v1.NewHash(strings.Replace(c.id, "-", ":", 1)); err == nil && c.TagAsDigest {
		return digest
	}
	return c.repo(c.name).tags[c.id]
}

func (c *call) serve(digest v1.Hash, mediaType types.MediaType, data []byte) {
	c.w.Header().Set("Content-Type", string(mediaType))
	c.w.Header().Set("Docker-Content-Digest", digest.String())
	http.ServeContent(c.w, c.req, "", time.Time{}, bytes.NewReader(data))
}

// manifest returns the manifest that the request names.
func (c *call) manifest() (v1.Descriptor, bool) {
	repo := c.repo(c.name)
	desc, ok := repo.manifests[c.digest()]
	if !ok && tagPattern.MatchString(c.id) {
		desc, ok = repo.onlyByTag[c.digest()]
	}
	return desc, ok
}

func (c *call) getManifest() {
	repo := c.repo(c.name)
	desc, ok := c.manifest()
	known := desc.MediaType.IsImage() || desc.MediaType.IsIndex()
	if !ok || known && !strings.Contains(strings.Join(c.req.Header.Values("Accept"), ","), string(desc.MediaType)) {
		fail(c.w, http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
		return
	}
	c.serve(desc.Digest, desc.MediaType, repo.documents[desc.Digest])
}

func (c *call) getBlob() {
	data, ok := c.repo(c.name).blobs[c.digest()]
	if !ok {
		fail(c.w, http.StatusNotFound, "BLOB_UNKNOWN", "blob unknown")
		return
	}
	c.serve(c.digest(), "application/octet-stream", data)
}

// references is what a manifest or an index refers to.
type references struct {
	MediaType         types.MediaType
	ArtifactType      string
	Config, Subject   *v1.Descriptor
	Layers, Manifests []v1.Descriptor
	Annotations       map[string]string
}

func (m references) blobs() []v1.Descriptor {
	if m.Config == nil {
		return nil
	}
	return append([]v1.Descriptor{*m.Config}, m.Layers...)
}

// fault applies the rules of the strictest hosted registries together.
func (m references) fault(repo *repository, sent types.MediaType) (code, message string) {
	docker := strings.Contains(string(sent), "docker")
	if m.MediaType != "" && m.MediaType != sent || docker && len(m.Annotations) > 0 {
		return "MANIFEST_INVALID", "wrong Content-Type, or annotations on a Docker type"
	}
	for _, blob := range m.blobs() {
		if data, ok := repo.blobs[blob.Digest]; len(blob.URLs) == 0 && (!ok || int64(len(data)) != blob.Size) {
			return "MANIFEST_BLOB_UNKNOWN", "blob unknown, or of another size"
		}
		if docker != strings.Contains(string(blob.MediaType), "docker") || blob.MediaType == types.DockerUncompressedLayer {
			return "MANIFEST_INVALID", "mixed media types, or a plain layer in a Docker manifest"
		}
	}
	for _, child := range m.Manifests {
		if have := repo.manifests[child.Digest]; have.Size != child.Size || have.MediaType != child.MediaType {
			return "MANIFEST_BLOB_UNKNOWN", "child manifest unknown, or of another size or type"
		}
	}
	return "", ""
}

func (c *call) putManifest() {
	repo := c.repo(c.name)
	desc := v1.Descriptor{MediaType: types.MediaType(c.req.Header.Get("Content-Type")), Digest: Digest(c.body), Size: int64(len(c.body))}
	var m references
	isTag := tagPattern.MatchString(c.id)
	if json.Unmarshal(c.body, &m) != nil || !isTag && c.id != desc.Digest.String() {
		fail(c.w, http.StatusBadRequest, "MANIFEST_INVALID", "not JSON, or under a wrong name")
		return
	}
	if c.OCIOnly && strings.Contains(string(desc.MediaType), "docker") {
		fail(c.w, http.StatusUnsupportedMediaType, "MANIFEST_INVALID", "manifest invalid")
		return
	}
	if unlisted := m.unlistedType(); c.ListedTypes && unlisted != "" {
		fail(c.w, http.StatusBadRequest, "MANIFEST_INVALID", "unknown media type: "+unlisted)
		return
	}
	if code, message := m.fault(repo, desc.MediaType); code != "" {
		fail(c.w, http.StatusBadRequest, code, message)
		return
	}
	if _, exists := repo.tags[c.id]; exists && c.Immutable {
		fail(c.w, http.StatusPreconditionFailed, "PRECONDITION", "the tag cannot be written again")
		return
	}
	repo.manifests[desc.Digest], repo.documents[desc.Digest] = desc, c.body
	if isTag {
		repo.tags[c.id] = desc.Digest
	}
	c.w.Header().Set("Docker-Content-Digest", desc.Digest.String())
	if c.Referrers && m.Subject != nil {
		c.w.Header().Set("OCI-Subject", m.Subject.Digest.String())
	}
	c.w.WriteHeader(http.StatusCreated)
}

// deleteManifest accepts only a digest and deletes all its tags too, as distribution
// does, unless a habit says otherwise.
func (c *call) deleteManifest() {
	repo := c.repo(c.name)
	if _, isTag := repo.tags[c.id]; isTag && (c.UntagFirst || c.KeepsTags) {
		delete(repo.tags, c.id)
		c.w.WriteHeader(http.StatusAccepted)
		return
	}
	digest, err := v1.NewHash(c.id)
	if _, ok := repo.manifests[digest]; err != nil || !ok {
		fail(c.w, http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
		return
	}
	switch tagged := slices.Contains(slices.Collect(maps.Values(repo.tags)), digest); {
	case tagged && c.UntagFirst:
		fail(c.w, http.StatusBadRequest, "GOOGLE_MANIFEST_DANGLING_TAG", "Manifest is still referenced by a tag")
		return
	case tagged && c.KeepsTagged:
		fail(c.w, http.StatusForbidden, "DENIED", "the manifest is still referenced")
		return
	case tagged && c.Protected:
		fail(c.w, http.StatusUnauthorized, "PROTECTED_MANIFEST", "manifest is protected by a tag protection rule")
		return
	case c.KeepsTags:
		repo.onlyByTag[digest] = repo.manifests[digest]
	default:
		maps.DeleteFunc(repo.tags, func(_ string, d v1.Hash) bool { return d == digest })
	}
	delete(repo.manifests, digest)
	c.w.WriteHeader(http.StatusAccepted)
}
