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
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/verify"
)

// setID are the setuid and setgid bits.
const setID = 0o6000

// checkProgram finds rtk on PATH, and checks the file that it found.
func (e *exam) checkProgram(ctx context.Context) (err error) {
	if e.process.lacksValue("PATH") {
		e.add("path", Failed, "the image's Env lists PATH last without a value, so runtimes find no rtk; remove that entry")
		return nil
	}
	if e.rtk, err = e.process.lookPath(ctx, "rtk"); err != nil {
		return err
	} else if e.rtk == nil {
		return e.explainMissing(ctx)
	}
	if e.rtk.realPath == e.rtk.path {
		e.add("path", OK, "%s", e.rtk.path)
	} else {
		e.add("path", OK, "%s -> %s", e.rtk.path, e.rtk.realPath)
	}

	var facts *verify.ELF
	if e.placed == nil {
		facts, err = e.checkDigest(ctx)
	} else if isOurs, err := e.process.Files.Holds(ctx, e.rtk.realPath, *e.placed); err != nil {
		return err
	} else if !isOurs {
		e.add("digest", Failed, "%w", e.process.shadowedBy(e.rtk))
		return nil
	} else if e.placed.Binary == nil {
		return e.checkAccess(ctx, nil)
	} else {
		facts = new(e.placed.Binary.ELF())
	}
	if err != nil {
		return err
	} else if err := e.checkAccess(ctx, facts); err != nil {
		return err
	}
	return e.checkLinking(ctx, facts)
}

// explainMissing adds the finding for an image whose PATH finds no rtk.
func (e *exam) explainMissing(ctx context.Context) error {
	switch _, entry, err := e.process.Files.Stat(ctx, rootfs.RTKPath); {
	case err == nil && entry.Type == tar.TypeReg:
		e.add("path", Failed, "%s is there, but not on PATH (%s)", rootfs.RTKPath, e.process.searchPath())
	case err != nil && !rootfs.LeadsNowhere(err):
		return err
	case e.placed != nil:
		e.add("path", Failed, "the base's links keep %s from leading to the added rtk; mend them in the base", rootfs.RTKPath)
	case len(e.patched) > 0 && !slices.Contains(e.patched, e.Platform):
		e.add("path", Failed, "no rtk on PATH: %w", &KeptError{Patched: e.patched})
	default:
		e.add("path", Failed, "no rtk on PATH (%s); `rtk-inject add` puts it there", e.process.searchPath())
	}
	return nil
}

// checkDigest compares the rtk that PATH finds with the expected release. It
// returns the file's ELF facts, or nil if it is no program.
func (e *exam) checkDigest(ctx context.Context) (*verify.ELF, error) {
	content, err := e.process.Files.Inspect(ctx, e.rtk.realPath)
	if err != nil {
		return nil, err
	}
	got, err := e.process.Files.Digest(ctx, e.rtk.realPath)
	if err != nil {
		return nil, err
	}
	version := e.opts.RTK.Version()
	switch want, err := e.expected(ctx, got); {
	case errors.Is(err, verify.ErrNoBuild):
		e.add("digest", Failed, "%s is %s, and %v", e.rtk.path, got, err)
	case err != nil:
		return nil, err
	case got == want:
		e.add("digest", OK, "rtk %s, %s", version, got)
	default:
		wrong := fmt.Errorf("%s is not rtk %s: got %s, want %s", e.rtk.path, version, got, want)
		for _, pin := range verify.Pins() {
			if pin.Binary == got && pin.Version != version {
				wrong = fmt.Errorf("%w; %w, rtk %s", wrong, ErrOtherRelease, pin.Version)
			}
		}
		e.add("digest", Failed, "%w", wrong)
	}
	return content.ELF, nil
}

// expected returns the digest that the rtk executable must have. It downloads the release only
// if that digest is not built in, and the digest found in the image is not one that the user
// has trusted.
func (e *exam) expected(ctx context.Context, got digest.Digest) (digest.Digest, error) {
	release, arch := e.opts.RTK, e.arch
	if arch == "" {
		return "", errors.New("the image does not say what its architecture is")
	}
	for _, pin := range verify.Pins() {
		if pin.Version == release.Version() && pin.Arch == arch && pin.Binary != "" {
			return pin.Binary, nil
		}
	}
	if slices.Contains(release.Digests(arch), got) {
		return got, nil // a trusted digest may be an archive's, but checkLinking then rejects the file
	}
	binary, err := release.Binary(ctx, arch)
	if err != nil {
		return "", err
	}
	return binary.Digest(), nil
}

// checkAccess checks that the image's USER may execute rtk and its loader, and
// that rtk grants no privileges.
func (e *exam) checkAccess(ctx context.Context, facts *verify.ELF) error {
	user, denied := e.process.User, e.rtk.denied
	if denied == nil && user != "" {
		_, denied = e.process.account(ctx)
	}
	if denied == nil && facts != nil && !facts.Static() {
		denied = e.process.checkReach(ctx, facts.Loader)
	}
	switch user = cmp.Or(user, "root"); {
	case isCannotRun(denied):
		e.add("access", Failed, "as USER %s, %w", user, denied)
	case denied != nil && !rootfs.LeadsNowhere(denied): // checkLinking reports a missing loader
		return denied
	case e.rtk.Mode&setID != 0:
		e.add("access", Failed, "%s has mode %04o, so anyone can run any command as %d:%d through it",
			e.rtk.realPath, e.rtk.Mode, e.rtk.UID, e.rtk.GID)
	case e.rtk.HasXattr("security.capability"):
		e.add("access", Failed, "%s has security.capability: a container that lacks one of those cannot start it, "+
			"and in any other it lends them to every command", e.rtk.realPath)
	default:
		e.add("access", OK, "USER %s may execute it", user)
	}
	return nil
}

// checkLinking checks that rtk is built for the image's architecture, and that the image has
// the shared libraries that rtk needs.
func (e *exam) checkLinking(ctx context.Context, facts *verify.ELF) error {
	arch := e.arch
	switch {
	case facts == nil:
		e.add("platform", Failed, "%s is not a Linux executable", e.rtk.realPath)
		return nil
	case facts.Arch != arch:
		e.add("platform", Failed, "%s is built for %s, and the image is for %s", e.rtk.realPath, facts.Arch, arch)
		return nil
	}
	e.add("platform", OK, "built for %s", arch)

	switch err := e.process.CheckLibraries(ctx, *facts); {
	case isCannotRun(err):
		e.add("libraries", Failed, "%w", err)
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
	// Every value counts, because runtimes differ in which of a repeated variable they take.
	values := oci.Values(e.process.Env, twin.TelemetryKey)
	if i := slices.IndexFunc(values, func(v string) bool { return v != "1" }); i >= 0 {
		e.add("telemetry", Failed, "%s is %q, and only 1 switches telemetry off", twin.TelemetryKey, values[i])
	} else if len(values) == 0 || e.process.lacksValue(twin.TelemetryKey) {
		e.add("telemetry", Failed, "%s=1 is not set, or a later entry of Env without a value unsets it", twin.TelemetryKey)
	} else {
		e.add("telemetry", OK, "%s=1", twin.TelemetryKey)
	}
}

// variables returns the values of each variable, in order.
func variables(env []string) map[string][]string {
	values := map[string][]string{}
	for _, entry := range env {
		key, value, _ := strings.Cut(entry, "=")
		values[key] = append(values[key], value)
	}
	return values
}
