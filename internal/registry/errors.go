package registry

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

var (
	// ErrDenied means that a registry refused a login, or the lack of one.
	ErrDenied = errors.New("access denied")
	// ErrForbidden wraps ErrDenied, and means that the registry itself answered 403.
	// Artifactory also answers so for a tag that is missing.
	ErrForbidden = fmt.Errorf("%w", ErrDenied)
	// ErrWithheld means that a manifest exists, but a policy keeps it from being
	// read. Harbor can do that for unsigned or vulnerable images.
	ErrWithheld = errors.New("withheld by the registry's policy")
	// ErrDockerTypes means that a registry takes only OCI's media types.
	ErrDockerTypes = errors.New("the registry does not take Docker's media types")
	// ErrNoDelete means that a registry does not support deletion for any user.
	ErrNoDelete = errors.New("this registry does not delete by the distribution API")
	// ErrIncomplete accompanies a tag list that the registry may have cut short.
	ErrIncomplete = errors.New("the tag list may be incomplete")
	// ErrMaybeTLS means that a plain HTTP request got a 400 without a registry error code,
	// which is how a server that expects TLS answers.
	ErrMaybeTLS = errors.New("the registry may have TLS")
)

// LeaveToWrite reports whether to ignore a failed look-up of a tag that is about to be
// written. Some registries refuse the look-up and still accept the write, and if access
// really is denied, the write will say so. A dry run ignores every denial, because it
// asks for no right to push, without which a new repository may be hidden.
func LeaveToWrite(err error, dryRun bool) bool {
	return errors.Is(err, ErrForbidden) || Unreadable(err) || dryRun && errors.Is(err, ErrDenied)
}

// Unreadable reports whether a failed look-up means that the tag exists, but that its
// manifest cannot be read.
func Unreadable(err error) bool {
	return errors.Is(err, oci.ErrCorrupt) || errors.Is(err, ErrWithheld)
}

// answer is an HTTP error status with which the registry itself refused a request.
// Errors from a token service, and server errors that persist through all retries, do
// not have this type.
type answer struct{ *transport.StatusError }

func (a answer) Unwrap() error { return a.StatusError }

func (a answer) Is(target error) bool {
	return target == oci.ErrNotFound && a.Status == http.StatusNotFound
}

// statusOf returns the HTTP status with which the registry refused a request, or 0 for
// any other error.
func statusOf(err error) int {
	if a, ok := errors.AsType[answer](err); ok {
		return a.Status
	}
	return 0
}

// hasCode reports whether the registry answered with one of the spec's error codes.
func hasCode(err error, codes ...string) bool {
	a, ok := errors.AsType[answer](err)
	return ok && slices.ContainsFunc(a.Codes, func(code string) bool { return slices.Contains(codes, code) })
}

// refused reports whether the registry refused the request, as opposed to being unreachable.
func refused(err error) bool { return statusOf(err) != 0 || errors.Is(err, ErrDenied) }

// badRequest reports whether the error is a 400 that could mean that the body was
// corrupted in transit. Registries do not agree on an error code for that.
func badRequest(err error) bool {
	return statusOf(err) == http.StatusBadRequest && !hasCode(err, "TAG_INVALID", "NAME_INVALID")
}

// refusal converts a reply with an unwanted status into an error, and closes its body.
func (r *Repository) refusal(resp *http.Response, login Login) error {
	a, req := answer{transport.ReadStatus(resp)}, resp.Request
	isDenial := a.Status == http.StatusUnauthorized || a.Status == http.StatusForbidden
	switch {
	case !r.owns(req.URL):
		return fmt.Errorf("%w from %s", a, req.URL.Host)
	case isDenial && protectedReason().MatchString(a.Error()):
		return fmt.Errorf("a rule of the registry protects it, and only an administrator can change that rule: %w", a)
	case isDenial && req.Method == http.MethodDelete && !login.Anonymous():
		return r.deletionRefused(a, login)
	case a.Status == http.StatusUnauthorized:
		return r.denied(req, ErrDenied, a, login)
	case a.Status == http.StatusForbidden:
		return r.denied(req, ErrForbidden, a, login)
	case a.Status == http.StatusBadRequest && len(a.Codes) == 0 && r.client.Transport.PrefersPlain(r.host()):
		return fmt.Errorf("%w; %w", a, ErrMaybeTLS)
	}
	return a
}

var (
	// protectedReason matches a refusal by a rule that no other login would get past, such
	// as GitLab's PROTECTED_MANIFEST, PROTECTED_TAG and IMMUTABLE_TAG.
	protectedReason = text.Pattern(`(?i)protected[_ ](manifest|tag)|(tag|manifest|image) (is protected|protection)|immutab`)
	// inUseReason matches a refusal to delete a manifest that something still refers to.
	inUseReason = text.Pattern(`(?i)referenc|tagged|in use`)
)

// deletionRefused explains why a DELETE was denied. The same login has just read the
// manifest, so logging in again would not help.
func (r *Repository) deletionRefused(a answer, login Login) error {
	if inUseReason().MatchString(a.Error()) || r.host() == name.DefaultRegistry {
		return text.WithLines(fmt.Errorf("the registry does not delete a manifest that is still tagged or in an index: %w", a),
			"on Docker Hub, delete the tag on its website or with its Hub API")
	}
	return text.WithLines(fmt.Errorf("%w to the %s %s: %w", ErrDenied, r.access.Side, r.name, a),
		describeLogin(login)+" lacks the right to delete there, or the registry keeps manifests that are protected or still tagged")
}

// denied builds the error for a refused login. It names the repository, where the
// login came from, and what the user can do.
func (r *Repository) denied(req *http.Request, kind, cause error, login Login) error {
	right, variables := "pull", "RTK_INJECT_SRC"
	if r.access.Push {
		variables = "RTK_INJECT_DST"
	}
	if req.Method == http.MethodDelete {
		right = "delete"
	} else if r.pushes(req.Context()) {
		right = "push"
	}
	next := fmt.Sprintf("check that the repository exists and that this login may %s there, or run `docker login %s` again",
		right, r.host())
	if login.Anonymous() {
		next = fmt.Sprintf("check the name, then run `docker login %s` or `podman login %[1]s`", r.host())
	}
	if r.origin == "" { // a login from these variables is never sent to the target of a redirect
		next += fmt.Sprintf(", or set %s_USERNAME and %[1]s_PASSWORD", variables)
	}
	lines := []string{"tried " + describeLogin(login)}
	for _, problem := range login.Problems {
		lines = append(lines, "could not use "+problem)
	}
	return text.WithLines(fmt.Errorf("%w to the %s %s: %w", kind, r.access.Side, r.name, cause), append(lines, next)...)
}

// describeLogin says where a login came from. It leaves out the user name, because
// some registries take a token in its place.
func describeLogin(login Login) string {
	if login.Anonymous() {
		return "anonymous access, as no login was found"
	}
	return "the login from " + login.Origin
}
