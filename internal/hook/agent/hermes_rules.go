package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// HermesRules lists the keys of a profile's config.yaml that hold permission rules,
// plugins and hooks.
func HermesRules() []string {
	return []string{"approvals.deny", "command_allowlist", "plugins.enabled", "plugins.disabled", "hooks.pre_tool_call"}
}

// Judge objects to a command that Hermes's deny list or allowlist matches. The allowlist
// counts because a rewrite would no longer match it, and might need approval.
func (hermesAgent) Judge(site Site, script *shell.Script) (Ruling, error) {
	check := func(rewrite *shell.Script) string { return hermesGlob(site, rewrite, "approvals.deny") }
	return Ruling{Objection: cmp.Or(hermesGlob(site, script, "approvals.deny", "command_allowlist"), hermesBuiltInCheck(script)), Check: check}, nil
}

// hermesGlob describes a glob under one of the config keys that may match the script, or returns "".
func hermesGlob(site Site, script *shell.Script, keys ...string) string {
	for _, key := range keys {
		for _, glob := range site.Profile.Config(strings.Split(key, ".")...).Strings() {
			pattern := widen(strings.ToLower(glob))
			if slices.ContainsFunc(spellings(script), func(text string) bool { return wildcard(pattern, strings.ToLower(text)) }) {
				return fmt.Sprintf("%s has %q", key, glob)
			}
		}
	}
	return ""
}

// hermesBuiltInCheck describes a safety check built into Hermes that a rewrite would evade
// or wrongly trigger, or returns "".
func hermesBuiltInCheck(script *shell.Script) string {
	for _, c := range script.Commands {
		switch {
		case runsHelper(c):
			return "Hermes asks before " + c.Program() + " runs another program"
		case len(script.Commands) > 1 && startsSpanningPattern(c):
			return "a rewrite repeats the line, which could set off Hermes's check for dangerous uses of " + c.Program()
		case startsServer(c):
			return "the self-check would hide a server from Hermes's check on foreground commands"
		}
	}
	return ""
}

// runsHelper reports whether a command tells ripgrep to start another program, as --pre
// does. Hermes asks the user about that only if rg is the command's first word, so a
// rewrite would evade the question.
func runsHelper(c shell.Command) bool {
	return c.Program() == "rg" && slices.ContainsFunc(c.Args(), func(arg string) bool {
		return strings.HasPrefix(arg, "--pre") || strings.HasPrefix(arg, "--hostname-bin")
	})
}

// startsSpanningPattern reports whether the program is the start of one of Hermes's
// dangerous-command patterns that can match across commands, such as `cp .* /etc/`. A
// rewrite contains the line twice, so the cp in the first copy of `cat /etc/hosts && cp
// a b` would match with the /etc/ in the second.
func startsSpanningPattern(c shell.Command) bool {
	_, wrapped := c.Wrapper("xargs", "nohup")
	switch c.Program() {
	case "cp", "mv", "install", "tee", "dd", "chmod", "chown", "kill", "pkill", "killall", "perl", "ruby",
		"curl", "wget", "base64", "xxd", "openssl", "launchctl":
		return true
	case "sed":
		return slices.ContainsFunc(c.Args(), func(arg string) bool { return strings.HasPrefix(arg, "-") && strings.Contains(arg, "i") })
	}
	return wrapped || slices.Contains(c.Args(), "install")
}

// startsServer reports whether a command starts a development server. Hermes refuses to
// run one in the foreground, but skips that check for any line that contains --version. A
// rewrite runs `rtk --version`, so it would evade the check.
func startsServer(c shell.Command) bool {
	words := append(c.Args(), c.Program())
	has := func(names ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, word) })
	}
	return has("vite", "nodemon", "uvicorn", "gunicorn", "http.server") ||
		has("npm", "pnpm", "yarn", "bun", "next", "compose") && has("dev", "start", "serve", "watch", "up")
}
