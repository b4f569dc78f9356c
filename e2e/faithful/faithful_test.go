//go:build e2e

package faithful_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
)

// The summary must hold every line of git's own short format, and say where HEAD is.
func TestGitStatusStaysWhole(t *testing.T) {
	withEachRTK(t, func(t *testing.T, rtk string) {
		l := newLab(t, rtk, "faithful")
		l.Program("bin/git", `echo "$1" >>"$HOME/calls"; exec /usr/bin/git "$@"`)
		rewrite := l.rewrite("git status")
		for setUp, head := range map[string]string{
			"true": "main",
			"git mv f g; echo x >>g; rm web/f; touch n u; git add -N n":         "main",
			`touch 'a b' é 'x -> y' 'nothing to commit' "$(printf 'a\nb\377')"`: "main",
			"touch $(seq 300); commit Many; echo x | tee $(seq 300)":            "main",
			"rm f; ln -s web f; chmod +x web/f":                                 "main",
			"git config color.ui always; echo x >f":                             "main",
			"track; commit Ahead":                                               "main...base [ahead 1]",
			"track; git branch -D base":                                         "main...base [gone]",
			"git tag v1; git checkout v1":                                       "HEAD detached at v1",
			"git update-ref -d HEAD":                                            "No commits yet on main",
		} {
			l.newRepository(setUp)
			original, got := l.run("git status"), l.run(rewrite)
			want := append(slices.Collect(strings.Lines(l.run("git status --porcelain").output)), "* "+head+"\n")
			shown := slices.Collect(strings.Lines(got.output))
			if i := slices.IndexFunc(want, func(line string) bool { return !slices.Contains(shown, line) }); i >= 0 {
				t.Errorf("%s: %q is missing from:\n%s", setUp, want[i], got.output)
			}
			runs := len(slices.DeleteFunc(got.calls, func(subcommand string) bool { return subcommand != "status" }))
			if got.exit != 0 || len(got.output) >= len(original.output) || runs > 2 {
				t.Errorf("%s: exit %d, %d bytes for %d, and %d runs of git status", setUp, got.exit, len(got.output), len(original.output), runs)
			}
		}
	})
}

// In each case rtk would lose a fact, so the content check must run git itself.
func TestGitStatusRunsAsTypedWhereRTKWouldLoseAFact(t *testing.T) {
	t.Parallel()
	l := newLab(t, pinned, "faithful")
	for _, c := range []struct{ setUp, before, fact string }{
		{"echo x >f", "cd web && ", "../f"},
		{"git -C web init -q; git -C web add f; git -C web commit -m Sub; git rm -r --cached web; commit Link; echo x >web/f", "", "modified content"},
		{"fork; git rebase other || true", "", "main"},
		{"fork; git cherry-pick other || true", "", "cherry-picking commit"},
		{"fork; git merge other || true", "", "git merge --abort"},
		{"git bisect start", "", "started from branch"},
		{"echo x >f; git stash; git config status.showStash true", "", "stash"},
	} {
		l.newRepository(c.setUp)
		original, got := l.run(c.before+"git status"), l.run(l.rewrite(c.before+"git status"))
		if got.output != original.output || got.exit != original.exit || got.usedRTK {
			t.Errorf("%s: got %+v, want %+v", c.setUp, got, original)
		}
		if control := l.run(c.before + "rtk git status"); !strings.Contains(original.output, c.fact) || strings.Contains(control.output, c.fact) {
			t.Errorf("%s: rtk does not lose %q, so the case shows nothing:\n%s%s", c.setUp, c.fact, original.output, control.output)
		}
	}
}

func TestGitStatusInEachShell(t *testing.T) {
	t.Parallel()
	l := newLab(t, pinned, "faithful")
	l.newRepository("echo x >f")
	l.Env["XDG_DATA_HOME"] = l.Write(".claude/settings.json", "{}") // rtk cannot make its data folder in a file.
	if control := l.run("rtk git status"); !strings.Contains(control.output, "rtk init -g") {
		t.Errorf("rtk no longer asks for its own hook: %s", control.output)
	}
	rewrite := l.rewrite("git status")
	for _, l.shell = range []string{"bash -O expand_aliases", "dash", "busybox sh"} {
		for definition, want := range map[string]string{
			"":                      "",
			"alias git='echo mine'": "mine status\n",
			"git() { echo mine; }":  "mine\n",
		} {
			if got := l.run(definition + "\n" + rewrite); got.output != cmp.Or(want, "* main\n M f\n") {
				t.Errorf("%s, after %q: %q", l.shell, definition, got.output)
			}
		}
	}
	if got := l.run("touch git; git() { echo mine; }\n" + rewrite); got.output != "mine\n" {
		t.Errorf("with a function, and a file of its name: %q", got.output)
	}
}
