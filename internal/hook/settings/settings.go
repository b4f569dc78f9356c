// Package settings reads the hook's settings: from the environment, then the
// Hermes profile, then the user's file.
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

// The Hermes plugins whose settings count, in that order.
const (
	Plugin       = "rtk-hook"
	LegacyPlugin = "rtk-rewrite-docker"
	// Only its openready_* keys are ours.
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
	Budgets      *bool // nil leaves the choice to the agent's default
	ArtifactDays int
	ArtifactMiB  int

	PublishGuard     bool
	PublicRegistries []string
	OpenReady        OpenReady

	// UnknownKeys are those of the user's file that mean nothing to this release.
	UnknownKeys []string
}

// OpenReady says how to ask Open-Ready for an approval. Any field may be "".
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
		return src.known[strings.ReplaceAll(strings.ToLower(key), "-", "_")]
	})
	return s, err
}

// WithPolicy returns an environment in which the policy is chosen, unless getenv already
// chooses one. That is how the flag --policy ranks below the variable and above the files.
func WithPolicy(getenv func(string) string, policy string) func(string) string {
	return func(name string) string {
		if name == "RTK_HOOK_POLICY" {
			return cmp.Or(getenv(name), policy)
		}
		return getenv(name)
	}
}

// BudgetsOr reports whether the output budgets are on, or otherwise if no setting says.
func (s Settings) BudgetsOr(otherwise bool) bool {
	if s.Budgets != nil {
		return *s.Budgets
	}
	return otherwise
}

// ProfilePaths lists all that Load reads of a Hermes profile's config.
func ProfilePaths() []string {
	const entries = "plugins.entries."
	return []string{entries + Plugin + ".settings", entries + LegacyPlugin + ".settings", entries + openReadyPlugin + ".settings"}
}

// CacheDir is the folder of what the hook can work out again, or "".
func CacheDir(getenv func(string) string) string { return UserDir(getenv, "XDG_CACHE_HOME", ".cache") }

// StateDir is the folder of artifacts, turn counts and approvals, or "".
func StateDir(getenv func(string) string) string {
	return UserDir(getenv, "XDG_STATE_HOME", ".local/state")
}

// StateFolder is a folder in StateDir, or the one that a variable names by an
// absolute path. It is "" when there is neither.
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

// UserDir returns the hook's folder under an XDG variable, whose default is
// the given folder in HOME. It returns "" when there is neither.
func UserDir(getenv func(string) string, variable, inHome string) string {
	if dir := getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "rtk-hook")
	}
	if home := getenv("HOME"); home != "" {
		return filepath.Join(home, inHome, "rtk-hook")
	}
	return ""
}

type sources struct {
	getenv   func(string) string
	profile  *hermes.Profile
	user     yamlconf.Value
	userFile string
	known    map[string]bool // every key that was looked up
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
	src = sources{getenv: getenv, profile: profile, known: map[string]bool{"version": true}}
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
	src.known[key] = true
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
	return cmp.Or(src.user.Get(key), src.user.Get(strings.ReplaceAll(key, "_", "-"))), src.userFile // as its flag is spelt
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

// commands reads a list, or a string with commas, of items that hold spaces.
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

// listMarks surround the items of a list that is stored as a string.
const listMarks = " \t[]\"'"

// Names reads a list, or a string with commas or spaces, in lower case. The
// string may have brackets and quotes, as `hermes config set` stores a list.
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
