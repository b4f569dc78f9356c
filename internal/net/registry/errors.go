package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/net/credentials"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

var (
	// ErrDenied means that a registry refused a login, or the lack of one.
	ErrDenied = errors.New("access denied")
	// ErrForbidden is the ErrDenied of a 403 from the registry itself, which is
	// also how Artifactory says that a tag is missing.
	ErrForbidden = fmt.Errorf("%w", ErrDenied)
	// ErrMaybeTLS marks a refusal such as a TLS server gives to plain HTTP.
	ErrMaybeTLS = errors.New("the registry may have TLS")
)

// LeaveToWrite reports whether a failed look-up of a tag that is about to be
// written may be passed over: the write will tell, or there will be none.
func LeaveToWrite(err error, dryRun bool) bool {
	return errors.Is(err, ErrForbidden) || errors.Is(err, oci.ErrCorrupt) || dryRun && errors.Is(err, ErrDenied)
}

// statusError is a registry's final answer, made safe to print.
type statusError struct {
	status int
	codes  []string
	text   string
}

func (e *statusError) Error() string { return e.text }

func (e *statusError) Is(target error) bool {
	return target == oci.ErrNotFound && e.status == http.StatusNotFound
}

// statusOf returns the status of a statusError, and 0 for any other error.
func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return 0
}

// hasCode reports whether the registry answered with one of the spec's error codes.
func hasCode(err error, codes ...string) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && slices.ContainsFunc(e.codes, func(code string) bool { return slices.Contains(codes, code) })
}

// refused reports whether the registry said no, as opposed to not answering.
func refused(err error) bool { return statusOf(err) != 0 || errors.Is(err, ErrDenied) }

// badRequest reports whether err may mean that what we sent was garbled on the
// way. Registries have no one code for that.
func badRequest(err error) bool {
	return statusOf(err) == http.StatusBadRequest && !hasCode(err, "TAG_INVALID", "NAME_INVALID")
}

// refusal turns a reply into an error. It quotes no URL, which may be signed,
// and no secret, which a body may echo.
func (r *Repository) refusal(resp *http.Response) error {
	var reply struct {
		Errors []struct{ Code, Message string }
	}
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply) // not every refusal has a body
	sent := cmp.Or(r.auth.sent.Load(), new(credential))
	e := &statusError{status: resp.StatusCode, text: fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
	for _, d := range reply.Errors[:min(3, len(reply.Errors))] {
		e.codes = append(e.codes, d.Code)
		e.text += fmt.Sprintf(" (%s)", scrub(d.Code+": "+d.Message, sent.login, sent.header))
	}
	switch host := resp.Request.URL.Host; {
	case host != r.host():
		e.text += " from " + host
	case e.status == http.StatusUnauthorized:
		return r.denied(ErrDenied, e.text, sent.login)
	case e.status == http.StatusForbidden:
		return r.denied(ErrForbidden, e.text, sent.login)
	case e.status == http.StatusBadRequest && len(e.codes) == 0 && r.client.Transport.PrefersPlain(host):
		return fmt.Errorf("%w; %w", e, ErrMaybeTLS)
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
	right, prefix := "pull", "RTK_INJECT_SRC"
	if r.access.Push {
		right, prefix = "push", "RTK_INJECT_DST"
	}
	next := fmt.Sprintf("check that the repository exists and that this login may %s there, or run `docker login %s` again", right, r.host())
	if login.Anonymous() {
		next = fmt.Sprintf("check the name, then run `docker login %s` or `podman login %[1]s`", r.host())
	}
	lines := []string{"tried " + describeLogin(login)}
	for _, problem := range login.Problems {
		lines = append(lines, "could not use "+problem)
	}
	lines = append(lines, fmt.Sprintf("%s, or set %s_USERNAME and %[2]s_PASSWORD", next, prefix))
	return text.WithLines(fmt.Errorf("%w to the %s %s: %s", kind, r.access.Side, r.name, status), lines...)
}

// describeLogin leaves the user name out: some registries take a token there.
func describeLogin(login credentials.Login) string {
	if login.Anonymous() {
		return "anonymous access, as no login was found"
	}
	return "the login from " + login.Origin
}
