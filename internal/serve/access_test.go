package serve_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestServeRefusesToStart(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	// Should a refusal fail, this store keeps the server from listening after all.
	start := func(args string) clitest.Outcome {
		return c.WithRTK("serve", append([]string{"--store", c.Write("file", nil)}, strings.Fields(strings.ReplaceAll(args, "UP", reg.Host))...)...)
	}
	for args, want := range map[string]string{
		"":                                             "--upstream docker.io",
		"--upstream UP --listen :5000":                 "--allow-anonymous",
		"--upstream UP --listen 0.0.0.0:5000":          "--htpasswd",
		"--upstream UP --listen [::]:5000":             "not on loopback",
		"--upstream UP --listen 192.0.2.1:5000":        "not on loopback",
		"--upstream UP --listen 5000":                  "HOST:PORT",
		"--upstream UP --listen UP":                    "its own upstream",
		"--upstream UP --htpasswd=":                    "--htpasswd is empty",
		"--upstream UP --allow=":                       "--allow is empty",
		"--upstream UP --allow-host http://a":          "a host name",
		"--upstream UP --allow app:1":                  "without a tag",
		"--upstream UP --tls-cert a":                   "go together",
		"--upstream UP --max-builds 0":                 "above zero",
		"--upstream UP --ttl -1s":                      "negative",
		"--upstream UP --store-max-age 1m":             "1h or more",
		"--upstream UP --log-format xml":               "json or text",
		"--upstream UP --unsupported ignore":           "not a policy",
		"--upstream UP --upstream UP":                  "two upstreams",
		"--upstream UP --upstream 127.0.0.1:1":         "give it an alias",
		"--upstream UP/app:1":                          "REGISTRY[/PREFIX]",
		"--upstream user@UP":                           "REGISTRY[/PREFIX]",
		"--upstream python":                            "a dot or a port",
		"--upstream http://registry.invalid":           "--plain-http registry.invalid",
		"--upstream UP --htpasswd a --allow-anonymous": "contradict",
	} {
		start(args).Exits(2, want)
	}
	c.Stdin = []byte("secret")
	start("--upstream UP --upstream b=127.0.0.1:1 --src-username u --src-password-stdin").Exits(2, "one login")
	start("--upstream UP --tls-cert none --tls-key none").Exits(1, "certificate none")
	for _, opening := range []string{"--allow-anonymous", "--htpasswd " + c.Write("users", servedLogin("ann", "a"))} {
		start("--upstream UP --listen 192.0.2.1:5000 "+opening).Exits(1, "open the store")
	}
	for content, want := range map[string]string{"": "no user", "#\nann:secret": "line 2", "ann:$apr1$x$secret": "htpasswd -B"} {
		if out := start("--upstream UP --htpasswd "+c.Write("users", []byte(content))).Exits(1, want); strings.Contains(out.Stderr, "secret") {
			t.Errorf("the error quotes the file: %s", out.Stderr)
		}
	}
	c.WithRTK("serve", "--upstream", "127.0.0.1:1", "--listen", reg.Host).Exits(1, "in use", "--listen")
}

func TestServeChoosesOnlyAmongItsUpstreams(t *testing.T) {
	t.Parallel()
	c, first, base := clitest.ServedApp(t)
	second, stranger, other := kit.Serve(t, &kit.Registry{}), kit.Serve(t, &kit.Registry{}), servedRevision("other")
	second.Put("team/app:1", other)
	s := c.Serve("http://"+first.Host+"/", "--upstream", "two.example="+second.Host+"/team")

	for path, want := range map[string]kit.Content{"app/manifests/1": base, "two.example/app/manifests/1": other, "app/manifests/1?ns=two.example": other} {
		if got := s.Get("/v2/"+path, "X-Forwarded-Host", stranger.Host).Digest(); got != want.Digest.String() {
			t.Errorf("%s is %s, want %s", path, got, want.Digest)
		}
	}
	s.Pull("two.example/app", "1"+clitest.TwinSuffix)
	s.Get("/v2/app/manifests/1?ns="+stranger.Host).Refuses(404, "NAME_UNKNOWN")
	s.Get("/v2/"+stranger.Host+"/app/manifests/1").Refuses(400, "NAME_INVALID")
	s.Get("/v2/team/app/manifests/1?ns=" + second.Host).Digest()
	single := c.Serve(first.Host)
	single.Get("/v2/app/manifests/1?ns="+stranger.Host).Refuses(404, "NAME_UNKNOWN", "--upstream "+stranger.Host+"="+first.Host)
	single.Get("/v2/app/manifests/1?ns=" + strings.TrimPrefix(single.URL, "http://")).Digest()
	if asked := stranger.Requests(); len(asked) > 0 {
		t.Errorf("a request chose a host: %q", asked)
	}
}

