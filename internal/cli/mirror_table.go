package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

var (
	// plans has the wording that a dry run shows for each status that stands for a change.
	plans = map[mirror.Status]string{
		mirror.Created: "would create", mirror.Updated: "would update", mirror.Pruned: "would prune", mirror.Retired: "would retire",
	}
	// findings has the wording that --check shows for a twin that would be created or updated.
	findings = map[mirror.Status]string{mirror.Created: "missing", mirror.Updated: "stale"}
)

// mirrorTable collects the outcomes of a mirror run, and prints them as a table of tags and a
// table of counts.
type mirrorTable struct {
	rules  []mirror.Rule
	counts []map[mirror.Status]int // for each rule
	rows   []mirrorRow
	// attachments counts the signature tags that each rule has skipped. They are summed up in
	// one row, and not listed one by one.
	attachments map[int]int
}

type mirrorRow struct {
	rule                    int
	status, subject, detail string
	deletes                 bool
}

func newMirrorTable(rules []mirror.Rule) *mirrorTable {
	t := &mirrorTable{rules: rules, attachments: map[int]int{}}
	for range rules {
		t.counts = append(t.counts, map[mirror.Status]int{})
	}
	return t
}

func (t *mirrorTable) addRow(o mirror.Outcome, reason string) {
	status := string(o.Status)
	if t.rules[o.Rule].Check {
		status = cmp.Or(findings[o.Status], plans[o.Status], status)
	} else if o.Planned {
		status = cmp.Or(plans[o.Status], status)
	}
	cause, _, _ := strings.Cut(reason, "\n")
	detail := digestText(o.Digest)
	if o.Kind == mirror.Attachment { // its name already contains a digest, so show its image instead
		detail = "attached to " + cmp.Or(o.AttachedTo, oci.Short(o.BaseDigest))
	}
	t.rows = append(t.rows, mirrorRow{o.Rule, status, o.Subject().String(), cmp.Or(cause, detail), o.Status == mirror.Pruned || o.Status == mirror.Retired})
}

func (t *mirrorTable) printRows(w io.Writer) error {
	for rule, n := range t.attachments {
		detail := fmt.Sprintf("signatures and other attachments: %d (-v lists them)", n)
		t.rows = append(t.rows, mirrorRow{rule, string(mirror.Skipped), t.rules[rule].Source.String(), detail, false})
	}
	if len(t.rows) == 0 {
		return nil
	}
	step := map[bool]int{true: 1} // deletions come last, as they do in the run
	slices.SortFunc(t.rows, func(a, b mirrorRow) int {
		return cmp.Or(a.rule-b.rule, step[a.deletes]-step[b.deletes], strings.Compare(a.status, b.status), mirror.CompareTags(a.subject, b.subject))
	})
	// Each status gets a block with its own column widths, so that one long tag does not widen every row.
	table := newTable(w)
	for i, row := range t.rows {
		if i > 0 && row.status != t.rows[i-1].status {
			fmt.Fprintln(table)
		}
		fmt.Fprintf(table, "%s\t%s", row.status, text.Escape(row.subject))
		if row.detail != "" {
			fmt.Fprintf(table, "\t%s", text.Escape(row.detail))
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table)
	return table.Flush()
}

// printCounts prints a table of how many tags had each status, with a line for each rule. All
// the rules that come from lists of images share one line.
func (t *mirrorTable) printCounts(w io.Writer) error {
	columns := []mirror.Status{mirror.Created, mirror.Updated, mirror.Unchanged, mirror.Skipped, mirror.Failed}
	if slices.ContainsFunc(t.rules, func(rule mirror.Rule) bool { return rule.Prune }) {
		columns = append(columns, mirror.Pruned)
	}
	if slices.ContainsFunc(t.rules, func(rule mirror.Rule) bool { return len(rule.Retire) > 0 }) {
		columns = append(columns, mirror.Retired)
	}
	onlyChecks := !slices.ContainsFunc(t.rules, func(rule mirror.Rule) bool { return !rule.Check })
	table := newTable(w)
	fmt.Fprint(table, "SOURCE")
	for _, status := range columns {
		heading := string(status)
		if onlyChecks {
			heading = cmp.Or(findings[status], heading)
		}
		fmt.Fprintf(table, "\t%s", strings.ToUpper(heading))
	}
	line := func(name string, counts map[mirror.Status]int) {
		fmt.Fprintf(table, "\n%s", text.Escape(name))
		for _, status := range columns {
			fmt.Fprintf(table, "\t%d", counts[status])
		}
	}
	readers := map[store.Ref]int{}
	for _, rule := range t.rules {
		readers[rule.Source]++
	}
	listed, total, lines := map[mirror.Status]int{}, map[mirror.Status]int{}, 0
	for i, rule := range t.rules {
		for status, n := range t.counts[i] {
			total[status] += n
			if rule.Images != nil {
				listed[status] += n
			}
		}
		if rule.Images == nil {
			line(ruleName(rule, readers[rule.Source] > 1), t.counts[i])
			lines++
		}
	}
	if lines < len(t.rules) {
		line("images", listed)
		lines++
	}
	if lines > 1 {
		line("total", total)
	}
	fmt.Fprintln(table)
	return table.Flush()
}

// ruleName returns a rule's label in the table of counts, which is its source. If other rules
// have the same source, the label also shows the destination and the form of the twins' tags.
func ruleName(rule mirror.Rule, sharesSource bool) string {
	name := rule.Source.String()
	if !sharesSource {
		return name
	}
	name += " to " + rule.Destination.String()
	if !rule.SameTag {
		name += ":" + twintag.Join("*", rule.Image.Variant, rule.RTKVersion)
	}
	return name
}
