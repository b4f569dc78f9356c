package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/internal/net/credentials"
	"github.com/rtk-inject/rtk-inject/internal/net/web"
	"github.com/rtk-inject/rtk-inject/internal/serve"
	"github.com/rtk-inject/rtk-inject/verify"
)

type serveCommand struct {
	*app
	rtk     rtkFlags
	image   imageFlags
	network networkFlags
	config  serve.Config

	upstreams, allow  []string
	listen, logFormat string
	allowAnonymous    bool
}

func newServe(a *app) *cobra.Command {
	c := &serveCommand{app: a}
	cmd := &cobra.Command{
		Use:   "serve --upstream REGISTRY",
		Short: "Run a registry in which every image has a twin with rtk",
		Long: `Serve is a read-only registry in front of another. TAG-rtk<version> is the image
that add would make of upstream's TAG, built when it is first asked for. Other
tags pass through unchanged.

It prints its URL, logs to standard error, and runs until it is interrupted.`,
		Example: `  rtk-inject serve --upstream docker.io --listen 127.0.0.1:5000
  podman pull --tls-verify=false 127.0.0.1:5000/library/python:3.12-rtk0.50.0

  # For a team
  rtk-inject serve --upstream docker.io --upstream ghcr.io --listen :5000 \
    --allow 'library/*' --allow 'ghcr.io/example/**' --store /var/lib/rtk-inject \
    --tls-cert tls.crt --tls-key tls.key --htpasswd users`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// An unset variable in a script must not switch a protection off.
			for _, name := range []string{"htpasswd", "tls-cert", "tls-key", "store", "allow"} {
				if f := cmd.Flag(name); f.Changed && (f.Value.String() == "" || f.Value.String() == "[]") {
					return usagef("--%s is empty", name)
				}
			}
			return c.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&c.upstreams, "upstream", nil, "serve `[ALIAS=]REGISTRY[/PREFIX]`; repeatable, and names without an alias go to the first")
	flags.StringVar(&c.listen, "listen", "127.0.0.1:5000", "listen on `HOST:PORT`")
	flags.StringVar(&c.config.StoreDir, "store", "", "keep the twins in `DIR`, which replicas may share (default: serve in the cache folder)")
	flags.DurationVar(&c.config.TTL, "ttl", time.Minute, "ask upstream about a tag again after this long")
	flags.StringSliceVar(&c.allow, "allow", nil, "serve only repositories that match `PATTERN`, such as library/* or team/**; repeatable")
	flags.StringVar(&c.config.HtpasswdFile, "htpasswd", "", "admit only the users in `FILE`, as htpasswd -B writes it")
	flags.BoolVar(&c.allowAnonymous, "allow-anonymous", false, "admit anyone, even off loopback")
	flags.StringVar(&c.config.CertFile, "tls-cert", "", "speak TLS with the certificate chain in `FILE`")
	flags.StringVar(&c.config.KeyFile, "tls-key", "", "read the certificate's key from `FILE`")
	flags.IntVar(&c.config.MaxBuilds, "max-builds", 4, "build at most `N` twins at once")
	flags.DurationVar(&c.config.Patience, "patience", 20*time.Second, "tell a client to ask again when a build has kept it this long")
	flags.DurationVar(&c.config.IdleTimeout, "idle-timeout", time.Minute, "drop a client that neither asks nor reads for this long")
	flags.DurationVar(&c.config.ShutdownTimeout, "shutdown-timeout", 25*time.Second, "when interrupted, give requests this long to finish")
	flags.StringVar(&c.logFormat, "log-format", "json", "log in `FORMAT`: json or text")
	withVariables(flags, "tls-cert", "tls-key", "patience", "idle-timeout", "shutdown-timeout")
	c.image.register(flags)
	c.rtk.register(flags)
	c.network.register(flags)
	c.network.src.register(flags, "src", "upstream")
	return cmd
}

func (c *serveCommand) run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	address, err := c.address()
	if err != nil {
		return err
	}
	if err := c.configure(ctx); err != nil {
		return err
	}
	hosts := c.config.Upstreams.Hosts()
	if slices.Contains(hosts, address.String()) || slices.Contains(hosts, fmt.Sprint("localhost:", address.Port)) && address.IP.Equal(net.IPv4(127, 0, 0, 1)) {
		return usagef("the registry at %s would be its own upstream; choose another port with --listen", address)
	}
	server, err := serve.New(c.config)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()

	url := "https://" + listener.Addr().String()
	if c.config.CertFile == "" {
		if url = "http://" + listener.Addr().String(); c.config.HtpasswdFile != "" && !address.IP.IsLoopback() {
			c.config.Log.Warn("passwords will cross the network in the clear; pass --tls-cert and --tls-key, unless a proxy in front has TLS")
		}
	}
	c.config.Log.Info("listening", "url", url, "upstreams", hosts, "store", c.config.StoreDir)
	fmt.Fprintln(c.stdout, url)
	if err := server.Serve(ctx, listener); err != nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return err // an interrupt is how a server is meant to end
	}
	return context.Cause(ctx)
}

