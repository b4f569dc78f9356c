package transport

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

const password = `pass "word"`

func reply(t testing.TB, status int, body string, headers ...string) *http.Response {
	ctx := WithSecrets(t.Context(), password)
	req := httptest.NewRequestWithContext(ctx, http.MethodGet, "https://blobs.test/a?X-Amz-Signature=0123456789", nil)
	req.Header.Set("Authorization", "Bearer the-token")
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: req}
	for i := 0; i < len(headers); i += 2 {
		resp.Header.Set(headers[i], headers[i+1])
	}
	return resp
}

var reasons = map[string]string{
	``: "",
	`{"errors":[{"code":"A","message":"one"},{"code":"B","detail":[1]}]}`:                " (A: one) (B)",
	`{"errors":[{"code":"A","message":"invalid","detail":{"description":"too large"}}]}`: " (A: invalid: too large)",
	`{"errors":[{"status":403,"message":"no code"}]}`:                                    " (no code)",
	`{"details":"wrong password"}`:                                                       " (wrong password)",
	`{"error":"invalid_grant","error_description":"expired"}`:                            " (invalid_grant: expired)",
	`{"why":"pass \"word\""}`:                                                            ` ({"why":"***"})`,
	"<html><title>Blocked</title><h1>Blocked</h1><p>by R&amp;D</p></html>":               " (Blocked: by R&D)",
	"<Error><Code>Denied</Code><Message>late</Message><Key>k</Key></Error>":              " (Denied: late)",
	"one\r\n::notice::two\x1b[2J\u2028three":                                             " (one ::notice::two [2J three)",
	"the-token, pass+%22word%22 and 0123456789":                                          " (***, *** and ***)",
	"see https://a.test/b?signature=other now":                                           " (see https://a.test/b now)",
	strings.Repeat("é", 1000):                                                            " (" + strings.Repeat("é", 300) + ")",
}

func TestReasons(t *testing.T) {
	for body, want := range reasons {
		if got := ReadStatus(reply(t, http.StatusForbidden, body)).Error(); got != "403 Forbidden"+want {
			t.Errorf("%q: got %q", body, got)
		}
	}
}

func FuzzReasons(f *testing.F) {
	for body := range reasons {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		got := ReadStatus(reply(t, http.StatusForbidden, body)).Error()
		if text.Escape(got) != got || strings.Contains(got, "the-token") || utf8.RuneCountInString(got) > 1000 {
			t.Errorf("got %q", got)
		}
	})
}

func TestWhichRateLimitsAreWaitedFor(t *testing.T) {
	for _, tc := range []struct {
		headers []string
		body    string
		spent   bool
	}{
		{nil, "slow down", false},
		{[]string{"Retry-After", "60"}, "", false},
		{[]string{"Retry-After", "61"}, "", true},
		{[]string{"RateLimit-Remaining", "0;w=21600"}, "", true},
		{[]string{"RateLimit-Remaining", "0"}, "", true},
		{[]string{"RateLimit-Remaining", "0", "RateLimit-Limit", "10;w=1"}, "", false},
		{[]string{"RateLimit-Remaining", "0;w=21600", "RateLimit-Reset", "2"}, "", false},
		{[]string{"RateLimit-Remaining", "0;w=21600", "Retry-After", "2"}, "", false},
		{[]string{"RateLimit-Remaining", "5;w=21600"}, "", false},
		{nil, "You have reached your unauthenticated pull rate limit.", true},
	} {
		err := retryableStatus(reply(t, http.StatusTooManyRequests, tc.body, tc.headers...))
		_, spent := errors.AsType[*QuotaError](err)
		if spent != tc.spent || IsRetryable(err) == spent || !strings.Contains(err.Error(), tc.body) {
			t.Errorf("%+v: %v", tc, err)
		}
	}
}

func TestAnOutageOfHEADSaysWhy(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
	}))
	defer server.Close()
	transport, _ := New(Options{StallTimeout: time.Hour})
	if _, err := (&http.Client{Transport: transport}).Head(server.URL); err == nil || !strings.Contains(err.Error(), "maintenance") {
		t.Errorf("got %v", err)
	}
}
