package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// network stages hosts at made-up addresses. Every connection really goes to
// one server on loopback.
type network struct {
	addresses  map[string]string
	repository string // registry.test/app if empty
	mu         sync.Mutex
	dialled    []string
}

func (n *network) open(t *testing.T, handler http.Handler, useTLS bool, opts transport.Options) *Repository {
	server := kit.Unstarted(t, handler)
	if useTLS {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{kit.NewCert().TLS}}
		server.StartTLS()
	} else {
		server.Start()
	}
	opts.InsecureTLS = []string{"registry.test", "token.test", "blobs.test"}
	if opts.Lookup == nil {
		opts.Lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(cmp.Or(n.addresses[host], "192.0.2.1"))}, nil
		}
	}
	if opts.Proxy == nil {
		opts.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil } // whatever the environment says
	}
	opts.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.dialled = append(n.dialled, addr)
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	client := &Client{Transport: kit.Must(transport.New(opts))}
	login := Login{AuthConfig: authn.AuthConfig{Username: "ci", Password: "password"}, Origin: "the test"}
	return client.Repository(kit.Must(name.NewRepository(cmp.Or(n.repository, "registry.test/app"))), Access{Side: "source", Login: login})
}

func TestReferralsToOtherAddresses(t *testing.T) {
	const public, private, otherPrivate, linkLocal = "192.0.2.1", "10.0.0.1", "192.168.0.1", "fe80::1"
	for _, tc := range []struct{ registry, token, blobs, refused string }{
		{private, otherPrivate, otherPrivate, ""},
		{private, public, public, ""},
		{public, public, public, ""},
		{public, private, public, "token.test"},
		{public, public, private, "blobs.test"},
		{public, public, "127.0.0.1", "blobs.test"},
		{public, public, "::ffff:" + private, "blobs.test"},
		{private, private, linkLocal, "blobs.test"},
	} {
		image := kit.Image{}.Build()
		layer := image.Manifest().Layers[0]
		reg := &kit.Registry{Username: "ci", Password: "password", Realm: "https://token.test/token", PageSize: 2}
		for _, tag := range []string{"a", "b", "c"} {
			reg.Put("app:"+tag, image)
		}
		n := &network{addresses: map[string]string{"registry.test": tc.registry, "token.test": tc.token, "blobs.test": tc.blobs}}
		repo := n.open(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			switch {
			case req.Host == "blobs.test":
				_, _ = w.Write(image.Blobs[layer.Digest])
			case strings.Contains(req.URL.Path, "/blobs/"):
				http.Redirect(w, req, "https://blobs.test/", http.StatusTemporaryRedirect)
			default:
				reg.ServeHTTP(w, req)
			}
		}), true, transport.Options{})

		tags, err := repo.Tags(t.Context())
		if err == nil {
			_, err = oci.ReadAll(t.Context(), repo.Blob, layer, 1<<20)
		}
		switch {
		case tc.refused == "" && (err != nil || len(tags) != 3):
			t.Errorf("%+v: tags %v, error %v", tc, tags, err)
		case tc.refused != "" && (err == nil || !strings.Contains(err.Error(), "refers to "+tc.refused) || slices.Contains(n.dialled, tc.refused+":443")):
			t.Errorf("%+v: error %v, after dialling %v", tc, err, n.dialled)
		}
	}
}

// lacksTLS returns the host that err says has no TLS.
func lacksTLS(err error) string {
	if e, ok := errors.AsType[*transport.NoTLSError](err); ok {
		return e.Host
	}
	return ""
}

func TestADeadlineHoldsWhileAnotherCallerFetchesTheToken(t *testing.T) {
	reg := &kit.Registry{Username: "ci", Password: "password", Realm: "https://registry.test/token"}
	reg.Put("app:1", kit.Image{}.Build())
	asked, answer := make(chan struct{}), make(chan struct{})
	repo := new(network).open(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/token" {
			close(asked)
			<-answer
		}
		reg.ServeHTTP(w, req)
	}), true, transport.Options{StallTimeout: time.Hour})

	first := make(chan error)
	go func() {
		_, err := repo.Resolve(t.Context(), "1")
		first <- err
	}()
	<-asked
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := repo.Resolve(ctx, "1"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the second caller got %v", err)
	}
	close(answer)
	if err := <-first; err != nil {
		t.Errorf("the first caller got %v", err)
	}
}

func TestNoSilentFallToPlainHTTP(t *testing.T) {
	reg := &kit.Registry{}
	reg.Put("app:1", kit.Image{}.Build())
	n := &network{addresses: map[string]string{"registry.test": "10.0.0.1", "token.test": "10.0.0.2"}}

	_, err := n.open(t, reg, false, transport.Options{}).Resolve(t.Context(), "1")
	if lacksTLS(err) != "registry.test" || len(reg.Requests()) > 0 {
		t.Errorf("a private registry without TLS: %v", err)
	}
	plain := transport.Options{PlainHTTP: []string{"registry.test"}}
	if _, err := n.open(t, reg, false, plain).Resolve(t.Context(), "1"); err != nil {
		t.Errorf("with --plain-http: %v", err)
	}
	reg.Realm = "http://token.test/token"
	if _, err = n.open(t, reg, false, plain).Resolve(t.Context(), "1"); lacksTLS(err) != "token.test" {
		t.Errorf("a login for another host, in the clear: %v", err)
	}
}

func TestTagPaging(t *testing.T) {
	for name, tc := range map[string]struct {
		pages map[string]string // by "last": the Link, a bar, and the tags
		want  string
	}{
		"next among other links": {map[string]string{"": `<?last=z>; rel="prev", <?last=a>; rel="next"|"a"`, "a": `<?last=z>; rel=prev|"b"`}, "[a b] <nil>"},
		"digests and repeats":    {map[string]string{"": `|"a","sha256:00","-a","a"`}, "[a] <nil>"},
		"a loop":                 {map[string]string{"": `<?last=a>; rel=next|"a"`, "a": `<?last=a>; rel=next|"b"`}, "[] list tags: the registry's pages do not end"},
		"a missing page":         {map[string]string{"": `<?last=a>; rel=next|"a"`}, "[] list tags, page 2: 404 Not Found"},
	} {
		repo := new(network).open(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			link, tags, ok := strings.Cut(tc.pages[req.URL.Query().Get("last")], "|")
			if w.Header().Set("Link", link); !ok {
				w.WriteHeader(http.StatusNotFound)
				return
			}
			_, _ = io.WriteString(w, `{"tags":[`+tags+`]}`)
		}), true, transport.Options{})
		tags, err := repo.Tags(t.Context())
		if got := fmt.Sprint(tags, err); got != tc.want || errors.Is(err, oci.ErrNotFound) {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func FuzzChallenge(f *testing.F) {
	f.Add(`https://auth.example/token?a=b,c`, `Basic realm="x"`)
	f.Add(`"quoted\`, `Negotiate abc==, Other a = "b`)
	f.Fuzz(func(t *testing.T, realm, after string) {
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(realm)
		c, ok := pickChallenge([]string{`bEARER service=s, Realm="` + quoted + `"`, "Next," + after})
		if !ok || c.params["realm"] != realm || c.params["service"] != "s" {
			t.Errorf("got %+v", c)
		}
	})
}
