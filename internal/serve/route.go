package serve

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// route is the parsed path of a request: the kind of endpoint, the repository's name, and the
// tag or digest.
type route struct {
	kind     string // one of a fixed set of words, as it is also a label of the metrics
	name, id string
}

func parseRoute(path string) route {
	switch path {
	case "/healthz":
		return route{kind: "health"}
	case "/metrics":
		return route{kind: "metrics"}
	case "/v2", "/v2/":
		return route{kind: "ping"}
	}
	// Parse from the end, because a repository may itself be called "blobs".
	rest, ok := strings.CutPrefix(path, "/v2/")
	if parts := strings.Split(rest, "/"); ok && len(parts) > 2 {
		n := len(parts)
		switch name, kind, id := strings.Join(parts[:n-2], "/"), parts[n-2], parts[n-1]; {
		case kind == "manifests":
			return route{"manifest", name, id}
		case kind == "blobs":
			return route{"blob", name, id}
		case kind == "referrers":
			return route{"referrers", name, id}
		case kind == "tags" && id == "list":
			return route{"tags", name, ""}
		}
	}
	return route{kind: "other"}
}

// handle answers a request, logs it and counts it in the metrics.
func (s *Server) handle(plain http.ResponseWriter, req *http.Request) {
	began, route := time.Now(), parseRoute(req.URL.Path)
	w := &reply{ResponseWriter: plain, idle: s.IdleTimeout}
	w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
	w.Header().Set("X-Content-Type-Options", "nosniff")

	err := s.dispatch(w, req, route)
	broken, left := err != nil && w.status != 0, req.Context().Err() != nil
	if err != nil && !broken && left {
		w.status = statusClientLeft
	} else if err != nil && !broken {
		s.writeRefusal(w, asRefusal(err))
	}

	level := slog.LevelInfo
	if w.status >= http.StatusInternalServerError || broken && !left {
		level = slog.LevelError
	} else if err == nil && (route.kind == "health" || route.kind == "metrics") {
		level = slog.LevelDebug
	}
	took := time.Since(began)
	attrs := []slog.Attr{
		slog.String("method", req.Method), slog.String("path", req.URL.Path), slog.Int("status", w.status),
		slog.Int64("bytes", w.sent), slog.Float64("seconds", took.Seconds()), slog.String("client", req.RemoteAddr),
	}
	if w.user != "" {
		attrs = append(attrs, slog.String("user", w.user))
	}
	if err != nil {
		attrs = append(attrs, slog.Any("error", s.Explain(err)))
	}
	s.Log.LogAttrs(req.Context(), level, "request", attrs...)
	s.metrics.request(route.kind, w.status, w.sent, took)
	if broken || w.status == statusClientLeft {
		panic(http.ErrAbortHandler) // drop the connection, so that a partial body does not look complete
	}
}

// statusClientLeft marks, in logs and metrics, a request whose client disconnected
// before the answer. The number is nginx's, and is never sent.
const statusClientLeft = 499

func (s *Server) dispatch(w *reply, req *http.Request, route route) (err error) {
	if route.kind != "health" {
		select {
		case s.requests <- struct{}{}:
			defer s.requests.release()
		default:
			return retryLater("too many requests are in flight")
		}
		if err := s.checkHost(req); err != nil {
			return err
		}
		if w.user, err = s.authenticate(w, req); err != nil {
			return err
		}
	}
	if req.Method != http.MethodGet && req.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return refuse(http.StatusMethodNotAllowed, "UNSUPPORTED", "this registry is read-only; push to its upstream")
	}
	switch route.kind {
	case "health":
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	case "ping":
		writeJSON(w, http.StatusOK, struct{}{})
	case "metrics":
		s.metrics.ServeHTTP(w, req)
	case "other":
		return refuse(http.StatusNotFound, "UNSUPPORTED", "this registry serves manifests, blobs, referrers and tag lists only")
	default:
		return s.serveRepository(w, req, route)
	}
	return nil
}

func (s *Server) serveRepository(w http.ResponseWriter, req *http.Request, route route) error {
	if err := s.checkLocalUser(req); err != nil {
		return err
	}
	namespace := req.URL.Query().Get("ns")
	if strings.EqualFold(namespace, req.Host) {
		namespace = "" // the image's name is one of this registry's own
	}
	repo, err := s.upstreams.open(req.Context(), route.name, namespace)
	if err != nil {
		return err
	}
	switch route.kind {
	case "manifest":
		return s.serveManifest(w, req, repo, route.id)
	case "blob":
		return s.serveBlob(w, req, repo, route.id)
	case "referrers":
		return s.serveReferrers(w, req, repo, route.id)
	}
	return s.serveTags(w, req, repo, route.name)
}

func parseDigest(id string) (v1.Hash, error) {
	digest, err := v1.NewHash(id)
	if err != nil {
		return digest, refuse(http.StatusBadRequest, "DIGEST_INVALID", "a digest is sha256: and 64 hex digits, or sha512: and 128")
	}
	return digest, nil
}

// reply is a ResponseWriter that counts bytes, and drops a client that stops reading.
// It renews its deadline for each write, so that a large blob can cross a slow link.
type reply struct {
	http.ResponseWriter
	idle time.Duration

	user   string
	status int
	sent   int64
}

func (w *reply) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.idle))
}

func (w *reply) WriteHeader(status int) {
	w.status = status
	w.extend()
	w.ResponseWriter.WriteHeader(status)
}

func (w *reply) Write(p []byte) (int, error) {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	w.extend()
	n, err := w.ResponseWriter.Write(p)
	w.sent += int64(n)
	return n, err
}
