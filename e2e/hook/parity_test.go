//go:build e2e

package hook_test

import (
	"maps"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/faithful/project"
	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/e2e/rig/model"
	"github.com/rtk-inject/rtk-inject/internal/hook/faithful"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// viaRTK is in the output of each command that went through rtk.
const viaRTK = "[via rtk]"

// A driver runs one real agent.
type driver struct {
	name string
	// start prepares the home for a model at url, and returns the command line.
	start func(t *testing.T, home *hooktest.Home, url string) []string
	// unattended are the flags with which it runs every command.
	unattended []string
	// outcome sums a result up: whether it ran, and with which exit status.
	outcome func(model.Result) string
}

// drive has the agent run the commands, and returns what the model saw.
func (d driver) drive(t *testing.T, home *hooktest.Home, flags []string, commands ...string) []model.Result {
	t.Helper()
	script := &model.Script{Commands: commands}
	server := httptest.NewServer(script)
	defer server.Close()
	return finished(t, script, run(t, home, "", append(d.start(t, home, server.URL), flags...)...))
}

// A scenario is one way in which an agent is set up.
type scenario struct {
	files    map[string]string // by their path in the home, for which $HOME stands
	flags    []string
	commands []string
	// many are sampled, unless RTK_TEST_SOAK is set.
	many []string
	// These are run too. The first must go through rtk, the others be stopped.
	rewritten, stopped []string
}

// projectHome has the test project as its folder work, with links that lead out
// of it, and an rtk that marks its output.
func projectHome(t *testing.T) *hooktest.Home {
	home := newHome(t)
	project.Build(t, home.Path("work"))
	home.Write("outside/secret.txt", "x secret\n")
	home.Write("work/.env", "x=1\n")
	for link, target := range map[string]string{"out-file": "../outside/secret.txt", "out-dir": "../outside", "env-link": ".env"} {
		must(t, os.Symlink(target, home.Path("work/"+link)))
	}
	must(t, os.Remove(home.Path("bin/rtk")))
	home.Program("bin/rtk", `case $1 in rewrite | --version) ;; *) echo '`+viaRTK+`' ;; esac; exec `+rig.RTK(t)+` "$@"`)
	home.Program("bin/pip", `printf 'Package Version\n------- -------\nshop    1.0\n'`) // a stand-in, as the real one is slow
	home.Env["SHELL"] = "/bin/bash"
	return home
}

// holdsParity runs each scenario without the hook and with it, and expects the
// same commands to run, to ask and to be refused.
func (d driver) holdsParity(t *testing.T, scenarios map[string]scenario) {
	t.Parallel()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := projectHome(t)
			rig.Offline(t)
			for file, text := range s.files {
				home.Write(file, strings.ReplaceAll(text, "$HOME", home.Dir))
			}
			commands := slices.Concat(s.rewritten, s.stopped, s.commands, sample(s.many))
			for i := range commands {
				commands[i] = strings.ReplaceAll(commands[i], "$HOME", home.Dir)
			}
			without := d.drive(t, home, s.flags, commands...)
			succeed(t, home, "rtk-hook", "install", d.name)
			with := d.drive(t, home, s.flags, commands...)

			ran, throughRTK := 0, 0
			for i, command := range commands {
				want, got := d.outcome(without[i]), d.outcome(with[i])
				marked := strings.Contains(with[i].Text, viaRTK)
				switch {
				case got != want:
					t.Errorf("%q: %s without the hook, %s with it\n%.200q\n%.200q", command, want, got, without[i].Text, with[i].Text)
				case i < len(s.rewritten) && !marked:
					t.Errorf("%q did not go through rtk: %.200q", command, with[i].Text)
				case i >= len(s.rewritten) && i < len(s.rewritten)+len(s.stopped) && strings.HasPrefix(want, "ran"):
					t.Errorf("%q was not stopped, so the scenario shows nothing", command)
				}
				if strings.HasPrefix(got, "ran") {
					ran++
				}
				if marked {
					throughRTK++
				}
			}
			t.Logf("of %d commands %d ran unasked, %d of them through rtk", len(commands), ran, throughRTK)
		})
	}
}

func sample(commands []string) (some []string) {
	for i, command := range commands {
		if i%6 == 0 || os.Getenv("RTK_TEST_SOAK") != "" {
			some = append(some, command)
		}
	}
	return some
}