func (c *serveCommand) check() error {
	switch config := c.config; {
	case (config.CertFile == "") != (config.KeyFile == ""):
		return usagef("--tls-cert and --tls-key go together")
	case config.HtpasswdFile != "" && c.allowAnonymous:
		return usagef("--htpasswd and --allow-anonymous contradict each other; pass one")
	case config.MaxBuilds < 1 || config.Patience <= 0 || config.IdleTimeout <= 0:
		return usagef("--max-builds, --patience and --idle-timeout must be above zero")
	case config.TTL < 0 || config.ShutdownTimeout < 0:
		return usagef("--ttl and --shutdown-timeout cannot be negative")
	case c.logFormat != "json" && c.logFormat != "text":
		return usagef("--log-format is json or text, not %q", c.logFormat)
	case config.StoreDir == "" && c.cacheDir == "":
		return usagef("there is no cache folder to keep the twins in; name a folder with --store")
	}
	return nil
}

// address judges what will really be bound, whatever it is called.
func (c *serveCommand) address() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", c.listen)
	if err != nil || c.listen == "" {
		return nil, usagef("--listen takes HOST:PORT, such as 127.0.0.1:5000, not %q", c.listen)
	}
	if !address.IP.IsLoopback() && c.config.HtpasswdFile == "" && !c.allowAnonymous {
		return nil, usagef("%s is not on loopback, so anyone who reaches it could pull whatever this machine's logins can\nrequire a login with --htpasswd FILE, or accept that with --allow-anonymous", c.listen)
	}
	return address, nil
}

// configure fills in what of the config is not a flag's plain value.
func (c *serveCommand) configure(ctx context.Context) error {
	config := &c.config
	network, err := c.network.options(ctx, c.app)
	if err != nil {
		return err
	}
	config.Log, config.CacheMaxSize, config.UpstreamTimeout = c.logger(), int64(c.cacheMaxSize), network.StallTimeout/2
	if config.StoreDir == "" {
		config.StoreDir = filepath.Join(c.cacheDir, "serve")
	}
	transport, err := web.New(web.Options{
		CAFiles: network.CAFiles, InsecureTLS: network.InsecureTLS, PlainHTTP: network.PlainHTTP,
		StallTimeout: network.StallTimeout, Log: config.Log, HTTP1: true,
	})
	if err != nil {
		return err
	}
	login := credentials.Login{AuthConfig: network.SourceLogin}
	if login.Username != "" {
		login.Origin = "--src-username and its password"
	}
	if config.Upstreams, err = serve.NewUpstreams(c.upstreams, c.allow, transport, login); err != nil {
		return usageError{err}
	}
	if config.Releases, err = c.releases(&http.Client{Transport: transport}); err != nil {
		return err
	}
	config.Image, err = c.image.options(c.app)
	return err
}

// releases returns the rtk that the flags name, and then every other pinned
// one, unless --rtk-file without --rtk-url says to download nothing.
func (c *serveCommand) releases(client *http.Client) ([]*verify.Release, error) {
	opts := c.rtk.Options
	opts.CacheDir, opts.Client = c.cacheDir, client
	named, err := verify.Open(opts)
	releases := []*verify.Release{named}
	if err != nil || len(opts.Files) > 0 && opts.BaseURL == "" {
		return releases, err
	}
	for _, pin := range verify.Pins() {
		if slices.ContainsFunc(releases, func(r *verify.Release) bool { return r.Version() == pin.Version }) {
			continue
		}
		release, err := verify.Open(verify.Options{Version: pin.Version, BaseURL: opts.BaseURL, CacheDir: opts.CacheDir, Client: client})
		if err != nil {
			return nil, err
		}
		releases = append(releases, release)
	}
	return releases, nil
}

func (c *serveCommand) logger() *slog.Logger {
	opts := &slog.HandlerOptions{}
	if c.console.verbose {
		opts.Level = slog.LevelDebug
	} else if c.console.quiet {
		opts.Level = slog.LevelError
	}
	if c.logFormat == "text" {
		return slog.New(slog.NewTextHandler(c.console.out, opts))
	}
	return slog.New(slog.NewJSONHandler(c.console.out, opts))
}
