package transport

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// QuotaError means that a rate limit of Host is exhausted, and will not be reset soon
// enough to wait for that.
type QuotaError struct {
	Host string
	// Wait is the time until the reset, or zero if the host does not say.
	Wait time.Duration
	error
}

func (e *QuotaError) Unwrap() error { return e.error }

// retryableStatus returns an error, and closes the body, for a status that
// means "try again later".
func retryableStatus(resp *http.Response) error {
	switch resp.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, 499,
		http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
		520, 522, 524: // Cloudflare's own codes for an unreachable server
	default:
		return nil
	}
	if resp.StatusCode == http.StatusInternalServerError && resp.Request.Header.Get("Range") != "" {
		return nil // Nexus answers every Range header with 500, so the caller asks again without one
	}
	status, host := ReadStatus(resp), resp.Request.URL.Host
	err := fmt.Errorf("%s: %w", describe(resp.Request), status)
	wait, stated := retryAfter(resp.Header)
	if wait > maxRetryAfter {
		err = fmt.Errorf("%w; %s asks for a wait of %s, over the limit of %s", err, host, wait.Round(time.Second), maxRetryAfter)
		if status.Status == http.StatusTooManyRequests {
			return &QuotaError{host, wait, err}
		}
		return err
	}
	if status.Status == http.StatusTooManyRequests && !stated {
		if window, spent := spentQuota(resp.Header, status); spent {
			return &QuotaError{host, window, fmt.Errorf("%w; the rate limit of %s is used up", err, host)}
		}
	}
	return &retryable{error: err, status: status.Status, after: wait}
}

func retryAfter(header http.Header) (wait time.Duration, stated bool) {
	value := header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at), true
	}
	return seconds(value)
}

// spentQuota reports whether a 429 is for a quota that a short wait will not restore.
// Docker Hub then sends no Retry-After, but "RateLimit-Remaining: 0;w=21600".
func spentQuota(header http.Header, status *StatusError) (window time.Duration, spent bool) {
	remaining, policy, _ := strings.Cut(header.Get("RateLimit-Remaining"), ";")
	if strings.TrimSpace(remaining) != "0" {
		return 0, strings.Contains(strings.ToLower(status.Error()), "pull rate limit")
	}
	_, length, _ := strings.Cut(policy+";"+header.Get("RateLimit-Limit"), "w=")
	length, _, _ = strings.Cut(length, ";")
	window, stated := seconds(cmp.Or(header.Get("RateLimit-Reset"), length))
	return window, !stated || window > maxRetryAfter
}

func seconds(value string) (time.Duration, bool) {
	n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 32)
	return time.Duration(n) * time.Second, err == nil
}
