package fold

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

var update = flag.Bool("update", false, "mark in testdata the lines that are left out now")

// A run is a file of testdata: the real output of a tool on a small project, with
// paths and hosts replaced and long stack traces and downloads shortened. Its first
// line is the command. Each later line starts with "- " if folding leaves it out,
// and with two spaces if it stays.
type run struct {
	file, command, output string
	marked                string // the output with its marks
}

func readRuns(t testing.TB) (runs []run) {
	t.Helper()
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no runs in testdata: %v", err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		r := run{file: file}
		r.command, r.marked, _ = strings.Cut(strings.TrimPrefix(string(data), "$ "), "\n")
		for l := range strings.Lines(r.marked) {
			r.output += l[2:]
		}
		runs = append(runs, r)
	}
	return runs
}

func parse(t testing.TB, command string) *shell.Script {
	t.Helper()
	script, err := shell.Parse(command)
	if err != nil {
		t.Fatal(err)
	}
	return script
}

// siftAs returns the lines of an output as if the command had printed it.
func siftAs(t testing.TB, command, output string) []*line {
	t.Helper()
	output = WithoutColours(output)
	return sift(newMatcher(toolsOf(parse(t, command)), output, ""), output)
}

func TestRealRuns(t *testing.T) {
	for _, r := range readRuns(t) {
		lines, marked := siftAs(t, r.command, r.output), ""
		for i, original := range strings.SplitAfter(r.output, "\n") {
			if i < len(lines) && lines[i].kind != stays {
				marked += "- " + original
			} else if original != "" {
				marked += "  " + original
			}
		}
		if *update {
			if err := os.WriteFile(r.file, []byte("$ "+r.command+"\n"+marked), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if marked != r.marked {
			t.Errorf("%s is folded differently; run with -update and read the diff:\n%s", r.file, marked)
		}
	}
}

// The marks could be wrong, so this test judges the runs by the words in them. It
// also puts each run behind make, where the rows of all tools apply.
func TestTroubleIsNeverLeftOut(t *testing.T) {
	trouble := regexp.MustCompile(`(?i)fail|error|warn|skip|panic|fatal|ignored|todo|not ok|inner|logged by|[✕✖×]|\d+ (passed|passing)|tests run|test result|no tests to run`)
	// Some passing tests have alarming names.
	names := strings.NewReplacer("error_is_wrapped", "", "reports an error", "", "[error]", "", "[a FAILED b]", "", "should panic", "", "add_error_messages", "", "test_doc_fails (test_shop.Cart.test_doc_fails)", "")
	for _, r := range readRuns(t) {
		for _, command := range []string{r.command, "make check"} {
			for _, l := range siftAs(t, command, r.output) {
				if l.kind != stays && trouble.MatchString(names.Replace(l.text)) {
					t.Errorf("%s as %q: left out %q", r.file, command, l.text)
				}
			}
		}
	}
}

func TestEveryRowComesFromARealRun(t *testing.T) {
	seen := map[row]bool{}
	for _, r := range readRuns(t) {
		rules := newMatcher(toolsOf(parse(t, r.command)), r.output, "")
		for _, piece := range regexp.MustCompile(` *[\r\n]`).Split(WithoutColours(r.output), -1) {
			_, body := rules.cutLabel(piece)
			if matched, _ := rules.match(body); matched != nil {
				seen[*matched.row] = true
			}
		}
	}
	for _, tool := range table {
		for _, r := range tool.rows {
			if !seen[r] {
				t.Errorf("no run of %s in testdata has a line for %s", tool.commands[0], r.pattern)
			}
		}
	}
}
