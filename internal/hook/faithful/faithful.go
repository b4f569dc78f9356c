// Package faithful lets rtk rewrite only the commands that [Table] lists.
//
// A rewrite is faithful if the same programs run, with the same exit status and
// effect on files, and no result is missing or altered without a notice that says
// so. Call [Judge] before rtk is started, and [Plan.Apply] with rtk's answer.
package faithful

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// A Site is where a script will run.
type Site struct {
	// Dir is the folder that it starts in, or "" if the hook cannot look there.
	Dir string
	// Path is the PATH that it runs with.
	Path string
	// NoGuards keeps the parts that would need a [Guard] in the shell as they are.
	NoGuards bool
}

// A Plan says which parts of a script may be rewritten.
type Plan struct {
	script *shell.Script
	parts  []part // one for each pipeline of the list
}

type part struct {
	text    string
	stages  []command
	matches []*match // one for each stage
	guarded bool
	kept    error // why it stays as it is
}

func (p *part) row() *Row { return p.matches[len(p.matches)-1].row }

// Judge looks each part of a list up in the table.
func Judge(script *shell.Script, site Site) Plan {
	plan := Plan{script: script}
	if err := unsettled(script); err != nil {
		plan.parts = []part{{text: script.Text, kept: err}}
		return plan
	}
	for _, stmt := range pipelines(script.File.Stmts...) {
		p := part{text: strings.TrimRight(script.Source(stmt), "; ")}
		if p.kept = p.lookUp(script, stmt); p.kept != nil {
			site.Dir = "" // it may change the folder, or the files
		} else if p.guarded = p.needsGuard(site); p.guarded && site.NoGuards {
			p.kept = fmt.Errorf("row %s needs a guard, which this agent would judge as more commands", p.row().Name)
		}
		plan.parts = append(plan.parts, p)
	}
	return plan
}

func (p *part) lookUp(script *shell.Script, stmt *syntax.Stmt) (err error) {
	if p.stages, err = stages(script, stmt); err != nil {
		return err
	}
	for i, stage := range p.stages {
		m, err := find(stage, i > 0)
		if err != nil {
			return err
		}
		p.matches = append(p.matches, m)
	}
	if first := p.stages[0]; len(p.stages) > 1 && first.end != first.wordsEnd {
		return errors.New("no row for a redirection before a pipe")
	}
	return nil
}

// needsGuard goes by the first stage, since the text in a pipe comes from there.
func (p *part) needsGuard(site Site) bool {
	if p.row().Guard == nil {
		return false
	}
	source, last := p.matches[0], p.matches[len(p.matches)-1]
	if site.Dir == "" || source.row.Guard == nil {
		return true
	}
	return !source.plainIn(site.Dir) || !last.hasTool(site.Path)
}

// Allows reports whether any part may be rewritten.
func (plan Plan) Allows() bool {
	return slices.ContainsFunc(plan.parts, func(p part) bool { return p.kept == nil })
}

// String gives a line for each part, with the row that decided.
func (plan Plan) String() string {
	lines := make([]string, len(plan.parts))
	for i, p := range plan.parts {
		switch {
		case p.kept != nil:
			lines[i] = "kept: " + p.kept.Error()
		case p.guarded:
			lines[i] = "row " + p.row().Name + ", guarded: " + p.row().Reason
		default:
			lines[i] = "row " + p.row().Name + ": " + p.row().Reason
		}
		if len(plan.parts) > 1 {
			lines[i] = p.text + ": " + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}

// Apply takes the allowed parts from rtk's rewrite of the whole script, and the
// rest from the original. A part counts only if rtk wrote, word for word, what
// its row was tested with. Apply returns "" if none does.
func (plan Plan) Apply(rewrite *shell.Script) string {
	answers := pipelines(rewrite.File.Stmts...)
	if len(answers) != len(plan.parts) {
		return ""
	}
	var out strings.Builder
	text, done := plan.script.Text, 0
	for i, p := range plan.parts {
		call, ok := p.rewritten(rewrite, answers[i])
		if !ok {
			continue
		}
		first, last := p.stages[0], p.stages[len(p.stages)-1]
		replacement := text[first.start:last.start] + call + text[last.wordsEnd:last.end]
		if p.guarded {
			replacement = fmt.Sprintf("if %s; then %s; else %s; fi", p.condition(), replacement, text[first.start:last.end])
		}
		out.WriteString(text[done:first.start] + replacement)
		done = last.end
	}
	if done == 0 {
		return ""
	}
	return out.String() + text[done:]
}

// rewritten returns what rtk made of the part's last stage.
func (p *part) rewritten(rewrite *shell.Script, answer *syntax.Stmt) (call string, ok bool) {
	got, err := stages(rewrite, answer)
	if p.kept != nil || err != nil || len(got) != len(p.stages) {
		return "", false
	}
	last := len(got) - 1
	before, after := p.stages[last], got[last]
	ok = slices.Equal(after.assigns, before.assigns) && slices.Equal(sources(after.words), p.matches[last].tested(before))
	return rewrite.Text[after.start:after.wordsEnd], ok
}
