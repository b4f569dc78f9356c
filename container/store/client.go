package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// Options configure a Client. With the zero value, the Client uses the logins that
// Docker and Podman have stored, and requires TLS of every host except loopback.
type Options struct {
	CAFiles     []string // CA certificates to trust besides the system's
	InsecureTLS []string // hosts whose certificates are not checked
	PlainHTTP   []string // hosts to connect to without TLS
	// AllowPrivate lists hosts with a private address that a public registry may
	// redirect to for a token or a blob.
	AllowPrivate []string
	// StallTimeout is how long a connection may be silent before its request is
	// retried. The default is 30 seconds.
	StallTimeout time.Duration
	// HTTP1 turns HTTP/2 off. That saves memory when many replies are read slowly.
	HTTP1 bool

	// SourceLogin and DestinationLogin replace the stored logins. Each is sent to one
	// registry only: the first that is opened as a source, or as a destination. Opening a
	// second registry in that role is an error. If only one login is set and both roles
	// use the same registry, it is also tried when the other role is denied access.
	SourceLogin, DestinationLogin authn.AuthConfig

	// Keychain, if set, is asked for logins in place of the files of Docker and
	// Podman. It is asked again after a minute, or once its login is refused.
	Keychain authn.Keychain

	// Overwrite allows writing an archive over a file that would otherwise cause
	// ErrOccupied. If that file is a readable archive, its images are kept and only its
	// other files are lost.
	Overwrite bool

	// Stdin and Stdout are the streams of an archive whose Location is Stdio. They
	// default to those of the process.
	Stdin  io.Reader
	Stdout io.Writer

	// Log gets retries as warnings, and each request at the debug level.
	Log *slog.Logger
	// Progress, if set, is given the body of each large transfer, and returns the
	// reader to use in its place.
	Progress func(label string, size int64, body io.ReadCloser) io.ReadCloser
}

// Client opens stores, which share its connections and rate limits.
type Client struct {
	opts       Options
	registries *registry.Client
	loginHosts sync.Map // from "source" or "destination" to the registry that its login was given to
	shared     sharedState
}

// NewClient returns a Client. It reads the CA files, and makes no request.
func NewClient(opts Options) (*Client, error) {
	transport, err := transport.New(transport.Options{
		CAFiles: opts.CAFiles, InsecureTLS: opts.InsecureTLS, PlainHTTP: opts.PlainHTTP, AllowPrivate: opts.AllowPrivate,
		StallTimeout: opts.StallTimeout, Log: opts.Log, HTTP1: opts.HTTP1,
	})
	if err != nil {
		return nil, err
	}
	opts.Stdin, opts.Stdout = cmp.Or[io.Reader](opts.Stdin, os.Stdin), cmp.Or[io.Writer](opts.Stdout, os.Stdout)
	c := &Client{opts: opts, registries: &registry.Client{Transport: transport, Keychain: opts.Keychain, Progress: opts.Progress}}
	c.shared.holders.Remember = rememberedBlobs
	return c, nil
}

// HTTP returns an HTTP client for downloads from other servers. It has this Client's
// TLS settings, retries and stall timeout, and sends no login.
func (c *Client) HTTP() *http.Client { return &http.Client{Transport: c.registries.Transport} }

// AllowsPlain reports whether the Client may connect to the host without TLS.
func (c *Client) AllowsPlain(host string) bool { return c.registries.Transport.AllowsPlain(host) }

func (c *Client) warn(message string) { c.registries.Transport.Log().Warn(message) }

// Source opens a store to read from. If a layout or archive does not exist, the error is ErrNotFound.
func (c *Client) Source(ctx context.Context, ref Ref) (Store, error) {
	if ref.Kind == Registry {
		return c.openRegistry(ref, registry.Access{Side: "source"}, c.opts.SourceLogin)
	}
	var s Store
	var err error
	switch {
	case !ref.Kind.IsArchive() && isDir(ref.Location) && isDockerDir(ref.Location):
		s, err = openDockerDir(ref)
	case ref.Kind == Layout || ref.Kind == Detect && isDir(ref.Location):
		s, err = openLayout(ref, true)
	default:
		s, err = c.openArchive(ctx, ref, c.readArchive, Detect)
	}
	if _, statErr := os.Stat(ref.Location); err != nil && ref.Location != Stdio && errors.Is(statErr, fs.ErrNotExist) {
		err = fmt.Errorf("%w: no such file or folder", ErrNotFound)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", describePath(ref.Location, "standard input"), err)
	}
	return s, nil
}

