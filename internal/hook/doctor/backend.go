package doctor

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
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
		e.localShell(ctx)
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

// hostRTK checks that this machine has a working rtk, which the hook needs to work out
// rewrites.
func (e *exam) hostRTK(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	program, err := rtk.Find(e.getenv)
	if err == nil {
		e.version, err = program.Version(ctx)
	}
	if err != nil {
		state := Problem
		if e.target != nil && !e.wantsRewrites() {
			state = Off // The settings allow no rewrite, and folding needs no rtk.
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

// localShell checks that the agent's commands on this machine find rtk. If they do not,
// every rewrite falls back to the original. A login shell's profile may reset PATH.
func (e *exam) localShell(ctx context.Context) {
	program, err := rtk.Find(e.getenv)
	if err != nil || e.version == "" {
		return // The hostRTK check has already reported that rtk is missing or broken.
	}
	if e.target.Agent.LoginShell == "" {
		if _, isOnPath := proc.LookPath("rtk", os.Getenv("PATH")); !isOnPath {
			e.addMissingRTK("shell", hermes.Local, "the hook finds rtk through RTK_BIN, but commands look for it on PATH",
				"export PATH="+shell.Quote(filepath.Dir(program.Path))+`:"$PATH"`)
		}
		return
	}
	switch miss, err := e.target.CheckLogin(ctx, program.Path); {
	case err != nil:
		e.add("login shell", NotChecked, err.Error())
	case miss == nil:
		e.add("login shell", OK, "finds rtk "+e.version)
	default:
		step, line := miss.Remedy()
		e.addMissingRTK("login shell", hermes.Local, miss.Problem()+"; "+step, line)
	}
}

// addMissingRTK adds a check that says that a backend lacks the right rtk.
func (e *exam) addMissingRTK(name, backend, detail string, fix ...string) {
	// Runbox is a separate tool of Hermes, so a missing rtk there does not affect the
	// commands in the agent's own shell.
	e.backendLacksRTK = e.backendLacksRTK || backend != hermes.Runbox
	e.add(name, e.problemIfOptedIn(backend), detail, fix...)
}

// problemIfOptedIn returns the state to report when commands on a backend cannot be
// rewritten. It is Problem if the user has asked for rewrites there, and otherwise Off.
func (e *exam) problemIfOptedIn(backend string) State {
	if e.status.Installed != "" && e.wantsRewrites() && e.settings.Backends.Allow(backend, "") {
		return Problem
	}
	return Off
}

// ssh lists a Hermes profile's remote machines. It does not connect to them.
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
