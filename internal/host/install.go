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

// Install puts the release's build for the host in place, and keeps what it
// replaces for Undo.
func (h *Host) Install(ctx context.Context, release *verify.Release, place Place) (Report, error) {
	sys, err := h.probe()
	if err != nil {
		return Report{}, err
	}
	bin, err := release.Binary(ctx, sys.arch)
	if errors.Is(err, verify.ErrNoBuild) {
		return Report{}, &BuildError{err, release.StaticAlternative(sys.arch)}
	} else if err != nil {
		return Report{}, err
	}
	if err := h.checkLibc(sys, bin.ELF()); err != nil {
		err = fmt.Errorf("rtk %s cannot run on %s: %w", bin.Version(), sys.platform(), err)
		return Report{}, &BuildError{err, release.StaticAlternative(sys.arch)}
	}

	f, passed, err := h.choose(sys, place)
	if err != nil {
		return Report{}, err
	}
	holdsBin := func(f folder) bool { return f.runs && f.digest == bin.Digest().String() }
	if !f.exists && holdsBin(passed) {
		f = passed // installed for all users already
	}
	status := Unchanged
	if !holdsBin(f) {
		prefix, err := h.writeAccess(sys, place, f)
		if err != nil {
			return Report{}, err
		}
		if status, err = h.put(prefix, f, bin); err != nil {
			return Report{}, fmt.Errorf("cannot install %s: %w", f.rtk(), err)
		}
		if f, err = h.describe(sys, f.dir); err != nil {
			return Report{}, fmt.Errorf("installed rtk, but %w", err)
		}
	}
	report := h.report(sys, f, status)
	if f.runs && f.version != bin.Version() {
		report.warnf("%s calls itself %q, not %s", f.rtk(), f.version, bin.Version())
	}
	return report, nil
}

// put is our side of the step of that name in remote.sh.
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
		return Unchanged, nil // another install came first
	case f.exists:
		return Updated, nil
	}
	return Installed, nil
}
