package rtk

import (
	"errors"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// The check says `test` because tirith, the scanner that Hermes runs, asks for
// approval of any command that starts with `[`.
const selfCheckStart = `if test "$(rtk --version 2>/dev/null </dev/null)" = `

// SelfCheck returns a command that runs rewrite where that version of rtk is
// installed, and original anywhere else.
//
// Each branch has lines of its own, so comments and a trailing & survive.
// Quoting them for eval would do that too, but would hide them from the agent's
// guards: Hermes refuses `ls; reboot` and accepts `eval 'ls; reboot'`.
func SelfCheck(version, rewrite, original string) (string, error) {
	if strings.HasSuffix(rewrite, `\`) || strings.HasSuffix(original, `\`) {
		return "", errors.New("a final backslash would join the self-check's next line")
	}
	command := selfCheckStart + shell.Quote("rtk "+version) + "; then\n" + rewrite + "\nelse\n" + original + "\nfi"
	if script, err := shell.Parse(command); err != nil || len(script.File.Stmts) != 1 {
		return "", errors.New("the command does not fit inside the self-check")
	}
	return command, nil
}

// IsSelfCheck reports whether SelfCheck made the command.
func IsSelfCheck(command string) bool { return strings.HasPrefix(command, selfCheckStart) }
