package serve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// The errors that a caller may have advice for.
var (
	ErrOpenToAll  = errors.New("is not on loopback, so anyone who reaches it could pull whatever this machine's logins can")
	ErrAddress    = errors.New("cannot listen")
	ErrStore      = errors.New("cannot open the store")
	ErrCleartext  = errors.New("passwords will cross the network in the clear, unless a proxy in front has TLS")
)

// ConfigError marks a Config as wrong in itself, on any machine.
type ConfigError struct{ error }

func (e ConfigError) Unwrap() error { return e.error }

// refusal is an error as the distribution spec words it. Clients see nothing
// else: other errors may name our files and logins.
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
		return relay(err, http.StatusForbidden, "DENIED",
			"upstream denies this registry access to "+subject+"; check that the repository exists")
	}
	return unavailable(err, "could not get "+subject+" from upstream")
}

// unavailable words a failure that says nothing of the image or of our access to it.
func unavailable(err error, message string) *refusal {
	if _, spent := errors.AsType[*transport.QuotaError](err); spent {
		return relay(err, http.StatusTooManyRequests, "TOOMANYREQUESTS", message+": this registry is over its limit there")
	} else if errors.Is(err, registry.ErrWithheld) {
		return relay(err, http.StatusForbidden, "DENIED", message+": a policy there withholds it")
	}
	return relay(err, http.StatusBadGateway, "UNAVAILABLE", message+"; this registry's log says why")
}

// relay adds the reason that another server gave, which package web has scrubbed.
func relay(cause error, status int, code, message string) *refusal {
	if answer, ok := errors.AsType[*transport.StatusError](cause); ok {
		message += "; it was told: " + answer.Error()
	}
	return refuse(status, code, "%s", message).because(cause)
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
	body, _ := json.Marshal(v) // plain data
	w.Header().Set("Content-Type", cmp.Or(w.Header().Get("Content-Type"), "application/json"))
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
