package setup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/agents"
	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

// A hooksFile is JSON in the shape that Claude Code and Codex share:
// hooks.EVENT[].hooks[].command.
type hooksFile string

type hookGroup struct {
	Matcher string    `json:"matcher"`
	Hooks   []hookDef `json:"hooks"`
}

type hookDef struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

// A foundHook is a command in a hooksFile.
type foundHook struct {
	event, command string
	path           []string // deleting this takes it out
}

func (f hooksFile) file() string { return string(f) }

func (hooksFile) extras([]string, Options) []Change { return nil }

func findHooks(text string) ([]foundHook, error) {
	root, err := confedit.ParseJSON(text)
	var found []foundHook
	root.Get("hooks").ForEach(func(event, groups gjson.Result) bool {
		for i, group := range groups.Array() {
			hooks := group.Get("hooks").Array()
			for j, hook := range hooks {
				path := []string{"hooks", event.Str, fmt.Sprint(i)}
				if len(hooks) > 1 {
					path = append(path, "hooks", fmt.Sprint(j))
				}
				found = append(found, foundHook{event.Str, hook.Get("command").Str, path})
			}
		}
		return true
	})
	return found, err
}

// orBlock makes an agent block when rtk-hook itself is gone or crashes.
const orBlock = " || exit 2"

// ensure leaves a hook that is already right where it is: Codex's trust in it
// would not survive a move.
func (hooksFile) ensure(command []string, o Options, before, after string) edit {
	type wanted struct{ event, matcher, line string }
	hooks := []wanted{{"PreToolUse", before, shell.Join(command...)}}
	if o.PublishGuard {
		hooks[0].line += orBlock
	}
	if o.AfterCommand {
		// After a command there is nothing left to block.
		unguarded := slices.DeleteFunc(slices.Clone(command), func(word string) bool { return word == publishGuardFlag })
		hooks = append(hooks, wanted{"PostToolUse", after, shell.Join(unguarded...)})
	}
	return func(text string) (_ string, err error) {
		present := map[string]bool{}
		text, err = removeHooks(text, func(h foundHook) bool {
			right := slices.ContainsFunc(hooks, func(w wanted) bool { return w.event == h.event && w.line == h.command })
			present[h.event] = present[h.event] || right
			return !right
		})
		for _, w := range hooks {
			if err == nil && !present[w.event] {
				text, err = confedit.AppendJSON(text, []string{"hooks", w.event}, hookGroup{w.matcher, []hookDef{{"command", w.line, hookTimeout}}})
			}
		}
		return text, err
	}
}

func (hooksFile) remove() edit {
	return func(text string) (string, error) { return removeHooks(text, func(foundHook) bool { return true }) }
}

// removeHooks takes out those of our hooks that are stale.
func removeHooks(text string, stale func(foundHook) bool) (string, error) {
	found, err := findHooks(text)
	for _, h := range found {
		if ourProgram(h.command) == "" || !stale(h) {
			continue
		}
		rest, err := confedit.DeleteJSON(text, h.path)
		if err != nil || rest == text {
			return text, err
		}
		return removeHooks(rest, stale) // the paths have shifted
	}
	return text, err
}

func (s *Status) found(how, command string) {
	s.Installed, s.Program = how, ourProgram(command)
	s.read(strings.Fields(command))
}

// scan adds what one file holds to a status, and returns the file's text.
func (s *Status) scan(file string) (string, error) {
	data, err := read(file)
	if err != nil {
		return "", err
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	found, err := findHooks(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	for _, h := range found {
		if ourProgram(h.command) != "" {
			s.found("in "+file, h.command)
			s.AfterCommand = s.AfterCommand || h.event == "PostToolUse"
		} else if h.event == "PreToolUse" && isRival(h.command) {
			s.Obstacles = append(s.Obstacles, rival("`"+h.command+"`", file, "remove it from hooks.PreToolUse"))
		}
	}
	return text, nil
}

type claudeConfig struct {
	hooksFile
	getenv func(string) string
}

func (c claudeConfig) add(command []string, o Options) edit {
	return c.ensure(command, o, "Bash", "Bash")
}

func (c claudeConfig) status() (s Status, err error) {
	for _, file := range agents.ClaudeSettings(c.getenv, "") {
		text, err := s.scan(file)
		if err != nil {
			s.Obstacles = append(s.Obstacles, Obstacle{err.Error(), "mend that file"})
		}
		for _, key := range []string{"disableAllHooks", "allowManagedHooksOnly"} {
			if gjson.Get(text, key).Bool() {
				s.Obstacles = append(s.Obstacles, Obstacle{key + " in " + file + " silences the hook", "remove that setting"})
			}
		}
	}
	return s, nil
}

func (claudeConfig) next(Options) []string {
	return []string{"start a new Claude Code session, and check that /hooks lists rtk-hook; no consent step is left"}
}

type codexConfig struct {
	hooksFile
	getenv func(string) string
}

func (c codexConfig) add(command []string, o Options) edit {
	return c.ensure(command, o, `^(Bash|(.*\.)?exec_command)$`, `^(Bash|(.*\.)?(exec_command|write_stdin)|multi_tool_use\.parallel)$`)
}

func (c codexConfig) status() (s Status, err error) {
	for _, dir := range agents.CodexDirs(c.getenv, "") {
		if _, err := s.scan(filepath.Join(dir, "hooks.json")); err != nil {
			s.Obstacles = append(s.Obstacles, Obstacle{err.Error(), "mend that file"})
		}
		if err := s.scanTOML(filepath.Join(dir, "config.toml")); err != nil {
			return s, err
		}
	}
	return s, nil
}

// scanTOML looks for hooks and plugins line by line. It only warns, and a TOML
// library would add to the start-up of every call of the hook.
func (s *Status) scanTOML(file string) error {
	data, err := read(file)
	var table string
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		line = strings.TrimSpace(line)
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.Trim(value, " \t\"'")
		switch plugin, isPlugin := strings.CutPrefix(table, "plugins."); {
		case strings.HasPrefix(line, "["):
			table = strings.Trim(line, "[]")
		case isPlugin && key == "enabled" && strings.HasPrefix(value, "true") && isRival(plugin):
			s.Obstacles = append(s.Obstacles, rival("the plugin "+plugin, file, "set its `enabled` to false"))
		case table == "features" && key == "hooks" && strings.HasPrefix(value, "false"):
			s.Obstacles = append(s.Obstacles, Obstacle{file + " switches hooks off", "codex features enable hooks"})
		case strings.HasPrefix(table, "hooks.PostToolUse") && key == "command" && ourProgram(value) != "":
			s.AfterCommand = true
		case !strings.HasPrefix(table, "hooks.PreToolUse") || key != "command":
		case ourProgram(value) != "":
			s.found("in "+file, value)
		case isRival(value):
			s.Obstacles = append(s.Obstacles, rival("`"+value+"`", file, "remove it from hooks.PreToolUse"))
		}
	}
	return err
}

func (codexConfig) next(Options) []string {
	return []string{"start Codex, open /hooks and trust rtk-hook; Codex skips the hook until then"}
}
