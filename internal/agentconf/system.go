package agentconf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A System describes an agent's system-wide settings on Linux. A hook in them runs for
// every user and every home folder, and needs nobody's consent.
type System struct {
	Agent string
	// File is the file that gets the hook.
	File string
	// Inputs are patterns for every file that can hold a hook or switch hooks off, from
	// the lowest precedence to the highest.
	Inputs []string
	// OnlyRootMayWrite means that the agent ignores File if anyone but root can change it
	// or its folder.
	OnlyRootMayWrite bool

	format *Format // nil for OpenCode
	add    func(s System, image Image, program string) ([]File, error)
}

// Systems lists the agents that have system-wide settings, in the order of their File.
func Systems() []System {
	return []System{
		{
			Agent: "claude", File: "/etc/claude-code/managed-settings.d/50-rtk-hook.json", format: Claude, add: addClaudeHooks,
			Inputs: []string{"/etc/claude-code/managed-settings.json", "/etc/claude-code/managed-settings.d/*.json"},
		},
		{
			Agent: "codex", File: "/etc/codex/hooks.json", format: Codex, add: addCodexHooks,
			Inputs: []string{"/etc/codex/hooks.json", "/etc/codex/*.toml"},
		},
		{
			Agent: "gemini", File: "/etc/gemini-cli/settings.json", format: Gemini, add: addHooks, OnlyRootMayWrite: true,
			Inputs: []string{"/etc/gemini-cli/system-defaults.json", "/etc/gemini-cli/settings.json"},
		},
		{
			Agent: "copilot", File: "/etc/github-copilot/policy.d/50-rtk-hook.json", format: Copilot, add: addHooks,
			Inputs: []string{"/etc/github-copilot/policy.d/*.json"},
		},
		{
			Agent: "opencode", File: "/etc/opencode/opencode.json", add: addOpenCodePlugin,
			Inputs: []string{"/etc/opencode/opencode.json", "/etc/opencode/opencode.jsonc"},
		},
	}
}

// SystemOf returns the system-wide settings of the named agent.
func SystemOf(agent string) (System, error) {
	name := strings.ToLower(strings.TrimSpace(agent))
	for _, s := range Systems() {
		if s.Agent == name {
			return s, nil
		}
	}
	if name == "hermes" {
		return System{}, errors.New("Hermes has no system-wide settings that can hold a hook") //nolint:staticcheck // a name
	}
	return System{}, fmt.Errorf("unknown agent %q", agent)
}

// An Image is what a System needs to know of an image. The zero Image has no settings.
type Image struct {
	Files []File       // the files that match the System's Inputs, in that order
	Env   []string     // as NAME=VALUE
	Read  ScriptReader // reads the scripts that the image's hooks run
}

// file returns the file at path, which has no content if the image lacks it.
func (i Image) file(path string) File {
	if at := slices.IndexFunc(i.Files, func(f File) bool { return f.Path == path }); at >= 0 {
		return i.Files[at]
	}
	return File{Path: path}
}

func (i Image) getenv(name string) string {
	for _, variable := range slices.Backward(i.Env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// Add returns the files that make the agent call rtk-hook, which is at the given path in
// the image. They keep the image's own settings, and adding the hook again changes
// nothing. Add fails if something in the image would keep the hook from working.
func (s System) Add(image Image, program string) ([]File, error) {
	var problems []string
	for _, obstacle := range s.obstacles(image) {
		problems = append(problems, obstacle.What)
	}
	if problems != nil {
		return nil, errors.New(strings.Join(problems, "; "))
	}
	return s.add(s, image, program)
}

func (s System) obstacles(image Image) []Obstacle {
	found := EnvObstacles(s.Agent, true, image.getenv)
	const moved = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"
	if path := image.getenv(moved); s.format == Gemini && path != "" && path != s.File {
		found = append(found, Obstacle{What: moved + " keeps Gemini CLI from reading " + s.File})
	}
	if policy := strings.TrimSpace(image.getenv("RTK_HOOK_POLICY")); policy != "" && !slices.Contains(Policies(), strings.ToLower(policy)) {
		found = append(found, Obstacle{What: fmt.Sprintf("RTK_HOOK_POLICY is %q, which is not one of: %s", policy, strings.Join(Policies(), ", "))})
	}
	if s.format == nil {
		return append(found, OpenCodeObstacles(image.Files, image.Read)...)
	}
	files := slices.Clone(image.Files)
	for i, file := range files {
		files[i].Content = []byte(file.Text()) // A byte order mark is no obstacle, because Add removes it.
	}
	return append(found, s.format.Obstacles(files, true, image.Read)...)
}

func inFile(path string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func addHooks(s System, image Image, program string) ([]File, error) {
	text, err := s.format.Add(s.File, image.file(s.File).Text(), Entry{Program: program}, image.Read)
	return []File{{s.File, []byte(text)}}, inFile(s.File, err)
}

// addClaudeHooks adds the hook to Claude Code's managed settings. A program that starts
// Claude Code can pass it a security policy with --managed-settings, but Claude Code
// ignores that policy if the machine has managed settings that do not ask for a merge. Our
// file therefore asks for a merge, unless the image already has managed settings of its
// own.
func addClaudeHooks(s System, image Image, program string) ([]File, error) {
	const key = "parentSettingsBehavior"
	files, err := addHooks(s, image, program)
	if err != nil || slices.ContainsFunc(image.Files, hasManagedSettings) {
		return files, err
	}
	text := string(files[0].Content)
	root, err := parseInPlace(text)
	if err == nil && !root.Get(key).Exists() {
		text, err = insert(text, root, quote(key)+": ", "merge")
	}
	return []File{{s.File, []byte(text)}}, err
}

// addCodexHooks puts the hook into hooks.json, or into config.toml if the image already
// keeps its hooks there. It writes hooks.json in either case, because `rtk-inject verify`
// expects that file in every image that has the Codex hook.
func addCodexHooks(s System, image Image, program string) ([]File, error) {
	hooksJSON, configTOML := image.file(s.File), image.file("/etc/codex/config.toml")
	if CodexHooksFile(hooksJSON, configTOML) == s.File {
		return addHooks(s, image, program)
	}
	if strings.TrimSpace(hooksJSON.Text()) == "" {
		hooksJSON.Content = []byte("{\n  \"hooks\": {}\n}\n")
	}
	s.File = configTOML.Path
	files, err := addHooks(s, image, program)
	return append(files, hooksJSON), err
}

// CodexHooksFile chooses between the two files in which Codex takes hooks, because it
// warns at each start if both have some. It returns the one that already calls
// rtk-hook, or else the one that has hooks, or else hooks.json.
func CodexHooksFile(hooksJSON, configTOML File) string {
	score := func(file File) int {
		settings, _ := file.Settings() // A file that does not parse counts as having no hooks.
		if CallsRTKHook(settings, nil) {
			return 2
		}
		return min(len(Hooks(settings)), 1)
	}
	if score(configTOML) > score(hooksJSON) {
		return configTOML.Path
	}
	return hooksJSON.Path
}
