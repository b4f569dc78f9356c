package fold

import "strings"

// A line is one line of an output, with its line end.
type line struct {
	text   string
	indent int
	kind   kind
	rule   *rule // nil if no row knows the line
}

// sift splits an output into lines, and decides on the kind of each.
func sift(rules *matcher, output string) []*line {
	s := sifter{rules: rules, tasks: map[string]*task{}}
	var lines []*line
	for raw := range strings.Lines(output) {
		l := &line{text: rules.dropOverwritten(raw)}
		lines = append(lines, l)
		s.add(l)
	}
	for _, t := range s.tasks {
		t.end()
	}
	return lines
}

// A sifter hands each line to the task that printed it.
type sifter struct {
	rules *matcher
	tasks map[string]*task // by label; lines without a label belong to the task ""
	echo  *line            // mise's latest line that starts a task, until that task finishes
}

func (s *sifter) task(label string) *task {
	if s.tasks[label] == nil {
		s.tasks[label] = &task{unfinished: map[string]*line{}}
	}
	return s.tasks[label]
}

func (s *sifter) add(l *line) {
	whole := strings.TrimRight(l.text, " \r\n")
	label, body := s.rules.cutLabel(whole)
	if body == "" {
		return
	}
	l.indent = len(body) - len(strings.TrimLeft(body, " \t"))
	t, unlabelled := s.task(label), s.task("")
	if !t.isQuoted(l) && !unlabelled.quotesRest {
		r, name := s.rules.match(body)
		if r == nil && label != "" {
			r, name = s.matchEcho(l, t, whole)
		}
		t.add(l, r, name)
		if r == nil {
			// What looks like a label may be a part of a test's own message, as in "[db] timeout".
			keep(unlabelled.heading)
			unlabelled.afterUnknown = true
		}
	}
	if label == "" && l.kind == stays {
		keep(s.echo) // mise puts no label on the output of a task that runs alone
	}
}

// matchEcho matches a line together with its label, and notes the start or the end of mise's task.
func (s *sifter) matchEcho(l *line, t *task, whole string) (r *rule, name string) {
	if r, name = s.rules.match(whole); r != nil && r.role == start {
		s.echo = l
	} else if r != nil && s.echo == t.unfinished[name] {
		s.echo = nil
	}
	return r, name
}

// A task tracks the lines that one task has printed. When a later line stays, it
// brings back the earlier lines that say which test or package that line belongs to.
type task struct {
	previous     *line
	afterUnknown bool             // no row matched the previous line
	heading      *line            // the line that names what is running now
	result       *line            // the latest result, while only its details have followed it
	parents      []*line          // the latest line at each smaller indentation
	unfinished   map[string]*line // the line that started each running test, by name
	quote        *line            // the line that began the current quotation
	quotesRest   bool             // that quotation lasts until the end of the output
}

// isQuoted reports whether a line is part of a failure's report or of a test's log.
// Such a line stays even if it looks like a pass.
func (t *task) isQuoted(l *line) bool {
	if t.quote != nil && !t.quotesRest && l.indent <= t.quote.indent {
		t.quote = nil
	}
	return t.quote != nil
}

// add decides on a line, given the rule that matched it or nil.
func (t *task) add(l *line, r *rule, name string) {
	if r != nil && !t.allows(r) {
		r = nil
	}
	l.rule = r
	lastResult := t.result
	if r == nil || r.role != detail {
		t.result = nil
	}
	switch {
	case r == nil:
		keep(t.heading, lastResult)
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

// allows reports whether a line that matches the rule can follow the earlier lines.
func (t *task) allows(r *rule) bool {
	afterLeftOut := t.previous != nil && t.previous.kind != stays
	switch r.role {
	case detail:
		return afterLeftOut
	case outcome:
		return afterLeftOut && t.previous == t.heading
	case quotesBlock, quotesRest:
		return true
	}
	if t.heading == nil || t.heading.rule.tool == r.tool || t.heading.rule.tool == &miseLines || r.tool == &miseLines {
		return true
	}
	// A running test may print what looks like another tool's line. That is the test's
	// own message, and it must not part the test's name from the messages after it.
	return t.heading.rule.role != start && r.role != boundary
}

// relate ties a line to the earlier ones, as its row's role says.
func (t *task) relate(l *line, role role, name string) {
	switch role {
	case start:
		keep(t.unfinished[name]) // an earlier test of this name never finished
		t.heading, t.unfinished[name] = l, l
	case heading:
		t.heading = l
	case result:
		t.result = l
		fallthrough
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
	case detail, outcome, boundary:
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

// keep makes the lines stay. It skips nil.
func keep(lines ...*line) {
	for _, l := range lines {
		if l != nil {
			l.kind = stays
		}
	}
}
