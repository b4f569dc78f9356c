// Package settings reads the hook's settings: from the environment, then the
// Hermes profile, then the user's file.
package settings

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

// The Hermes plugins whose settings count, in that order.
const (
	Plugin       = "rtk-hook"
	LegacyPlugin = "rtk-rewrite-docker"
)

// The values of Settings.Policy and Settings.Fallback.
const (
	Standard     = "standard"
	Conservative = "conservative"

	Auto   = "auto"
	Always = "always"
	Never  = "never"
)

// Settings are what the user chose, or the defaults.
type Settings struct {
	Backends Backends
	Policy   string // "" leaves the choice to the agent's default
	Fallback string
}

// Load reads the settings. The profile is nil for agents other than Hermes.
func Load(getenv func(string) string, profile *hermes.Profile) (Settings, error) {
	src, err := open(getenv, profile)
	if err != nil {
		return Settings{}, err
	}
	s := Settings{Backends: Backends{hermes.Local}, Fallback: Auto}
	if value, origin := src.lookup("backends"); value.Exists() {
		if s.Backends, err = ParseBackends(value); err != nil {
			return s, fmt.Errorf("%s: %w", origin, err)
		}
	}
	if err := src.choose(&s.Policy, "policy", Standard, Conservative); err != nil {
		return s, err
	}
	return s, src.choose(&s.Fallback, "fallback", Auto, Always, Never)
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
}

func open(getenv func(string) string, profile *hermes.Profile) (src sources, err error) {
	src = sources{getenv: getenv, profile: profile}
	dir := UserDir(getenv, "XDG_CONFIG_HOME", ".config")
	if dir == "" {
		return src, nil
	}
	src.userFile = filepath.Join(dir, "config.yaml")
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
	variable := "RTK_HOOK_" + strings.ToUpper(key)
	if v := yamlconf.Scalar(src.getenv(variable)); v.Exists() {
		return v, variable
	}
	if src.profile != nil {
		for _, plugin := range []string{Plugin, LegacyPlugin} {
			if v := src.profile.PluginSetting(plugin, key); v.Exists() {
				return v, src.profile.ConfigFile()
			}
		}
	}
	return src.user.Get(key), src.userFile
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
