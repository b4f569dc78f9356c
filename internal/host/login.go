package host

import (
	"path"

	"github.com/rtk-inject/rtk-inject/internal/loginshell"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// Telemetry says whether rtk sends usage reports for one account.
type Telemetry string

// The states of telemetry.
const (
	TelemetryOn       Telemetry = "on"
	TelemetryOff      Telemetry = "off"      // the account has not opted in
	TelemetryDisabled Telemetry = "disabled" // by RTK_TELEMETRY_DISABLED=1
	TelemetryUnknown  Telemetry = "unknown"
)

// login is what a login shell reported about an installed rtk.
type login struct {
	answered    bool
	found       string // the rtk on its PATH
	same        bool   // whether that is the installed file
	telemetry   Telemetry
	bashProfile string
}

func (h *Host) login(shell, rtk string) (login, error) {
	f, err := h.call("", "login", shell, rtk)
	l := login{same: f["same"] != "", telemetry: TelemetryUnknown, bashProfile: f["bash_profile"]}
	l.found, l.answered = f["found"]
	switch enabled, consent := f["telemetry-enabled:"], f["telemetry-consent:"]; {
	case f["disabled"] == "1":
		l.telemetry = TelemetryDisabled
	case enabled == "no" || consent == "no" || consent == "never asked":
		l.telemetry = TelemetryOff
	case enabled == "yes":
		l.telemetry = TelemetryOn
	}
	return l, err
}

// shells lists the login shells that must find rtk. The last one is the shell in
// which the agent runs commands.
func (h *Host) shells(sys system) []string {
	if h.Target.Bash && sys.bash != "" && path.Base(sys.shell) != "bash" {
		return []string{sys.shell, sys.bash}
	}
	return []string{sys.shell}
}

// checkLogins asks each login shell whether it finds rtk and whether telemetry is
// on. The file is already in place, so a problem is reported as a warning.
func (h *Host) checkLogins(sys system, f folder, r *Report) {
	r.OnPath = true
	for _, shell := range h.shells(sys) {
		l, err := h.login(shell, f.rtk())
		r.OnPath, r.Telemetry = r.OnPath && l.same, l.telemetry
		switch {
		case l.same:
		case err != nil:
			r.warnf("cannot tell whether a login shell (%s) finds rtk: %s", shell, text.Line(err))
		case !l.answered:
			r.warnf("cannot tell whether a login shell (%s) finds rtk: its profile ends or hangs before it runs a command", shell)
		default:
			miss := loginshell.Miss{Shell: shell, RTK: f.rtk(), Found: l.found, BashProfile: l.bashProfile}
			step, line := miss.Remedy()
			r.Warnings = append(r.Warnings, text.Escape(miss.Problem()+"; "+step)+"\n  "+text.Escape(line))
		}
	}
}
