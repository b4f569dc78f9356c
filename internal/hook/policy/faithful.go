package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// plainRepository is the content check for `git status`: shell code that succeeds only if
// rtk's summary would lose nothing that git prints. It avoids running `git status` itself,
// which would be slow, since rtk already runs that twice.
const plainRepository = "" +
	// Require the top folder of the repository, because rtk prints paths relative to it,
	// while git prints them relative to the current folder.
	`test "$(git rev-parse --git-dir --show-prefix 2>&1)" = .git` +
	// Require that no merge, rebase or the like is in progress, because rtk leaves out the
	// branch or commit concerned.
	` && test ! -e .git/MERGE_HEAD -a ! -e .git/CHERRY_PICK_HEAD -a ! -e .git/REVERT_HEAD -a ! -e .git/BISECT_LOG` +
	` -a ! -e .git/rebase-merge -a ! -e .git/rebase-apply -a ! -e .git/sequencer` +
	// Require that no git setting changes the status output, because rtk ignores or misreads
	// those settings.
	` && test -z "$(git config --get-regexp '^(status[.]|core[.]quotepath)' 2>&1)"` +
	// Require that git lists only ordinary files and symlinks, with no warnings. rtk shows a
	// dirty submodule as a moved one, and drops git's warnings, such as the one about an
	// unreadable folder.
	` && test -z "$(git ls-files -tsmo --exclude-standard --directory 2>&1 | command grep -vE '^([HC] 1[02]0|[?] )' 2>&1)"`

// faithful is the policy that accepts only a rewrite that shortens the output without
// losing information. Of rtk's rewrites, only a plain `git status` does that. docs/hook.md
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

// conservative is the policy that rewrites nothing. It is the default for Codex, because
// users of rtk-codex-plugin expect git's exact output, and `git status` is the only
// command that the faithful policy would rewrite.
func conservative(c command) (row, error) {
	if c.Program() == "git" {
		return row{}, errors.New("the conservative policy keeps the exact output of git")
	}
	return row{}, fmt.Errorf("the conservative policy has no rewrite for %s", c.Program())
}
