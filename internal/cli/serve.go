package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/serve"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

type serveCommand struct {
	*app
	rtk       rtkFlags
	image     imageFlags
	network   networkFlags
	config    serve.Config
	logFormat string
}

func newServe(a *app) *cobra.Command {
	c := &serveCommand{app: a}
	cmd := &cobra.Command{
		Use:   "serve --upstream REGISTRY",
		Short: "Run a registry in which every image has a twin with rtk",
		Long: `Serve runs a read-only registry in front of another registry, its upstream. Pulling
TAG-rtk<version> gives upstream's TAG with rtk added, exactly as add would make it.
That twin is built on the first pull. Other tags are passed through unchanged,
unless --same-tag is given.

It pulls from upstream with your logins. So it serves only you and root, unless
--htpasswd or --allow-anonymous admits others.

It prints its URL, logs to standard error, and runs until it is interrupted.`,
		Example: `  rtk-inject serve --upstream docker.io --listen 127.0.0.1:5000
  podman pull --tls-verify=false 127.0.0.1:5000/library/python:3.12-rtk0.50.0

  # For a team
  rtk-inject serve --upstream docker.io --upstream ghcr.io --listen :5000 \
    --allow 'library/*' --allow 'ghcr.io/example/**' --store /var/lib/rtk-inject \
    --tls-cert tls.crt --tls-key tls.key --htpasswd users`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// An empty value, as from an unset variable in a script, must not switch a protection off.
			for _, name := range []string{"htpasswd", "tls-cert", "tls-key", "store", "allow", "allow-host"} {
				if f := cmd.Flag(name); f.Changed && (f.Value.String() == "" || f.Value.String() == "[]") {
					return usagef("--%s is empty", name)
				}
			}
			return c.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&c.config.Upstreams, "upstream", nil, "serve the images of `[ALIAS=]REGISTRY[/PREFIX]`; repeatable, and the first is the default")
	flags.StringVar(&c.config.Address, "listen", "127.0.0.1:5000", "listen on `HOST:PORT`")
	flags.StringVar(&c.config.StoreDir, "store", "", "keep the twins in `DIR`, which replicas may share (default: serve in the cache folder)")
	flags.DurationVar(&c.config.StoreMaxAge, "store-max-age", 0, "remove from the store what was not used for this long, such as 720h (default: keep all)")
	flags.BoolVar(&c.config.SameTag, "same-tag", false, "serve the twin under the plain tag too, for use as a runtime's registry mirror")
	flags.DurationVar(&c.config.TTL, "ttl", time.Minute, "ask upstream about a tag again after this long")
	flags.StringSliceVar(&c.config.Allow, "allow", nil, "serve only repositories that match `PATTERN`, such as library/* or team/**; repeatable")
	flags.StringVar(&c.config.HtpasswdFile, "htpasswd", "", "admit only the users in `FILE`, as htpasswd -B writes it")
	flags.BoolVar(&c.config.AllowAnonymous, "allow-anonymous", false, "admit anyone who can connect, to pull with your logins")
	flags.StringSliceVar(&c.config.AllowHosts, "allow-host", nil, "answer requests for the host `NAME`, besides localhost and IP addresses; repeatable")
	flags.StringVar(&c.config.CertFile, "tls-cert", "", "serve HTTPS with the certificate chain in `FILE`")
	flags.StringVar(&c.config.KeyFile, "tls-key", "", "read the certificate's key from `FILE`")
	flags.IntVar(&c.config.MaxBuilds, "max-builds", 4, "build at most `N` twins at once")
	flags.DurationVar(&c.config.Patience, "patience", 20*time.Second, "answer 429 (try again) to a client that has waited this long for a build")
	flags.DurationVar(&c.config.IdleTimeout, "idle-timeout", time.Minute, "disconnect a client that sends and reads nothing for this long")
	flags.DurationVar(&c.config.ShutdownTimeout, "shutdown-timeout", 25*time.Second, "when interrupted, give requests this long to finish")
	flags.StringVar(&c.logFormat, "log-format", "json", "log in `FORMAT`: json or text")
	withVariables(flags, "tls-cert", "tls-key", "patience", "idle-timeout", "shutdown-timeout")
	c.image.register(flags)
	(*cacheRef)(&c.config.CacheRef).register(flags)
	c.rtk.register(flags)
	c.network.register(flags)
	c.network.src.register(flags, "src", "upstream")
	return cmd
}

