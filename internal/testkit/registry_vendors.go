package testkit

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// Habits are the ways in which hosted registries depart from distribution.
// The zero value has none.
type Habits struct {
	// PullLimit, if above zero, is how many GETs of manifests are answered.
	// Later ones get Docker Hub's 429.
	PullLimit int
	// Withholds, if set, names the manifests that cannot be read: Harbor's 412.
	// It gets each tag of the manifest in turn.
	Withholds func(tag string) bool

	// ListLimit, if above zero, is the number of tags after which a listing silently ends.
	ListLimit int
	// LocksAfter, if above zero, is the number of wrong passwords that lock everybody out.
	LocksAfter int
	// MaxBody, if above zero, is the largest request body that a proxy lets through.
	MaxBody int64
	// Gateway requires GatewayHeader on every request, with GatewayKey as its value.
	Gateway bool

	NoBlobHead   bool // every HEAD of a blob gets 401
	RangeIs500   bool // every GET of a blob with a Range header gets 500
	ExpiredIs403 bool // a wrong password gets 403, with the reason in the body
	MissingIs403 bool // a tag that does not exist gets 403
	TagAsDigest  bool // a read of the tag sha256-HEX returns the manifest with that digest

	NoMount     bool // a mount becomes an upload
	NoChunks    bool // a PATCH gets 405
	OCIOnly     bool // a manifest with Docker's media types gets 415
	ListedTypes bool // a manifest is refused unless its artifactType and config type are well known

	NoDelete    bool // every DELETE gets 405
	UntagFirst  bool // a manifest is deleted only after its tags have been
	KeepsTags   bool // a manifest that was deleted by digest is still served under its tags
	KeepsTagged bool // the deletion of a tagged manifest gets 403, and tags cannot be deleted
	Protected   bool // the deletion of a tagged manifest gets GitLab's 401 for a protection rule

	NoLink         bool // a tag list is cut at n, and nothing says so
	OwnPageTokens  bool // the parameter last must come from a Link, and a tag there gets 405
	LinkWithoutKey bool // a Link lacks the first component of the repository's name
	IgnoresFilter  bool // referrers of every artifactType are listed

	OwnTokenPort  bool // Serve puts the token service on another port
	NoTokenPost   bool // the exchange of an identity token gets 405
	WholeScopes   bool // the token service refuses a request if it cannot grant all of it
	CreatesOnPush bool // a token with push creates its repository; until then nobody may pull it
}

// The login of every Vendor, and the header that a Gateway requires.
const (
	GatewayHeader  = "X-Gateway-Key"
	GatewayKey     = "secret-gateway-key"
	VendorUser     = "ci"
	VendorPassword = "secret-password"
)

// Vendor imitates a hosted registry, as its documentation and public issue
// reports describe it. None was reached to check the likeness.
type Vendor struct {
	Name string
	Habits
	Basic     bool // it has no token service
	Referrers bool
	PageSize  int
}

// Vendors has a row for each registry in docs/reference/registries.md.
var Vendors = []Vendor{
	{Name: "Docker Hub", Habits: Habits{PullLimit: 100, KeepsTagged: true}},
	{Name: "GHCR", Habits: Habits{NoDelete: true}},
	{Name: "ECR", Basic: true, Referrers: true, Habits: Habits{ExpiredIs403: true, OwnPageTokens: true}},
	{Name: "ECR Public", Habits: Habits{NoBlobHead: true}},
	{Name: "GAR", Referrers: true, Habits: Habits{UntagFirst: true, NoChunks: true, ListLimit: 10_000}},
	{Name: "ACR", Referrers: true},
	{Name: "Harbor", Referrers: true, Habits: Habits{Withholds: unsignedTwin}},
	{Name: "Quay", PageSize: 100, Habits: Habits{CreatesOnPush: true}},
	{Name: "GitLab", Habits: Habits{OwnTokenPort: true, ListedTypes: true, TagAsDigest: true}},
	{Name: "Nexus", Basic: true, Habits: Habits{NoLink: true, NoMount: true, KeepsTags: true, RangeIs500: true, LocksAfter: 3}},
	{Name: "Artifactory", Referrers: true, Habits: Habits{LinkWithoutKey: true, MissingIs403: true, NoMount: true}},
	{Name: "zot", Basic: true, Referrers: true, Habits: Habits{OCIOnly: true}},
	{Name: "a gateway", Habits: Habits{Gateway: true, MaxBody: 8 << 10, NoMount: true}},
	{Name: "a strict token service", Habits: Habits{WholeScopes: true, NoTokenPost: true}},
}

