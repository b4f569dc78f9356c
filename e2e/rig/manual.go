//go:build e2e

package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Text is a page of the manual, or one of its sections.
type Text struct {
	t        testing.TB
	name     string
	markdown string
}

// Page reads a page, given by its path in the checkout. The replacements are pairs
// of old and new text, such as an example's registry and the test's own.
func Page(t testing.TB, path string, replacements ...string) Text {
	t.Helper()
	markdown, err := os.ReadFile(filepath.Join(Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return Text{t, path, strings.NewReplacer(replacements...).Replace(string(markdown))}
}

var heading = regexp.MustCompile(`(?m)^##+ (.*)\n`)

// Section returns the text between a heading and the next heading of any level.
// The empty title stands for the text before the first heading below the page's own.
func (p Text) Section(title string) Text {
	p.t.Helper()
	titles := heading.FindAllStringSubmatch(p.markdown, -1)
	for i, body := range heading.Split(p.markdown, -1) {
		if i == 0 && title == "" || i > 0 && titles[i-1][1] == title {
			return Text{p.t, p.name + ", " + title, body}
		}
	}
	p.t.Fatalf("%s has no section %q", p.name, title)
	return Text{}
}

var codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// Block returns the first code block in the given language.
func (p Text) Block(language string) string {
	p.t.Helper()
	for _, block := range codeBlock.FindAllStringSubmatch(p.markdown, -1) {
		if block[1] == language {
			return block[2]
		}
	}
	p.t.Fatalf("%s has no %s block", p.name, language)
	return ""
}

// step is a command in the manual, with the output that the manual shows for it.
type step struct {
	command, output string
	showsOutput     bool
}

// steps returns the commands of the text. An sh block is one step. In a console
// block each command starts with "$ ", may go on in indented lines after a "\" or a
// "|", and is followed by its output.
func (p Text) steps() (steps []step) {
	for _, block := range codeBlock.FindAllStringSubmatch(p.markdown, -1) {
		if block[1] == "sh" {
			steps = append(steps, step{command: "set -e\n" + block[2] + "set +e\n"})
		} else if block[1] != "console" {
			continue
		}
		for line := range strings.Lines(block[2]) {
			command, isCommand := strings.CutPrefix(line, "$ ")
			switch last := len(steps) - 1; {
			case block[1] == "sh":
			case isCommand:
				steps = append(steps, step{command: command, showsOutput: true})
			case strings.HasSuffix(steps[last].command, "\\\n") || strings.HasSuffix(steps[last].command, "|\n"):
				steps[last].command += line
			default:
				steps[last].output += line
			}
		}
	}
	return steps
}

// Follow runs the commands of a text in one bash, as a reader would type them, and
// returns all that they print. Each must succeed, unless the next is `echo $?`. Each
// command in a console block must print what the block shows, where "…" stands for
// any text and the amount of white space does not matter.
func (s *Shell) Follow(text Text) string {
	s.T.Helper()
	steps, script := text.steps(), "set -u -o pipefail; exec 2>&1\n"
	if len(steps) == 0 {
		s.T.Fatalf("%s has no commands", text.name)
	}
	for _, step := range steps {
		script += step.command + `code=$?; printf '\036%d\036' $code; (exit $code)` + "\n"
	}
	printed := s.Try("bash", "-c", script).Stdout
	fields := strings.Split(printed, "\036") // the output and the exit code of each step in turn
	for i, step := range steps {
		where := fmt.Sprintf("%s:\n$ %s%s", text.name, step.command, fields[2*i])
		mayFail := i+1 < len(steps) && steps[i+1].command == "echo $?\n"
		if len(fields) < 2*i+3 || fields[2*i+1] != "0" && !mayFail {
			s.T.Fatalf("%s\nThe command failed.", where)
		} else if step.showsOutput && !matches(step.output, fields[2*i]) {
			s.T.Errorf("%s\nThe manual shows:\n%s", where, step.output)
		}
	}
	return printed
}

// progress matches the lines that stand for progress bars where there is no terminal.
var progress = regexp.MustCompile(`(?m)^\w+ing .+ \([\d.]+\w*B\)$`)

func matches(shown, printed string) bool {
	printed = progress.ReplaceAllString(printed, "")
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	pattern := regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(squeeze(shown)), ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(squeeze(printed))
}
