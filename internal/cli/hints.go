package cli

import (
	"errors"
	"strings"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/audit"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// A hint returns advice to print after an error that it recognizes, and "" for any other
// error. The libraries' errors do not mention command-line flags, so the hints tell the user
// which flag would help.
type hint func(error) string

// hints lists all the advice that the commands give. If several hints apply to one error, they
// are printed in this order.
var hints = []hint{
	// Errors of add and verify.
	ifIs(container.ErrDigestInDestination, "to require that the result has a certain digest, pass --expect-digest"),
	ifIs(container.ErrExists, "choose another tag, or leave out --no-clobber"),
	ifIs(container.ErrNotTwin, "name a DST with another tag, or pass --force to replace that image"),
	ifIs(container.ErrLosesPlatform, "name a DST with another tag, leave out --platform and --unsupported, or pass --force"),
	ifIs(container.ErrUnexpectedDigest, "the base or an option has changed; --dry-run prints the current digest, and with --force it trusts no scan from --cache-ref"),
	ifIs(container.ErrNoBaseName, "give one with --base-name=NAME"),
	ifIs(container.ErrNotScanned, "leave out --no-scan"),
	ifAs(func(e *container.CheckError) string {
		return when(e.Existing && e.Failed, "its labels say that it is current; --force makes it anew")
	}),
	ifAs(func(e *audit.ShadowedError) string {
		return "to do the latter, add it with --env " + shell.Quote("PATH="+e.WorkingPath)
	}),
	ifAs(func(e *container.CheckError) string {
		return when(e.Cause != nil, "--no-scan writes it anyway, without reading or checking the base's files")
	}),
	ifAs(func(e *container.LostSettingsError) string {
		return when(len(e.Env)+len(e.Labels) > 0, "pass --env and --label again to keep them")
	}),
	ifIs(verify.ErrNoFile, "pass another --rtk-file for that architecture"),
	ifAs(func(e *container.PlatformError) string {
		return when(e.StaticVersion != "" && !errors.Is(e.Cause, verify.ErrNoFile), "--rtk-version "+e.StaticVersion+" has a static build for it")
	}),
	ifAs(func(e *container.PlatformError) string {
		return when(e.Outcome == container.Drop, "--unsupported keep passes it through without rtk, and --unsupported fail makes this an error")
	}),

	// Errors in obtaining rtk, rtk-hook and the other added files.
	ifIs(verify.ErrNoDigest, "give its digest with --rtk-sha256 or --rtk-checksums, or pick a version from `rtk-inject rtk list`"),
	ifIs(verify.ErrNoAssets, "pass the file itself with --rtk-file"),
	ifIs(verify.ErrPinned, "a version with a built-in digest always means those bytes, so give your own build its own --rtk-version and its --rtk-sha256"),
	ifIs(verify.ErrDownload, "check that URL, or name another with --rtk-url; a file at hand can be given as --rtk-file"),
	ifIs(container.ErrVersionInTag, "if the image has another version than its tag says, pass --rtk-version"),
	ifIs(container.ErrNoHook, "name a Linux build with --hook-file, or install rtk-inject from a package or with `make install`"),
	ifAs(func(e *layer.ToolError) string {
		return when(e.Name == "rtk-hook", "name a static build of rtk-hook for each architecture with --hook-file")
	}),
	ifAs(func(e *container.LostSettingsError) string {
		return when(len(e.Extras) > 0, "to keep those files, repeat --hook, --tools, --copy or --sbom")
	}),

	// Errors in reaching registries and writing to destinations.
	ifAs(func(e *transport.UntrustedError) string {
		return "trust its CA with --ca-file, or skip the check with --insecure-tls " + e.Host
	}),
	ifAs(func(e *transport.NoTLSError) string { return "if that is intended, pass --plain-http " + e.Host }),
	ifAs(func(e *transport.ReferralError) string {
		return when(!e.LinkLocal, "if that host is yours, such as a private endpoint of S3, pass --allow-private "+e.Host)
	}),
	ifAs(func(e *transport.QuotaError) string {
		return "try again later, or log in for a higher rate limit: `docker login " + e.Host + "`"
	}),
	ifIs(registry.ErrDockerTypes, "pass --format oci to convert them; the layers keep their bytes"),
	ifIs(registry.ErrMaybeTLS, "if so, leave out --plain-http"),
	ifIs(transport.ErrStalled, "if the server is only slow, raise --stall-timeout"),
	ifIs(store.ErrOccupied, "name another DST, or pass --force without --no-clobber to overwrite the file"),
	ifIs(store.ErrURLScheme, "for a registry without TLS, pass --plain-http HOST"),

	// Errors of mirror.
	ifIs(container.ErrDamaged, "--force uploads the missing parts again"),

	// Problems that verify finds in an image.
	ifIs(audit.ErrOtherRelease, "--rtk-version would accept it"),
	ifAs(func(e *audit.KeptError) string {
		return "to check only the others, pass --platform " + strings.Join(e.Patched, ",")
	}),
	ifIs(audit.ErrOtherMachine, "pass --platform to choose one"),
	ifIs(audit.ErrOtherSBOM, "it lists all that was added, so repeat every --hook, --tools and --copy that add was given"),
	ifAs(func(e *audit.SettingError) string {
		flag := "--env"
		if e.Label {
			flag = "--label"
		}
		if e.Asked {
			return "the expected value comes from " + flag
		}
		return "if that is meant, name it with " + flag
	}),
}

// ifIs returns a hint that gives fixed advice for any error that matches the target, as
// errors.Is decides.
func ifIs(target error, advice string) hint {
	return func(err error) string { return when(errors.Is(err, target), advice) }
}

func when(applies bool, advice string) string {
	if applies {
		return advice
	}
	return ""
}

// ifAs returns a hint for errors of the type E, whose advice is computed from the error.
func ifAs[E error](advise func(E) string) hint {
	return func(err error) string {
		if typed, ok := errors.AsType[E](err); ok {
			return advise(typed)
		}
		return ""
	}
}

func hintsFor(err error) (lines []string) {
	for _, hint := range hints {
		if line := hint(err); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// withHints returns err with each hint for it on a line of its own.
func withHints(err error) error { return text.WithLines(err, hintsFor(err)...) }

// warnings formats each notice as one line of text that includes its hints.
func warnings(notices []error) (lines []string) {
	for _, notice := range notices {
		lines = append(lines, text.Line(withHints(notice)))
	}
	return lines
}
