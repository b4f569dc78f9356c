//go:build e2e

// These tests hold the faithful table: each command and its rewrite run in two
// copies of one project, with the real rtk and the real tools.
package faithful_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/faithful/project"
	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/faithful"
	"github.com/rtk-inject/rtk-inject/verify"
)

// RTK_TEST_SEED picks other combinations of flags, and ten times as many.
func TestEveryRow(t *testing.T) {
	seed, _ := strconv.ParseUint(os.Getenv("RTK_TEST_SEED"), 10, 64) // unset is 0
	combinations := 12
	if seed != 0 {
		combinations *= 10
	}
	for name, rtk := range map[string]string{"pinned": pinned, "newest": newest} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, rtk)
			for _, row := range faithful.Table {
				t.Run(row.Name, func(t *testing.T) {
					l.checkRow(t, row, variants(row, rand.New(rand.NewPCG(seed, 0)), combinations))
				})
			}
			if diff := l.filesDiffer(t); diff != "" {
				t.Errorf("the rewrites left other files than the originals:\n%s", diff)
			}
		})
	}
}

func (l *lab) checkRow(t *testing.T, row faithful.Row, generated []variant) {
	if len(project.Examples[row.Name]) == 0 || len(awkward[row.Name]) == 0 {
		t.Error("the row lacks examples, or awkward cases")
	}
	for _, command := range project.Examples[row.Name] {
		steps := l.decide(t, "", command).Steps
		named := slices.ContainsFunc(steps, func(s hook.Step) bool { return strings.HasPrefix(s.Outcome, "row "+row.Name) })
		if !l.check(t, command) || !named {
			t.Errorf("%s should go through rtk by this row: %v", command, steps)
		}
	}
	for _, command := range awkward[row.Name] {
		l.check(t, command)
	}
	untested := strings.Fields(string(row.Global + " " + row.Flags))
	for _, v := range generated {
		if l.check(t, v.command) {
			untested = slices.DeleteFunc(untested, func(flag string) bool { return slices.Contains(v.flags, flag) })
		}
	}
	if len(untested) > 0 {
		t.Errorf("no case with %q went through rtk", untested)
	}
	t.Logf("%d commands", len(project.Examples[row.Name])+len(awkward[row.Name])+len(generated))
}

func TestThePinnedRTKIsTheOneTested(t *testing.T) {
	if got := rig.NewShell(t).Run(rig.Tool(t, pinned), "--version"); got != "rtk "+verify.DefaultVersion {
		t.Errorf("the table is tested with %s, and images get %s; update e2e/setup/rtk.sh", got, verify.DefaultVersion)
	}
}

// The negative control: the comparison finds fault with the policy standard.
func TestStandardFailsWhereFaithfulHolds(t *testing.T) {
	t.Parallel()
	l := newLab(t, pinned)
	for _, command := range project.Unfaithful {
		l.check(t, command)
	}
	for _, command := range project.Unfaithful {
		rewrite := l.decide(t, "standard", command).Command
		fault := compare(command, l.run(t, l.before, command), l.run(t, l.after, cmp.Or(rewrite, command)))
		if fault == "" {
			t.Errorf("%s became %q, and no fault was found", command, rewrite)
		}
		t.Logf("%s: %.100s", command, fault)
	}
	if diff := l.filesDiffer(t); !strings.Contains(diff, "lint.out") {
		t.Errorf("the lint script that did not run was not missed:\n%s", diff)
	}
}

func TestLists(t *testing.T) {
	t.Parallel()
	l := newLab(t, pinned)
	for _, command := range []string{
		"cd src && git status",
		"cd odd && cat latin1.txt; cat open.txt",
		"cp odd/latin1.txt a.txt; cat a.txt; cp README.md a.txt; cat a.txt",
		"echo once >>count && cat count && cat odd/latin1.txt && cat count",
		"mkfifo pipe; printf 'caf\\351' >pipe & cat pipe; wait; rm pipe; head -1 a.txt",
		"git log --oneline; cat missing 2>/dev/null || head -1 a.txt # a comment",
		"set -e; cat a.txt\ngrep absent a.txt\necho never",
		"set -o pipefail; cat odd/blob.bin | grep x && cat a.txt | grep absent || echo $?",
		"cat odd/latin1.txt | wc -c; ls -t src; cat a.txt",
	} {
		if !l.check(t, command) && !strings.Contains(command, ">") { // rtk passes over a line that writes a file
			t.Errorf("no part of %q went through rtk", command)
		}
	}
	if diff := l.filesDiffer(t); diff != "" {
		t.Errorf("a part ran twice, or not at all:\n%s", diff)
	}
}

// A backend may have another shell, and busybox for its tools.
func TestGuardsElsewhere(t *testing.T) {
	t.Parallel()
	l := newLab(t, pinned)
	try := func(t *testing.T) {
		for _, command := range slices.Concat(project.Examples["ls"], project.Examples["grep"], project.Examples["du"], []string{
			"cat a.txt", "cat odd/latin1.txt", "cat a.txt | grep x", "grep x odd/blob.bin", "grep -r x odd", "ls odd/names",
			"git diff", "git -C repos/mode diff",
		}) {
			l.check(t, command)
		}
	}
	l.shell = []string{"dash"}
	t.Run("dash", try)
	l.run(t, l.home, `for tool in cat du env grep ls sed wc; do ln -s "$(command -v busybox)" bin/$tool; done`)
	t.Run("busybox", try)
}
