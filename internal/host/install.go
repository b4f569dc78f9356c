package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/verify"
)

// ErrNotRTK means that an install would replace some other program.
var ErrNotRTK = errors.New("is not rtk, or is too broken to be recognised as rtk")

// Install installs the build of rtk that suits the host. It saves the file that it
// replaces, so that Undo can restore it. It replaces a program other than rtk only
// if force is set.
func (h *Host) Install(ctx context.Context, release *verify.Release, place Place, force bool) (Report, error) {
	sys, err := h.probe()
	if err != nil {
		return Report{}, err
	}
	bin, err := release.Binary(ctx, sys.arch)
	if errors.Is(err, verify.ErrNoBuild) {
		return Report{}, suggestStaticBuild(err, release, sys.arch)
	} else if err != nil {
		return Report{}, err
	}
	if err := h.checkLibc(sys, bin.ELF()); err != nil {
		err = fmt.Errorf("rtk %s cannot run on %s: %w", bin.Version(), sys.platform(), err)
		return Report{}, suggestStaticBuild(err, release, sys.arch)
	}

	f, systemWide, err := h.choose(sys, place)
	if err != nil {
		return Report{}, err
	}
	isUpToDate := func(f folder) bool { return f.runs && f.digest == bin.Digest().String() }
	if !f.exists && isUpToDate(systemWide) {
		f = systemWide // it is already installed for all users
	}
	if isUpToDate(f) {
		f.isRTK = true
		return h.report(sys, f, Unchanged), nil
	}
	if f.executable && !f.isRTK && f.digest != bin.Digest().String() && !force {
		return Report{}, text.WithLines(fmt.Errorf("%s %w", f.rtk(), ErrNotRTK),
			"choose another --dir, or pass --force to replace it; `rtk-inject host undo` then puts it back")
	}
	return h.replace(sys, place, f, bin)
}

// replace installs rtk in a folder, and reports on both the new file and the one that it replaced.
func (h *Host) replace(sys system, place Place, old folder, bin *verify.Binary) (Report, error) {
	const undoAdvice = "`rtk-inject host undo` puts it back"
	prefix, err := h.writeAccess(sys, place, old)
	if err != nil {
		return Report{}, err
	}
	status, err := h.put(prefix, old, bin)
	if err != nil {
		return Report{}, fmt.Errorf("cannot install %s: %w", old.rtk(), err)
	}
	f, err := h.describe(sys, old.dir)
	if err != nil {
		return Report{}, fmt.Errorf("installed rtk, but %w", err)
	} else if !f.runs {
		return Report{}, text.WithLines(fmt.Errorf("installed %s, but this account cannot run it", f.rtk()),
			"give the account access to that folder, or undo the install with `rtk-inject host undo`")
	}

	report := h.report(sys, f, status)
	if f.version != bin.Version() {
		report.warnf("%s reports the version %q, not %s", f.rtk(), f.version, bin.Version())
	}
	if status != Updated {
		return report, nil
	}
	report.PreviousVersion = old.version
	if before, now := versionAfter("", old.version), versionAfter("", bin.Version()); before != nil && now != nil && before.GreaterThan(now) {
		report.warnf("replaced the newer rtk %s with %s; %s", old.version, bin.Version(), undoAdvice)
	} else if !old.isRTK {
		report.warnf("replaced a file at %s that was not a working rtk; %s", f.rtk(), undoAdvice)
	}
	return report, nil
}

// suggestStaticBuild adds to err a version of rtk that has a static build for the
// architecture, if there is one.
func suggestStaticBuild(err error, release *verify.Release, arch string) error {
	if version := release.StaticAlternative(arch); version != "" {
		return text.WithLines(err, "--rtk-version "+version+" has a static build for it")
	}
	return err
}

// put uploads rtk into a folder of the target, by running the step "put" of remote.sh under a
// prefix such as sudo. The file is renamed into place only after its digest on the target has
// been confirmed.
func (h *Host) put(prefix string, f folder, bin *verify.Binary) (Status, error) {
	const intact = "nothing was replaced"
	size, want := bin.Reader().Size(), bin.Digest().Encoded()
	h.begin(prefix, "put", f.dir, strconv.FormatInt(size, 10))
	if _, err := h.await("ready"); err != nil {
		return "", text.WithLines(err, intact)
	}

	body := io.NopCloser(bin.Reader())
	if h.progress != nil {
		body = h.progress("sending rtk "+bin.Version()+" to "+h.Target.Name, size, body)
	}
	_, _ = io.Copy(h.session, body)
	body.Close()
	sent, err := h.await("sha256")
	if _, cut := errors.AsType[*endedError](err); cut {
		return "", text.WithLines(fmt.Errorf("the connection was lost: %w", err), intact+"; try again")
	} else if err != nil {
		return "", text.WithLines(err, intact)
	} else if got := sent["sha256"]; got != want {
		return "", text.WithLines(fmt.Errorf("%w on the target", verify.ErrChecksum),
			"  got  sha256:"+got, "  want sha256:"+want, intact+"; try again")
	}

	fmt.Fprintln(h.session, want)
	result, err := h.await("done")
	switch {
	case result["failed"] != "":
		return "", text.WithLines(err, intact)
	case err != nil:
		return "", text.WithLines(err, "the target has either the old rtk or the new one; `rtk-inject host status` shows which")
	case result["unchanged"] != "":
		return Unchanged, nil // a concurrent install wrote the same rtk
	case f.exists:
		return Updated, nil
	}
	return Installed, nil
}
