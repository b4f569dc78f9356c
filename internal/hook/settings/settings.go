// Package settings reads the hook's settings. Each comes from the first place that has
// it: the environment, the Hermes profile, or the user's config.yaml. Start with [Load].
package settings

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

// In a Hermes profile's config.yaml, the hook's settings are under the names of these
// plugins. Those under rtk-hook override the others.
const (
	Plugin       = "rtk-hook"
	LegacyPlugin = "rtk-rewrite-docker"
	// Only the keys that start with openready_ are read from this plugin's entry.
	openReadyPlugin = "hermes-openready"
)

// The values of Settings.Policy and Settings.Fallback.
const (
	Faithful     = "faithful"
	Conservative = "conservative"
	Standard     = "standard"

	Auto   = "auto"
	Always = "always"
	Never  = "never"
)

// Settings are what the user chose, or the defaults.
type Settings struct {
	Backends Backends
	Policy   string   // "" leaves the choice to the agent's default
	Exclude  []string // commands, or their first words, that are never rewritten
	Fallback string

	Fold         bool  // leave progress lines out of a command's output
	Budgets      *bool // nil leaves the choice to the flag --budgets
	ArtifactDays int
	ArtifactMiB  int

	PublishGuard     bool
	PublicRegistries []string
	OpenReady        OpenReady

	// Origins names, for each key, the variable or file that sets it. For a key that is
	// not set, it names the user's file.
	Origins map[string]string
	// UnknownKeys lists the keys in the user's file that this release does not know.
	UnknownKeys []string
}

// OpenReady says how the publish guard runs Open-Ready, a tool that approves source code
// for publication. Any field may be "".
type OpenReady struct{ Python, Licence, Candidate string }

// Load reads the settings. The profile is nil for agents other than Hermes.
// Even with an error it returns all that it could read, so that one bad value
// does not switch the publish guard off.
func Load(getenv func(string) string, profile *hermes.Profile) (Settings, error) {
	src, err := open(getenv, profile)
	s := Settings{
		Backends: Backends{hermes.Local}, Fallback: Auto, ArtifactDays: 7, ArtifactMiB: 1024,
		PublicRegistries: []string{"docker.io", "ghcr.io", "quay.io", "public.ecr.aws", "registry.gitlab.com"},
		OpenReady: OpenReady{
			Python:    src.text("openready_python"),
			Licence:   cmp.Or(src.text("openready_licence"), src.text("openready_license")),
			Candidate: src.text("openready_candidate"),
		},
	}
	fold, foldErr := src.toggle("fold")
	s.Fold = fold == nil || *fold
	budgets, budgetsErr := src.toggle("budgets")
	guard, guardErr := src.toggle("publish_guard")
	s.Budgets, s.PublishGuard = budgets, guardErr != nil || guard != nil && *guard
	err = cmp.Or(err, foldErr, budgetsErr, guardErr,
		src.names((*[]string)(&s.Backends), "backends", "[local, docker], or all"),
		src.choose(&s.Policy, "policy", Standard, Conservative, Faithful),
		src.commands(&s.Exclude, "exclude"),
		src.choose(&s.Fallback, "fallback", Auto, Always, Never),
		src.count(&s.ArtifactDays, "artifact_max_days"),
		src.count(&s.ArtifactMiB, "artifact_max_mib"),
		src.names(&s.PublicRegistries, "public_registries", "[docker.io, ghcr.io]"))
	s.UnknownKeys = slices.DeleteFunc(src.user.Keys(), func(key string) bool {
		_, isKnown := src.origins[strings.ReplaceAll(strings.ToLower(key), "-", "_")]
		return isKnown
	})
	s.Origins = src.origins
	return s, err
}

// WithPolicy wraps an environment lookup so that RTK_HOOK_POLICY defaults to the given
// policy. This makes the flag --policy override the settings files, while the variable
// overrides the flag.
func WithPolicy(getenv func(string) string, policy string) func(string) string {
	return func(name string) string {
		if name == "RTK_HOOK_POLICY" {
			return cmp.Or(getenv(name), policy)
		}
		return getenv(name)
	}
}

// BudgetsOr reports whether the output budgets are on. If no setting says, it returns fallback.
func (s Settings) BudgetsOr(fallback bool) bool {
	if s.Budgets != nil {
		return *s.Budgets
	}
	return fallback
}

// ProfilePaths lists the parts of a Hermes profile's config.yaml that Load reads, as
// keys joined by dots.
func ProfilePaths() []string {
	const entries = "plugins.entries."
	return []string{entries + Plugin + ".settings", entries + LegacyPlugin + ".settings", entries + openReadyPlugin + ".settings"}
}

// CacheDir returns the hook's cache folder, or "" if there is no home folder.
func CacheDir(getenv func(string) string) string { return UserDir(getenv, "XDG_CACHE_HOME", ".cache") }

// StateDir returns the folder that holds saved output, the budgets' counters and the
// publish guard's approvals. It returns "" if there is no home folder.
func StateDir(getenv func(string) string) string {
	return UserDir(getenv, "XDG_STATE_HOME", ".local/state")
}

