package cli_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

const secret = "secret-password"

func lockedRegistry(t *testing.T, realm string) *kit.Server {
	reg := kit.Serve(t, &kit.Registry{Username: "ci", Password: secret, Realm: realm})
	reg.Put("team/app:1", kit.Image{}.Build())
	return reg
}

func authFile(pairs ...string) string {
	auths := kit.Object{}
	for i := 0; i < len(pairs); i += 2 {
		auths[pairs[i]] = kit.Object{"auth": base64.StdEncoding.EncodeToString([]byte("ci:" + pairs[i+1]))}
	}
	return string(kit.JSON(kit.Object{"auths": auths}))
}

// leaksNothing looks for a login or a token in the output and the cache.
func leaksNothing(c *clitest.CLI, out clitest.Outcome) {
	c.T.Helper()
	all := []byte(out.Stdout + out.Stderr)
	_ = filepath.WalkDir(c.Cache, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		all = append(all, data...)
		return nil
	})
	if bytes.Contains(all, []byte("secret-")) || bytes.Contains(all, []byte(base64.StdEncoding.EncodeToString([]byte("ci:secret")))) {
		c.T.Errorf("a secret is in the cache or the output:\n%s", out.Stderr)
	}
}

func TestLoginsAsUsersHaveThem(t *testing.T) {
	t.Parallel()
	const helper = "#!/bin/sh\n[ \"$1 $(cat)\" = 'get HOST' ] && echo '{\"Username\":\"USER\",\"Secret\":\"" + secret + "\"}'\n"
	type files = map[string]string
	good, wrong := authFile("HOST", secret), authFile("HOST", "secret-but-wrong")
	for name, tc := range map[string]struct {
		files files
		env   []string
	}{
		"Docker's config":                  {files{".docker/config.json": good}, nil},
		"a URL as its key":                 {files{".docker/config.json": authFile("https://HOST/v1/", secret)}, nil},
		"saved on Windows":                 {files{".docker/config.json": "\ufeff" + good + "\r\n"}, nil},
		"DOCKER_CONFIG":                    {files{"d/config.json": good, ".docker/config.json": wrong}, []string{"DOCKER_CONFIG=d"}},
		"Podman behind Docker":             {files{".docker/config.json": "{}", "containers/auth.json": good}, nil},
		"Podman behind a bad file":         {files{".docker/config.json": "{", ".config/containers/auth.json": good}, nil},
		"the longest path":                 {files{"containers/auth.json": authFile("HOST", "no", "HOST/team", secret, "HOST/team/other", "no", "HOST/te", "no")}, nil},
		"REGISTRY_AUTH_FILE":               {files{"a.json": good, ".docker/config.json": wrong}, []string{"REGISTRY_AUTH_FILE=a.json"}},
		"DOCKER_AUTH_CONFIG":               {nil, []string{"DOCKER_AUTH_CONFIG=" + good}},
		"credHelpers":                      {files{".docker/config.json": `{"credHelpers":{"HOST":"x"},"credsStore":"missing"}`, "docker-credential-x": strings.Replace(helper, "USER", "ci", 1)}, nil},
		"an identity token":                {files{".docker/config.json": `{"auths":{"HOST":{}},"credsStore":"x"}`, "docker-credential-x": strings.Replace(helper, "USER", "<token>", 1)}, nil},
		"credential-helpers":               {files{".config/containers/registries.conf": "\ufeffcredential-helpers = [\r\n 'x', # ours\r\n]\r\n", "docker-credential-x": strings.Replace(helper, "USER", "ci", 1)}, nil},
		"a drop-in of registries.conf":     {files{".config/containers/registries.conf": `credential-helpers = ["missing"]`, ".config/containers/registries.conf.d/1.conf": `credential-helpers = ["x"]`, "docker-credential-x": strings.Replace(helper, "USER", "ci", 1)}, nil},
		"a broken registries.conf":         {files{".config/containers/registries.conf": "[", "containers/auth.json": good}, nil},
		".dockercfg":                       {files{".dockercfg": good[len(`{"auths":`) : len(good)-1]}, nil},
		"only the destination's variables": {nil, []string{"RTK_INJECT_DST_USERNAME=ci", "RTK_INJECT_DST_PASSWORD=" + secret}},
		"only the source's variables":      {files{".docker/config.json": wrong}, []string{"RTK_INJECT_SRC_USERNAME=ci", "RTK_INJECT_SRC_PASSWORD=" + secret}},
		"a missing helper, skipped":        {files{".docker/config.json": `{"credsStore":"missing"}`, "containers/auth.json": good}, nil},
		"variables": {files{".docker/config.json": wrong}, []string{
			"RTK_INJECT_SRC_USERNAME=ci", "RTK_INJECT_SRC_PASSWORD=" + secret, "RTK_INJECT_DST_USERNAME=ci", "RTK_INJECT_DST_PASSWORD=" + secret,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c, reg := clitest.New(t), lockedRegistry(t, "/token")
			env := []string{"HOME=" + c.Dir, "XDG_RUNTIME_DIR=" + c.Dir, "PATH=" + c.Dir + ":" + os.Getenv("PATH")}
			for _, entry := range tc.env {
				env = append(env, strings.ReplaceAll(entry, "HOST", reg.Host))
			}
			for name, content := range tc.files {
				clitest.Same(t, name, os.Chmod(c.Write(name, []byte(strings.ReplaceAll(content, "HOST", reg.Host))), 0o755), nil)
			}
			leaksNothing(c, c.AddWithEnv(env, "-v", reg.Ref("team/app:1")).OK())
		})
	}
}

