package agents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

type hermesAgent struct{}

func (hermesAgent) Policy() string { return settings.Standard }

func (hermesAgent) Call(p *Payload) (Call, bool) {
	call := Call{Command: p.text("command")}
	switch {
	case p.Tool == "terminal_remote":
		call.Backend, call.Target = "ssh", p.text("target")
	case p.Tool != "terminal":
		return call, false
	case p.Plugin != nil:
		call.Backend = cmp.Or(strings.TrimSpace(p.Plugin.Backend), Unknown)
	}
	return call, p.is("pre_tool_call")
}

// Rewrite names the command alone, since Hermes merges it into the arguments.
func (hermesAgent) Rewrite(_ *Payload, command string, _ bool) any {
	return map[string]any{"action": "modify", "args": map[string]any{"command": command}}
}

// HermesRules lists where a profile's config has globs over commands. One on the
// allowlist would lose its exemption.
func HermesRules() []string { return []string{"approvals.deny", "command_allowlist"} }

func (hermesAgent) Rule(site Site, script *shell.Script) (string, error) {
	texts := spellings(script)
	for _, key := range HermesRules() {
		for _, glob := range site.Profile.Config(strings.Split(key, ".")...).Strings() {
			pattern := widen(strings.ToLower(glob))
			if slices.ContainsFunc(texts, func(text string) bool { return wildcard(pattern, strings.ToLower(text)) }) {
				return fmt.Sprintf("%s has %q", key, glob), nil
			}
		}
	}
	for _, c := range script.Commands {
		switch {
		case runsHelper(c):
			return "Hermes asks before " + c.Program() + " runs another program", nil
		case site.SelfCheck && len(script.Commands) > 1 && startsGuardPattern(c):
			return "Hermes's patterns for " + c.Program() + " could match across the self-check's two branches", nil
		case site.SelfCheck && startsServer(c):
			return "the self-check would hide a server from Hermes's check on foreground commands", nil
		}
	}
	return "", nil
}

// runsHelper finds options that Hermes sees only when rg is the first word.
func runsHelper(c shell.Command) bool {
	return c.Program() == "rg" && slices.ContainsFunc(c.Args(), func(arg string) bool {
		return strings.HasPrefix(arg, "--pre") || strings.HasPrefix(arg, "--hostname-bin")
	})
}

// startsGuardPattern knows the programs that open a pattern like `cp .* /etc/`.
// Said twice, `cat /etc/hosts && cp a b` matches it.
func startsGuardPattern(c shell.Command) bool {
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

// startsServer matters because Hermes skips that check for any command that
// holds " --version".
func startsServer(c shell.Command) bool {
	words := append(c.Args(), c.Program())
	has := func(names ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, word) })
	}
	return has("vite", "nodemon", "uvicorn", "gunicorn", "http.server") ||
		has("npm", "pnpm", "yarn", "bun", "next", "compose") && has("dev", "start", "serve", "watch", "up")
}