func (c *serveCommand) run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	if err := c.configure(ctx); err != nil {
		return err
	}
	server, err := serve.Listen(ctx, c.config)
	if err != nil {
		return err
	}
	fmt.Fprintln(c.stdout, server.URL)
	if err := server.Serve(ctx); err != nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return err // an interrupt is how a server is meant to end
	}
	return context.Cause(ctx)
}

func (c *serveCommand) check() error {
	switch config := c.config; {
	case (config.CertFile == "") != (config.KeyFile == ""):
		return usagef("--tls-cert and --tls-key go together")
	case config.HtpasswdFile != "" && config.AllowAnonymous:
		return usagef("--htpasswd and --allow-anonymous contradict each other; pass one")
	case config.MaxBuilds < 1 || config.Patience <= 0 || config.IdleTimeout <= 0:
		return usagef("--max-builds, --patience and --idle-timeout must be above zero")
	case config.TTL < 0 || config.ShutdownTimeout < 0:
		return usagef("--ttl and --shutdown-timeout cannot be negative")
	case config.StoreMaxAge != 0 && config.StoreMaxAge < serve.MinStoreAge:
		return usagef("--store-max-age must be 1h or more, so that nothing is removed during a pull")
	case slices.ContainsFunc(config.AllowHosts, func(name string) bool { return name == "" || strings.ContainsAny(name, "/*@ ") }):
		return usagef("--allow-host takes a host name, such as registry.example.com")
	case c.logFormat != "json" && c.logFormat != "text":
		return usagef("--log-format is json or text, not %q", c.logFormat)
	case config.StoreDir == "" && c.cacheDir == "":
		return usagef("there is no cache folder to keep the twins in; name a folder with --store")
	}
	return nil
}

// configure fills in the fields of the config that are not set directly by a flag.
func (c *serveCommand) configure(ctx context.Context) error {
	config := &c.config
	network, err := c.network.options(ctx, c.app)
	if err != nil {
		return err
	}
	config.Log, config.Explain = c.logger(), withHints
	config.CacheMaxSize, config.UpstreamTimeout = int64(c.cacheMaxSize), network.StallTimeout/2
	if config.StoreDir == "" {
		// A store's folders are normally open to their group, so that replicas can share them.
		// The default store is made private, because it holds manifests and configs that were
		// pulled with the user's logins.
		config.StoreDir = filepath.Join(c.cacheDir, "serve")
		_ = os.MkdirAll(config.StoreDir, 0o700) // if this fails, opening the store fails too and says why
	}
	network.Log, network.Progress, network.HTTP1 = config.Log, nil, true
	if config.Client, err = store.NewClient(network); err != nil {
		return err
	}
	config.RTK = c.rtk.options(c.app, config.Client)
	config.RTK.Progress = nil
	config.Image, err = c.image.options(c.app)
	return err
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
	opts.ReplaceAttr = escapeAttr
	return slog.New(slog.NewJSONHandler(c.console.out, opts))
}

// escapeAttr escapes the control characters in a value of the JSON log, where some
// would otherwise be written as they are. The text format quotes them by itself.
func escapeAttr(_ []string, attr slog.Attr) slog.Attr {
	switch value := attr.Value.Any().(type) {
	case string:
		return slog.String(attr.Key, text.Escape(value))
	case error:
		return slog.String(attr.Key, text.Line(value))
	}
	return attr
}