// unsignedTwin stands for a policy that wants signatures, which new twins lack.
func unsignedTwin(tag string) bool { return strings.Contains(tag, "-rtk") }

// VendorNamed returns a row of Vendors.
func VendorNamed(name string) Vendor {
	for _, v := range Vendors {
		if v.Name == name {
			return v
		}
	}
	panic("no vendor is named " + name)
}

// Serve starts the imitation, which wants VendorUser and VendorPassword.
func (v Vendor) Serve(t testing.TB) *Server {
	r := &Registry{
		Username: VendorUser, Password: VendorPassword, Realm: "/token",
		Habits: v.Habits, Referrers: v.Referrers, PageSize: v.PageSize,
	}
	if v.Basic {
		r.Realm = ""
	}
	return Serve(t, r)
}

// refuseAtGateway answers a request that a proxy in front of the registry would
// not let through, and reports whether it did. Like nginx, it does not read the body.
func (r *Registry) refuseAtGateway(w http.ResponseWriter, req *http.Request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.Gateway && req.Header.Get(GatewayHeader) != GatewayKey:
		http.Error(w, "<html><title>Access denied</title></html>", http.StatusForbidden)
	case r.MaxBody > 0 && req.ContentLength > r.MaxBody:
		http.Error(w, "<html><title>413 Request Entity Too Large</title></html>", http.StatusRequestEntityTooLarge)
	default:
		return false
	}
	return true
}

// unlistedType returns the manifest's artifactType or config type, if GitLab does not know it.
func (m references) unlistedType() string {
	stated := []string{m.ArtifactType}
	if m.Config != nil {
		stated = append(stated, string(m.Config.MediaType))
	}
	for _, mediaType := range stated {
		if mediaType != "" && !listedType.MatchString(mediaType) {
			return mediaType
		}
	}
	return ""
}

var listedType = regexp.MustCompile(`^application/vnd\.(oci|docker|dev\.cosign|dev\.sigstore|unknown\.config)\.`)

// refuseByHabit answers an authorised request that one of the habits refuses, and
// reports whether it did.
func (c *call) refuseByHabit(endpoint string) bool {
	switch c.req.Method + " " + endpoint {
	case "HEAD blobs":
		if c.NoBlobHead {
			c.challenge(c.w, c.name, "pull")
			return true
		}
	case "GET blobs":
		if c.RangeIs500 && c.req.Header.Get("Range") != "" {
			fail(c.w, http.StatusInternalServerError, "UNKNOWN", "unknown error")
			return true
		}
	case "HEAD manifests", "GET manifests":
		return c.refuseRead()
	case "DELETE manifests":
		if c.NoDelete {
			fail(c.w, http.StatusMethodNotAllowed, "UNSUPPORTED", "The operation is unsupported.")
			return true
		}
	}
	return false
}

func (c *call) refuseRead() bool {
	repo, digest := c.repo(c.name), c.digest()
	if _, exists := c.manifest(); !exists {
		if c.MissingIs403 {
			fail(c.w, http.StatusForbidden, "DENIED", "Forbidden")
		}
		return c.MissingIs403
	}
	for tag, tagged := range repo.tags {
		if tagged == digest && c.Withholds != nil && c.Withholds(tag) {
			fail(c.w, http.StatusPreconditionFailed, "PROJECTPOLICYVIOLATION", "The image is not signed by cosign.")
			return true
		}
	}
	if c.PullLimit == 0 || c.req.Method == http.MethodHead {
		return false
	}
	if c.pulls++; c.pulls <= c.PullLimit {
		return false
	}
	c.w.Header().Set("RateLimit-Limit", "100;w=21600")
	c.w.Header().Set("RateLimit-Remaining", "0;w=21600")
	fail(c.w, http.StatusTooManyRequests, "TOOMANYREQUESTS", "You have reached your pull rate limit.")
	return true
}
