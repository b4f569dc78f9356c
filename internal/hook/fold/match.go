package fold

import (
	"regexp"
	"slices"
	"strings"
)

// maxLine is the length, in bytes, of the longest line that can be folded. A longer line
// is always kept.
const maxLine = 2 << 10

// A matcher finds the row of the pattern table that matches a line of output.
type matcher struct {
	rules []rule
	// hasTaskRunner is true if the command runs make, mise or the like. Those may print each
	// command that they run, and may start a line with a label such as "[test]".
	hasTaskRunner bool
}

// A rule is a row of the pattern table, together with the tool that it belongs to.
type rule struct {
	*row
	tool *tool
	// compiled is the row's regular expression. It is compiled only once a line might match
	// it, because compiling all of them would take longer than the rest of the hook's work.
	compiled *regexp.Regexp
}

// newMatcher returns a matcher for the patterns of the given tools. It skips a tool that
// has signatures if the output contains none of them, because that tool probably did not
// run.
func newMatcher(tools []*tool, stdout, stderr string) *matcher {
	m := &matcher{hasTaskRunner: slices.Contains(tools, &miseTool)}
	isInOutput := func(s string) bool { return strings.Contains(stdout, s) || strings.Contains(stderr, s) }
	for _, t := range tools {
		if len(t.signatures) == 0 || slices.ContainsFunc(t.signatures, isInOutput) {
			for i := range t.rows {
				m.rules = append(m.rules, rule{row: &t.rows[i], tool: t})
			}
		}
	}
	return m
}

// match returns the first rule whose pattern matches the whole line, or nil. It also
// returns the name of the test or task, if the pattern captures one.
func (m *matcher) match(line string) (_ *rule, name string) {
	if len(line) > maxLine || strings.Contains(line, "\r") {
		return nil, ""
	}
	for i := range m.rules {
		r := &m.rules[i]
		if !strings.Contains(line, r.hint) {
			continue
		}
		if r.compiled == nil {
			r.compiled = regexp.MustCompile(`^(?:` + r.pattern + `)$`)
		}
		if groups := r.compiled.FindStringSubmatch(line); groups != nil {
			return r, strings.Join(groups[1:], "")
		}
	}
	return nil, ""
}

// dropOverwritten removes from the start of a line the progress text that a
// carriage return overwrites. Overwritten text of any other kind stays.
func (m *matcher) dropOverwritten(line string) string {
	for {
		first, rest, found := strings.Cut(line, "\r")
		if !found || rest == "" || rest == "\n" {
			return line
		}
		if first = strings.TrimRight(first, " "); first != "" {
			if r, _ := m.match(first); r == nil || r.kind != progress {
				return line
			}
		}
		line = rest
	}
}

// cutLabel splits a line of the form "[task] text" into the task's name and the text. The
// task runner mise labels lines in this way when it runs tasks in parallel. For any other
// line, the label is "".
func (m *matcher) cutLabel(line string) (label, rest string) {
	if !m.hasTaskRunner || !strings.HasPrefix(line, "[") {
		return "", line
	}
	label, rest, found := strings.Cut(line[1:]+" ", "] ")
	// Maven's [INFO], yarn's [1/4] and pytest's [gw0] look like task labels, but are not.
	if !found || label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789:_-.") != "" || strings.HasPrefix(label, "gw") {
		return "", line
	}
	return label, strings.TrimSuffix(rest, " ")
}

// showsFileCommand reports whether the output shows that a task runner ran a command such
// as cat, grep or diff. Task runners print each command that they run. The "diff" line at
// the top of a diff is detected too.
func (m *matcher) showsFileCommand(output string) bool {
	if !m.hasTaskRunner {
		return false
	}
	for line := range strings.Lines(output) {
		_, line = m.cutLabel(line)
		if strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") {
			// Skip indented lines. A task runner prints its commands without indentation, so
			// this is more likely a test's log message that only looks like a command.
			continue
		}
		if printsFiles(strings.TrimPrefix(strings.TrimPrefix(line, "$ "), "> ")) {
			return true
		}
	}
	return false
}

// printsFiles reports whether a command line that a task runner printed reads, searches or
// compares files. It does not use the shell parser, which would be too slow for every line
// of an output.
func printsFiles(line string) bool {
	for isPiped := false; ; {
		command, end := line, strings.IndexAny(line, ";&|")
		if end >= 0 {
			command = line[:end]
		}
		switch program, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(command), "git "), " "); program {
		case "awk", "diff", "egrep", "grep", "rg", "sed":
			return true
		case "cat", "head", "tail":
			if !isPiped {
				return true
			}
		}
		if end < 0 {
			return false
		}
		// A command after "|" reads from a pipe, but a command after "||" does not.
		isPiped, line = line[end] == '|' && end > 0, line[end+1:]
	}
}
