package doctor

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

// rewriting checks that commands are rewritten, by asking the hook about sample commands,
// which are not run. The check passes if any one of them is rewritten.
func (e *exam) rewriting(ctx context.Context) Check {
	if !e.status.BeforeCommand {
		return off("the agent does not call the hook before a command", e.upgrade())
	}
	samples := []string{"git status"}
	if e.policy() == settings.Standard {
		samples = append(samples, "go test ./...", "cargo test") // The user may have a rule or an exclusion for git.
	}
	var failures []Check
	for _, command := range samples {
		decision, err := e.trialHook().Decide(ctx, hook.Call{Command: command, Dir: e.target.Site.Dir})
		switch {
		case err != nil:
			failures = append(failures, off("`"+command+"` runs as typed: "+err.Error()))
		case decision.Command == "":
			failures = append(failures, e.whyNotRewritten(command, decision.Steps[len(decision.Steps)-1]))
		case e.backendLacksRTK:
			return off("`" + command + "` runs as typed, because the agent's shell lacks the right rtk; see below")
		default:
			return Check{State: OK, Detail: "`" + command + "` goes through rtk, under the " + e.policy() + " policy"}
		}
	}
	return failures[0]
}

// whyNotRewritten explains the step at which the hook's decision ended, and says how
// to get past it.
func (e *exam) whyNotRewritten(command string, step hook.Step) Check {
	reason := step.Outcome
	for _, label := range []string{"closed: ", "yes: ", "runs as typed: ", "leave it alone: ", "drop the rewrite: "} {
		reason = strings.TrimPrefix(reason, label) // These prefixes make sense only in the output of `rtk-hook explain`.
	}
	fix := "rtk-hook explain --agent " + e.Agent + " -- " + command
	switch {
	case step.Name == "gate":
		fix = `see "opted in" below`
	case step.Name == "leave alone":
		fix = "remove that variable or setting"
	case strings.Contains(reason, "unless it runs with"):
		fix = "nothing is needed if you already start it that way; doctor cannot see the agent's flags"
	case step.Name == "permissions":
		fix = "nothing is needed if you want that rule or hook; remove it to switch rewriting on"
	case step.Name == "ask rtk":
		fix = "look for the command under exclude_commands in rtk's own config.toml"
	case e.policy() == settings.Conservative && e.settings.Policy == "":
		fix = "nothing is needed, because that is the default for " + e.target.Agent.Title + "; to change it, run: " + e.choosePolicy(settings.Faithful)
	case e.policy() == settings.Conservative:
		fix = e.choosePolicy(settings.Faithful)
	}
	return off("`"+command+"` runs as typed: "+reason, fix)
}

func (e *exam) policy() string { return cmp.Or(e.settings.Policy, e.target.Agent.Policy) }

// wantsRewrites reports whether the settings let the hook rewrite any command at all.
func (e *exam) wantsRewrites() bool {
	return len(e.settings.Backends) > 0 && e.policy() != settings.Conservative
}

// choosePolicy returns the shell command with which the user can select a policy. That is
// normally `rtk-hook install --policy`. It sets RTK_HOOK_POLICY instead if that variable
// is already set and would override the flag, or if the hook is in system-wide settings,
// which install does not change.
func (e *exam) choosePolicy(policy string) string {
	if os.Getenv("RTK_HOOK_POLICY") != "" || e.status.SystemWide {
		return "export RTK_HOOK_POLICY=" + policy
	}
	return e.install("--policy", policy)
}
