// Package policy decides which commands rtk may rewrite.
//
// [Bypassed], [Excluded], [Mutating] and [Fragile] rule out a whole command line under
// every policy. Each returns its reason, or "" if it has none. A [Policy] then picks
// the commands of the line that may go through rtk, and makes a [Plan] of them.
package policy

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// quietRTK stops rtk from telling the model to run `rtk init -g`. rtk repeats that
// advice on every command when it cannot write its data folder.
const quietRTK = "RTK_SUPPRESS_HOOK_WARNING=1 "

// A Policy returns the one rewrite that it accepts for a command, or an error that
// says why it accepts none.
type Policy func(c command) (row, error)

// ByName returns the policy with the given name. Any unknown name gives the faithful
// policy.
func ByName(name string) Policy {
	switch name {
	case settings.Standard:
		return standard
	case settings.Conservative:
		return conservative
	}
	return faithful
}

// A row describes one rewrite that a policy accepts, as the words that rtk replaces and
// the words that it puts in their place.
type row struct {
	typed   string // the program and any arguments that rtk replaces
	becomes string // what rtk must put in their place
	// condition is the content check: shell code that tests, just before the command runs,
	// whether the rewrite is safe. If it fails, the command runs as typed. It may be empty.
	condition string
	reason    string // why the rewrite is accepted, for `rtk-hook explain`
}

// A command is a simple command in a command line.
type command struct {
	shell.Command
	call *syntax.CallExpr
	// redirections holds the command's redirections as they were typed.
	redirections []string
	// inList is true for a command whose output goes straight to the agent. It is in
	// no pipeline, group, loop or background job.
	inList bool
}

// programIndex returns the position of the program's name among the command's words. It
// is not 0 if a wrapper such as timeout comes first.
func (c command) programIndex() int { return len(c.call.Args) - len(c.Words) }

// commands lists the simple commands of a script in order. It skips those inside
// another command's arguments.
func commands(script *shell.Script) (found []command) {
	inList := map[*syntax.Stmt]bool{}
	for _, stmt := range script.File.Stmts {
		inList[stmt] = true
	}
	syntax.Walk(script.File, func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if !ok {
			return true
		}
		isListed := inList[stmt] && !stmt.Background
		switch cmd := stmt.Cmd.(type) {
		case *syntax.BinaryCmd:
			isListed = isListed && (cmd.Op == syntax.AndStmt || cmd.Op == syntax.OrStmt)
			inList[cmd.X], inList[cmd.Y] = isListed, isListed
		case *syntax.CallExpr:
			c := command{Command: script.Call(cmd), call: cmd, inList: isListed}
			for _, redirect := range stmt.Redirs {
				c.redirections = append(c.redirections, script.Source(redirect))
				// A command with a redirection before or between its words cannot be rewritten,
				// because the words are replaced as one piece of text.
				c.Opaque = c.Opaque || redirect.Pos().Offset() < cmd.End().Offset()
			}
			found = append(found, c)
			return false
		}
		return true
	})
	return found
}

// A Plan says which commands of a line may be rewritten, and how.
type Plan struct {
	script *shell.Script
	parts  []part
}

// A part is one command of the line, with the policy's verdict on it.
type part struct {
	command
	row
	refusal error // why the command stays as it is, or nil
}

// Plan applies the policy to each command of a script. It does not start rtk.
func (policy Policy) Plan(script *shell.Script) Plan {
	plan := Plan{script: script}
	for _, c := range commands(script) {
		p := part{command: c, refusal: errors.New("it is not a program followed by its arguments")}
		if len(c.Words) > 0 && !c.Opaque {
			p.row, p.refusal = policy(c)
		}
		plan.parts = append(plan.parts, p)
	}
	return plan
}

// AllowsAny reports whether at least one command may be rewritten.
func (plan Plan) AllowsAny() bool {
	return slices.ContainsFunc(plan.parts, func(p part) bool { return p.refusal == nil })
}

// String gives the verdict on each command, one a line.
func (plan Plan) String() string {
	lines := make([]string, len(plan.parts))
	for i, p := range plan.parts {
		lines[i] = "may be rewritten: " + p.reason
		if p.refusal != nil {
			lines[i] = "runs as typed: " + p.refusal.Error()
		}
		if len(plan.parts) > 1 {
			lines[i] = "`" + p.Source + "` " + lines[i]
		}
	}
	if len(lines) == 0 {
		return "runs as typed: it starts no program"
	}
	return strings.Join(lines, "\n")
}

// A Rewrite is a command line in which some commands go through rtk.
type Rewrite struct {
	Text string // It is "" if no command of the line was rewritten.
	// Programs lists the programs that rtk will start by searching PATH. That would bypass
	// an alias or a shell function of the same name, so the caller must check for those.
	Programs []string
}

// Apply takes rtk's proposed rewrite of the line, and adopts each command of it that is,
// word for word, what the policy accepts. The result is built from the original text, so
// nothing else that rtk wrote can reach the shell.
func (plan Plan) Apply(answer *shell.Script) (rewrite Rewrite) {
	proposed := commands(answer)
	if len(proposed) != len(plan.parts) {
		return rewrite
	}
	text, done := plan.script.Text, 0
	for i, p := range plan.parts {
		if p.refusal != nil || !slices.Equal(words(answer, proposed[i].call), p.acceptedWords(plan.script)) {
			continue
		}
		rewrite.Text += text[done:p.call.Pos().Offset()] + p.rewritten(text)
		done = int(p.call.End().Offset())
		if name := p.Words[0].Text; !strings.Contains(name, "/") && !slices.Contains(rewrite.Programs, name) {
			rewrite.Programs = append(rewrite.Programs, name)
		}
	}
	if rewrite.Text != "" {
		rewrite.Text += text[done:]
	}
	return rewrite
}

// words returns a command's words without their quotes.
func words(script *shell.Script, call *syntax.CallExpr) (texts []string) {
	for _, word := range call.Args {
		texts = append(texts, script.Word(word).Text)
	}
	return texts
}

// acceptedWords returns the words of the only rewrite that the policy accepts for this
// command.
func (p part) acceptedWords(script *shell.Script) []string {
	first := p.programIndex()
	return slices.Replace(words(script, p.call), first, first+len(strings.Fields(p.typed)), strings.Fields(p.becomes)...)
}

// rewritten returns the shell code that replaces this command. line is the text of the
// whole command line.
func (p part) rewritten(line string) string {
	replaced := p.call.Args[p.programIndex():][:len(strings.Fields(p.typed))]
	before := line[p.call.Pos().Offset():replaced[0].Pos().Offset()]
	after := line[replaced[len(replaced)-1].End().Offset():p.call.End().Offset()]
	text := quietRTK + before + p.becomes + after
	if p.condition == "" {
		return text
	}
	return "if " + p.condition + "; then " + text + "; else " + p.Source + "; fi"
}
