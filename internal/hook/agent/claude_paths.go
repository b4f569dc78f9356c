package agent

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// buildTools lists the test runners, build tools and linters that rtk summarises. No
// agent runs them unasked by default, and no agent applies its file rules to their
// arguments.
const buildTools = "bun bunx bundle cargo ctest deno dotnet go gradlew jest make mvn mvnw mypy next npm npx " +
	"pip pnpm prettier pytest rake rspec rubocop ruff sbt swift tsc uv vitest"

// mayTouchFiles describes a part of the script that may access a file, and that Claude
// Code's Read or Edit rules could therefore block. It returns "" only if every part is
// known to be unaffected by those rules.
func mayTouchFiles(site Site, script *shell.Script) string {
	var part string
	syntax.Walk(script.File, func(node syntax.Node) bool {
		if redirect, ok := node.(*syntax.Redirect); ok && !shell.OneOf(script.Source(redirect), "2>&1 2>/dev/null") {
			part = script.Source(redirect)
		}
		return part == ""
	})
	if i := slices.IndexFunc(script.Commands, func(c shell.Command) bool { return mayNameFile(site, c) }); i >= 0 {
		part = script.Commands[i].Source
	}
	if part == "" {
		return ""
	}
	return fmt.Sprintf("%.60q might name a file, and Claude Code does not apply its Read and Edit rules inside a rewrite", part)
}

// mayNameFile reports whether Claude Code might treat an argument of the command as a
// path, and apply a rule to it. The project's top folder does not count, because no rule
// can deny access to it.
func mayNameFile(site Site, c shell.Command) bool {
	if c.Opaque || slices.ContainsFunc(c.Wrappers, func(w shell.Wrapper) bool { return !shell.OneOf(w.Name, "env nice timeout") }) {
		return true
	}
	isTop := func(dir string) bool { return filepath.Clean(dir) == filepath.Clean(claudeProject(site)) }
	switch program := c.Program(); program {
	case "cd":
		return len(c.Args()) != 1 || strings.Contains(c.Args()[0], "..") || !isTop(shell.In(site.Dir, c.Args()[0]))
	case "ls":
		return len(shell.ParseOptions(c.Words[1:], "").Operands) > 0 || !isTop(site.Dir)
	case "git":
		operands := shell.Texts(shell.ParseOptions(c.Words[1:], "-n --max-count").Operands)
		return len(operands) != 1 && !slices.Contains([]string{"stash list", "worktree list"}, strings.Join(operands, " "))
	case "head", "tail": // Without a file, they read a pipe.
		return len(shell.ParseOptions(c.Words[1:], "-n -c").Operands) > 0
	default:
		return !shell.OneOf(program, buildTools) && !shell.OneOf(program, "df docker echo gh glab kubectl oc ps pwd true")
	}
}
