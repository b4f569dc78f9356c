package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// prefersProjectCopy lists the programs for which rtk runs the project's own copy,
// even if the command would have run the one on PATH.
const prefersProjectCopy = "playwright phpunit phpstan pest paratest ecs pint"

// changesExitStatus reports whether a command can exit differently under rtk, for example
// on a missing path, on bytes that are not UTF-8, or on a linter's findings. cat need not
// be listed, because rtk replaces it with `rtk read`, which no policy accepts.
func changesExitStatus(program string, args []string) bool {
	return shell.OneOf(program, "diff find golangci-lint grep") || shell.OneOf(program, "pip pnpm") && slices.Contains(args, "outdated")
}

// standard is the policy that accepts any rewrite in which the same program runs and keeps
// its exit status. Usually the rewrite must just put "rtk" in front of the command. Any
// other change, such as `rtk jest` for `npx jest`, is accepted only if toolRows lists it.
func standard(c command) (row, error) {
	program, args := c.Words[0].Text, c.Args()
	switch {
	case changesExitStatus(program, args):
		return row{}, fmt.Errorf("rtk can change the exit status of %s", program)
	case shell.OneOf(program, prefersProjectCopy):
		return row{}, fmt.Errorf("rtk may run another copy of %s", program)
	case anyOf(args, "--help --version"), slices.Contains(args, "-h") && !shell.OneOf(program, "df du"):
		return row{}, errors.New("rtk may take -h, --help or --version for its own flag")
	}
	accepted, typed := row{typed: program, becomes: "rtk " + program}, shell.Texts(c.Words)
	for _, r := range toolRows() {
		if prefix := strings.Fields(r.typed); len(typed) >= len(prefix) && slices.Equal(typed[:len(prefix)], prefix) {
			accepted = r
			break
		}
	}
	if strings.Contains(accepted.becomes, "/") || shell.Quote(program) != program {
		return row{}, fmt.Errorf("rtk would run the %s on PATH, and not the one that is named", c.Program())
	}
	accepted.reason = "the standard policy asks rtk for its rewrite, and then checks it"
	return accepted, nil
}

// toolRows lists the rewrites of test and build commands in which rtk chooses the program
// itself. Each has a shell condition, if it needs one, that succeeds only where rtk would
// choose the program that was typed. The first entry that matches a command is used.
func toolRows() []row {
	// rtk runs a Node tool from PATH if it is there, and otherwise through pnpm, yarn or
	// npx, depending on the lock file. The command that was typed uses npx, so this
	// condition succeeds only where rtk would use npx too.
	local := func(tool string) string {
		return `test -x node_modules/.bin/` + tool + ` -a ! -e pnpm-lock.yaml -a ! -e yarn.lock && test -z "$(command -v ` + tool + `)"`
	}
	const noBundler = "test ! -e Gemfile"
	return []row{
		{typed: "npx jest", becomes: "rtk jest", condition: local("jest")},
		{typed: "npx vitest run", becomes: "rtk vitest", condition: local("vitest")},
		{typed: "npx tsc", becomes: "rtk tsc", condition: local("tsc")},
		{typed: "npx prettier", becomes: "rtk prettier", condition: local("prettier")},
		{typed: "next build", becomes: "rtk next"},
		{typed: "vitest run", becomes: "rtk vitest"},
		{typed: "uv run pytest", becomes: "uv run rtk pytest"},
		{typed: "./gradlew", becomes: "rtk gradlew", condition: "test -x gradlew"},
		{typed: "./mvnw", becomes: "rtk mvn", condition: "test -x mvnw"},
		{typed: "mvn", becomes: "rtk mvn", condition: "test ! -e mvnw"},
		{typed: "bundle exec rspec", becomes: "rtk rspec", condition: "test -e Gemfile"},
		{typed: "rspec", becomes: "rtk rspec", condition: noBundler},
		{typed: "rubocop", becomes: "rtk rubocop", condition: noBundler},
		{typed: "rake", becomes: "rtk rake", condition: noBundler},
	}
}
