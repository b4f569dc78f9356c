package hook

import (
	"errors"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Every rewrite is shell code that contains the original command as a fallback. That keeps
// the command working where rtk is missing or unsuitable. It also lets the agent apply its
// permission rules to the original, including the rules that the hook cannot see.

// checksVersion reports whether a rewrite first makes sure that its shell finds the
// same version of rtk as the hook.
func (d *decider) checksVersion() bool {
	// Always check on Hermes's runbox backend, because it keeps starting new containers, and
	// its default image has no rtk.
	return d.settings.Fallback != settings.Never || d.call.Backend == hermes.Runbox
}

// A selfCheck holds what a rewrite tests in the agent's shell before it uses rtk.
type selfCheck struct {
	version  string   // The shell's rtk must have this version. If it is "", any will do.
	programs []string // Each must be a program on PATH, and not an alias or a function.
}

// wrap returns shell code that runs the rewrite if the check passes, and the original if
// not. The code is an if statement, or a plain list of commands if asList is true.
func (c selfCheck) wrap(rewrite string, original *shell.Script, asList bool) (string, error) {
	if asList {
		return c.wrapAsList(rewrite, original)
	}
	var tests []string
	if c.version != "" {
		tests = append(tests, c.versionTest())
	}
	for _, program := range c.programs {
		// For a function, `command -v` prints only the name. The second test keeps that from
		// being mistaken for a file of the same name in the current folder.
		tests = append(tests, `test -f "$(command -v `+program+`)" -a ! -f `+program)
	}
	return ifElse(tests, rewrite, original.Text)
}

// versionTest returns shell code that succeeds if the shell's rtk has the expected
// version. It uses `test`, because `[` would make Hermes ask the user. It gives rtk an
// empty input through a pipe, because a `<` anywhere in a command line stops Claude Code
// from closing that line's standard input.
func (c selfCheck) versionTest() string {
	return `test "$(true | rtk --version 2>/dev/null)" = ` + shell.Quote("rtk "+c.version)
}

// wrapAsList is like wrap, but avoids an if statement, because Codex does not apply its
// rules to the commands inside one. The rewrite runs in a new bash, so the line must not
// depend on the aliases, functions, variables or glob rules of the agent's own shell.
func (c selfCheck) wrapAsList(rewrite string, original *shell.Script) (string, error) {
	if strings.ContainsAny(original.Text, "$`") || strings.Contains(original.Text, "**") {
		return "", errors.New("a new shell might expand the command differently")
	}
	tests := []string{"command -v bash | grep -q '^/'"}
	for _, command := range original.Commands {
		name := command.Forms()[0]
		if len(name) > 0 && !strings.Contains(name[0], "/") && !shell.OneOf(name[0], "cd echo exit export false pwd set test true") {
			tests = append(tests, "command -v "+shell.Quote(name[0])+" | grep -q '^/'")
		}
	}
	if c.version != "" {
		tests = append(tests, joinWithoutBackslashes("bash", "-c", c.versionTest()))
	}
	return execOrElse(tests, []string{"bash", "-c", rewrite}, original.Text), nil
}

// ifElse returns an if statement that runs rewrite if all tests pass, and otherwise
// the original. Each branch has lines of its own, so that a comment or a trailing &
// keeps its meaning. The branches are not quoted, so the agent's rules can read them.
func ifElse(tests []string, rewrite, original string) (string, error) {
	if strings.HasSuffix(original, `\`) {
		return "", errors.New("a final backslash would join the self-check's next line")
	}
	if len(tests) == 0 {
		tests = []string{"true"}
	}
	command := "if " + strings.Join(tests, " && ") + "; then\n" + rewrite + "\nelse\n" + original + "\nfi"
	if script, err := shell.Parse(command); err != nil || len(script.File.Stmts) != 1 {
		return "", errors.New("the command does not fit inside the self-check")
	}
	return command, nil
}

// execOrElse is like ifElse for an agent that does not look inside an if statement.
// If all tests pass, a program replaces the shell, and the original is never reached.
func execOrElse(tests, program []string, original string) string {
	return strings.Join(tests, " && ") + " && exec " + joinWithoutBackslashes(program...) + "\n" + original
}

// joinWithoutBackslashes is like shell.Join, but writes a single quote as "'" instead of
// \', because Codex gives up parsing a line that has an escaped quote.
func joinWithoutBackslashes(words ...string) string {
	return strings.ReplaceAll(shell.Join(words...), `'\''`, `'"'"'`)
}
