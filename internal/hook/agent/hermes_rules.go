package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// HermesRules lists the parts of a profile's config that hold rules and other hooks.
func HermesRules() []string {
	return []string{"approvals.deny", "command_allowlist", "plugins.enabled", "plugins.disabled", "hooks.pre_tool_call"}
}

// Judge counts the allowlist too, because a rewritten command would lose its exemption.
func (hermesAgent) Judge(site Site, script *shell.Script) (Ruling, error) {
	check := func(rewrite *shell.Script) string { return hermesGlob(site, rewrite, "approvals.deny") }
	return Ruling{Keep: cmp.Or(hermesGlob(site, script, "approvals.deny", "command_allowlist"), hermesBuiltInCheck(script)), Check: check}, nil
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

// hermesBuiltInCheck describes a check of Hermes's own that a rewrite would slip past
// or set off, or returns "".
func hermesBuiltInCheck(script *shell.Script) string {
	for _, c := range script.Commands {
		switch {
		case runsHelper(c):
			return "Hermes asks before " + c.Program() + " runs another program"
		case len(script.Commands) > 1 && startsSpanningPattern(c):
			return "Hermes's patterns for " + c.Program() + " could match across the self-check's two branches"
		case startsServer(c):
			return "the self-check would hide a server from Hermes's check on foreground commands"
		}
	}
	return ""
}

// runsHelper reports whether rg is told to start another program. Hermes asks about
// that only when rg is the command's first word.
func runsHelper(c shell.Command) bool {
	return c.Program() == "rg" && slices.ContainsFunc(c.Args(), func(arg string) bool {
		return strings.HasPrefix(arg, "--pre") || strings.HasPrefix(arg, "--hostname-bin")
	})
}

// startsSpanningPattern reports whether a program opens one of Hermes's patterns that
// can span several commands, such as `cp .* /etc/`. A self-check spells the line out
// twice, and `cat /etc/hosts && cp a b` would then match that pattern.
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

// startsServer reports whether a command starts a development server. Hermes refuses
// one in the foreground, unless the line holds " --version" as a self-check does.
func startsServer(c shell.Command) bool {
	words := append(c.Args(), c.Program())
	has := func(names ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, word) })
	}
	return has("vite", "nodemon", "uvicorn", "gunicorn", "http.server") ||
		has("npm", "pnpm", "yarn", "bun", "next", "compose") && has("dev", "start", "serve", "watch", "up")
}
