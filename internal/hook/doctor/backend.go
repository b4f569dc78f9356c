package doctor

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// backend checks that rtk is present wherever the agent runs its commands.
func (e *exam) backend(ctx context.Context) {
	backend := hermes.Local
	if p := e.target.Profile; p != nil {
		backend, _ = p.Backend()
	}
	if backend == "" {
		e.add("backend", Problem, "unknown, so nothing is rewritten", e.hermes("config", "set", "terminal.backend", "NAME"))
		return
	}
	e.add("backend", OK, backend)
	e.optedIn("opted in", backend, "")
	switch backend {
	case hermes.Local:
		e.loginShell(ctx)
	case "docker":
		e.docker(ctx)
	case "ssh":
	default:
		e.image(ctx, e.terminalImage(backend))
	}
	if e.target.Profile != nil {
		e.ssh()
		e.runbox(ctx)
	}
}

// hostRTK checks the rtk that the hook asks for rewrites.
func (e *exam) hostRTK(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	program, err := rtk.Find(e.getenv)
	if err == nil {
		e.version, err = program.Version(ctx)
	}
	if err != nil {
		state := Problem
		if len(e.settings.Backends) == 0 && e.target != nil {
			state = Off // The user has switched rewriting off, and folding needs no rtk.
		}
		e.add("host rtk", state, err.Error(), "rtk-inject host install local")
		return
	}
	e.add("host rtk", OK, e.version+" at "+program.Path)
}

// optedIn adds a check that says whether the settings allow rewriting on a backend.
func (e *exam) optedIn(name, backend, target string) {
	if e.settings.Backends.Allow(backend, target) {
		e.add(name, OK, "yes: backends is "+e.settings.Backends.String())
		return
	}
	wanted := strings.Join(append(slices.Clone(e.settings.Backends), strings.TrimSuffix(backend+":"+target, ":")), ",")
	fix := e.install("--backends", wanted)
	if os.Getenv("RTK_HOOK_BACKENDS") != "" || e.target.Profile == nil {
		fix = "export RTK_HOOK_BACKENDS=" + shell.Quote(wanted)
	}
	e.add(name, Off, "no: backends is "+e.settings.Backends.String(), fix)
}

// loginShell checks that the agent's login shell finds rtk. A shell profile may reset
// PATH, and then every command runs unchanged.
func (e *exam) loginShell(ctx context.Context) {
	program, err := rtk.Find(e.getenv)
	if err != nil || e.version == "" || e.target.Agent.Login == "" {
		return
	}
	switch miss, err := e.target.CheckLogin(ctx, program.Path); {
	case err != nil:
		e.add("login shell", NotChecked, err.Error())
	case miss == nil:
		e.add("login shell", OK, "finds rtk "+e.version)
	default:
		step, line := miss.Remedy()
		e.add("login shell", e.lacking(hermes.Local), miss.Problem()+"; "+step, line)
	}
}

// lacking returns the state for a backend that lacks the right rtk. That is a problem
// only if the user wants commands rewritten there.
func (e *exam) lacking(backend string) State {
	if e.status.Installed != "" && e.settings.Backends.Allow(backend, "") {
		return Problem
	}
	return Off
}

func (e *exam) ssh() {
	targets, err := e.target.Profile.SSHTargets()
	if err != nil {
		e.add("ssh", Problem, err.Error(), e.hermes("config", "edit"))
	}
	var places []string
	for _, target := range targets {
		places = append(places, cmp.Or(target.Name, target.Hosts[0]))
		if target.Name != "" {
			e.optedIn("target "+target.Name, "ssh", target.Name)
		}
	}
	if places != nil {
		e.add("ssh rtk", NotChecked, "on "+strings.Join(places, ", "),
			shell.Join("rtk-inject", "host", "status", "--hermes-profile", e.Profile),
			e.inject("host", "install", "--hermes-profile", e.Profile))
	}
}

// inject returns a command line that runs rtk-inject with the host's version of rtk.
func (e *exam) inject(args ...string) string {
	return shell.Join(append(append([]string{"rtk-inject"}, args...), e.versionFlag()...)...)
}

func (e *exam) versionFlag() []string {
	if e.version == "" {
		return nil
	}
	return []string{"--rtk-version", e.version}
}
