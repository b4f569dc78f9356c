package agentconf

import (
	"fmt"
	"path"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Timeout is how many seconds an agent waits for rtk-hook. It is well above the hook's own limits.
const Timeout = 10

// A hook's command line may end with one of these suffixes. If rtk-hook is missing or
// crashes, orBlock makes the agent block its command, and orPass lets the command run.
const (
	orBlock = " || exit 2"
	orPass  = " || true"
)

const agentNames = "claude codex copilot gemini hermes opencode"

// Policies lists the values that the hook's policy setting can take.
func Policies() []string { return []string{"faithful", "standard", "conservative"} }

// An Entry says how an agent is to call rtk-hook.
type Entry struct {
	Program string // the path of rtk-hook
	Options
}

// Options are the flags on rtk-hook's command line.
type Options struct {
	Policy       string // "" leaves the choice to the settings
	Budgets      bool
	PublishGuard bool
}

// Command returns the program and the arguments that the named agent runs.
func (e Entry) Command(agent string) []string { return append([]string{e.Program}, e.args(agent)...) }

func (o Options) args(agent string) []string {
	args := []string{agent}
	if o.Policy != "" {
		args = append(args, "--policy", o.Policy)
	}
	if o.Budgets {
		args = append(args, "--budgets")
	}
	if o.PublishGuard {
		args = append(args, "--publish-guard")
	}
	return args
}

// parseArgs reads the agent and the options from rtk-hook's arguments. The agent is ""
// if they are not those of a hook, as in `rtk-hook install claude`.
func parseArgs(args []string) (agent string, o Options) {
	for i := 0; i < len(args); i++ {
		switch name, value, hasValue := strings.Cut(args[i], "="); {
		case name == "--policy" && !hasValue && i+1 < len(args):
			i++
			o.Policy = args[i]
		case name == "--policy":
			o.Policy = value
		case name == "--budgets":
			o.Budgets = value != "false"
		case name == "--publish-guard":
			o.PublishGuard = value != "false"
		case shell.OneOf(args[i], agentNames):
			agent = args[i]
		case !strings.HasPrefix(name, "-") && name != "$@":
			return "", Options{}
		}
	}
	return agent, o
}

// A Call is a call of rtk-hook that was found in a hook's command line.
type Call struct {
	Entry
	Agent string
	// Env holds the variables that the hook's command line sets.
	Env []shell.Assign
	// Alone is true if the command line does nothing but call rtk-hook, and perhaps test
	// that it exists.
	Alone bool
	// Script names the script that makes the call, if the line does not make it directly.
	Script string

	line    string
	command shell.Command
}

// FindCall finds rtk-hook in a hook's command line, however the user spelt it: with
// or without a path, after variables or wrappers, or behind a test. If read is not
// nil, it also looks in the scripts that the line runs.
func FindCall(line string, read ScriptReader) (Call, bool) {
	if call, found := findDirectCall(line); found && !call.isScript(read) {
		return call, true
	}
	for _, script := range scriptsOf(line, read) {
		if call, found := findDirectCall(script.Text()); found {
			call.line, call.Script, call.Alone = line, script.Path, false
			return call, true
		}
	}
	return Call{}, false
}

func findDirectCall(line string) (call Call, found bool) {
	script, err := shell.Parse(line)
	if err != nil {
		return Call{}, false
	}
	call = Call{line: line, Alone: true}
	for _, c := range script.Commands {
		call.Env = append(call.Env, c.Assigns...)
		if agent, options := parseArgs(c.Args()); agent != "" && !found && namesRTKHook(c.Words[0]) {
			call.Entry, call.Agent, call.command, found = Entry{c.Words[0].Text, options}, agent, c, true
			continue
		}
		_, startsScript := c.InlineScript()
		if c.Opaque || !startsScript && len(c.Words) > 0 && !shell.OneOf(c.Program(), "command which type hash test [ true : exit export") {
			call.Alone = false
		}
	}
	return call, found
}

// namesRTKHook reports whether a command's first word stands for rtk-hook. It may be
// computed, as in $RTK_HOOK or $(command -v rtk-hook).
func namesRTKHook(program shell.Word) bool {
	name := path.Base(program.Text)
	if !program.Literal && strings.ContainsAny(name, "$`)}") {
		return strings.Contains(strings.ReplaceAll(strings.ToLower(name), "_", "-"), "rtk-hook")
	}
	return strings.HasPrefix(name, "rtk-hook") && !shell.OneOf(path.Ext(name), ".sh .bash .py .js .ts")
}

// isScript reports whether the program is a script of the user's whose name only
// starts like ours, such as rtk-hook-logger.
func (c Call) isScript(read ScriptReader) bool {
	suffix, startsLikeOurs := strings.CutPrefix(path.Base(c.Program), "rtk-hook")
	return read != nil && startsLikeOurs && suffix != "" && strings.HasPrefix(string(read(c.Program)), "#!")
}

// cutEnding splits the suffix orBlock or orPass off a command line, if it has one.
func cutEnding(line string) (body, ending string) {
	for _, ending := range []string{orBlock, orPass} {
		if body, found := strings.CutSuffix(line, ending); found {
			return body, ending
		}
	}
	return line, ""
}

// IsGenerated reports whether the line has the form that install writes: an absolute
// path and its arguments. Any other form is the user's own, and is kept.
func (c Call) IsGenerated() bool {
	body, _ := cutEnding(c.line)
	return path.IsAbs(c.Program) && body == shell.Join(shell.Texts(c.command.Words)...)
}

// WithOptions returns a command line that the user wrote, with only the arguments of
// rtk-hook changed. It fails if it cannot find those arguments in the line for certain.
func (c Call) WithOptions(agent string, options Options) (string, error) {
	if c.Agent == agent && c.Options == options {
		return c.line, nil
	}
	program, endsInArgs := strings.CutSuffix(c.command.Source, " "+strings.Join(c.command.Args(), " "))
	args := strings.Join(options.args(agent), " ")
	if c.Script != "" || !endsInArgs || strings.Count(c.line, c.command.Source) != 1 {
		return "", fmt.Errorf("you wrote the hook that calls rtk-hook yourself; change that call to `rtk-hook %s` by hand", args)
	}
	return strings.Replace(c.line, c.command.Source, program+" "+args, 1), nil
}

// CommandReplacing returns the command with which a plugin is to start rtk-hook, given the
// command line that it used before. If the user changed that line, for example to go
// through env, the change is kept.
func (e Entry) CommandReplacing(old, agent string) []string {
	if call, found := FindCall(old, nil); found && !call.IsGenerated() {
		line, err := call.WithOptions(agent, e.Options)
		if script, parseErr := shell.Parse(line); err == nil && parseErr == nil && len(script.File.Stmts) == 1 {
			return script.Commands[0].Forms()[0]
		}
	}
	return e.Command(agent)
}
