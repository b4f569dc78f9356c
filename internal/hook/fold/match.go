package fold

import (
	"regexp"
	"strings"
)

// maxLine is the length, in bytes, of the longest line that a row can match.
const maxLine = 2 << 10

// A matcher finds the row that describes a line.
type matcher struct {
	rows []row
	// compiled holds each row's pattern, from the first line that has its hint.
	// Compiling the whole table would take longer than the rest of a call.
	compiled []*regexp.Regexp
	// hasLabels means that a task runner may have put a task's name before each line.
	hasLabels bool
}

// newMatcher collects the rows of those tools whose signature is in the output.
func newMatcher(tools []*tool, stdout, stderr string) *matcher {
	m := new(matcher)
	for _, t := range tools {
		if strings.Contains(stdout, t.signature) || strings.Contains(stderr, t.signature) {
			m.rows = append(m.rows, t.rows...)
			m.hasLabels = m.hasLabels || t.labelsLines
		}
	}
	m.compiled = make([]*regexp.Regexp, len(m.rows))
	return m
}

// match returns the first row that matches the whole line, or nil. The name is
// what the pattern's group captured, if it has one.
func (m *matcher) match(line string) (_ *row, name string) {
	if len(line) > maxLine || strings.Contains(line, "\r") {
		return nil, ""
	}
	for i := range m.rows {
		r := &m.rows[i]
		if !strings.Contains(line, r.hint) {
			continue
		}
		if m.compiled[i] == nil {
			m.compiled[i] = regexp.MustCompile(`^(?:` + r.pattern + `)$`)
		}
		if groups := m.compiled[i].FindStringSubmatch(line); groups != nil {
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

// cutLabel splits "[task] text", which mise prints when it runs tasks side by side.
func (m *matcher) cutLabel(line string) (label, rest string) {
	if !m.hasLabels || !strings.HasPrefix(line, "[") {
		return "", line
	}
	label, rest, _ = strings.Cut(line[1:], "] ")
	// Maven's [INFO], yarn's [1/4] and pytest's [gw0] belong to their lines.
	if strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789:_-.") != "" || strings.HasPrefix(label, "gw") {
		return "", line
	}
	return label, rest
}
