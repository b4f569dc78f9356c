// Package doctor checks that the hook works in each agent, and says how to correct what
// is wrong. For Hermes it also checks the rtk in images and containers. Start with
// [Doctor.Examine].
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
	probeLimit  = 20 * time.Second // how long a quick command, such as `docker ps`, may take
	verifyLimit = 10 * time.Minute // how long `rtk-inject verify` may take for one image
)

// A State is the result of a check.
type State string

// These are the states of a check. Off is not a fault: commands work, but no tokens are
// saved.
const (
	OK         State = "ok"
	Off        State = "off"
	Problem    State = "problem"
	NotChecked State = "not checked"
)

// A Report holds the checks of one agent, or of one Hermes profile.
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

	verified map[string]verdict // the result for each image, cached because several profiles may share one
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
		e.add("agents", Problem, "found no folder of Hermes or any other agent",
			"rtk-hook install AGENT, where AGENT is one of: "+strings.Join(agent.Names(), ", "))
		e.hostRTK(ctx)
		report(e.Report)
	}
	return ctx.Err()
}

// An exam is the examination of one agent or Hermes profile. Its methods add checks to
// the report.
type exam struct {
	*Doctor
	Report
	target   *setup.Target
	status   agent.Status
	getenv   func(string) string // the installed hook's environment
	settings settings.Settings
	version  string // the version of this machine's rtk; "" if there is none

	isLoaded        bool // The hook is installed, and no setting keeps the agent from loading it.
	backendLacksRTK bool // The agent's commands would not find this machine's version of rtk.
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
	e.installation()
	afterInstallation := len(e.Checks)
	e.budgets()
	e.publishGuard()
	e.hostRTK(ctx)
	e.backend(ctx)
	// The checks of rewriting and folding need the results of the other checks, so they run
	// last. They are shown near the top because they sum up the rest.
	e.Checks = slices.Insert(e.Checks, afterInstallation, e.stages(ctx)...)
	return e.Report
}

func (e *exam) open() (err error) {
	if e.target, err = setup.Open(os.Getenv, e.Agent, e.Profile); err != nil {
		return err
	}
	e.status = e.target.Status()
	e.getenv = e.target.Getenv(e.status)
	e.settings, err = settings.Load(e.getenv, e.target.Profile)
	return err
}

// hermes returns a command line that runs Hermes with the profile.
func (e *exam) hermes(args ...string) string { return agent.HermesCommand(e.target.Profile, args...) }

// install returns the `rtk-hook install` command line that repeats the current
// installation, with the given flags added.
func (e *exam) install(flags ...string) string {
	if e.status.ShellHook {
		flags = append([]string{"--shell-hook"}, flags...)
	}
	return e.installPlugin(flags...)
}

// installPlugin is like install, but replaces a Hermes shell hook with the plugin.
func (e *exam) installPlugin(flags ...string) string {
	words := []string{"rtk-hook", "install", e.Agent}
	if e.Profile != "" {
		words = append(words, "--profile", e.Profile)
	}
	return shell.Join(append(words, flags...)...)
}

// upgrade says how to bring the installation up to date. System-wide settings come
// with an image, and install does not change them.
func (e *exam) upgrade() string {
	if e.status.SystemWide {
		return "make the image again with this release's `rtk-inject add --hook " + e.Agent + "`"
	}
	return e.install()
}
