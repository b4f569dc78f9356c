package hook

import (
	"cmp"
	"context"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/publishguard"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

// A Call is a shell command that an agent is about to run. Only Command is required.
type Call struct {
	// Command is the command line, as the model wrote it.
	Command string
	// Dir is the agent's working directory, where its project settings are looked
	// for. If it is empty, this process's working directory is used.
	Dir string
	// Backend is where the command will run, such as "local", "docker" or "ssh". If it is
	// empty, it is read from the active profile for Hermes, and is "local" for any other
	// agent. A command for the backend "unknown" is never rewritten.
	Backend string
	// Target names the machine for a call of Hermes's terminal_remote tool.
	Target string
}

// A Verdict says whether a command may run.
type Verdict int

// Only the publish guard gives a verdict other than Run.
const (
	Run   Verdict = iota // The command may run.
	Ask                  // The command may run only if a human confirms it.
	Block                // The command must not run.
)

// A Decision says what to do with a [Call]. The zero value means that the command
// runs unchanged.
type Decision struct {
	Verdict Verdict
	// Reason explains a verdict of Ask or Block, and names the next step.
	Reason string
	// Command is the shell code to run in place of the call's command. It contains
	// that command, and falls back to it. It is empty if nothing is to change.
	Command string
	// Allowed is true if the agent would certainly have run the original without a
	// prompt, and must be told to run Command without one too.
	Allowed bool
	// Steps explain the decision to a person. Their wording may change.
	Steps []Step
}

// A Step is one check that the hook made, as `rtk-hook explain` prints it.
type Step struct {
	Name    string
	Outcome string
}

// Decide says whether a command may run, and what should run in its place. It may
// start rtk to ask for a rewrite, but never runs the command.
//
// An error means that something could not be read or started. The decision then
// holds only the steps taken so far, and the command should run unchanged.
func (h Hook) Decide(ctx context.Context, call Call) (Decision, error) {
	a, err := agent.ByName(string(h.Agent))
	if err != nil {
		return Decision{}, err
	}
	return (&decider{Hook: h, agent: a, call: call, workDir: call.Dir}).decide(ctx)
}

// A decider holds the state of the decision about one call.
type decider struct {
	Hook
	agent   agent.Agent
	call    Call
	workDir string // The folder in which the command starts. It may differ from call.Dir.
	session agent.Session

	profile  *hermes.Profile // the active Hermes profile; nil for any other agent
	settings settings.Settings
	isLocal  bool // The command is certain to run on this machine.

	decision Decision
}

func (d *decider) decide(ctx context.Context) (Decision, error) {
	// Broken settings stop rewriting, but must not switch the publish guard off.
	settingsErr := d.loadSettings()
	if d.stopsPublishing(ctx, settingsErr) {
		return d.decision, nil
	}
	if settingsErr != nil || !d.backendIsOptedIn() {
		return d.decision, settingsErr
	}
	err := d.rewrite(ctx)
	return d.decision, err
}

// note records a step of the decision.
func (d *decider) note(step, outcome string) {
	d.decision.Steps = append(d.decision.Steps, Step{step, outcome})
}

// loadSettings reads the settings, and fills in the call's backend.
func (d *decider) loadSettings() (err error) {
	if d.profile, d.settings, err = d.readSettings(d.agent); err != nil {
		var profileFiles []string
		if d.agent.Profiles {
			profileFiles = hermes.ConfigFiles(d.getenv)
		}
		d.settings.PublishGuard = d.settings.PublishGuard || settings.MayTurnGuardOn(d.getenv, profileFiles...)
		return err
	}
	d.settings.Policy = cmp.Or(d.settings.Policy, d.agent.Policy)
	d.note("settings", "backends "+d.settings.Backends.String()+", policy "+d.settings.Policy+", fallback "+d.settings.Fallback)

	backend, certain := strings.ToLower(cmp.Or(d.call.Backend, hermes.Local)), true
	if d.call.Backend == "" && d.profile != nil {
		backend, certain = d.profile.Backend()
	}
	d.call.Backend, d.isLocal = cmp.Or(backend, agent.Unknown), certain && backend == hermes.Local
	return nil
}

// readSettings reads the hook's settings, and for Hermes the active profile. Even with
// an error, it returns the settings that it could read.
func (h Hook) readSettings(a agent.Agent) (profile *hermes.Profile, s settings.Settings, err error) {
	if a.Profiles {
		profile, err = hermes.OpenPart(h.getenv, settings.CacheDir(h.getenv), append(settings.ProfilePaths(), agent.HermesRules()...)...)
	}
	s, loadErr := settings.Load(h.getenv, profile)
	return profile, s, cmp.Or(err, loadErr)
}

// stopsPublishing runs the publish guard, if it is on, and reports whether the guard
// blocks the command or leaves it to a human.
func (d *decider) stopsPublishing(ctx context.Context, settingsErr error) bool {
	const step = "publish guard"
	if !d.PublishGuard && !d.settings.PublishGuard {
		return false
	}
	guard := publishguard.Guard{
		Getenv: d.getenv, Dir: d.workDir, SettingsErr: settingsErr,
		Registries: d.settings.PublicRegistries, OpenReady: d.settings.OpenReady,
	}
	switch question, refusal := guard.Judge(ctx, d.call.Command); {
	case refusal != nil:
		d.decision.Verdict, d.decision.Reason = Block, refusal.Error()
		d.note(step, "blocks: "+d.decision.Reason)
	case question != "":
		d.decision.Verdict, d.decision.Reason = Ask, question
		d.note(step, "asks: "+question)
	default:
		d.note(step, "the command publishes nothing")
	}
	return d.decision.Verdict != Run
}

// backendIsOptedIn reports whether the settings allow rewriting where the command runs.
func (d *decider) backendIsOptedIn() bool {
	const step = "gate"
	place := strings.TrimSuffix(d.call.Backend+":"+d.call.Target, ":")
	switch {
	case d.call.Backend == agent.Unknown:
		d.note(step, "closed: the backend is unknown")
	case !d.settings.Backends.Allow(d.call.Backend, d.call.Target):
		d.note(step, "closed: the backend "+place+" is not opted in")
	default:
		d.note(step, "open: the backend "+place+" is opted in")
		return true
	}
	return false
}