// Destination opens a store to write to, and creates nothing yet. A new path with
// no kind becomes an archive if it has an archive's file extension, and otherwise a
// layout. The last argument is the format for such an archive, normally that of the
// source. If it is not an archive format, the archive is a docker-archive.
func (c *Client) Destination(ctx context.Context, ref Ref, format Kind) (Store, error) {
	if ref.Kind == Registry {
		return c.openRegistry(ref, registry.Access{Side: "destination", Push: true}, c.opts.DestinationLogin)
	}
	_, statErr := os.Stat(ref.Location)
	newLayout := statErr != nil && ref.Location != Stdio && oci.ArchiveExtension(ref.Location) == ""
	var s Store
	var err error
	looksCompressed := slices.Contains([]string{".xz", ".bz2", ".zip", ".gz", ".zst"}, filepath.Ext(ref.Location))
	if ref.Kind == Detect && newLayout && looksCompressed {
		err = errors.New("an archive's name ends in .tar, .tar.gz or .tar.zst; for a layout write oci:DIR")
	} else if ref.Kind == Layout || ref.Kind == Detect && (newLayout || isDir(ref.Location)) {
		s, err = openLayout(ref, false)
	} else {
		s, err = c.openArchive(ctx, ref, c.readTarget, format)
	}
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", describePath(ref.Location, "standard output"), err)
	}
	return s, nil
}

func (c *Client) openRegistry(ref Ref, access registry.Access, login authn.AuthConfig) (Store, error) {
	repo, err := parseRepository(ref.Location)
	if err != nil {
		return nil, fmt.Errorf("invalid repository %q: %w", text.HideLogin(ref.Location), err)
	}
	if login != (authn.AuthConfig{}) {
		if first, _ := c.loginHosts.LoadOrStore(access.Side, repo.RegistryStr()); first != repo.RegistryStr() {
			return nil, fmt.Errorf("one login cannot serve both %s and %s as the %s; store one for each with `docker login`",
				first, repo.RegistryStr(), access.Side)
		}
		access.Login = givenLogin(access.Side, login)
	} else {
		access.OtherLogin = func() registry.Login { return c.loginGivenFor(repo.RegistryStr()) }
	}
	return &repository{c.registries.Repository(repo, access), Ref{Kind: Registry, Location: qualified(repo)}, &c.shared}, nil
}

func givenLogin(side string, login authn.AuthConfig) registry.Login {
	return registry.Login{AuthConfig: login, Origin: "the " + side + " user name and password given for this run"}
}

// loginGivenFor returns the DestinationLogin or SourceLogin that is in use for the
// registry. It returns an anonymous login if neither is.
func (c *Client) loginGivenFor(host string) registry.Login {
	if inUse, _ := c.loginHosts.Load("destination"); inUse == host {
		return givenLogin("destination", c.opts.DestinationLogin)
	} else if inUse, _ := c.loginHosts.Load("source"); inUse == host {
		return givenLogin("source", c.opts.SourceLogin)
	}
	return registry.Login{}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return path != Stdio && err == nil && info.IsDir()
}

// describePath returns the path for a message, or the stream's name if the path is Stdio.
func describePath(path, stream string) string {
	if path == Stdio {
		return stream
	}
	return path
}

// Auxiliary opens a repository that is neither a source nor a destination, such as a
// cache. If it is in the registry of the destination or the source, it uses the
// login that was given for that side. Otherwise it uses the stored logins. Set push
// to ask for the right to write as well.
func (c *Client) Auxiliary(ref Ref, push bool) (Store, error) {
	repo, err := parseRepository(ref.Location)
	if err != nil {
		return nil, fmt.Errorf("invalid repository %q: %w", text.HideLogin(ref.Location), err)
	}
	if host, _ := c.loginHosts.Load("destination"); host == repo.RegistryStr() {
		return c.openRegistry(ref, registry.Access{Side: "destination", Push: push}, c.opts.DestinationLogin)
	}
	if host, _ := c.loginHosts.Load("source"); host == repo.RegistryStr() {
		return c.openRegistry(ref, registry.Access{Side: "source", Push: push}, c.opts.SourceLogin)
	}
	return c.openRegistry(ref, registry.Access{Side: "repository", Push: push}, authn.AuthConfig{})
}