func TestADenialSaysSideLoginAndRemedy(t *testing.T) {
	t.Parallel()
	for _, realm := range []string{"", "/token"} {
		c, src, dst := clitest.New(t), lockedRegistry(t, realm), lockedRegistry(t, realm)
		add := func(config string) clitest.Outcome {
			out := c.AddWithEnv([]string{"REGISTRY_AUTH_FILE=" + c.Write("auth.json", []byte(config))}, "-v", src.Ref("team/app:1"), dst.Ref("app"))
			leaksNothing(c, out)
			return out
		}
		add(`{"credsStore":"missing"}`).Exits(1, "to the source "+src.Ref("team/app"), "anonymous", "docker-credential-missing", "docker login "+src.Host)
		add(authFile(src.Host+"/other", secret)).Exits(1, "to the source", "anonymous")
		add(authFile(src.Host, secret, dst.Host, "secret-but-wrong")).Exits(1, "to the destination", "401", "the entry "+dst.Host+" in "+c.Path("auth.json"), "may push")

		c.Stdin = []byte(secret + "\r\n" + secret + "\n")
		c.Add("--src-username", "ci", "--src-password-stdin", "--dst-username", "ci", "--dst-password-stdin", src.Ref("team/app:1"), dst.Ref("app")).OK()
	}
}

func TestAPublicImageNeedsNoHelper(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{Realm: "/token", AnonymousPull: true})
	reg.Put("app:1", kit.Image{}.Build())
	env := []string{`DOCKER_AUTH_CONFIG={"credsStore":"missing"}`}
	c.AddWithEnv(env, reg.Ref("app:1"), "oci:out").OK()
	c.AddWithEnv(env, reg.Ref("app:1"), "--dry-run").OK("planned")
}

