package main

import (
	"github.com/rtk-inject/rtk-inject/internal/net/registry"
	"github.com/rtk-inject/rtk-inject/internal/net/web"
)

var networkHints = []hint{
	ifAs(func(e *web.UntrustedError) string {
		return "trust its CA with --ca-file, or skip the check with --insecure-tls " + e.Host
	}),
	ifAs(func(e *web.NoTLSError) string { return "if that is intended, pass --plain-http " + e.Host }),
	ifAs(func(e *web.ReferralError) string {
		if e.LinkLocal {
			return ""
		}
		return "if that host is yours, such as a private endpoint of S3, pass --allow-private " + e.Host
	}),
	ifAs(func(e *web.QuotaError) string {
		return "try again later, or log in for a higher rate limit: `docker login " + e.Host + "`"
	}),
	ifIs(registry.ErrDockerTypes, "pass --format oci to convert them; the layers keep their bytes"),
	ifIs(registry.ErrMaybeTLS, "if so, leave out --plain-http"),
	ifIs(web.ErrStalled, "if the server is only slow, raise --stall-timeout"),
}
