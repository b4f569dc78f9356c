package transport

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

const (
	maxErrorBody = 64 << 10
	maxReasons   = 3
	maxReason    = 300 // characters
)

// StatusError is an error status with the reasons that the server gave. It is safe to print.
type StatusError struct {
	Status int
	// Codes are the distribution spec's error codes, such as MANIFEST_UNKNOWN.
	Codes []string
	// Reasons are short single lines that hold no secret. A reply to HEAD has none.
	Reasons []string
}

func (e *StatusError) Error() string {
	message := strings.TrimSpace(fmt.Sprintf("%d %s", e.Status, http.StatusText(e.Status)))
	for _, reason := range e.Reasons {
		message += " (" + reason + ")"
	}
	return message
}

type secretsKey struct{}

// WithSecrets returns a context that lists secrets to remove from any StatusError, in
// case the server echoes them. The request's Authorization header is always removed.
func WithSecrets(ctx context.Context, secrets ...string) context.Context {
	known, _ := ctx.Value(secretsKey{}).([]string)
	return context.WithValue(ctx, secretsKey{}, slices.Concat(known, secrets))
}

// ReadStatus reads why a request was refused, and closes the reply's body.
func ReadStatus(resp *http.Response) *StatusError {
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // part of the reason is better than none
	codes, reasons := parseRefusal(body)
	e := &StatusError{Status: resp.StatusCode, Codes: codes}
	secrets := secretsOf(resp.Request)
	for _, reason := range reasons[:min(maxReasons, len(reasons))] {
		if reason = scrub(reason, secrets); reason != "" {
			e.Reasons = append(e.Reasons, reason)
		}
	}
	return e
}

var (
	// messageElement matches the elements that say what went wrong, in a proxy's HTML
	// and in a blob store's XML.
	messageElement = text.Pattern(`(?i)<(?:title|code|message|h1|p)(?:\s[^>]*)?>([^<]+)`)
	// queryString matches the query of a URL, which may be a signature.
	queryString = text.Pattern(`\?[^\s"'<>=]+=[^\s"'<>]*`)
	// secretParameter matches the names of the query parameters that may hold a signed URL's secret.
	secretParameter = text.Pattern(`(?i)sig|token|credential|state|key`)
)

// parseRefusal extracts the error codes and messages from the body of a reply. It reads
// the JSON of registries and token services, HTML, XML and plain text.
func parseRefusal(body []byte) (codes, reasons []string) {
	var reply struct {
		Errors []struct {
			Code, Message string
			Detail        any
		}
		Message, Details, Error string
		Description             string `json:"error_description"`
	}
	_ = json.Unmarshal(body, &reply) // a body of another shape just leaves fields empty
	for _, e := range reply.Errors {
		codes, reasons = append(codes, e.Code), append(reasons, joinParts(e.Code, e.Message, detailText(e.Detail)))
	}
	if len(reasons) > 0 {
		return codes, reasons
	}
	plain := strings.TrimSpace(string(body))
	if !strings.HasPrefix(plain, "<") {
		return nil, []string{cmp.Or(joinParts(reply.Error, reply.Description, reply.Message, reply.Details), plain)}
	}
	var parts []string
	for _, element := range messageElement().FindAllStringSubmatch(plain, -1) {
		parts = append(parts, html.UnescapeString(strings.TrimSpace(element[1])))
	}
	return nil, []string{joinParts(parts...)}
}

// detailText returns the prose in an error's free-form detail. Some registries
// give a stock message, and the real reason only there.
func detailText(detail any) string {
	if members, ok := detail.(map[string]any); ok {
		for _, key := range []string{"description", "message", "reason"} {
			if prose, ok := members[key].(string); ok {
				return prose
			}
		}
	}
	prose, _ := detail.(string)
	return prose
}

func joinParts(parts ...string) string {
	return strings.Join(slices.Compact(slices.DeleteFunc(parts, func(s string) bool { return s == "" })), ": ")
}

// secretsOf returns the secrets of a request, in each encoding that a server might echo
// them in, longest first.
func secretsOf(req *http.Request) []string {
	named, _ := req.Context().Value(secretsKey{}).([]string)
	_, credential, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	_, password, _ := req.BasicAuth()
	secrets := append([]string{credential, password}, named...)
	for name, values := range req.URL.Query() {
		if secretParameter().MatchString(name) && len(values[0]) >= 8 {
			secrets = append(secrets, values[0])
		}
	}
	var spellings []string
	for _, secret := range secrets {
		if secret != "" {
			quoted, _ := json.Marshal(secret)
			spellings = append(spellings, secret, url.QueryEscape(secret), string(quoted[1:len(quoted)-1]),
				base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
	slices.SortFunc(spellings, func(a, b string) int { return len(b) - len(a) })
	return spellings
}

// scrub removes secrets and the queries of URLs from a reason, and makes it one short line.
func scrub(reason string, secrets []string) string {
	for _, secret := range secrets {
		reason = strings.ReplaceAll(reason, secret, "***")
	}
	reason = queryString().ReplaceAllString(reason, "")
	blank := func(r rune) bool { return unicode.IsSpace(r) || text.IsControl(r) }
	line := []rune(strings.Join(strings.FieldsFunc(reason, blank), " "))
	return string(line[:min(maxReason, len(line))])
}
