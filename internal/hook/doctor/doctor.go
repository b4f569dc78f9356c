// Package doctor checks each agent's set-up from the hook down to the rtk in
// its containers, and says how to mend what is wrong.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const (
	probeLimit  = 20 * time.Second
	verifyLimit = 10 * time.Minute
)

// A State is how a check came out.
type State string

// Off is a choice, not a fault: commands work, without savings.
const (
	OK         State = "ok"
	Off        State = "off"
	Problem    State = "problem"
	NotChecked State = "not checked"
)

// A Report is about one agent, or one Hermes profile.
type Report struct {
	Agent   string  `json:"agent"`
	Profile string  `json:"profile,omitempty"`
	Checks  []Check `json:"checks"`
}

// A Check is one finding, with the commands that mend it.
type Check struct {
	Name   string   `json:"name"`
	State  State    `json:"state"`
	Detail string   `json:"detail"`
	Fix    []string `json:"fix,omitempty"`
}

// Healthy reports whether no check found a problem.
func (r Report) Healthy() bool {
	return !slices.ContainsFunc(r.Checks, func(c Check) bool { return c.State == Problem })
}

// A Doctor examines this machine, in the process's own environment.
type Doctor struct {
	// Self is the path of rtk-hook. rtk-inject is looked for on PATH, then beside it.
	Self string

	verified map[string]verdict // by image, since profiles share them
}

// Examine checks the named Hermes profile, or with "" every profile and agent
// that this user has. It hands over each report as soon as it is made.
func (d *Doctor) Examine(ctx context.Context, profile string, report func(Report)) error {
	d.verified = map[string]verdict{}
	names := hermes.List(os.Getenv)
	if profile != "" {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, profile) }) {
			_, err := hermes.Open(os.Getenv, profile)
			return err
		}
		report(d.examine(ctx, "hermes", profile))
		return ctx.Err()
	}
	for _, name := range names {
		report(d.examine(ctx, "hermes", name))
	}
	found := len(names) > 0
	for _, name := range agent.Names() {
		target, err := setup.Open(os.Getenv, name, "")
		if err != nil || target.Profile != nil {
			continue
		} else if _, err := os.Stat(target.Home()); err == nil {
			report(d.examine(ctx, name, ""))
			found = true
		}
	}
	if !found {
		e := &exam{Doctor: d, Report: Report{Agent: "none"}}
		e.add("agents", Problem, "found no folder of Hermes or any other agent", "rtk-hook install "+strings.Join(agent.Names(), "|"))
		e.hostRTK(ctx)
		report(e.Report)
	}
	return ctx.Err()
}

// An exam gathers one report.
type exam struct {
	*Doctor
	Report
	target   *setup.Target
	status   agent.Status
	settings settings.Settings
	version  string // of the host's rtk; "" if there is none
}

func (e *exam) add(name string, state State, detail string, fix ...string) {
	e.Checks = append(e.Checks, Check{name, state, detail, fix})
}

func (d *Doctor) examine(ctx context.Context, name, profile string) Report {
	e := &exam{Doctor: d, Report: Report{Agent: name, Profile: profile}}
	if err := e.open(); err != nil {
		e.add("config", Problem, err.Error()+"; nothing is rewritten", "mend that file or setting")
		return e.Report
	}
	e.hook()
	e.guards()
	e.hostRTK(ctx)

	backend := hermes.Local
	if p := e.target.Profile; p != nil {
		backend, _ = p.Backend()
	}
	if backend == "" {
		e.add("backend", Problem, "unknown, so nothing is rewritten", e.hermes("config", "set", "terminal.backend", "NAME"))
		return e.Report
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
	return e.Report
}

func (e *exam) open() (err error) {
	if e.target, err = setup.Open(os.Getenv, e.Agent, e.Profile); err != nil {
		return err
	}
	if e.status, err = e.target.Status(); err != nil {
		return err
	}
	e.settings, err = settings.Load(os.Getenv, e.target.Profile)
	return err
}

func (e *exam) hermes(args ...string) string { return agent.HermesCommand(e.target.Profile, args...) }

func (e *exam) install(flags ...string) string {
	words := []string{"rtk-hook", "install", e.Agent}
	if e.Profile != "" {
		words = append(words, "--profile", e.Profile)
	}
	if e.status.ShellHook {
		words = append(words, "--shell-hook")
	}
	return shell.Join(append(words, flags...)...)
}

func (e *exam) hook() {
	program := shell.ExpandTilde(os.Getenv, e.status.Program)
	if found, ok := proc.LookPath(program, os.Getenv("PATH")); ok && !strings.Contains(program, "/") {
		program = found
	}
	switch {
	case e.status.Installed == "":
		e.add("hook", Off, "not installed", e.install())
	case !proc.IsProgram(os.ExpandEnv(program)):
		e.add("hook", Problem, fmt.Sprintf("installed %s, but its program %q is gone", e.status.Installed, e.status.Program), e.install())
	default:
		e.add("hook", OK, "installed "+e.status.Installed)
	}
	for _, obstacle := range e.status.Obstacles {
		e.add("hook", Problem, obstacle.What, obstacle.Fix)
	}
	if trust := e.status.Trust; trust != nil && e.status.Installed != "" {
		e.add("trust", NotChecked, trust.What, trust.Fix)
	}
}

func (e *exam) hostRTK(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	program, err := rtk.Find(os.Getenv)
	if err == nil {
		e.version, err = program.Version(ctx)
	}
	if err != nil {
		e.add("host rtk", Problem, err.Error(), "rtk-inject host install local")
		return
	}
	e.add("host rtk", OK, e.version+" at "+program.Path)
}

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

// loginShell matters because a profile may reset PATH, and then the self-check
// runs every command unchanged.
func (e *exam) loginShell(ctx context.Context) {
	program, err := rtk.Find(os.Getenv)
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

// lacking is the state of a backend without the right rtk.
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

// inject spells a command of rtk-inject's, for the host's version of rtk.
func (e *exam) inject(args ...string) string {
	return shell.Join(append(append([]string{"rtk-inject"}, args...), e.versionFlag()...)...)
}

func (e *exam) versionFlag() []string {
	if e.version == "" {
		return nil
	}
	return []string{"--rtk-version", e.version}
}