// StateFolder returns the value of the given environment variable if it is an absolute
// path, and otherwise the named subfolder of StateDir. It returns "" if there is neither.
func StateFolder(getenv func(string) string, variable, name string) string {
	dir := shell.ExpandTilde(getenv, getenv(variable))
	if filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	if dir = StateDir(getenv); dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

// UserDir returns the folder rtk-hook in the base directory that an XDG variable names.
// If the variable is not set, the base is $HOME/inHome. Without HOME it returns "".
func UserDir(getenv func(string) string, variable, inHome string) string {
	if dir := getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "rtk-hook")
	}
	if home := getenv("HOME"); home != "" {
		return filepath.Join(home, inHome, "rtk-hook")
	}
	return ""
}

// sources holds the places in which a setting is looked up.
type sources struct {
	getenv   func(string) string
	profile  *hermes.Profile
	user     yamlconf.Value
	userFile string
	origins  map[string]string // where each key that was looked up came from
}

// userFile returns the path of the user's settings, or "" if there is no home folder.
func userFile(getenv func(string) string) string {
	dir := UserDir(getenv, "XDG_CONFIG_HOME", ".config")
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, "config.yaml")
}

func open(getenv func(string) string, profile *hermes.Profile) (src sources, err error) {
	src = sources{getenv: getenv, profile: profile, origins: map[string]string{"version": ""}}
	if src.userFile = userFile(getenv); src.userFile == "" {
		return src, nil
	}
	if src.user, err = yamlconf.Load(src.userFile); err != nil {
		return src, err
	}
	if v := src.user.Get("version"); v.Exists() && v.String() != "1" {
		return src, fmt.Errorf("%s: version %q is not known; use 1, or update rtk-hook", src.userFile, v)
	}
	return src, nil
}

// lookup finds a key in the first source that has it, and names that source.
func (src sources) lookup(key string) (value yamlconf.Value, origin string) {
	defer func() { src.origins[key] = origin }()
	variable := "RTK_HOOK_" + strings.ToUpper(key)
	if v := yamlconf.Scalar(src.getenv(variable)); v.Exists() {
		return v, variable
	}
	if src.profile != nil {
		plugins := []string{Plugin, LegacyPlugin}
		if strings.HasPrefix(key, "openready_") {
			plugins[1] = openReadyPlugin
		}
		for _, plugin := range plugins {
			if v := src.profile.PluginSetting(plugin, key); v.Exists() {
				return v, src.profile.ConfigFile()
			}
		}
	}
	// The file may spell a key with hyphens, as the flag --publish-guard does.
	return cmp.Or(src.user.Get(key), src.user.Get(strings.ReplaceAll(key, "_", "-"))), src.userFile
}

func (src sources) choose(into *string, key string, choices ...string) error {
	value, origin := src.lookup(key)
	if !value.Exists() {
		return nil
	}
	choice := strings.ToLower(value.String())
	if !slices.Contains(choices, choice) {
		return fmt.Errorf("%s: %s is %q; use one of: %s", origin, key, value, strings.Join(choices, ", "))
	}
	*into = choice
	return nil
}

func (src sources) text(key string) string {
	value, _ := src.lookup(key)
	return value.String()
}

func (src sources) toggle(key string) (*bool, error) {
	switch value, origin := src.lookup(key); strings.ToLower(value.String()) {
	case "true", "yes", "on", "1":
		return new(true), nil
	case "false", "no", "off", "0":
		return new(false), nil
	default:
		if !value.Exists() {
			return nil, nil
		}
		return nil, fmt.Errorf("%s: %s is %q; use true or false", origin, key, value)
	}
}

func (src sources) count(into *int, key string) error {
	value, origin := src.lookup(key)
	if !value.Exists() {
		return nil
	}
	const most = 100_000
	n, err := strconv.Atoi(value.String())
	if err != nil || n < 1 || n > most {
		return fmt.Errorf("%s: %s is %q; use a whole number from 1 to %d", origin, key, value, most)
	}
	*into = n
	return nil
}

func (src sources) names(into *[]string, key, example string) error {
	value, origin := src.lookup(key)
	if !value.Exists() {
		return nil
	}
	names, ok := Names(value)
	if !ok {
		return fmt.Errorf("%s: %s must be a list of names, such as %s", origin, key, example)
	}
	*into = names
	return nil
}

// commands reads a setting that lists commands, either as a YAML list or as one string
// with commas between them. It does not split at spaces, because a command may have
// several words.
func (src sources) commands(into *[]string, key string) error {
	value, origin := src.lookup(key)
	for _, item := range value.Items() {
		if !item.IsScalar() {
			return fmt.Errorf("%s: %s must be a list of commands, such as [git log, cat]", origin, key)
		}
		for command := range strings.SplitSeq(item.String(), ",") {
			if command = strings.Trim(command, listMarks); command != "" {
				*into = append(*into, command)
			}
		}
	}
	return nil
}

// listMarks are trimmed from each item of a list that was stored as a string, such as "['a', 'b']".
const listMarks = " \t[]\"'"

// Names returns the names in a YAML list, in lower case. It also takes one string with
// commas or spaces between the names, and with the brackets and quotes that
// `hermes config set` leaves in it. ok is false if an item is a list or a mapping.
func Names(value yamlconf.Value) (names []string, ok bool) {
	for _, item := range value.Items() {
		if !item.IsScalar() {
			return nil, false
		}
		for name := range strings.FieldsSeq(strings.ReplaceAll(item.String(), ",", " ")) {
			if name = strings.ToLower(strings.Trim(name, listMarks)); name != "" {
				names = append(names, name)
			}
		}
	}
	return names, true
}
