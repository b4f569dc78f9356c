package main

import "github.com/rtk-inject/rtk-inject/internal/serve"

var serveHints = []hint{
	ifIs(serve.ErrNoUpstream, "name one, as --upstream docker.io"),
	ifIs(serve.ErrOpenToAll, "require a login with --htpasswd FILE, or accept that with --allow-anonymous"),
	ifIs(serve.ErrAddress, "choose another address with --listen"),
	ifIs(serve.ErrStore, "name a writable folder with --store"),
	ifIs(serve.ErrNotAllowed, "its --allow names them"),
	ifIs(serve.ErrCleartext, "pass --tls-cert and --tls-key"),
	ifAs(func(host serve.PlainHTTPError) string { return "if it has none, pass --plain-http " + string(host) }),
}
