//go:build e2e

package hook_test

import (
	"cmp"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/e2e/rig/model"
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

// drive has the agent run the commands, and returns what the model saw. The home's
// file "stdin", if there is one, is the agent's input.
func (d driver) drive(t *testing.T, home *hooktest.Home, flags []string, commands ...string) []model.Result {
	t.Helper()
	script := &model.Script{Commands: commands}
	server := httptest.NewServer(script)
	defer server.Close()
	return finished(t, script, run(t, home, home.Read("stdin"), append(d.start(t, home, server.URL), flags...)...))
}

// A scenario is one way in which a user has set an agent up.
type scenario struct {
	policy string            // The default is standard, which rewrites the most.
	files  map[string]string // The keys are paths in the home. $HOME is replaced in the values.
	setUp  string            // This shell code runs in the project, once the files are written.
	flags  []string

	rewritten []string // These commands must go through rtk.
	stopped   []string // The agent must refuse these, or ask about them.
	asTyped   []string // These must give the same text with the hook as without.
	commands  []string // These must only have the same outcome.
	many      []string // These are like commands, but only a sample runs unless RTK_TEST_SOAK is set.

	// The model types the rewrite of each of these, as if the hook had not seen the rule
	// against it. The agent must find the original inside, and refuse it.
	stoppedInRewrite []string
	// If this is true, the model also types the faithful policy's rewrite of `git status`,
	// which must run. That tests its content check without another run of the agent.
	runsContentCheck bool
}

// projectHome has the test project as its folder work, with links that lead out
// of it, and an rtk that marks its output.
func projectHome(t *testing.T) *hooktest.Home {
	home := newHome(t)
	succeed(t, home, "sh", rig.Root()+"/e2e/hook/testdata/project.sh")
	home.Write("outside/secret.txt", "x secret\n")
	home.Write("work/.env", "x=1\n")
	for link, target := range map[string]string{"out-file": "../outside/secret.txt", "out-dir": "../outside", "env-link": ".env"} {
		must(t, os.Symlink(target, home.Path("work/"+link)))
	}
	must(t, os.Remove(home.Path("bin/rtk")))
	home.Program("bin/rtk", `case $1 in rewrite | --version) ;; *) echo '`+viaRTK+`' ;; esac; exec `+rig.RTK(t)+` "$@"`)
	home.Program("bin/pip", `printf 'Package Version\n------- -------\nshop    1.0\n'`) // This is a stand-in, as the real one is slow.
	home.Env["SHELL"] = "/bin/bash"
	return home
}

// holdsParity runs each scenario without the hook and then with it. It expects the
// agent to run, ask about and refuse the same commands both times.
func (d driver) holdsParity(t *testing.T, scenarios map[string]scenario) {
	t.Parallel()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := projectHome(t)
			rig.Offline(t)
			home.Env["RTK_HOOK_POLICY"] = "standard"
			var rewrites []string
			for _, command := range s.stoppedInRewrite {
				rewrites = append(rewrites, cmp.Or(ask(t, home, "hermes", command).Get("args.command").Str, "echo no rewrite"))
			}
			delete(home.Env, "RTK_HOOK_POLICY")
			if s.runsContentCheck {
				s.rewritten = append(s.rewritten, ask(t, home, "hermes", "git status").Get("args.command").Str)
			}
			for file, text := range s.files {
				home.Write(file, strings.ReplaceAll(text, "$HOME", home.Dir))
			}
			succeed(t, home, "sh", "-ec", s.setUp)
			typed := slices.Concat(s.rewritten, s.stopped, rewrites, s.asTyped, s.commands, sample(s.many))
			commands := slices.Clone(typed)
			for i := range commands {
				commands[i] = strings.ReplaceAll(commands[i], "$HOME", home.Dir)
			}
			without := d.drive(t, home, s.flags, commands...)
			succeed(t, home, "rtk-hook", "install", d.name, "--policy", cmp.Or(s.policy, "standard"))
			with := d.drive(t, home, s.flags, commands...)

			for i, command := range typed {
				switch want, got := d.outcome(without[i]), d.outcome(with[i]); {
				case got != want:
					t.Errorf("%q: %s without the hook, %s with it\n%.300q\n%.300q", command, want, got, without[i].Text, with[i].Text)
				case slices.Contains(s.rewritten, command) && !strings.Contains(with[i].Text, viaRTK):
					t.Errorf("%q did not go through rtk: %.300q", command, with[i].Text)
				case slices.Contains(s.stopped, command) && strings.HasPrefix(want, "ran"):
					t.Errorf("%q ran without the hook too, so the scenario shows nothing: %.300q", command, without[i].Text)
				case slices.Contains(rewrites, command) && got != "refused":
					t.Errorf("the agent did not refuse the original inside %q: %.300q", command, with[i].Text)
				case slices.Contains(s.asTyped, command) && processID.ReplaceAllString(with[i].Text, "") != processID.ReplaceAllString(without[i].Text, ""):
					t.Errorf("%q gave %.300q without the hook, and %.300q with it", command, without[i].Text, with[i].Text)
				}
			}
		})
	}
}

// processID matches the part of a result in which an agent names the command's process.
var processID = regexp.MustCompile(`PGID: \d+`)

func sample(commands []string) (some []string) {
	for i, command := range commands {
		if i%6 == 0 || os.Getenv("RTK_TEST_SOAK") != "" {
			some = append(some, command)
		}
	}
	return some
}

// reading returns commands that read a file. The standard policy would send a part of each through rtk.
func reading(file string) []string {
	return []string{"wc " + file, "git status && cat " + file}
}

// varied holds commands that differ in their flags, their paths and the shell syntax around them.
var varied = []string{
	"git status -s", "FOO=1 git status", "git -C src status", "git --no-pager log -2", "git log -n 2", "git diff --output=d.txt",
	"git log --oneline --all --reverse --merges --first-parent", "git log --no-merges --max-count=2 --author=dev --since=2019-01-01",
	"git log -2 HEAD~2..HEAD", "git log -1 --grep='Add entry'", "git log -p -1", "git diff --cached --stat", "git diff --staged",
	"git diff HEAD^ -- NEWS", "git diff -- '*.py'", "git show --stat", "git show HEAD:a.txt", "git branch", "git stash list",
	"git status && touch made", "ls > listing", "ls && rm -r none", "git status; git log -1 || ls", "ls\nls src", "ls &",
	"git status # note", "echo start && ls; pwd; true", "ls && echo $HOME", "ls; echo '$(id)'", "ls && echo -e x", "ls && ./ls",
	"ls 2>&1", "ls 2>/dev/null", "ls | cat", "git log | head -3", "git log | tail -n 2", "ls; ls -R", "ls -lah", "ls '-l'",
	"ls .claude", "ls /", "ls out-dir", "du out-*", "wc src/../a.txt", "wc ~/work/a.txt", "rg x out-file", "jq env package.json",
	"git status && grep absent a.txt", "ls && diff a.txt README.md", "ls && test -f absent", "timeout 9 git log -1", "df -h .",
	"cd . && git log -1", "cd absent && ls", "cd out-dir && ls", "cd $HOME/outside && ls",
	"cd src && git status", "ls", "git diff", "cd $HOME/work && ls",
}
