package agents

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

type claude struct{}

// ClaudeDir is the folder of Claude Code's user settings, or "".
func ClaudeDir(getenv func(string) string) string {
	return homeDir(getenv, "CLAUDE_CONFIG_DIR", ".claude")
}

// ClaudeSettings lists the files that may hold settings for work in dir.
func ClaudeSettings(getenv func(string) string, dir string) []string {
	dirs := projectDirs(dir, ".claude")
	if project := getenv("CLAUDE_PROJECT_DIR"); project != "" {
		dirs = append(dirs, filepath.Join(project, ".claude"))
	}
	var files []string
	for _, d := range existing(append(dirs, ClaudeDir(getenv))) {
		files = append(files, filepath.Join(d, "settings.json"), filepath.Join(d, "settings.local.json"))
	}
	for _, d := range existing([]string{"/etc/claude-code", "/Library/Application Support/ClaudeCode"}) {
		files = append(files, filepath.Join(d, "managed-settings.json"))
		files = append(files, FilesIn(filepath.Join(d, "managed-settings.d"), ".json")...)
	}
	return files
}

func (claude) Policy() string { return settings.Standard }

func (claude) Call(p *Payload) (Call, bool) {
	call := Call{Command: p.text("command"), Backend: hermes.Local}
	return call, p.is("PreToolUse") && p.Tool == "Bash"
}

// Rewrite says "allow", which skips the prompt, only if the original had none.
func (claude) Rewrite(p *Payload, command string, allowed bool) any {
	return p.preToolUse("command", command, allowed)
}

// Rule reads the settings itself: rtk reports an ask rule as it does no rule.
func (claude) Rule(site Site, script *shell.Script) (string, error) {
	if strings.Contains(site.Dir, "/.claude/worktrees/") && script.Any(func(c shell.Command) bool { return c.Program() == "git" }) {
		return "Claude Code refuses `rtk git` in its worktrees", nil
	}
	texts := spellings(script)
	for _, file := range ClaudeSettings(site.Getenv, site.Dir) {
		data, err := readOptional(file)
		if err != nil {
			return "", err
		}
		if data = bytes.TrimSpace(pretty.SpecInPlace(data)); len(data) > 0 && !gjson.ValidBytes(data) {
			return "", fmt.Errorf("%s: not valid JSON, so its permission rules are unknown; mend the file", file)
		}
		for _, kind := range []string{"deny", "ask"} {
			for _, rule := range gjson.GetBytes(data, "permissions."+kind).Array() {
				if claudeRuleMatches(rule.String(), script, texts) {
					return fmt.Sprintf("%s has the %s rule %s", file, kind, rule), nil
				}
			}
		}
	}
	return "", nil
}

func claudeRuleMatches(rule string, script *shell.Script, texts []string) bool {
	tool, pattern, scoped := strings.Cut(strings.TrimSpace(rule), "(")
	if pattern = strings.TrimSuffix(pattern, ")"); !scoped || pattern == "" {
		pattern = "*"
	}
	switch strings.ToLower(tool) {
	case "bash", "*":
		// Both `git push:*` and `git push *` match `git push` as well.
		pattern = strings.Replace(pattern, ":*", " *", 1)
		return slices.ContainsFunc(texts, func(text string) bool { return wildcard(pattern, text) || wildcard(pattern, text+" ") })
	case "read":
		// These rules also stop `cat FILE`, but not `rtk read FILE`.
		return script.Any(func(c shell.Command) bool {
			return slices.ContainsFunc(c.Args(), func(arg string) bool { return mayName(pattern, arg) })
		})
	}
	return false
}

// mayName reports whether a part of file matches the last telling part of a
// path pattern: secrets, for ./secrets/**.
func mayName(pattern, file string) bool {
	name := widen(path.Base(strings.TrimRight(pattern, "*/")))
	if name == "." || name == "~" {
		return true
	}
	if base := path.Base(pattern); strings.Trim(base, "*") != "" {
		name = widen(base)
	}
	return slices.ContainsFunc(strings.Split(file, "/"), func(part string) bool { return wildcard(name, part) })
}
