package hook_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// answering makes a home whose stand-in for rtk gives one answer to everything.
func answering(t *testing.T, rewrite string) *hooktest.Home {
	home := hooktest.NewHome(t)
	home.Write("answer", rewrite)
	home.Program("bin/rtk", `echo >>"$HOME/started"; cat "$HOME/answer"; exit 3`)
	home.Env["RTK_HOOK_FALLBACK"] = "never"
	home.Write("work/a.txt", "déjà\n")
	home.Write("work/latin1.txt", "d\xe9j\xe0\n")
	return home
}

func TestFaithfulRulesOutWithoutStartingRTK(t *testing.T) {
	home := answering(t, "rtk ls")
	for command, why := range map[string]string{
		"npm run lint":              "no row for npm",
		"git branch":                "no row for this use of git",
		"git -c a=b status":         "no row for this use of git",
		"/bin/ls":                   "no row for /bin/ls",
		"timeout 5 ls":              "no row for timeout",
		"git log --oneline":         "row git-log needs a count",
		"git log -1":                "row git-log needs a count of 2 or more",
		"git log -3 -n 5":           "row git-log does not cover -n",
		"git log -3 --grep -x":      "row git-log does not cover --grep",
		"head - 5 a.txt":            "row head does not cover -",
		"ls -h":                     "row ls does not cover -h",
		"ls -lt":                    "row ls does not cover -lt",
		"ls *":                      "row ls does not take that many operands",
		"grep -rnh x .":             "row grep does not cover -rnh",
		"rg -ni x":                  "row rg needs -n last in -ni",
		"grep x":                    "row grep needs a file",
		"grep x* a.txt":             "row grep needs a pattern",
		"grep -- -v a.txt":          "row grep takes no operand that starts with -",
		"cat //dev/./stdin":         "row cat takes nothing under /dev",
		"cat $F":                    "$F is computed",
		"A=$(date) ls":              "the value of A is computed",
		"ls | head":                 "no row for head at the end of a pipe",
		"make | grep x":             "no row for make",
		"ls | grep x | grep y":      "no row for such a pipe",
		"ls 2>&1 | grep x":          "no row for a redirection before a pipe",
		"ls >out":                   "no row for the redirection >out",
		"ls && ls &":                "no row for a command that is negated or in the background",
		"(ls)":                      "no row for anything but a simple command",
		"exec >out; ls":             "exec may send the output elsewhere",
		"export GIT_DIR=x; git log": "no row was tested with GIT_DIR set",
	} {
		d, err := decide(t, home, hook.Hermes, command)
		if last := d.Steps[len(d.Steps)-1]; err != nil || d.Command != "" || !strings.Contains(last.Outcome, "kept: "+why) {
			t.Errorf("%q: %q, %v, %v; want it kept: %s", command, d.Command, last, err, why)
		}
	}
	if home.Read("started") != "" {
		t.Error("rtk was started")
	}
}

func TestFaithfulTakesOnlyTheTestedRewrite(t *testing.T) {
	for _, c := range []struct{ command, answer, want string }{
		{"git status", "rtk git status", "rtk git status"},
		{"cat a.txt", "rtk read a.txt", "rtk read a.txt"},
		{"head -n 3 a.txt 2>&1", "rtk read a.txt --head-lines 3 2>&1", "rtk read a.txt --head-lines 3 2>&1"},
		{"ls -la && git log -3", "rtk ls -la && rtk git log -3", "rtk ls -la && rtk git log -3"},
		{"npm  run lint ;A=1 git status # é", "rtk lint; A=1 rtk git status # é", "npm  run lint ;A=1 rtk git status # é"},
		{"git status\ngit log", "rtk git status\nrtk git log", "rtk git status\ngit log"},
		{"git status; wc a.txt", "rtk git status -s; rtk wc a.txt", "git status; rtk wc a.txt"},
		{"git status", "rtk git status; true", ""},
		{"git status", "A=1 rtk git status", ""},
		{"cat a.txt", "rtk read a.txt --level minimal", ""},
		{"head -3 a.txt", "rtk read a.txt --max-lines 3", ""},
	} {
		agent := hook.Hermes
		if strings.HasPrefix(c.command, "cat") || strings.HasPrefix(c.command, "ls") {
			agent = hook.Claude // its payload names the folder, so the hook looks at the files
		}
		if d, err := decide(t, answering(t, c.answer), agent, c.command); err != nil || d.Command != c.want {
			t.Errorf("%q with the answer %q became %q, %v; want %q", c.command, c.answer, d.Command, err, c.want)
		}
	}
}

// e2e/faithful runs the guards.
func TestFaithfulGuardsWhatItCannotSee(t *testing.T) {
	for _, command := range []string{"cat latin1.txt", "cat missing", "cd sub; cat a.txt", "sh edit.sh && cat a.txt"} {
		home := answering(t, strings.Replace(command, "cat", "rtk read", 1))
		d, err := decide(t, home, hook.Hermes, command)
		named := slices.ContainsFunc(d.Steps, func(s hook.Step) bool { return strings.Contains(s.Outcome, "row cat, guarded") })
		if err != nil || !named || !strings.Contains(d.Command, "; then rtk read ") {
			t.Errorf("%q became %q, %v: %v", command, d.Command, err, d.Steps)
		}
	}
}

func TestExclude(t *testing.T) {
	const settings = ".config/rtk-hook/config.yaml"
	for _, exclude := range []string{
		"exclude: [git log, wc, 'head *.env']",
		"\ufeffExclude:\r\n  - Git  log\r\n  - wc *\r\n  - head *.env\r\n",
		`exclude: '["git log", "wc", "head *.env"]'`,
	} {
		home := standardHome(t)
		home.Write(settings, exclude)
		sorts(t, home, hook.Hermes, "leave alone",
			[]string{"git log -3", "git -C a log -3", "ls && /usr/bin/wc f", "timeout 1 wc", "head -3 prod.env", "head -3 deploy/prod.env"},
			[]string{"git status", "ls wc", "head a.txt"})
	}
	home := hooktest.NewHome(t)
	home.Env["RTK_HOOK_EXCLUDE"] = "ls,git status"
	sorts(t, home, hook.Hermes, "leave alone", []string{"ls", "git status"}, []string{"git log -3"})

	delete(home.Env, "RTK_HOOK_EXCLUDE")
	home.Write(settings, "exclude: [{git: log}]")
	if _, err := decide(t, home, hook.Hermes, "ls"); err == nil || !strings.Contains(err.Error(), "a list of commands") {
		t.Errorf("a mapping in the list gave %v", err)
	}
}
