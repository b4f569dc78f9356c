package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// AllowsPlain reports whether a connection to the host may do without TLS.
func (t *Transport) AllowsPlain(host string) bool { return IsLoopback(host) || t.PrefersPlain(host) }

// PrefersPlain reports whether the user said that the host has no TLS.
func (t *Transport) PrefersPlain(host string) bool { return listed(t.opts.PlainHTTP, host) }

// IsLoopback reports whether HOST[:PORT] names this machine.
func IsLoopback(host string) bool {
	name := hostname(host)
	addr, err := netip.ParseAddr(name)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || err == nil && addr.Unmap().IsLoopback()
}

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

func listed(hosts []string, host string) bool {
	return slices.ContainsFunc(hosts, func(h string) bool {
		return strings.EqualFold(strings.TrimSuffix(h, ":443"), strings.TrimSuffix(host, ":443")) ||
			strings.EqualFold(strings.Trim(h, "[]"), hostname(host))
	})
}

// pool returns the connection pool for requests to the host on behalf of a registry.
// Each registry has its own pool, because it decides which CAs and addresses are allowed.
func (t *Transport) pool(origin, host string) (*http.Transport, error) {
	create := sync.OnceValues(func() (*http.Transport, error) { return t.newPool(origin, host) })
	pool, _ := t.host(host).pools.LoadOrStore(origin, create)
	return pool.(func() (*http.Transport, error))()
}

func (t *Transport) newPool(origin, host string) (*http.Transport, error) {
	config, err := t.tlsConfig(origin, host)
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		Proxy:                 t.opts.Proxy,
		DialContext:           t.dialer(origin, host),
		TLSClientConfig:       config,
		ForceAttemptHTTP2:     !t.opts.HTTP1,
		DisableCompression:    true, // digests are of the bytes as stored
		MaxIdleConnsPerHost:   128,  // more than the default --jobs of any command
		IdleConnTimeout:       time.Minute,
		ExpectContinueTimeout: min(time.Second, t.opts.StallTimeout/2),
		ReadBufferSize:        16 << 10,
		// Pings detect a dead HTTP/2 connection, which retries would otherwise keep reusing.
		HTTP2: &http.HTTP2Config{SendPingTimeout: t.opts.StallTimeout / 2},
	}, nil
}

// tlsConfig loads the certificates in the certs.d folders of both hosts. As in Docker,
// a registry's certificates also apply to its token service and its blob store.
func (t *Transport) tlsConfig(origin, host string) (*tls.Config, error) {
	config := &tls.Config{RootCAs: t.roots, InsecureSkipVerify: listed(t.opts.InsecureTLS, host)}
	var authorities []string
	for _, dir := range certDirs(host, origin) {
		files, _ := os.ReadDir(dir) // most do not exist, and we may have no right to read the system's
		for _, f := range files {
			file := filepath.Join(dir, f.Name())
			switch filepath.Ext(file) {
			case ".crt":
				authorities = append(authorities, file)
			case ".cert":
				pair, err := loadKeyPair(file, strings.TrimSuffix(file, ".cert")+".key")
				if err != nil {
					return nil, fmt.Errorf("load the client certificate %s: %w", file, err)
				}
				config.Certificates = append(config.Certificates, pair)
			}
		}
	}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		t.host(host).asksCert.Store(true)
		for _, pair := range config.Certificates {
			if request.SupportsCertificate(&pair) == nil {
				return &pair, nil
			}
		}
		return new(tls.Certificate), nil
	}
	var err error
	if len(authorities) > 0 {
		config.RootCAs, err = addRoots(t.roots, authorities)
	}
	return config, err
}

// maxCertificatesMiB limits a file of certificates or a key. A system's whole bundle has about 0.2 MiB.
const maxCertificatesMiB = 4

// loadKeyPair is tls.LoadX509KeyPair with a limit on the size of the files.
func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := text.ReadFile(certFile, maxCertificatesMiB)
	key, keyErr := text.ReadFile(keyFile, maxCertificatesMiB)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair([]byte(text.Decode(cert)), []byte(text.Decode(key)))
}

// certDirs lists the certs.d folders of the hosts, each with and without the default port.
func certDirs(hosts ...string) []string {
	var dirs []string
	for _, host := range slices.Compact(hosts) {
		spellings := []string{host}
		if name := strings.TrimSuffix(host, ":443"); (&url.URL{Host: name}).Port() == "" {
			spellings = []string{name, name + ":443"}
		}
		for _, parent := range configDirs() {
			for _, name := range spellings {
				dirs = append(dirs, filepath.Join(parent, "certs.d", filepath.Base(name)))
			}
		}
	}
	return dirs
}

// configDirs lists where Docker and Podman look for certs.d.
func configDirs() []string {
	dirs := []string{"/etc/containers", "/etc/docker"}
	if home, err := os.UserHomeDir(); err == nil {
		for _, dir := range []string{".docker", ".config/containers", ".config/docker"} {
			dirs = append(dirs, filepath.Join(home, dir))
		}
	}
	if config := os.Getenv("XDG_CONFIG_HOME"); config != "" {
		dirs = append(dirs, filepath.Join(config, "containers"), filepath.Join(config, "docker"))
	}
	return dirs
}

// addRoots returns a copy of the pool with the certificates in the files added. A nil
// pool stands for the system's.
func addRoots(pool *x509.CertPool, files []string) (*x509.CertPool, error) {
	if pool != nil {
		pool = pool.Clone()
	} else if pool, _ = x509.SystemCertPool(); pool == nil {
		pool = x509.NewCertPool()
	}
	for _, file := range files {
		data, err := text.ReadFile(file, maxCertificatesMiB)
		if err != nil {
			return nil, fmt.Errorf("read CA certificates: %w", err)
		}
		if cert, err := x509.ParseCertificate(data); err == nil {
			pool.AddCert(cert)
		} else if !pool.AppendCertsFromPEM([]byte(text.Decode(data))) {
			return nil, fmt.Errorf("read CA certificates: %s holds no certificate in PEM or DER form", file)
		}
	}
	return pool, nil
}
