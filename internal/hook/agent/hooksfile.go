package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// What follows the hook's command decides what happens if rtk-hook is gone or crashes.
const (
	orBlock = " || exit 2"
	orPass  = " || true"
)

// A hooksFile is JSON in Claude Code's shape, hooks.EVENT[].hooks[].command.
// It is the Config of every agent that has such a file.
type hooksFile struct {
	agent, home, name string
	before, after     trigger
	next              []string // the user's steps after an install
	system            System   // its File and Inputs, if the agent has system-wide settings
	// settings lists the files that bear on the hook, File among them. It is required.
	settings func() []string
	// check, if set, adds what one of them says, besides its hooks, to a status. The text is JSON.
	check func(s *Status, file, text string)
	// entry makes an item of an event's list. Nil means Claude Code's shape.
	entry func(matcher, command string) any
	// empty is what a file without hooks must hold, if anything.
	empty string
	// failsClosed means that the agent blocks a command if its hook fails at all.
	failsClosed bool
}

// A trigger is an event, and the pattern of the tools that the hook wants it for.
type trigger struct{ event, matcher string }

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

func (f hooksFile) File() string { return filepath.Join(f.home, f.name) }

func (f hooksFile) Home() string { return f.home }

func (hooksFile) Extras(*Installation) []File { return nil }

func (f hooksFile) Next(*Installation) []string { return f.next }

func (f hooksFile) Status() (s Status, err error) {
	s.read(f.settings(), f.inspect)
	return s, nil
}

func (f hooksFile) System() System {
	return System{File: f.system.File, Inputs: f.system.Inputs, edit: f.Edit, inspect: f.inspect}
}

// Edit leaves a hook that is already right where it is: Codex's trust in it
// would not survive a move.
func (f hooksFile) Edit(text string, hook *Installation) (string, error) {
	if hook != nil && strings.TrimSpace(text) == "" {
		text = cmp.Or(f.empty, text)
	}
	original, lines := text, f.commandLines(hook)
	present := map[string]bool{}
	text, err := removeHooks(text, func(h foundHook) bool {
		right := lines[h.event] == h.command
		present[h.event] = present[h.event] || right
		return !right
	})
	for _, t := range []trigger{f.before, f.after} {
		if err == nil && lines[t.event] != "" && !present[t.event] {
			text, err = confedit.AppendJSON(text, []string{"hooks", t.event}, f.newEntry(t.matcher, lines[t.event]))
		}
	}
	if text != original && text == f.empty {
		return "", err
	}
	return text, err
}

func (f hooksFile) newEntry(matcher, command string) any {
	if f.entry != nil {
		return f.entry(matcher, command)
	}
	return hookGroup{matcher, []hookDef{{"command", command, hookTimeout}}}
}

// commandLines returns what the agent is to run, by event.
func (f hooksFile) commandLines(hook *Installation) map[string]string {
	if hook == nil {
		return nil
	}
	command := hook.command(f.agent)
	lines := map[string]string{f.before.event: shell.Join(command...)}
	if hook.PublishGuard {
		lines[f.before.event] += orBlock
	} else if f.failsClosed {
		lines[f.before.event] += orPass
	}
	if hook.AfterCommand {
		// After a command there is nothing left to block.
		lines[f.after.event] = shell.Join(slices.DeleteFunc(command, func(w string) bool { return w == publishGuardFlag })...)
	}
	return lines
}

func findHooks(text string) ([]foundHook, error) {
	root, err := confedit.ParseJSON(text)
	var found []foundHook
	root.Get("hooks").ForEach(func(event, groups gjson.Result) bool {
		for i, group := range groups.Array() {
			hooks := group.Get("hooks").Array()
			if len(hooks) == 0 {
				hooks = []gjson.Result{group} // Copilot CLI has no groups
			}
			for j, hook := range hooks {
				path := []string{"hooks", event.Str, fmt.Sprint(i)}
				if len(hooks) > 1 {
					path = append(path, "hooks", fmt.Sprint(j))
				}
				found = append(found, foundHook{event.Str, cmp.Or(hook.Get("command").Str, hook.Get("bash").Str), path})
			}
		}
		return true
	})
	return found, err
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

// inspect adds one file's settings to a status, and those of its hooks that are ours or rivals.
func (f hooksFile) inspect(s *Status, file, text string) {
	text, tomlErr := asJSON(file, text)
	found, err := findHooks(text)
	if err = cmp.Or(tomlErr, err); err != nil {
		s.obstacle(file+": "+err.Error(), "mend that file")
	}
	for _, h := range found {
		if program := ourProgram(h.command); program != "" {
			s.found("in "+file, program, strings.Fields(h.command))
			s.AfterCommand = s.AfterCommand || h.event == f.after.event
		} else if strings.EqualFold(h.event, f.before.event) && isRival(h.command) {
			s.rival("`"+h.command+"`", file, "remove it from hooks."+h.event)
		}
	}
	if f.check != nil {
		f.check(s, file, text)
	}
}

// asJSON converts a TOML file, and returns any other as it is.
func asJSON(file, text string) (string, error) {
	if filepath.Ext(file) != ".toml" {
		return text, nil
	}
	settings := object{}
	err := toml.Unmarshal([]byte(text), &settings)
	converted, jsonErr := json.Marshal(settings)
	return string(converted), cmp.Or(err, jsonErr)
}
