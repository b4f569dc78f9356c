package hook

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/faithful"
	"github.com/rtk-inject/rtk-inject/internal/hook/policy"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// How long rtk may take, for each policy.
const (
	standardLimit     = 2 * time.Second
	conservativeLimit = 4 * time.Second
)

// A Call is a shell command that an agent is about to run.
type Call struct {
	Command string
	// Dir is the agent's working directory. Empty means this process's.
	Dir string
	// Backend is where the command will run, such as "local", "docker" or
	// "ssh". Empty means the Hermes profile's backend, and "local" for other
	// agents. A call for the backend "unknown" is never rewritten.
	Backend string
	// Target names the machine of a terminal_remote call.
	Target string
}

// A Verdict says whether a command may run.
type Verdict int

// Only the publish guard gives a verdict other than Run.
const (
	Run   Verdict = iota
	Ask           // only if a human confirms it
	Block         // not at all
)

// A Decision is what becomes of a Call.
type Decision struct {
	Verdict Verdict
	// Reason explains a verdict of Ask or Block, and names the next step.
	Reason string
	// Command is to run instead. It is empty when the original is to run.
	Command string
	// Allowed means that the agent is certain to run the original without asking,
	// and is to be told so for Command.
	Allowed bool
	// Steps tell how the decision came about. Their wording may change.
	Steps []Step
}

// A Step is one stage of a decision, in words for people.
type Step struct {
	Name    string
	Outcome string
}

// Decide says what should run for a call. With an error it returns the steps
// taken so far, and the original should run.
func (h Hook) Decide(ctx context.Context, call Call) (Decision, error) {
	a, err := agent.ByName(string(h.Agent))
	if err != nil {
		return Decision{}, err
	}
	return (&decider{Hook: h, agent: a, call: call, workDir: call.Dir}).decide(ctx)
}

func (d *decider) decide(ctx context.Context) (Decision, error) {
	// A stage returns false once the decision is made.
	for _, stage := range []func(context.Context) (bool, error){
		d.load, d.guardPublishing, d.gate, d.leaveAlone, d.guardOutput, d.applyPolicy,
		d.avoidPrompt, d.askRTK, d.checkAnswer, d.fallBack,
	} {
		if more, err := stage(ctx); err != nil {
			return Decision{Steps: d.decision.Steps}, err
		} else if !more {
			break
		}
	}
	d.checkRewrite()
	return d.decision, nil
}

// A decider carries what the stages of one decision have learnt.
type decider struct {
	Hook
	call     Call
	workDir  string // where the command starts, which the call may move from Dir
	session  agent.Session
	decision Decision

	agent    agent.Agent
	profile  *hermes.Profile
	settings settings.Settings
	trouble  error // why the settings are incomplete
	isHere   bool  // the command is certain to run on this machine
	script   *shell.Script
	ruling   agent.Ruling
	plan     faithful.Plan // unless the policy is standard
	rtk      rtk.Program
	noRTK    error     // it matters only once rtk is needed
	deadline time.Time // for all calls of rtk together
	answer   rtk.Answer
	rewrite  string // as much of the answer as the policy allows
}

func (d *decider) note(step, outcome string) {
	d.decision.Steps = append(d.decision.Steps, Step{step, outcome})
}

func (d *decider) stop(step, outcome string) (bool, error) {
	d.note(step, outcome)
	return false, nil
}

func (d *decider) load(context.Context) (bool, error) {
	if d.profile, d.settings, d.trouble = d.readSettings(d.agent); d.trouble != nil {
		return true, nil
	}
	d.settings.Policy = cmp.Or(d.settings.Policy, d.agent.Policy)
	d.note("settings", "backends "+d.settings.Backends.String()+", policy "+d.settings.Policy+", fallback "+d.settings.Fallback)

	backend, certain := strings.ToLower(cmp.Or(d.call.Backend, hermes.Local)), true
	if d.call.Backend == "" && d.profile != nil {
		backend, certain = d.profile.Backend()
	}
	d.call.Backend, d.isHere = cmp.Or(backend, agent.Unknown), certain && backend == hermes.Local
	return true, nil
}

// readSettings returns, even with an error, the settings that it could read.
func (h Hook) readSettings(a agent.Agent) (profile *hermes.Profile, s settings.Settings, err error) {
	if a.Profiles {
		profile, err = hermes.OpenPart(h.getenv, settings.CacheDir(h.getenv), append(settings.ProfilePaths(), agent.HermesRules()...)...)
	}
	s, loadErr := settings.Load(h.getenv, profile)
	return profile, s, cmp.Or(err, loadErr)
}

