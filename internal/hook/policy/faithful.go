package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// plainRepository is the content check for `git status`. It passes only where rtk's
// summary says all that git would. It must not run `git status` itself, because rtk
// already runs that twice.
const plainRepository = "" +
	// rtk gives paths from the top of the repository, and git from the current folder.
	`test "$(git rev-parse --git-dir --show-prefix 2>&1)" = .git` +
	// During a merge, rebase or the like, rtk leaves out the branch or commit concerned.
	` && test ! -e .git/MERGE_HEAD -a ! -e .git/CHERRY_PICK_HEAD -a ! -e .git/REVERT_HEAD -a ! -e .git/BISECT_LOG` +
	` -a ! -e .git/rebase-merge -a ! -e .git/rebase-apply -a ! -e .git/sequencer` +
	// rtk ignores or misreads the settings that change what git prints.
	` && test -z "$(git config --get-regexp '^(status[.]|core[.]quotepath)' 2>&1)"` +
	// Only ordinary files and symlinks pass. rtk shows a dirty submodule as a moved
	// one, and drops git's warnings, such as the one about an unreadable folder.
	` && test -z "$(git ls-files -tsmo --exclude-standard --directory 2>&1 | command grep -vE '^([HC] 1[02]0|[?] )' 2>&1)"`

// faithful accepts only a rewrite that keeps the whole answer and saves bytes. Of
// rtk's rewrites, a plain `git status` is the only one that does both. docs/hook.md
// says what each of the others loses.
func faithful(c command) (row, error) {
	isOtherRedirection := func(text string) bool { return !shell.OneOf(text, "2>&1 2>/dev/null") }
	switch {
	case !slices.Equal(shell.Texts(c.Words), []string{"git", "status"}) || len(c.Assigns)+len(c.Wrappers) > 0:
		return row{}, errors.New("the faithful policy rewrites only a plain `git status`")
	case !c.inList || slices.ContainsFunc(c.redirections, isOtherRedirection):
		return row{}, errors.New("its output may go to a program or a file, which would get rtk's summary")
	}
	return row{
		typed: "git", becomes: "rtk git", condition: plainRepository,
		reason: "at the top of a plain repository, rtk's summary keeps the branch and the state of every path",
	}, nil
}

// conservative is Codex's default policy. It accepts what faithful accepts, except for
// git, because users of rtk-codex-plugin expect git's exact output. Since faithful
// accepts only `git status`, conservative rewrites nothing.
func conservative(c command) (row, error) {
	if c.Program() == "git" {
		return row{}, errors.New("the conservative policy keeps the exact output of git")
	}
	return row{}, fmt.Errorf("the conservative policy has no rewrite for %s", c.Program())
}
