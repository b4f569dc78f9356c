package faithful_test

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/hook/faithful"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Whatever is spliced into a script, it stays a list of as many parts.
func FuzzApplyKeepsTheList(f *testing.F) {
	for _, seed := range []string{
		"ls -la && git log -3", "cd a; A=1 ls 'b c' 2>&1 # d", "ls \\\n -l\nls ||\nls", "x <<E\nls\nE\nls", `ls \`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		script, err := shell.Parse(text)
		answer, answerErr := shell.Parse(strings.ReplaceAll(text, "ls", "rtk ls"))
		if err != nil || answerErr != nil || strings.ContainsAny(text, "\x00\r") { // the hook passes over these
			return
		}
		rewrite := faithful.Judge(script, faithful.Site{}).Apply(answer)
		if rewrite == "" {
			return
		}
		if got, err := shell.Parse(rewrite); err != nil || len(got.File.Stmts) != len(script.File.Stmts) {
			t.Errorf("%q became %q: %v", text, rewrite, err)
		}
	})
}
