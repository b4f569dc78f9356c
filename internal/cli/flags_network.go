package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// networkFlags holds the flags for connecting to registries and download servers: TLS
// settings, timeouts and logins.
type networkFlags struct {
	store.Options
	src, dst loginFlags
}

// register declares the TLS and timeout flags. A command that logs in to a registry must also
// call register on f.src, f.dst or both.
func (f *networkFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.CAFiles, "ca-file", nil, "also trust the CA certificates in `FILE`; repeatable")
	flags.StringSliceVar(&f.InsecureTLS, "insecure-tls", nil, "do not check the certificate of `HOST`; repeatable")
	flags.StringSliceVar(&f.PlainHTTP, "plain-http", nil, "talk to `HOST` without TLS; repeatable")
	flags.StringSliceVar(&f.AllowPrivate, "allow-private", nil,
		"let a public registry refer requests to `HOST`, although its address is private; repeatable")
	flags.DurationVar(&f.StallTimeout, "stall-timeout", transport.DefaultStallTimeout,
		"retry a request that transfers no data for this long")
	withVariables(flags, "ca-file", "insecure-tls", "plain-http", "allow-private", "stall-timeout")
}

// options validates the flags and returns them as options for a store client. Call it only
// once, because it may read a password from standard input. It is given the command's image
// arguments in order to check whether one of them needs standard input too.
func (f *networkFlags) options(ctx context.Context, a *app, images ...string) (opts store.Options, err error) {
	if slices.ContainsFunc(images, isStdio) {
		if err := f.claimStdin(a, "as from `podman save IMAGE`"); err != nil {
			return opts, err
		}
	}
	for _, host := range slices.Concat(f.InsecureTLS, f.PlainHTTP, f.AllowPrivate) {
		if host == "" || strings.ContainsAny(host, "/@* ") || strings.HasPrefix(host, "-") {
			return opts, usagef("--plain-http, --insecure-tls and --allow-private take HOST or HOST:PORT, not %q", host)
		}
	}
	if f.StallTimeout <= 0 {
		return opts, usagef("--stall-timeout must be above zero")
	}
	opts = f.Options
	opts.Stdin, opts.Stdout, opts.Log, opts.Progress = a.stdin, a.stdout, slog.New(a.console), a.console.progress
	srcInput, dstInput, err := f.readPasswords(ctx, a.stdin)
	if err != nil {
		return opts, err
	}
	if opts.SourceLogin, err = f.src.login(srcInput); err != nil {
		return opts, err
	}
	opts.DestinationLogin, err = f.dst.login(dstInput)
	return opts, err
}

func (f *networkFlags) client(ctx context.Context, a *app, images ...string) (*store.Client, error) {
	opts, err := f.options(ctx, a, images...)
	if err != nil {
		return nil, err
	}
	return store.NewClient(opts)
}

func isStdio(image string) bool {
	ref, err := store.ParseRef(image)
	return err == nil && ref.Location == store.Stdio
}

// claimStdin checks that an image can be read from standard input. It fails if that is a
// terminal, or if a password is to be read from it.
func (f *networkFlags) claimStdin(a *app, how string) error {
	if text.IsTerminal(a.stdin) {
		return usagef("standard input is a terminal; pipe an archive in, %s", how)
	} else if f.src.fromStdin || f.dst.fromStdin {
		return usagef("standard input cannot hold both the image and a password; " +
			"set RTK_INJECT_DST_PASSWORD or RTK_INJECT_SRC_PASSWORD")
	}
	return nil
}

// readPasswords reads the passwords for the source and the destination from standard input. If
// only one is expected, it is the whole input, because a JSON key has many lines. If both are,
// the first line is the source's and the rest is the destination's.
func (f *networkFlags) readPasswords(ctx context.Context, stdin io.Reader) (src, dst string, err error) {
	if !f.src.fromStdin && !f.dst.fromStdin {
		return "", "", nil
	}
	if text.IsTerminal(stdin) {
		return "", "", usagef("standard input is a terminal, which would show the password; pipe it in")
	}
	data, err := flight.AwaitValue(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(stdin, 1<<20)) })
	if err != nil {
		return "", "", err
	}
	if f.src.fromStdin && f.dst.fromStdin {
		src, dst, _ = strings.Cut(string(data), "\n")
		return src, dst, nil
	}
	return string(data), string(data), nil
}

// loginFlags holds the login flags for either the source or the destination registry. No flag
// takes the password itself, because arguments show in process lists and CI logs.
type loginFlags struct {
	side      string
	username  string
	fromStdin bool
}

func (f *loginFlags) variable() string { return "RTK_INJECT_" + strings.ToUpper(f.side) + "_PASSWORD" }

func (f *loginFlags) register(flags *pflag.FlagSet, side, noun string) {
	f.side = side
	flags.StringVar(&f.username, side+"-username", "",
		fmt.Sprintf("log in to the %s as `NAME`, with the password in $%s", noun, f.variable()))
	flags.BoolVar(&f.fromStdin, side+"-password-stdin", false, fmt.Sprintf("read the %s's password from standard input", noun))
	withVariables(flags, side+"-username")
}

func (f *loginFlags) login(input string) (authn.AuthConfig, error) {
	if f.side == "" {
		return authn.AuthConfig{}, nil
	}
	if !f.fromStdin {
		input = os.Getenv(f.variable())
	}
	login := authn.AuthConfig{Username: f.username, Password: strings.TrimRight(input, "\r\n")}
	switch {
	case strings.Contains(login.Username, ":"):
		return login, usagef("--%s-username takes the user name alone; put the password in %s", f.side, f.variable())
	case login.Username == "" && (login.Password != "" || f.fromStdin):
		return login, usagef("a password needs --%s-username", f.side)
	case login.Username != "" && login.Password == "":
		return login, usagef("--%s-username needs a password, in %s or with --%[1]s-password-stdin", f.side, f.variable())
	}
	return login, nil
}