func TestSecretsStayWithTheirHost(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), lockedRegistry(t, "")
	c.Stdin = []byte(secret)
	login := []string{"-v", "--src-username", "ci", "--src-password-stdin", reg.Ref("team/app:1")}

	// Blobs come from a store on another host, by a signed URL.
	var redirected atomic.Int32
	storage := kit.Serve(t, &kit.Registry{})
	storage.Put("team/app:1", reg.Get("team/app:1"))
	storage.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		redirected.Add(1)
		clitest.Same(t, "Authorization at the blob store", req.Header.Get("Authorization"), "")
		next.ServeHTTP(w, req)
	})
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.Contains(req.URL.Path, "/blobs/") {
			http.Redirect(w, req, "http://"+storage.Host+req.URL.Path+"?signature=secret-signature", http.StatusTemporaryRedirect)
			return
		}
		next.ServeHTTP(w, req)
	})
	leaksNothing(c, c.Add(append(login, "oci:"+c.Path("out"))...).OK())
	clitest.Same(t, "blobs from the store", redirected.Load(), 2)

	// The source's login is not the destination's, and an echo is not printed.
	c.Add(append(login, lockedRegistry(t, "").Ref("app"))...).Exits(1, "to the destination", "anonymous")
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method != http.MethodGet {
			next.ServeHTTP(w, req)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"errors":[{"code":"ECHO","message":"%s %s"}]}`, req.Header.Get("Authorization"), secret)
	})
	c.Cache = t.TempDir()
	leaksNothing(c, c.Add(append(login, "oci:"+c.Path("other"))...).Exits(1, "ECHO"))
}

// The alert that says why may be lost in a reset, or swallowed by HTTP/2.
func TestClientCertificateIsSuggestedWithoutAnAlert(t *testing.T) {
	t.Parallel()
	c, cert := clitest.New(t), kit.NewCert()
	server := kit.Unstarted(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert.TLS}, ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	host := server.Listener.Addr().String()
	c.Add("--ca-file", c.Write("ca.pem", cert.PEM), host+"/app:1").Exits(1, "client certificate", "certs.d/"+host)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	serve := func(cert kit.Cert, clients *x509.CertPool) string {
		reg := &kit.Registry{}
		reg.Put("app:1", kit.Image{}.Build())
		server := kit.Unstarted(t, reg)
		server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{cert.TLS}, ClientCAs: clients}
		if clients != nil {
			server.TLS.ClientAuth = tls.RequireAndVerifyClientCert
		}
		server.StartTLS()
		return server.Listener.Addr().String()
	}
	c, certA, certB, client := clitest.New(t), kit.NewCert(), kit.NewCert(), kit.NewCert()
	a, b := serve(certA, nil), serve(certB, nil)
	caA, caB := c.Write("a.pem", certA.PEM), c.Write("b.pem", certB.PEM)
	add := func(flags ...string) clitest.Outcome { return c.Add(append(flags, a+"/app:1", b+"/copy")...) }

	add().Exits(1, "certificate", "--ca-file", "--insecure-tls "+a)
	add("--insecure-tls", a).Exits(1, "--insecure-tls "+b)
	add("--plain-http", a, "--insecure-tls", b).Exits(1, "400")
	add("--ca-file", caA, "--insecure-tls", b).OK()
	add("--ca-file", c.Write("empty.pem", nil)).Exits(1, "holds no certificate")
	c.AddWithEnv([]string{"SSL_CERT_FILE=" + caA, "RTK_INJECT_CA_FILE=" + caB}, a+"/app:1", b+"/copy").OK()

	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(client.PEM)
	strict := serve(certA, clients)
	c.Add("--ca-file", caA, strict+"/app:1").Exits(1, "client certificate")
	for _, dir := range []string{".config/containers", ".docker"} {
		c := clitest.New(t)
		for name, data := range map[string][]byte{"ca.crt": certA.PEM, "client.cert": client.PEM, "client.key": client.KeyPEM} {
			c.Write(filepath.Join(dir, "certs.d", strict, name), data)
		}
		c.AddWithEnv([]string{"HOME=" + c.Dir}, strict+"/app:1").OK()
	}
}

func TestATokenServiceIsTrustedByItsRegistrysCA(t *testing.T) {
	t.Parallel()
	c, cert, reg := clitest.New(t), kit.NewCert(), &kit.Registry{AnonymousPull: true}
	reg.Put("app:1", kit.Image{}.Build())
	listen := func(h http.Handler) string {
		server := kit.Unstarted(t, h)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{cert.TLS}}
		server.StartTLS()
		return server.Listener.Addr().String()
	}
	tokens := listen(reg)
	reg.Realm = "https://" + tokens + "/token"
	host := listen(reg)
	c.Write(filepath.Join(".docker/certs.d", host, "ca.crt"), cert.PEM)
	env := []string{"HOME=" + c.Dir}
	c.AddWithEnv(env, host+"/app:1", "oci:out").OK()
	// That trust is lent for the registry's sake alone.
	c.AddWithEnv(env, host+"/app:1", tokens+"/copy").Exits(1, "--insecure-tls "+tokens)
}

func TestARedirectsTargetGetsItsOwnLogin(t *testing.T) {
	t.Parallel()
	for _, realm := range []string{"", "/token"} {
		c, target := clitest.New(t), lockedRegistry(t, realm)
		front := kit.Serve(t, &kit.Registry{Username: "ci", Password: "secret-of-the-front"})
		front.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if _, _, loggedIn := req.BasicAuth(); !loggedIn {
				next.ServeHTTP(w, req)
				return
			}
			path := strings.Replace(req.URL.RequestURI(), "/v2/", "/v2/team/", 1)
			http.Redirect(w, req, "http://"+target.Host+path, http.StatusTemporaryRedirect)
		})
		target.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			_, password, _ := req.BasicAuth()
			clitest.Same(t, "the front's login at the target", password == front.Password, false)
			next.ServeHTTP(w, req)
		})
		add := func(logins []string, args ...string) clitest.Outcome {
			return c.AddWithEnv([]string{"DOCKER_AUTH_CONFIG=" + authFile(logins...)}, args...)
		}
		both := []string{front.Host, front.Password, target.Host, secret}
		add(both[:2], front.Ref("app:1"), "oci:out").Exits(1, "401", "docker login "+target.Host)
		add(both, front.Ref("app:1"), "oci:out").OK()
		add(both, front.Ref("app:1")).Exits(1, "401", "from "+target.Host)
		clitest.Same(t, "tags after a redirected write", target.Tags("team/app"), []string{"1"})
	}
}