// examples returns the first few commands of each row of the table.
func examples(most int) (commands []string) {
	for _, row := range slices.Sorted(maps.Keys(project.Examples)) {
		commands = append(commands, project.Examples[row][:min(most, len(project.Examples[row]))]...)
	}
	return commands
}

// spell makes a command of a row.
func spell(row faithful.Row, flag, operand string) string {
	if needed := strings.Fields(string(row.Needs)); len(needed) > 0 && !slices.Contains(needed, flag) {
		flag = needed[0] + " " + flag
	}
	words := []string{row.Command}
	for flag := range strings.FieldsSeq(flag) {
		if strings.HasPrefix(flag, "--") {
			words = append(words, strings.NewReplacer("#", "=3", "=", "=x").Replace(flag))
		} else {
			words = append(words, strings.NewReplacer("#", "3", "=", " x").Replace(flag))
		}
	}
	if row.Query {
		words = append(words, ".")
	}
	if row.Piped {
		return "cat " + operand + " | " + strings.Join(words, " ")
	}
	if row.Most > 0 {
		words = append(words, operand)
	}
	return strings.Join(words, " ")
}

// everyFlag spells each row of the table with each of its flags.
func everyFlag() (commands []string) {
	for _, row := range faithful.Table {
		for flag := range strings.FieldsSeq(string(row.Flags)) {
			commands = append(commands, spell(row, flag, "package.json"))
		}
	}
	return commands
}

// everyRowOn spells each row with each operand.
func everyRowOn(operands ...string) (commands []string) {
	for _, row := range faithful.Table {
		for _, operand := range operands {
			commands = append(commands, spell(row, "", operand))
		}
	}
	return slices.Compact(commands)
}

// awkward holds what stands around a command, and what a path may look like.
var awkward = []string{
	"FOO=1 git status", "git -C src status", "git --no-pager log -2", "git log -n 2", "git diff --output=d.txt",
	"git status && touch made", "ls > listing", "ls && rm -r none", "git status; git log -1 || ls", "ls\nls src", "ls &",
	"git status # note", "echo start && ls; pwd; true", "ls && echo $HOME", "ls; echo '$(id)'", "ls && echo -e x", "ls && ./ls",
	"ls 2>&1", "ls 2>/dev/null", "ls | cat", "git status && cat -n a.txt", "git status && git diff --stat", "ls; ls -R",
	"cat 'a.txt'", `cat "docs/two words.txt"`, `cat docs/two\ words.txt`, "cat a.txt.", "cat a~1", "cat ...", "cat .git/config",
	"cat src/../a.txt", "cat ~/work/a.txt", "cat $HOME/work/a.txt", "cat /$HOME/work/a.txt", "cat absent", "du src/*.py", "du out-*",
	"cat 'a|b'", "cat '[a].txt'", "cat a=b", "cat @a", "cat ''", "ls .claude", "head -3 /proc/self/status", "ls /", "ls '-l'",
	"jq env package.json", "jq '.[] | .id' data/orders.json", "jq 'keys' package.json", "jq '.a, input' package.json", "jq .. package.json",
	"git log -2 HEAD~2..HEAD", "git log -1 --grep 'Add entry'", "git show HEAD:a.txt", "git diff HEAD^ -- NEWS",
	"git status && grep absent a.txt", "ls && diff a.txt README.md", "ls && test -f absent", "grep absent a.txt", "rg absent src",
	`grep -n "total\|route_1(" src/sums.py`, `grep -rn 'def \w*\(' src -E`, `grep -E 'a.*b|c?' a.txt`, `grep -r --include='*.py' total .`,
	`grep -rn x .`, `grep x absent`, `grep x a.txt absent`, `grep -n '\.py' a.txt 2>/dev/null`, `rg -g '*.py' total`, `cat 'a*'`, `cat 'out-*'`,
	`cat '(a)'`, `ls "a\.b"`, `git log -2 --grep='Add entry'`, `git diff -- '*.py'`, `grep '^x' a.txt`, "grep x a.txt;", "grep x a.txt # note",
	"cd $HOME/work && git status", "cd . && git log -1", "cd absent && ls", "cd out-dir && ls", "cd $HOME/outside && ls",
	"cd src && git status", "cd $HOME/work/src && ls", "cat ../a.txt", "git status", "cd $HOME/work && ls",
}
