//go:build e2e

package faithful_test

import (
	"slices"
	"strings"
	"testing"
)

// failingProgram is a stand-in for a tool. It logs its name, prints a byte that is not UTF-8, and fails.
const failingProgram = `echo "${0##*/}" >>"$HOME/calls"; printf 'caf\351\n'; exit 1`

func TestStandardRunsTheSameProgramWithTheSameExitStatus(t *testing.T) {
	commands := []string{
		"git status", "git log", "git diff", "git branch", "gh pr checks 1", "ls -l", "tree", "rg x", "wc f", "jq . f", "du", "curl x",
		"go test ./...", "go build", "go vet", "cargo test", "cargo build", "cargo clippy", "pytest -q", "ruff check .", "mypy .",
		"pip list", "npm run build", "pnpm install", "jest", "vitest run", "tsc", "next build", "make test", "mvn test", "dotnet build",
		"rspec", "docker ps", "kubectl get pods",
	}
	withEachRTK(t, func(t *testing.T, rtk string) {
		l := newLab(t, rtk, "standard")
		for _, command := range commands {
			program, _, _ := strings.Cut(command, " ")
			l.Program("bin/"+program, failingProgram)
			if got := l.run(l.rewrite(command)); !got.usedRTK || got.exit != 1 || !slices.Equal(slices.Compact(got.calls), []string{program}) {
				t.Errorf("%s: %+v", command, got)
			}
		}
	})
}

// As a control, rtk's own rewrite of each command must change what runs or how it exits.
func TestStandardLeavesAloneWhatRTKWouldBreak(t *testing.T) {
	t.Parallel()
	l := newLab(t, pinned, "standard")
	l.Write("work/latin1", "caf\xe9\n")
	l.Write("work/binary", "\x00MAGIC\xff")
	l.Program("bin/npx", `echo "npx $*" >>"$HOME/calls"`)
	for _, program := range []string{"npm", "python3", "pytest", "golangci-lint"} {
		l.Program("bin/"+program, failingProgram)
	}
	same := func(a, b outcome) bool { return a.exit == b.exit && slices.Equal(a.calls, b.calls) }
	for _, command := range []string{
		"npm run lint", "npx eslint app", "python3 -m pytest", "golangci-lint run",
		"find missing -name x", "cat latin1", "grep MAGIC binary", "diff latin1 latin1",
	} {
		original := l.run(command)
		if got := l.run(l.rewrite(command)); !same(got, original) || got.usedRTK {
			t.Errorf("%s: got %+v, want %+v", command, got, original)
		}
		if control := l.run(`eval "$(rtk rewrite -- '` + command + `')"`); same(control, original) {
			t.Errorf("%s: rtk's own rewrite does no harm: %+v", command, control)
		}
	}
}

// rtk chooses these programs itself, so they go through it only where it would choose the same one.
func TestStandardChecksWhichCopyOfAToolRTKWouldRun(t *testing.T) {
	t.Parallel()
	l := newLab(t, pinned, "standard")
	for _, program := range []string{"bin/npx", "bin/pnpm", "bin/mvn", "work/node_modules/.bin/jest"} {
		l.Program(program, failingProgram)
	}
	for command, rival := range map[string]string{"npx jest": "pnpm-lock.yaml", "mvn test": "mvnw"} {
		program, rewrite := strings.Fields(command)[:1], l.rewrite(command)
		if got := l.run(rewrite); !got.usedRTK || !slices.Equal(got.calls, program) {
			t.Errorf("%s: %+v", command, got)
		}
		l.Program("work/"+rival, failingProgram)
		if got := l.run(rewrite); got.usedRTK || !slices.Equal(got.calls, program) {
			t.Errorf("%s, beside %s: %+v", command, rival, got)
		}
	}
}
