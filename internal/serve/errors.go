package serve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// The errors that a caller may have advice for.
var (
	ErrNoUpstream = errors.New("there is no registry to serve")
	ErrOpenToAll  = errors.New("is not on loopback, so anyone who reaches it could pull whatever this machine's logins can")
	ErrAddress    = errors.New("cannot listen")
	ErrStore      = errors.New("cannot open the store")
	ErrNotAllowed = errors.New("not among the repositories that this registry serves")
	ErrCleartext  = errors.New("passwords will cross the network in the clear, unless a proxy in front has TLS")
)

// ConfigError marks a Config as wrong in itself, on any machine.
type ConfigError struct{ error }

func (e ConfigError) Unwrap() error { return e.error }

// PlainHTTPError is an http:// upstream that the client speaks to only over TLS.
type PlainHTTPError string

func (host PlainHTTPError) Error() string { return string(host) + " is reached only over TLS" }

// refusal is an error as the distribution spec words it. Clients see nothing
// else: other errors may name our files, logins and upstream's own words.
type refusal struct {
	status  int
	code    string
	message error // for the client
	cause   error // for the log
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, code: code, message: fmt.Errorf(format, args...)}
}

func (r *refusal) because(cause error) *refusal {
	r.cause = cause
	return r
}

func (r *refusal) Error() string { return r.Unwrap().Error() }
func (r *refusal) Unwrap() error { return cmp.Or(r.cause, r.message) }

// comeAgain is a 429 because that is the one status that Podman, containerd
// and crane all retry.
func comeAgain(why string) *refusal {
	return refuse(http.StatusTooManyRequests, "TOOMANYREQUESTS", "%s; try again shortly", why)
}

// fromUpstream words a failure to get subject. The code is for its absence.
func fromUpstream(err error, code, subject string) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return refuse(http.StatusNotFound, code, "upstream has no %s", subject)
	case errors.Is(err, store.ErrDenied):
		return refuse(http.StatusForbidden, "DENIED", "upstream denies this registry access to %s; check that the repository exists", subject).because(err)
	}
	return refuse(http.StatusBadGateway, "UNAVAILABLE", "could not get %s from upstream; this registry's log says why", subject).because(err)
}

func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return refuse(http.StatusInternalServerError, "UNKNOWN", "this registry failed; its log says why").because(err)
}

// final reports whether r is an answer, as opposed to the lack of one.
func (r *refusal) final() bool {
	return r.status < http.StatusInternalServerError && r.status != http.StatusTooManyRequests
}

func (s *Server) writeRefusal(w http.ResponseWriter, r *refusal) {
	if !r.final() {
		w.Header().Set("Retry-After", "1")
	}
	reason := map[string]string{"code": r.code, "message": text.Message(s.Explain(r.message))}
	writeJSON(w, r.status, map[string]any{"errors": []any{reason}})
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	body, _ := json.Marshal(v) // strings only
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
