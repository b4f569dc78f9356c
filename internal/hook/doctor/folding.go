package doctor

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
)

// A sampleRun is a test command with the line that it prints for a passed test.
type sampleRun struct{ command, passLine string }

// There are two sample runs, because the user may have excluded one of the programs.
var sampleRuns = []sampleRun{
	{"go test ./...", "ok  \texample.com/sample/package%d\t0.01s\n"},
	{"cargo test", "test sample::case_%d ... ok\n"},
}

const (
	samplePasses = 40
	// foldNote starts the line that the hook adds to a folded output.
	foldNote = "[rtk-hook left out "
)

// folding gives the hook the output of a test run, and checks that it is folded.
func (e *exam) folding(ctx context.Context) Check {
	title := e.target.Agent.Title
	switch {
	case !e.target.Agent.SeesResults():
		return off(title + " does not let a hook replace a command's output")
	case !e.settings.Fold:
		return off("the setting fold is false", "set it to true in "+e.settings.Origins["fold"]+", or remove it")
	case e.status.ShellHook:
		return off("a shell hook cannot change a command's output, but the plugin can", e.installPlugin())
	case e.status.PredatesFolding:
		return off("the plugin is from a release that had no folding", e.upgrade())
	case !e.status.AfterCommand:
		return off(title+" does not call the hook after a command; earlier releases did not set that up", e.upgrade())
	}
	for _, sample := range sampleRuns {
		switch isFolded, err := e.tryFolding(ctx, sample); {
		case err != nil:
			return Check{State: NotChecked, Detail: err.Error()}
		case isFolded && e.Agent == "codex":
			return Check{State: OK, Detail: "the output of `" + sample.command + "` is folded, unless Codex runs with --ephemeral"}
		case isFolded:
			return Check{State: OK, Detail: "the output of `" + sample.command + "` is folded"}
		}
	}
	return e.whyNotFolded()
}

// whyNotFolded finds the reason why the hook left every sample as it was.
func (e *exam) whyNotFolded() Check {
	if output.Bypassed(e.getenv) {
		return off("RTK_DISABLED or another bypass variable is set", "unset it")
	}
	if other := e.competingHook(); other != "" {
		return off(other+", and folding could undo its changes", keepOtherHook)
	}
	if program := e.otherProgram(); program != "" {
		return off(e.target.Agent.Title+" runs "+program+", which does not fold", "replace it with "+e.Self+", or run: "+e.upgrade())
	}
	return Check{State: NotChecked, Detail: "the samples were not folded; the setting exclude may name go and cargo"}
}

// otherProgram returns the rtk-hook that the agent runs, if that is not this program.
func (e *exam) otherProgram() string {
	program := e.target.Site.Locate(e.status.Program)
	if e.status.ThroughScript || !proc.IsProgram(program) || proc.SameFile(program, e.Self) {
		return ""
	}
	return program
}

// tryFolding sends the hook the payload that the agent would send after the sample run.
// If the agent runs another rtk-hook, which may be older, that one is asked.
func (e *exam) tryFolding(ctx context.Context, sample sampleRun) (isFolded bool, err error) {
	var printed strings.Builder
	for i := range samplePasses {
		fmt.Fprintf(&printed, sample.passLine, i)
	}
	payload, cleanUp, err := e.target.Agent.SampleResult(e.target.Site.Dir, sample.command, printed.String())
	if err != nil {
		return false, err
	}
	defer cleanUp()

	program := e.otherProgram()
	if program == "" {
		reply, err := e.trialHook().Reply(ctx, bytes.NewReader(payload))
		return bytes.Contains(reply, []byte(foldNote)), err
	}
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, e.Agent)
	cmd.Stdin, cmd.Env = bytes.NewReader(payload), e.trialEnviron()
	reply, err := outputOf(cmd)
	return strings.Contains(reply, foldNote), err
}

// trialEnviron returns the environment for trying the hook on a sample, as NAME=value
// strings for a child process.
func (e *exam) trialEnviron() []string {
	names := []string{"RTK_HOOK_BUDGETS", "HERMES_HOME"}
	for _, assign := range e.status.Env {
		names = append(names, assign.Name)
	}
	return append(os.Environ(), proc.Environ(e.trialEnv, names...)...)
}
