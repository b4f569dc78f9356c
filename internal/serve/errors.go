package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/net/registry"
)

// refusal is an error as the distribution spec words it. Clients see nothing
// else: other errors may name our files, logins and upstream's own words.
type refusal struct {
	status        int
	code, message string
	cause         error // for the log
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

func (r *refusal) because(cause error) *refusal {
	r.cause = cause
	return r
}

func (r *refusal) Error() string {
	if r.cause != nil {
		return r.cause.Error()
	}
	return r.message
}

// comeAgain is a 429 because that is the one status that Podman, containerd
// and crane all retry.
func comeAgain(why string) *refusal {
	return refuse(http.StatusTooManyRequests, "TOOMANYREQUESTS", "%s; try again shortly", why)
}

// fromUpstream words a failure to get subject. The code is for its absence.
func fromUpstream(err error, code, subject string) error {
	switch {
	case errors.Is(err, oci.ErrNotFound):
		return refuse(http.StatusNotFound, code, "upstream has no %s", subject)
	case errors.Is(err, registry.ErrDenied):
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

func (r *refusal) write(w http.ResponseWriter) {
	if !r.final() {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, r.status, map[string]any{"errors": []map[string]string{{"code": r.code, "message": r.message}}})
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	body, _ := json.Marshal(v) // strings only
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
