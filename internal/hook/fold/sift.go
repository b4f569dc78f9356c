package fold

import "strings"

// A line is one line of a command's output, including its newline.
type line struct {
	text   string
	indent int
	kind   kind
	rule   *rule // the rule that matched the line, or nil if none did
}

// sift splits an output into lines, and decides for each whether it is kept or left out.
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

// A sifter sorts the lines of an output by the task that printed them, because a task
// runner may interleave the output of several tasks.
type sifter struct {
	rules     *matcher
	tasks     map[string]*task // by label; lines without a label belong to the task ""
	taskStart *line            // the line with which mise announced its latest task; nil once that task has finished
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
	if !t.inKeptBlock(l) && !unlabelled.keepsRest {
		r, name := s.rules.match(body)
		if r == nil && label != "" {
			r, name = s.matchMiseLine(l, t, whole)
		}
		t.add(l, r, name)
		if r == nil {
			// The "[name]" at the start of this line may be part of a test's own message, as in
			// "[db] timeout", and not a task's label. So also keep the line that names the
			// running test in the unlabelled output.
			keep(unlabelled.heading)
			unlabelled.afterUnknown = true
		}
	}
	if label == "" && l.kind == stays {
		// When a task runs alone, mise does not label its output. Keep the line that announced
		// the task, so that the reader can tell where this line came from.
		keep(s.taskStart)
	}
}

// matchMiseLine matches a whole line, including its "[task]" label, to recognise the lines
// with which mise starts and finishes a task. It records which task is running.
func (s *sifter) matchMiseLine(l *line, t *task, whole string) (r *rule, name string) {
	if r, name = s.rules.match(whole); r != nil && r.role == start {
		s.taskStart = l
	} else if r != nil && s.taskStart == t.unfinished[name] {
		s.taskStart = nil
	}
	return r, name
}

// A task tracks the output of one task of a task runner, or all of the output if it has no
// task labels. When a line is kept, the task also keeps the earlier lines that say which
// test or package that line belongs to.
type task struct {
	previous     *line
	afterUnknown bool             // whether the previous line matched no pattern
	heading      *line            // the line that names what is running now
	result       *line            // the latest test result, as long as only detail lines have followed it
	parents      []*line          // the lines under which the current line is indented
	unfinished   map[string]*line // the line that started each running test, by name
	blockStart   *line            // the first line of the block that is being kept whole, or nil
	keepsRest    bool             // whether that block lasts until the end of the output
}

// inKeptBlock reports whether a line is part of a failure report or of a test's log. Such
// a line is kept even if it looks like a passed test.
func (t *task) inKeptBlock(l *line) bool {
	if t.blockStart != nil && !t.keepsRest && l.indent <= t.blockStart.indent {
		t.blockStart = nil
	}
	return t.blockStart != nil
}

// add decides whether a line is kept, and which earlier lines must be kept with it. r is
// the rule that matched the line, or nil.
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
	case r.role == keepsBlock || r.role == keepsRest:
		keep(t.heading)
		t.blockStart, t.keepsRest = l, r.role == keepsRest
	default:
		l.kind = r.kind
		t.trackRunning(l, r.role, name)
	}
	t.nest(l)
	t.previous, t.afterUnknown = l, r == nil
}

// allows reports whether a rule applies at this point of the output. Some rules apply only
// after certain other lines.
func (t *task) allows(r *rule) bool {
	afterLeftOut := t.previous != nil && t.previous.kind != stays
	switch r.role {
	case detail:
		return afterLeftOut
	case outcome:
		return afterLeftOut && t.previous == t.heading
	case keepsBlock, keepsRest:
		return true
	}
	if t.heading == nil || t.heading.rule.tool == r.tool || t.heading.rule.tool == &miseTool || r.tool == &miseTool {
		return true
	}
	// A running test may print text that looks like another tool's output. Treat that as the
	// test's own message, so that the line with the test's name is kept with its messages.
	return t.heading.rule.role != start && r.role != boundary
}

// trackRunning records which test or step is running after a line, according to the line's
// role. It also keeps the line if it gives context to an earlier line that is kept.
func (t *task) trackRunning(l *line, role role, name string) {
	switch role {
	case start:
		keep(t.unfinished[name]) // If an earlier test of this name never finished, keep its start line.
		t.heading, t.unfinished[name] = l, l
	case heading:
		t.heading = l
	case result:
		t.result = l
		fallthrough
	case finish:
		if started := t.unfinished[name]; started != nil && started.kind == stays {
			keep(l) // The test's start line is shown, so without this line it would seem to have hung.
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

// nest tracks how lines are nested by their indentation. If a line is kept, so are the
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

// keep marks the lines so that they are not left out. It ignores nil lines.
func keep(lines ...*line) {
	for _, l := range lines {
		if l != nil {
			l.kind = stays
		}
	}
}
