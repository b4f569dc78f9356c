//go:build e2e

package add

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const password = "correct-horse"

func withBase(t *testing.T) *rig.Shell {
	sh := rig.NewShell(t)
	kit.WriteLayout(sh.Path("images"), kit.Image{Layers: [][]kit.File{busybox(t)}}.Build().Named("1"))
	return sh
}

func tlsSettings(sh *rig.Shell, cert kit.Cert) []string {
	return []string{"REGISTRY_HTTP_TLS_CERTIFICATE=" + sh.Write("certs/ca.crt", string(cert.PEM)), "REGISTRY_HTTP_TLS_KEY=" + sh.Write("key.pem", string(cert.KeyPEM))}
}

// exerciseLogin goes from an untrusted registry to a twin in a second repository.
func exerciseLogin(t *testing.T, sh *rig.Shell, host string) {
	t.Helper()
	fails := func(phrase string, args ...string) {
		t.Helper()
		r := sh.Try("rtk-inject", append([]string{"add", "-v", host + "/app:1"}, args...)...)
		if r.Code != 1 || !strings.Contains(r.Stderr, phrase) {
			t.Errorf("want %q, got %+v", phrase, r)
		}
	}
	fails("--ca-file")
	fails("anonymous access", "--ca-file", "certs/ca.crt")

	sh.Stdin = strings.NewReader(password)
	sh.Run("skopeo", "login", "--cert-dir", "certs", "--username", "ci", "--password-stdin", host)
	sh.Run("skopeo", "copy", "--quiet", "--dest-cert-dir", "certs", "oci:images:1", "docker://"+host+"/app:1")
	r := sh.Try("rtk-inject", "add", "-v", "--ca-file", "certs/ca.crt", host+"/app:1", host+"/other")
	if r.Code != 0 || strings.Contains(r.Stderr, password) {
		t.Fatalf("with skopeo's login: %+v", r)
	}
	if !strings.Contains(r.Stderr, "POST https://"+host+"/v2/other/blobs/uploads/: 201") {
		t.Errorf("the base layer was not mounted:\n%s", r.Stderr)
	}
	sh.Run("skopeo", "copy", "--quiet", "--src-cert-dir", "certs", "docker://"+strings.Replace(strings.TrimSpace(r.Stdout), ":1-rtk0.50.0", "", 1), "dir:pulled")
}

func TestTLSAndHtpasswd(t *testing.T) {
	sh := withBase(t)
	sh.Run("htpasswd", "-Bbc", "htpasswd", "ci", password)
	host := sh.Registry(append(tlsSettings(sh, kit.NewCert()), "REGISTRY_AUTH_HTPASSWD_REALM=e2e", "REGISTRY_AUTH_HTPASSWD_PATH="+sh.Path("htpasswd"))...)
	exerciseLogin(t, sh, host)
}

func TestTokenAuth(t *testing.T) {
	sh, cert := withBase(t), kit.NewCert()
	tokens := kit.Unstarted(t, tokenService(cert))
	tokens.TLS = &tls.Config{Certificates: []tls.Certificate{cert.TLS}}
	tokens.StartTLS()
	host := sh.Registry(append(tlsSettings(sh, cert), "REGISTRY_AUTH_TOKEN_REALM="+tokens.URL, "REGISTRY_AUTH_TOKEN_SERVICE=e2e",
		"REGISTRY_AUTH_TOKEN_ISSUER=e2e", "REGISTRY_AUTH_TOKEN_ROOTCERTBUNDLE="+sh.Path("certs/ca.crt"))...)
	exerciseLogin(t, sh, host)
}

// tokenService signs the JWTs that docker-registry takes: all that is asked
// for with the login, and nothing without.
func tokenService(cert kit.Cert) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		access := []kit.Object{}
		if _, given, _ := req.BasicAuth(); given == password {
			for scope := range strings.FieldsSeq(strings.Join(req.URL.Query()["scope"], " ")) {
				parts := strings.Split(scope, ":")
				access = append(access, kit.Object{"type": parts[0], "name": parts[1], "actions": strings.Split(parts[2], ",")})
			}
		}
		encode, now := base64.RawURLEncoding.EncodeToString, time.Now().Unix()
		signed := encode(kit.JSON(kit.Object{"typ": "JWT", "alg": "ES256", "x5c": cert.TLS.Certificate})) + "." +
			encode(kit.JSON(kit.Object{"iss": "e2e", "aud": "e2e", "sub": "ci", "nbf": now - 60, "exp": now + 300, "access": access}))
		sum := sha256.Sum256([]byte(signed))
		r, s, _ := ecdsa.Sign(rand.Reader, cert.TLS.PrivateKey.(*ecdsa.PrivateKey), sum[:])
		signature := append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
		_, _ = w.Write(kit.JSON(kit.Object{"token": signed + "." + encode(signature), "expires_in": 300}))
	}
}

func TestRegistryRestartsMidPush(t *testing.T) {
	sh, address := withBase(t), rig.FreeAddress(t)
	stop := sh.RegistryAt(address)
	// A restarted docker-registry has a new secret, and so disowns its uploads.
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	var restart sync.Once
	front := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPut {
			restart.Do(func() {
				stop()
				sh.RegistryAt(address)
			})
		}
		proxy.ServeHTTP(w, req)
	}))
	front.Start()

	r := sh.Try("rtk-inject", "add", "oci:images:1", front.Listener.Addr().String()+"/app")

	if r.Code != 0 || !strings.Contains(r.Stderr, "lost the upload") {
		t.Fatalf("%+v", r)
	}
	sh.Run("skopeo", "copy", "--quiet", "--src-tls-verify=false", "docker://"+address+"/app:1-rtk0.50.0", "dir:pulled")
}

func TestARealRegistryTakesOurChunks(t *testing.T) {
	sh := withBase(t)
	address := sh.Registry()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	front := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.ContentLength > 1<<20 { // nginx's default limit
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		proxy.ServeHTTP(w, req)
	}))
	front.Start()

	r := sh.Try("rtk-inject", "add", "-v", "oci:images:1", front.Listener.Addr().String()+"/app")

	if r.Code != 0 || !strings.Contains(r.Stderr, "PATCH") {
		t.Fatalf("%+v", r)
	}
	sh.Run("skopeo", "copy", "--quiet", "--src-tls-verify=false", "docker://"+address+"/app:1-rtk0.50.0", "dir:pulled")
}