func TestServeKeepsRepositoriesApart(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	reg.Put("other:1", servedRevision("other"))
	open := c.Serve(reg.Host)
	twin := open.Pull("app", "1"+clitest.TwinSuffix)
	open.Pull("other", "1")
	closed := c.Serve(reg.Host, "--allow", "other") // with the same store

	for digest := range twin.Blobs {
		open.Get("/v2/other/blobs/"+digest.String()).Refuses(404, "BLOB_UNKNOWN")
		open.Do("HEAD", "/v2/other/blobs/"+digest.String()).Is(404)
		open.Get("/v2/other/manifests/"+digest.String()).Refuses(404, "MANIFEST_UNKNOWN")
		closed.Get("/v2/app/blobs/"+digest.String()).Refuses(403, "DENIED")
	}
	reg.Requests()
	for _, path := range []string{clitest.ServedTwin, "/v2/app/tags/list", "/v2/other/sub/tags/list", "/v2/others/tags/list"} {
		closed.Get(path).Refuses(403, "DENIED", "--allow")
	}
	if asked := reg.Requests(); len(asked) > 0 {
		t.Errorf("upstream was asked %q", asked)
	}
	closed.Pull("other", "1"+clitest.TwinSuffix)
}

func servedLogin(user, password string) []byte {
	return fmt.Appendf(nil, "%s:%s\n", user, kit.Must(bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)))
}

func servedAs(login string) []string {
	return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(login))}
}

func TestServeAdmitsOnlyItsUsers(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if got := req.Header.Get("Authorization"); got != "" {
			t.Errorf("upstream got a client's login: %s", got)
		}
		next.ServeHTTP(w, req)
	})
	s := c.Serve(reg.Host, "--htpasswd", c.Write("users", append(servedLogin("ann", "ann:secret"), servedLogin("bob", "bob-secret")...)))

	s.Get("/healthz").Is(200)
	for _, path := range []string{"/v2/", clitest.ServedTwin, "/v2/app/tags/list", "/metrics"} {
		s.Get(path, servedAs("ann:ann:secret")...).Is(200)
		for _, login := range [][]string{nil, servedAs("ann:"), servedAs("ann:bob-secret"), servedAs("eve:bob-secret"), {"Authorization", "Bearer x"}} {
			if r := s.Get(path, login...).Refuses(401, "UNAUTHORIZED"); !strings.HasPrefix(r.Header.Get("WWW-Authenticate"), "Basic ") {
				t.Errorf("no challenge in %v", r.Header)
			}
		}
	}
	c.Write("users", servedLogin("bob", "bob-secret"))
	s.Get("/v2/", servedAs("ann:ann:secret")...).Is(401)
	s.Get("/v2/", servedAs("bob:bob-secret")...).Is(200)
	c.Write("users", []byte("a broken edit"))
	s.Get("/v2/", servedAs("bob:bob-secret")...).Is(500)
	if log := s.Log.String(); strings.Contains(log, "secret") || !strings.Contains(log, `"user":"ann"`) {
		t.Errorf("the log must name users, and no password:\n%s", log)
	}
}

func TestServeKeepsUpstreamsLoginToItself(t *testing.T) {
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{Username: "robot", Password: "secret-password", Realm: "/token"})
	reg.Put("app:1", kit.Image{}.Build())
	c.Serve(reg.Host).Get(clitest.ServedTwin).Refuses(403, "DENIED")
	t.Setenv("RTK_INJECT_SRC_PASSWORD", reg.Password)
	s := c.Serve(reg.Host, "--src-username", "robot", "--verbose")
	layer := "/v2/app/blobs/" + s.Pull("app", "1"+clitest.TwinSuffix).Manifest().Layers[0].Digest.String()

	for _, status := range []int{200, 400, 401, 403, 404} {
		reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			echo := req.Header.Get("Authorization") + " " + reg.Password
			if w.Header().Set("Set-Cookie", echo); status == http.StatusOK {
				next.ServeHTTP(w, req)
				return
			}
			w.WriteHeader(status)
			_, _ = w.Write(kit.JSON(kit.Object{"errors": []kit.Object{{"code": "DENIED", "message": echo}}}))
		})
		for _, path := range []string{layer, "/v2/app/manifests/2", "/v2/none/tags/list"} {
			if r := s.Get(path); strings.Contains(fmt.Sprint(r.Header, string(r.Data), s.Log), "secret-") || r.StatusCode == http.StatusUnauthorized {
				t.Errorf("upstream's %d became %s, %v and %s\n%s", status, r.Status, r.Header, r.Data, s.Log)
			}
		}
	}
}

// servedCertificate writes tls.crt and tls.key, and returns a client that trusts only them.
func servedCertificate(c *clitest.CLI) *http.Client {
	key := kit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: kit.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	c.Write("tls.crt", cert)
	c.Write("tls.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: kit.Must(x509.MarshalPKCS8PrivateKey(key))}))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
}

func TestServeSpeaksTLSAndTakesARenewedCertificate(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	client := servedCertificate(c)
	s := c.Serve(reg.Host, "--tls-cert", c.Path("tls.crt"), "--tls-key", c.Path("tls.key"))
	s.Client = client

	c.Write("tls.key", []byte("half-way through a renewal"))
	s.Pull("app", "1"+clitest.TwinSuffix)
	client.CloseIdleConnections()

	s.Client = servedCertificate(c)
	if r := s.Get("/v2/").Is(200); r.TLS == nil || r.ProtoMajor != 2 {
		t.Errorf("%s answered with %s", s.URL, r.Proto)
	}
}