func (d *decider) gate(context.Context) (bool, error) {
	place := strings.TrimSuffix(d.call.Backend+":"+d.call.Target, ":")
	switch {
	case d.call.Backend == agent.Unknown:
		return d.stop("gate", "closed: the backend is unknown")
	case !d.settings.Backends.Allow(d.call.Backend, d.call.Target):
		return d.stop("gate", "closed: the backend "+place+" is not opted in")
	}
	d.note("gate", "open: the backend "+place+" is opted in")
	return true, nil
}

func (d *decider) leaveAlone(context.Context) (more bool, err error) {
	const step = "leave alone"
	switch command := d.call.Command; {
	case len(command) > rtk.MaxCommand:
		return d.stop(step, "yes: it is over 32 KiB")
	case rtk.IsSelfCheck(command):
		return d.stop(step, "yes: it is already rewritten")
	case strings.ContainsAny(command, "\x00\r\ufffd"):
		// Parsers and shells disagree on these, and U+FFFD is what JSON makes of a stray byte.
		return d.stop(step, "yes: it holds a carriage return, or bytes that are not text")
	}
	if d.script, err = shell.Parse(d.call.Command); err != nil {
		return d.stop(step, "yes: it does not parse: "+err.Error())
	}
	reason := cmp.Or(policy.Bypassed(d.getenv, d.script), policy.Excluded(d.settings.Exclude, d.script),
		policy.Mutating(d.script), policy.Fragile(d.script))
	if d.session.Escapes {
		reason = "it asks to leave the sandbox"
	}
	if reason != "" {
		return d.stop(step, "yes: "+reason)
	}
	d.rtk, d.noRTK = rtk.Find(d.getenv)
	site := agent.Site{
		Getenv: d.getenv, Dir: d.call.Dir, Profile: d.profile, SelfCheck: d.needsSelfCheck(),
		Args: proc.CallerArgs, Session: d.session,
	}
	if other := d.agent.CompetingHook(site, agent.Before); other != "" {
		return d.stop(step, "yes: "+other)
	}
	if d.ruling, err = d.agent.Judge(site, d.script); err != nil {
		return false, err
	} else if d.ruling.Keep != "" {
		return d.stop(step, "yes: "+d.ruling.Keep)
	}
	d.note(step, "no")
	return true, nil
}

func (d *decider) applyPolicy(context.Context) (bool, error) {
	const step = "policy"
	switch d.settings.Policy {
	case settings.Standard:
		return true, nil
	case settings.Conservative:
		if class := policy.PassThrough(d.script, d.call.Dir); class != "" {
			return d.stop(step, "passes through: "+class)
		}
	}
	site := faithful.Site{Path: d.getenv("PATH"), NoGuards: d.ruling.NoGuards}
	if d.isHere && d.agent.Login == "" {
		site.Dir = cmp.Or(d.workDir, ".")
	}
	d.plan = faithful.Judge(d.script, site)
	d.note(step, d.plan.String())
	return d.plan.Allows(), nil
}

func (d *decider) askRTK(ctx context.Context) (more bool, err error) {
	const step = "ask rtk"
	if d.noRTK != nil {
		return false, d.noRTK
	}
	dir := d.call.Dir
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		dir = ""
	}
	d.deadline = time.Now().Add(d.limit())
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	if d.answer, err = d.rtk.Rewrite(ctx, dir, d.script.Text); err != nil {
		return false, err
	}
	outcome := fmt.Sprintf("%s exited %d: ", d.rtk.Path, d.answer.Exit)
	if d.answer.Rewrite == nil {
		return d.stop(step, outcome+"no rewrite")
	}
	d.note(step, outcome+d.answer.Rewrite.Text)
	return true, nil
}

// checkAnswer keeps as much of rtk's rewrite as the policy allows.
func (d *decider) checkAnswer(context.Context) (bool, error) {
	var refusal string
	d.rewrite = d.answer.Rewrite.Text
	if d.settings.Policy == settings.Conservative {
		refusal = policy.Unsafe(d.answer.Rewrite)
	}
	if d.settings.Policy != settings.Standard {
		d.rewrite = d.plan.Apply(d.answer.Rewrite)
	}
	if d.rewrite == "" {
		refusal = "it is not the rewrite that the row was tested with"
	} else if len(d.rewrite) > rtk.MaxCommand {
		refusal = "with its guards it is over 32 KiB"
	}
	if refusal != "" {
		return d.stop("policy", "refuses: "+refusal)
	}
	return true, nil
}

func (d *decider) limit() time.Duration {
	if d.settings.Policy == settings.Conservative {
		return conservativeLimit
	}
	return standardLimit
}

func (d *decider) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadlineCause(ctx, d.deadline, fmt.Errorf("no answer within %s", d.limit()))
}
