package host

import (
	"fmt"
	"path"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// Status is what was done on a target, or found there.
type Status string

// The statuses, in three groups: those of Install, of Undo, and of Inspect.
const (
	Installed Status = "installed"
	Updated   Status = "updated"
	Unchanged Status = "unchanged"

	Restored Status = "restored"
	Removed  Status = "removed"

	Present Status = "present"
	Missing Status = "missing"
	Broken  Status = "broken"  // the file exists, but does not run
	Foreign Status = "foreign" // another program that is named rtk
)

// A Report describes the rtk on a target.
type Report struct {
	Status   Status `json:"status"`
	Platform string `json:"platform,omitempty"`
	Libc     string `json:"libc,omitempty"`
	Path     string `json:"path,omitempty"`
	Version  string `json:"version,omitempty"`
	Digest   string `json:"digest,omitempty"`
	// PreviousVersion is the version of the rtk that Install replaced.
	PreviousVersion string `json:"previousVersion,omitempty"`
	// Pinned means that Digest is one of the digests built into rtk-inject.
	Pinned bool `json:"pinned"`
	// OnPath means that a login shell finds the file at Path.
	OnPath    bool      `json:"onPath"`
	Telemetry Telemetry `json:"telemetry,omitempty"`
	UndoSteps int       `json:"undoSteps"`
	// Warnings are escaped already, and each may have several lines.
	Warnings []string `json:"warnings,omitempty"`
}

func (r *Report) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, text.Escape(fmt.Sprintf(format, args...)))
}

// Inspect reports on the rtk in dir. With no dir, that is the one which a login
// shell finds, or else one in the usual folders. It writes nothing.
func (h *Host) Inspect(dir string) (Report, error) {
	sys, err := h.probe()
	if err != nil {
		return Report{}, err
	}
	dirs := []string{dir}
	if dir == "" {
		dirs = []string{systemDir, userDir}
		shells := h.shells(sys)
		l, err := h.login(shells[len(shells)-1], "/dev/null")
		if err != nil {
			return Report{}, fmt.Errorf("cannot ask a login shell for rtk: %w", err)
		} else if path.IsAbs(l.found) {
			dirs = []string{path.Dir(l.found)}
		}
	}
	for _, dir := range dirs {
		switch f, err := h.describe(sys, dir); {
		case err != nil:
			return Report{}, err
		case f.runs && f.isRTK:
			return h.report(sys, f, Present), nil
		case f.runs:
			return h.report(sys, f, Foreign), nil
		case f.exists:
			return h.report(sys, f, Broken), nil
		}
	}
	return Report{Status: Missing, Platform: sys.platform(), Libc: sys.libc}, nil
}

func (h *Host) report(sys system, f folder, status Status) Report {
	r := Report{
		Status: status, Platform: sys.platform(), Libc: sys.libc, UndoSteps: f.steps,
		Path: f.rtk(), Version: f.version, Digest: f.digest, Pinned: f.pinned,
	}
	switch {
	case f.runs && f.isRTK:
		h.checkLogins(sys, f, &r)
	case f.runs:
		r.warnf("%s is another program that is named rtk", f.rtk())
	case status != Removed:
		r.warnf("%s does not run for this account; check its mode and its folder's, or install rtk again", f.rtk())
	}
	return r
}
