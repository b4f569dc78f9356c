package testkit

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// Server is a Registry on loopback.
type Server struct {
	*Registry
	Host string // 127.0.0.1:PORT

	intercept atomic.Pointer[Interceptor]
}

// Interceptor answers a request in the registry's place, or hands it to next.
type Interceptor func(w http.ResponseWriter, req *http.Request, next http.Handler)

// Serve starts r, without TLS, until the test ends. A Realm of "/token" is
// completed to the server's own token service.
func Serve(t testing.TB, r *Registry) *Server {
	s := &Server{Registry: r}
	server := Unstarted(t, s)
	if s.Host = server.Listener.Addr().String(); r.Realm == "/token" {
		r.Realm = "http://" + s.Host + r.Realm
		if r.OwnTokenPort {
			tokens := Unstarted(t, http.HandlerFunc(r.Token))
			tokens.Start()
			r.Realm = tokens.URL + "/token"
		}
	}
	server.Start()
	return s
}

// Unstarted returns a quiet server on loopback that closes when the test ends.
func Unstarted(t testing.TB, h http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// Intercept puts f before the registry. Nil removes it.
func (s *Server) Intercept(f Interceptor) { s.intercept.Store(&f) }

func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if f := s.intercept.Load(); f != nil && *f != nil {
		(*f)(w, req, s.Registry)
		return
	}
	s.Registry.ServeHTTP(w, req)
}

// Ref returns the full name of REPOSITORY[:TAG] on the server.
func (s *Server) Ref(name string) string { return s.Host + "/" + name }
