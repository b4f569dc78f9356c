package audit

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// setID are the setuid and setgid bits.
const setID = 0o6000

func (e *exam) checkProgram(ctx context.Context) (err error) {
	defer func() {
		for _, fault := range e.files.Faults() {
			e.add("layers", Failed, "%w", fault)
		}
	}()
	if e.rtk, err = e.files.LookPath(ctx, e.image.process(), "rtk"); err != nil {
		return err
	} else if e.rtk == nil {
		return e.explainMissing(ctx)
	}
	if e.rtk.RealPath == e.rtk.Path {
		e.add("path", OK, "%s", e.rtk.Path)
	} else {
		e.add("path", OK, "%s -> %s", e.rtk.Path, e.rtk.RealPath)
	}
	if err := e.checkDigest(ctx); err != nil {
		return err
	}
	if err := e.checkAccess(ctx); err != nil {
		return err
	}
	return e.checkLinking(ctx)
}

func (e *exam) explainMissing(ctx context.Context) error {
	switch _, entry, err := e.files.Stat(ctx, layer.Path); {
	case err == nil && entry.Type == tar.TypeReg:
		e.add("path", Failed, "%s is there, but not on PATH (%s)", layer.Path, e.image.process().SearchPath())
	case err == nil || layer.LeadsNowhere(err):
		e.add("path", Failed, "no rtk on PATH (%s); `rtk-inject add` puts it there", e.image.process().SearchPath())
	default:
		return err
	}
	return nil
}

func (e *exam) checkDigest(ctx context.Context) error {
	version, got := e.opts.RTK.Version(), e.rtk.Digest
	switch want, err := e.expected(ctx, got); {
	case errors.Is(err, verify.ErrNoBuild):
		e.add("digest", Failed, "%s is %s, and %v", e.rtk.Path, got, err)
	case err != nil:
		return err
	case got == want:
		e.add("digest", OK, "rtk %s, %s", version, got)
	default:
		wrong := fmt.Errorf("%s is not rtk %s: got %s, want %s", e.rtk.Path, version, got, want)
		for _, pin := range verify.Pins() {
			if pin.Binary == got && pin.Version != version {
				wrong = fmt.Errorf("%w; %w, rtk %s", wrong, ErrOtherRelease, pin.Version)
			}
		}
		e.add("digest", Failed, "%w", wrong)
	}
	return nil
}

// expected returns the digest that rtk must have. It obtains the release only
// if neither a pin nor the user has named the digest of the executable itself.
func (e *exam) expected(ctx context.Context, got digest.Digest) (digest.Digest, error) {
	release, arch := e.opts.RTK, e.image.Platform.Architecture
	if arch == "" {
		return "", errors.New("the image does not say what its architecture is")
	}
	for _, pin := range verify.Pins() {
		if pin.Version == release.Version() && pin.Arch == arch && pin.Binary != "" {
			return pin.Binary, nil
		}
	}
	if slices.Contains(release.Digests(arch), got) {
		return got, nil // were it an archive's digest, checkLinking would tell
	}
	binary, err := release.Binary(ctx, arch)
	if err != nil {
		return "", err
	}
	return binary.Digest(), nil
}

func (e *exam) checkAccess(ctx context.Context) error {
	user, denied := e.image.Config.Config.User, e.rtk.Denied
	if denied == nil && user != "" {
		_, denied = e.files.Account(ctx, user)
	}
	if facts := e.rtk.ELF; denied == nil && facts != nil && !facts.Static() {
		denied = cmp.Or(e.files.CheckMounts(ctx, facts.Loader), e.files.CheckAccess(ctx, user, facts.Loader))
	}
	switch user = cmp.Or(user, "root"); {
	case errors.Is(denied, layer.ErrCannotRun):
		e.add("access", Failed, "as USER %s, %w", user, denied)
	case denied != nil && !layer.LeadsNowhere(denied): // checkLinking reports a missing loader
		return denied
	case e.rtk.Mode&setID != 0:
		e.add("access", Failed, "%s has mode %04o, so anyone can run any command as %d:%d through it",
			e.rtk.RealPath, e.rtk.Mode, e.rtk.UID, e.rtk.GID)
	case e.rtk.Xattrs["security.capability"] != nil:
		e.add("access", Failed, "%s has security.capability: a container that lacks one of those cannot start it, "+
			"and in any other it lends them to every command", e.rtk.RealPath)
	default:
		e.add("access", OK, "USER %s may execute it", user)
	}
	return nil
}

func (e *exam) checkLinking(ctx context.Context) error {
	facts, arch := e.rtk.ELF, e.image.Platform.Architecture
	switch {
	case facts == nil:
		e.add("platform", Failed, "%s is not a Linux executable", e.rtk.RealPath)
		return nil
	case facts.Arch != arch:
		e.add("platform", Failed, "%s is built for %s, and the image is for %s", e.rtk.RealPath, facts.Arch, arch)
		return nil
	}
	e.add("platform", OK, "built for %s", arch)

	switch err := e.files.CheckLibraries(ctx, *facts, e.image.Config.Config.Env); {
	case errors.Is(err, layer.ErrCannotRun):
		e.add("libraries", Failed, "%v", err)
	case err != nil:
		return err
	case facts.Static():
		e.add("libraries", OK, "static, needs none")
	default:
		e.add("libraries", OK, "the image has %s and all that it must load", facts.Loader)
	}
	return nil
}

func (e *exam) checkTelemetry() {
	// Every value: runtimes differ in which of a repeated variable they take.
	values := oci.Values(e.image.Config.Config.Env, twin.TelemetryKey)
	if i := slices.IndexFunc(values, func(v string) bool { return v != "1" }); i >= 0 {
		e.add("telemetry", Failed, "%s is %q, and only 1 switches telemetry off", twin.TelemetryKey, values[i])
	} else if len(values) == 0 {
		e.add("telemetry", Failed, "%s=1 is not set", twin.TelemetryKey)
	} else {
		e.add("telemetry", OK, "%s=1", twin.TelemetryKey)
	}
}

// variables gives each name's values, in order.
func variables(env []string) map[string][]string {
	values := map[string][]string{}
	for _, entry := range env {
		key, value, _ := strings.Cut(entry, "=")
		values[key] = append(values[key], value)
	}
	return values
}
