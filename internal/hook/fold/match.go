package fold

import (
	"regexp"
	"slices"
	"strings"
)

// maxLine is the length, in bytes, of the longest line that a row can match.
const maxLine = 2 << 10

// A matcher finds the row that describes a line.
type matcher struct {
	rules []rule
	// hasTaskRunner means that the output may hold echoed commands and labelled lines.
	hasTaskRunner bool
}

// A rule is a row of the table that applies to the output at hand.
type rule struct {
	*row
	tool *tool
	// compiled is the row's pattern. It is compiled when a line first contains the
	// hint, because compiling every pattern would take longer than the rest of a call.
	compiled *regexp.Regexp
}

// newMatcher collects the rows of the tools that have a signature in the output, or need none.
func newMatcher(tools []*tool, stdout, stderr string) *matcher {
	m := &matcher{hasTaskRunner: slices.Contains(tools, &miseLines)}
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

// match returns the first rule that matches the whole line, or nil. The name is
// what the pattern's group captured, if it has one.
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

// cutLabel splits "[task] text", which mise prints when it runs tasks in parallel.
// The label is "" for any other line.
func (m *matcher) cutLabel(line string) (label, rest string) {
	if !m.hasTaskRunner || !strings.HasPrefix(line, "[") {
		return "", line
	}
	label, rest, found := strings.Cut(line[1:]+" ", "] ")
	// Maven's [INFO], yarn's [1/4] and pytest's [gw0] belong to their lines.
	if !found || label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789:_-.") != "" || strings.HasPrefix(label, "gw") {
		return "", line
	}
	return label, strings.TrimSuffix(rest, " ")
}

// echoesReader reports whether a task runner has echoed a command that prints a
// file, a search or a diff. The header of a diff counts as such an echo.
func (m *matcher) echoesReader(output string) bool {
	if !m.hasTaskRunner {
		return false
	}
	for line := range strings.Lines(output) {
		_, line = m.cutLabel(line)
		if strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") {
			continue // an echo is never indented, and a test's log often is
		}
		if runsReader(strings.TrimPrefix(strings.TrimPrefix(line, "$ "), "> ")) {
			return true
		}
	}
	return false
}

// runsReader reports whether an echoed command line reads, searches or compares files.
// It does not parse the line as shell, because it is called for every line of an output.
func runsReader(line string) bool {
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
		// The second bar of "||" starts a command of its own.
		isPiped, line = line[end] == '|' && end > 0, line[end+1:]
	}
}
