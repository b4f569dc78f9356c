package testkit

import (
	"net/http"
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

	NoBlobHead     bool // 401 to every HEAD of a blob
	ExpiredIs403   bool // to a wrong password, with the reason in the body
	MissingIs403   bool // to a tag that does not exist
	NoMount        bool // a mount becomes an upload
	OCIOnly        bool // 415 to Docker's media types
	NoDelete       bool // 405 to any DELETE
	UntagFirst     bool // a manifest is deleted only once its tags have been
	NoLink         bool // a tag list is cut at n, and nothing says so
	LinkWithoutKey bool // a Link lacks the first component of the repository's name
	IgnoresFilter  bool // referrers of every artifactType are listed

	OwnTokenPort  bool // Serve puts the token service on another port
	NoTokenPost   bool // 405 to the exchange of an identity token
	WholeScopes   bool // the token service refuses a request if it cannot grant all of it
	CreatesOnPush bool // a token with push creates its repository; until then nobody may pull it
}

// The login of every Vendor.
const (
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

// Vendors has a row for each registry in docs/registries.md.
var Vendors = []Vendor{
	{Name: "Docker Hub", Habits: Habits{PullLimit: 100}},
	{Name: "GHCR", Habits: Habits{NoDelete: true}},
	{Name: "ECR", Basic: true, Referrers: true, Habits: Habits{ExpiredIs403: true}},
	{Name: "ECR Public", Habits: Habits{NoBlobHead: true}},
	{Name: "GAR", Referrers: true, Habits: Habits{UntagFirst: true}},
	{Name: "ACR", Referrers: true},
	{Name: "Harbor", Referrers: true, Habits: Habits{Withholds: unsignedTwin}},
	{Name: "Quay", PageSize: 100, Habits: Habits{CreatesOnPush: true}},
	{Name: "GitLab", Habits: Habits{OwnTokenPort: true}},
	{Name: "Nexus", Basic: true, Habits: Habits{NoLink: true, NoMount: true}},
	{Name: "Artifactory", Referrers: true, Habits: Habits{LinkWithoutKey: true, MissingIs403: true, NoMount: true}},
	{Name: "zot", Basic: true, Referrers: true, Habits: Habits{OCIOnly: true}},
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

// refuseByHabit answers an authorised request that a habit stands against, and
// reports whether it did.
func (c *call) refuseByHabit(endpoint string) bool {
	switch c.req.Method + " " + endpoint {
	case "HEAD blobs":
		if c.NoBlobHead {
			c.challenge(c.w, c.name, "pull")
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
	if _, exists := repo.manifests[digest]; !exists {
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
