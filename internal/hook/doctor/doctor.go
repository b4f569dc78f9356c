// Package doctor checks each agent's set-up from the hook down to the rtk in
// its containers, and says how to correct what is wrong.
package doctor

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const (
	probeLimit  = 20 * time.Second
	verifyLimit = 10 * time.Minute
)

// A State is the result of a check.
type State string

// The states of a check. Off is not a fault: commands work, but nothing is saved.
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

// A Check is one finding, with the commands or steps that correct it.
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

	verified map[string]verdict // by image, since several profiles may use one
}

// Examine checks the named Hermes profile. If the name is "", it checks every profile
// and agent that this user has. It calls report as soon as each is done.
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
	_, present := setup.Present(os.Getenv)
	for _, name := range present {
		if name != "hermes" {
			report(d.examine(ctx, name, ""))
			found = true
		}
	}
	if !found {
		e := &exam{Doctor: d, Report: Report{Agent: "none"}, getenv: os.Getenv}
		e.add("agents", Problem, "found no folder of Hermes or any other agent", "rtk-hook install "+strings.Join(agent.Names(), "|"))
		e.hostRTK(ctx)
		report(e.Report)
	}
	return ctx.Err()
}

// An exam holds what is known while one report is made.
type exam struct {
	*Doctor
	Report
	target   *setup.Target
	status   agent.Status
	getenv   func(string) string // the installed hook's environment
	settings settings.Settings
	version  string // of the host's rtk; "" if there is none
}

func (e *exam) add(name string, state State, detail string, fix ...string) {
	e.Checks = append(e.Checks, Check{name, state, detail, fix})
}

func (d *Doctor) examine(ctx context.Context, name, profile string) Report {
	e := &exam{Doctor: d, Report: Report{Agent: name, Profile: profile}}
	if err := e.open(); err != nil {
		e.add("config", Problem, err.Error()+"; the hook neither rewrites nor folds", "correct that file or setting")
		return e.Report
	}
	isRunning := e.hook()
	e.stages(ctx, isRunning)
	e.publishGuard(isRunning)
	e.hostRTK(ctx)
	e.backend(ctx)
	return e.Report
}

func (e *exam) open() (err error) {
	if e.target, err = setup.Open(os.Getenv, e.Agent, e.Profile); err != nil {
		return err
	}
	if e.status, err = e.target.Status(); err != nil {
		return err
	}
	e.getenv = e.target.Getenv(e.status)
	e.settings, err = settings.Load(e.getenv, e.target.Profile)
	return err
}

// hermes returns a command line that runs Hermes with the profile.
func (e *exam) hermes(args ...string) string { return agent.HermesCommand(e.target.Profile, args...) }

// install returns the command line that installs the hook again, with more flags.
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
