package agentconf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// An Obstacle is something in an agent's set-up that keeps rtk-hook from working.
type Obstacle struct {
	What string
	Fix  string // a command to run, or an instruction in words
	File string // the file that causes it, if one does
	Kind ObstacleKind
}

// An ObstacleKind says what an obstacle does to the hook.
type ObstacleKind int

// The kinds of obstacle.
const (
	Broken      ObstacleKind = iota // a file cannot be read, so the hook may not run
	SwitchedOff                     // a setting keeps the agent from running the hook
	Rival                           // another hook also sends commands through rtk
)

// BrokenFile returns the obstacle for a settings file that cannot be read.
func BrokenFile(file string, cause error) Obstacle {
	what := cause.Error()
	if !strings.Contains(what, file) {
		what = file + ": " + what
	}
	return Obstacle{what, "correct that file", file, Broken}
}

// RivalIn returns the obstacle for another hook or plugin, set up in file, that also
// sends commands through rtk.
func RivalIn(file, name, fix string) Obstacle {
	return Obstacle{"another rtk hook, " + name + " in " + file + ", rewrites commands without rtk-hook's checks", fix, file, Rival}
}

// Describe names a hook by its command line. It leaves out the variables that the
// line sets, since they may hold secrets.
func Describe(line string) string {
	if script, err := shell.Parse(line); err == nil {
		for _, c := range script.Commands {
			for _, assign := range c.Assigns {
				if assign.Value.Text != "" {
					line = strings.NewReplacer("="+assign.Value.Text, "=...", `="`+assign.Value.Text+`"`, "=...", "='"+assign.Value.Text+"'", "=...").Replace(line)
				}
			}
		}
	}
	return fmt.Sprintf("`%.200s`", line)
}

// An offSwitch is a setting that keeps an agent from running hooks.
type offSwitch struct {
	key   string
	value bool // the value that switches hooks off
	stops hookScope
}

// A hookScope says which hooks a setting or a variable turns off.
type hookScope int

const (
	allHooks       hookScope = iota
	userHooks                // the user's and the project's hooks, but not the administrator's
	hooksAtOrBelow           // allHooks if the administrator set the switch, and otherwise userHooks
)

// IsSystemWide reports whether a settings file is the administrator's.
func IsSystemWide(file string) bool {
	return strings.HasPrefix(file, "/etc/") || strings.HasPrefix(file, "/Library/")
}

// Obstacles lists what in the settings files would keep rtk-hook from working. Where the
// files disagree on a setting, the last one wins. systemWide means that rtk-hook is in the
// administrator's settings, where some of the settings that turn hooks off do not affect
// it.
func (f *Format) Obstacles(files []File, systemWide bool, read ScriptReader) []Obstacle {
	var found []Obstacle
	switchedOffBy := make([]string, len(f.switches))
	for _, file := range files {
		settings, err := file.Settings()
		if err == nil && !isTOML(file.Path) {
			err = checkKeys(file.Text(), "hooks")
		}
		if err == nil && CallsRTKHook(settings, read) {
			err = f.checkSyntax(file)
		}
		if err != nil {
			found = append(found, BrokenFile(file.Path, err))
		}
		for i, s := range f.switches {
			applies := !systemWide || s.stops == allHooks || s.stops == hooksAtOrBelow && IsSystemWide(file.Path)
			if value := settings.Get(s.key); value.Exists() && value.Bool() != s.value {
				switchedOffBy[i] = ""
			} else if value.Exists() && applies {
				switchedOffBy[i] = file.Path
			}
		}
		found = slices.Concat(found, disabledByName(file.Path, settings), f.rivals(file.Path, settings, read))
	}
	for i, file := range switchedOffBy {
		if file != "" {
			found = append(found, Obstacle{f.switches[i].key + " in " + file + " switches hooks off", "remove that setting", file, SwitchedOff})
		}
	}
	return found
}

// disabledByName returns an obstacle if rtk-hook is on Gemini CLI's list of disabled hooks.
func disabledByName(file string, settings gjson.Result) []Obstacle {
	for _, line := range settings.Get("hooksConfig.disabled").Array() {
		if _, isOurs := FindCall(line.Str, nil); isOurs {
			return []Obstacle{{"hooksConfig.disabled in " + file + " names the hook", "remove it from that list", file, SwitchedOff}}
		}
	}
	return nil
}

func (f *Format) rivals(file string, settings gjson.Result, read ScriptReader) []Obstacle {
	var found []Obstacle
	for _, h := range Hooks(settings) {
		if strings.EqualFold(h.Event, f.Before.Event) && IsRival(h.Line, read) {
			found = append(found, RivalIn(file, Describe(h.Line), "remove it from hooks."+h.Event))
		}
	}
	settings.Get("plugins").ForEach(func(name, plugin gjson.Result) bool { // Only Codex has this table.
		if plugin.Get("enabled").Bool() && IsNamedAfterRTK(name.Str) {
			found = append(found, RivalIn(file, "the plugin "+name.Raw, "set its `enabled` to false"))
		}
		return true
	})
	return found
}

// offVariables lists the environment variables that keep an agent from loading hooks
// or plugins, each with the values that do so.
var offVariables = []struct {
	agent, name, values string
	stops               hookScope
}{
	{"claude", "CLAUDE_CODE_SIMPLE", "1 true yes on", userHooks},
	{"gemini", "GEMINI_RESTRICTED_MODE", "true", allHooks},
	{"gemini", "GEMINI_CLI_TRUST_WORKSPACE", "false", allHooks},
	{"hermes", "HERMES_SAFE_MODE", "1 true yes on", allHooks},
	{"opencode", "OPENCODE_PURE", "1 true", allHooks},
}

// EnvObstacles lists the environment variables that keep the agent from running rtk-hook.
// systemWide means that rtk-hook is in the administrator's settings.
func EnvObstacles(agent string, systemWide bool, getenv func(string) string) []Obstacle {
	var found []Obstacle
	for _, v := range offVariables {
		applies := v.agent == agent && (!systemWide || v.stops == allHooks)
		if value := strings.ToLower(getenv(v.name)); applies && shell.OneOf(value, v.values) {
			found = append(found, Obstacle{What: v.name + "=" + value + " switches hooks off", Fix: "unset " + v.name, Kind: SwitchedOff})
		}
	}
	return found
}
