package hook

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/policy"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// rtkTimeLimit is how long all calls of rtk for one command may take together.
const rtkTimeLimit = 2 * time.Second

// rewrite decides whether the command is replaced by one that runs it through rtk or
// through the output limiter. The cheap checks come first, because they rule out most
// commands.
func (d *decider) rewrite(ctx context.Context) error {
	script, reason := parse(d.call.Command)
	if reason == "" {
		reason = d.reasonToLeaveAlone(script)
	}
	if reason != "" {
		d.note("leave alone", "yes: "+reason)
		return nil
	}
	d.note("leave alone", "no: the policy decides")

	if limiter := d.outputLimiter(script); limiter != nil {
		return d.rewriteWithLimiter(script, limiter)
	}
	plan := policy.ByName(d.settings.Policy).Plan(script)
	if d.note("policy", plan.String()); !plan.AllowsAny() {
		return nil
	}
	return d.rewriteWithRTK(ctx, script, plan)
}

// parse reads a command as bash, or says why that cannot be done safely.
func parse(command string) (script *shell.Script, reason string) {
	switch {
	case len(command) > rtk.MaxCommand:
		return nil, "the command is longer than 32 KiB"
	case strings.ContainsAny(command, "\x00\r\ufffd"):
		// Our parser and the shell may read these characters differently, so a rewrite is not
		// safe. U+FFFD is what JSON decoding leaves in place of an invalid byte.
		return nil, "the command holds a carriage return, or bytes that are not text"
	}
	script, err := shell.Parse(command)
	if err != nil {
		return nil, "the command does not parse as bash: " + err.Error()
	}
	return script, ""
}

// reasonToLeaveAlone says why no policy may rewrite a command line, or returns "".
func (d *decider) reasonToLeaveAlone(script *shell.Script) string {
	if d.session.LeavesSandbox {
		return "the call asks to run outside the agent's sandbox"
	}
	return cmp.Or(policy.Bypassed(d.getenv, script), policy.Excluded(d.settings.Exclude, script),
		policy.Mutating(script), policy.Fragile(script))
}

// rewriteWithRTK asks rtk for a rewrite, and keeps as much of it as the plan allows.
func (d *decider) rewriteWithRTK(ctx context.Context, script *shell.Script, plan policy.Plan) error {
	ruling, err := d.consultAgent(script)
	if err != nil || ruling.Objection != "" {
		return err
	}
	program, err := rtk.Find(d.getenv)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, rtkTimeLimit, fmt.Errorf("no answer within %s", rtkTimeLimit))
	defer cancel()
	answer, err := d.askRTK(ctx, program)
	if answer == nil {
		return err
	}
	rewrite := plan.Apply(answer)
	if rewrite.Text == "" {
		d.note("policy", "runs as typed: rtk's rewrite may run another program, or pass it other arguments")
		return nil
	}
	d.note("policy", "accepted: rtk runs the same program")
	check := selfCheck{programs: rewrite.Programs}
	outcome := "the original runs if the program is missing, or is an alias or a function"
	if d.checksVersion() {
		if check.version, err = program.Version(ctx); err != nil {
			return err
		}
		outcome = "the original runs unless the backend has rtk " + check.version
	}
	command, err := check.wrap(rewrite.Text, script, ruling.ReadsOnlyLists)
	if err != nil {
		d.note("fall back", "impossible: "+err.Error())
		return nil
	}
	d.note("fall back", outcome)
	d.offer(command, ruling)
	return nil
}

// askRTK returns rtk's rewrite of the whole command line, or nil if it has none.
func (d *decider) askRTK(ctx context.Context, program rtk.Program) (*shell.Script, error) {
	dir := d.call.Dir
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		dir = "" // The folder may exist only in the container or on the host that runs the command.
	}
	answer, err := program.Rewrite(ctx, dir, d.call.Command)
	if err != nil {
		return nil, err
	}
	if answer == nil {
		d.note("ask rtk", program.Path+" has no rewrite for it")
	} else {
		d.note("ask rtk", program.Path+" proposes: "+answer.Text)
	}
	return answer, nil
}
