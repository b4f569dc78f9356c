package registry

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/net/credentials"
)

var (
	// ErrDenied means that a registry refused a login, or the lack of one.
	ErrDenied = errors.New("access denied")
	// ErrForbidden is the ErrDenied of a 403 from the registry itself, which is
	// also how Artifactory says that a tag is missing.
	ErrForbidden = fmt.Errorf("%w", ErrDenied)
)

// LeaveToWrite reports whether a failed look-up of a tag that is about to be
// written may be passed over: the write will tell, or there will be none.
func LeaveToWrite(err error, dryRun bool) bool {
	return errors.Is(err, ErrForbidden) || errors.Is(err, oci.ErrCorrupt) || dryRun && errors.Is(err, ErrDenied)
}

// refusal is a registry's final answer, made safe to print.
type refusal struct {
	status int
	codes  []transport.ErrorCode
	text   string
}

func (e *refusal) Error() string { return e.text }

func (e *refusal) Is(target error) bool {
	return target == oci.ErrNotFound && e.status == http.StatusNotFound
}

// refused reports whether err is a refusal with one of the codes, or with any
// if none is given.
func refused(err error, codes ...transport.ErrorCode) bool {
	e, ok := errors.AsType[*refusal](err)
	return ok && (len(codes) == 0 || slices.ContainsFunc(e.codes, func(c transport.ErrorCode) bool { return slices.Contains(codes, c) }))
}

// badRequest reports whether err may mean that what we sent was garbled on the
// way. Registries have no one code for that.
func badRequest(err error) bool {
	e, ok := errors.AsType[*refusal](err)
	return ok && e.status == http.StatusBadRequest && !refused(err, transport.TagInvalidErrorCode, transport.NameInvalidErrorCode)
}

// explain rewords go-containerregistry's errors. They quote URLs, which may be
// signed, and whole bodies, which may echo a login.
func (r *Repository) explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	failed, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	r.auth.mu.Lock()
	login, header := r.auth.login, r.auth.header
	r.auth.mu.Unlock()

	e := &refusal{status: failed.StatusCode, text: fmt.Sprintf("%d %s", failed.StatusCode, http.StatusText(failed.StatusCode))}
	for _, d := range failed.Errors[:min(3, len(failed.Errors))] {
		e.codes = append(e.codes, d.Code)
		e.text += fmt.Sprintf(" (%s)", scrub(fmt.Sprintf("%s: %s", d.Code, d.Message), login, header))
	}
	if host := failed.Request.URL.Host; host != r.host() {
		e.text += " from " + host
	} else if e.status == http.StatusUnauthorized {
		return r.denied(ErrDenied, e.text, login)
	} else if e.status == http.StatusForbidden {
		return r.denied(ErrForbidden, e.text, login)
	} else if e.status == http.StatusBadRequest && len(e.codes) == 0 && r.client.Transport.PrefersPlain(host) {
		e.text += "; if the registry has TLS, leave out --plain-http"
	}
	return e
}

func scrub(message string, login credentials.Login, header string) string {
	_, token, _ := strings.Cut(header, " ")
	for _, secret := range []string{token, strings.TrimPrefix(basic(login), "Basic "), login.Password, login.IdentityToken} {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "***")
		}
	}
	printable := []rune(strings.Join(strings.FieldsFunc(message, unicode.IsControl), " "))
	return string(printable[:min(300, len(printable))])
}

func (r *Repository) denied(kind error, status string, login credentials.Login) error {
	right := "pull"
	if r.access.Push {
		right = "push"
	}
	next := fmt.Sprintf("check that the repository exists and that this login may %s there, or run `docker login %s` again", right, r.host())
	if login.Anonymous() {
		next = fmt.Sprintf("check the name, then run `docker login %s` or `podman login %[1]s`", r.host())
	}
	prefix := "RTK_INJECT_SRC"
	if r.access.Push {
		prefix = "RTK_INJECT_DST"
	}
	var problems strings.Builder
	for _, p := range login.Problems {
		problems.WriteString("\ncould not use " + p)
	}
	return fmt.Errorf("%w to the %s %s: %s\ntried %s%s\n%s, or set %s_USERNAME and %[8]s_PASSWORD",
		kind, r.access.Side, r.name, status, describeLogin(login), &problems, next, prefix)
}

// describeLogin leaves the user name out: some registries take a token there.
func describeLogin(login credentials.Login) string {
	if login.Anonymous() {
		return "anonymous access, as no login was found"
	}
	return "the login from " + login.Origin
}
