package fold

import "strings"

// A line is one line of an output, with its line end.
type line struct {
	text   string
	indent int
	kind   kind
}

// sift splits an output into lines, and gives the kind stays to each that must stay.
func sift(rules *matcher, output string) []*line {
	var lines []*line
	tasks := map[string]*task{} // by label
	var taskStart *line         // the task runner's latest line that starts a task
	for raw := range strings.Lines(output) {
		l := &line{text: rules.dropOverwritten(raw)}
		lines = append(lines, l)
		whole := strings.TrimRight(l.text, " \r\n")
		label, body := rules.cutLabel(whole)
		if body == "" {
			continue
		}
		if tasks[label] == nil {
			tasks[label] = &task{unfinished: map[string]*line{}}
		}
		l.indent = len(body) - len(strings.TrimLeft(body, " \t"))
		if t := tasks[label]; !t.isQuoted(l) {
			r, name := rules.match(body)
			if r == nil && label != "" {
				if r, name = rules.match(whole); r != nil && r.role == start {
					taskStart = l
				} else if r != nil && taskStart == t.unfinished[name] {
					taskStart = nil
				}
			}
			t.add(l, r, name)
		}
		if label == "" && l.kind == stays {
			keep(taskStart) // a task that runs alone has no labels on its output
		}
	}
	for _, t := range tasks {
		t.end()
	}
	return lines
}

// A task follows the lines of one task, so that it can bring back a line that was
// left out when a later line turns out to need it.
type task struct {
	previous     *line
	afterUnknown bool             // no row matched the previous line
	heading      *line            // the line that names what is running now
	parents      []*line          // the latest line at each smaller indentation
	unfinished   map[string]*line // the line that started each running test, by name
	quote        *line            // the line that began the current quotation
	quotesRest   bool             // that quotation lasts until the end of the output
}

// isQuoted reports whether a line is part of a failure's report or a test's log,
// where even the look-alike of a pass must stay.
func (t *task) isQuoted(l *line) bool {
	if t.quote != nil && !t.quotesRest && l.indent <= t.quote.indent {
		t.quote = nil
	}
	return t.quote != nil
}

// add decides on a line, given the row that matched it or nil.
func (t *task) add(l *line, r *row, name string) {
	if r != nil && r.role == detail && (t.previous == nil || t.previous.kind == stays) {
		r = nil
	}
	switch {
	case r == nil:
		keep(t.heading)
	case r.role == quotesBlock || r.role == quotesRest:
		keep(t.heading)
		t.quote, t.quotesRest = l, r.role == quotesRest
	default:
		l.kind = r.kind
		t.relate(l, r.role, name)
	}
	t.nest(l)
	t.previous, t.afterUnknown = l, r == nil
}

// relate applies a row's role.
func (t *task) relate(l *line, role role, name string) {
	switch role {
	case start:
		keep(t.unfinished[name]) // an earlier test of this name never finished
		t.heading, t.unfinished[name] = l, l
	case heading:
		t.heading = l
	case finish:
		if started := t.unfinished[name]; started != nil && started.kind == stays {
			keep(l) // or the test would look as if it hung
		}
		delete(t.unfinished, name)
		t.heading = nil
	case footer:
		if t.afterUnknown {
			keep(l)
		}
	case detail, boundary:
		t.heading = nil
	}
}

// nest records a line's place in the indentation. If the line stays, so do the
// lines under which it is indented.
func (t *task) nest(l *line) {
	for len(t.parents) > 0 && t.parents[len(t.parents)-1].indent >= l.indent {
		t.parents = t.parents[:len(t.parents)-1]
	}
	if l.kind == stays {
		keep(t.parents...)
		t.parents = t.parents[:0]
	} else {
		t.parents = append(t.parents, l)
	}
}

// end keeps the lines that say what was running when the output ended.
func (t *task) end() {
	keep(t.heading)
	for _, started := range t.unfinished {
		keep(started)
	}
}

func keep(lines ...*line) {
	for _, l := range lines {
		if l != nil {
			l.kind = stays
		}
	}
}
