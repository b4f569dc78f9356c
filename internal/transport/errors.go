package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// ErrStalled means that a connection was silent for Options.StallTimeout.
var ErrStalled = errors.New("stalled")

// UntrustedError means that Host's certificate could not be verified.
type UntrustedError struct {
	Host string
	error
}

func (e *UntrustedError) Unwrap() error { return e.error }

// NoTLSError means that Host could only be reached without TLS, which is not allowed for it.
type NoTLSError struct {
	Host string
	error
}

// retryable is a transient failure.
type retryable struct {
	error
	status int
	after  time.Duration // from Retry-After
}

func (e *retryable) Unwrap() error { return e.error }

// Retryable marks an error as worth another attempt.
func Retryable(err error) error { return &retryable{error: err} }

// IsRetryable reports whether the error is worth another attempt. It does not unwrap
// the error, because code that wraps a retryable error has already given up on it.
func IsRetryable(err error) bool {
	_, ok := err.(*retryable) //nolint:errorlint // see above
	return ok
}

// classify converts the error of a request that got no complete reply into one of this
// package's error types. The result is retryable unless another attempt cannot help.
func classify(req *http.Request, err error) error {
	if cause := context.Cause(req.Context()); cause != nil {
		return cause
	}
	if failed, ok := errors.AsType[*bodyError](err); ok {
		return failed.error
	}
	host := req.URL.Host
	err = fmt.Errorf("%s: %w", describe(req), err)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &UntrustedError{host, err}
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &NoTLSError{host, text.WithLines(err, host+" does not speak TLS")}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return suggestClientCert(err, host)
	}
	if refused, ok := errors.AsType[*ReferralError](err); ok {
		return refused
	}
	return Retryable(err)
}

func suggestClientCert(err error, host string) error {
	return text.WithLines(err,
		"if it wants a client certificate, put client.cert and client.key in ~/.config/containers/certs.d/"+host)
}
