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

// ConfigError means that the Config is invalid, which the command reports as wrong usage.
type ConfigError struct{ error }

func (e ConfigError) Unwrap() error { return e.error }

// refusal is an error response as the distribution spec defines it. It is the only
// kind of error whose text a client sees, since others may name our files and logins.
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

// retryLater tells the client to ask again. It uses 429, the only status that
// Podman, containerd and crane all retry.
func retryLater(why string) *refusal {
	return refuse(http.StatusTooManyRequests, "TOOMANYREQUESTS", "%s; try again shortly", why)
}

// fromUpstream turns an error of upstream into the response for our client. The
// subject says what was asked for, such as "manifest latest".
func fromUpstream(err error, notFoundCode, subject string) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return refuse(http.StatusNotFound, notFoundCode, "upstream has no %s", subject)
	case errors.Is(err, store.ErrDenied):
		return relay(err, http.StatusForbidden, "DENIED",
			"upstream denies this registry access to "+subject+"; check that the repository exists")
	}
	return unavailable(err, "could not get "+subject+" from upstream")
}

// unavailable returns the response for an outage, a rate limit or a policy upstream.
func unavailable(err error, message string) *refusal {
	if _, spent := errors.AsType[*transport.QuotaError](err); spent {
		return relay(err, http.StatusTooManyRequests, "TOOMANYREQUESTS", message+": this registry has reached its rate limit there")
	} else if errors.Is(err, registry.ErrWithheld) {
		return relay(err, http.StatusForbidden, "DENIED", message+": a policy there withholds it")
	}
	return relay(err, http.StatusBadGateway, "UNAVAILABLE", message+"; this registry's log says why")
}

// relay returns a response that includes the reason which upstream gave. Package
// transport has already removed any secrets from that reason.
func relay(cause error, status int, code, message string) *refusal {
	if answer, ok := errors.AsType[*transport.StatusError](cause); ok {
		message += "; it was told: " + answer.Error()
	}
	return refuse(status, code, "%s", message).because(cause)
}

// asRefusal returns the response for any error. An unexpected one becomes a 500 that
// gives no details.
func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return refuse(http.StatusInternalServerError, "UNKNOWN", "this registry failed; its log says why").because(err)
}

// final reports whether the refusal is permanent, so that retrying is pointless. Server errors
// and 429 are temporary.
func (r *refusal) final() bool {
	return r.status < http.StatusInternalServerError && r.status != http.StatusTooManyRequests
}

func (s *Server) writeRefusal(w http.ResponseWriter, r *refusal) {
	if !r.final() {
		w.Header().Set("Retry-After", "1")
	}
	reason := map[string]string{"code": r.code, "message": text.Line(s.Explain(r.message))}
	writeJSON(w, r.status, map[string]any{"errors": []any{reason}})
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	body, _ := json.Marshal(v) // callers pass only values that can be encoded
	w.Header().Set("Content-Type", cmp.Or(w.Header().Get("Content-Type"), "application/json"))
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
