// Package hermes reads the profiles of Hermes Agent: where they are, which
// terminal backend each one uses, and which hosts it reaches over SSH.
package hermes

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

// DefaultProfile is the name of the profile in Hermes's root folder.
const DefaultProfile = "default"

// A Profile is one of Hermes's configuration folders. It holds what the files said when
// it was opened.
type Profile struct {
	Name string
	Home string

	getenv        func(string) string
	own, enforced scope // the profile's own settings, and the administrator's, which override them
}

// A scope holds the contents of one folder's config.yaml and .env.
type scope struct {
	config yamlconf.Value
	dotenv map[string]string
}

// Open reads the named profile. The empty name means the one that
// HERMES_HOME selects, whose folder need not exist yet.
func Open(getenv func(string) string, name string) (*Profile, error) {
	return open(getenv, name, yamlconf.Load)
}

// OpenPart reads the active profile quickly, for use on every hook call. From config.yaml
// it keeps only the terminal backend and the given settings, each named by a dotted path
// such as "plugins.enabled". It caches those in cacheDir.
func OpenPart(getenv func(string) string, cacheDir string, paths ...string) (*Profile, error) {
	paths = append([]string{"terminal.backend", "terminal.env_type"}, paths...)
	return open(getenv, "", yamlconf.Excerpt{CacheDir: cacheDir, Paths: paths}.Load)
}

type loader func(path string) (yamlconf.Value, error)

func open(getenv func(string) string, name string, load loader) (*Profile, error) {
	home, err := homeOf(getenv, name)
	if err != nil {
		return nil, err
	}
	p := &Profile{Name: nameOf(home), Home: home, getenv: getenv}
	if p.own, err = readScope(home, load); err != nil {
		return nil, err
	}
	if p.enforced, err = readScope(managedDir(getenv), load); err != nil {
		return nil, err
	}
	return p, nil
}

func managedDir(getenv func(string) string) string {
	return cmp.Or(getenv("HERMES_MANAGED_DIR"), "/etc/hermes")
}

// ConfigFiles lists the config.yaml of the active profile and the administrator's,
// without reading them.
func ConfigFiles(getenv func(string) string) []string {
	return []string{filepath.Join(activeHome(getenv), "config.yaml"), filepath.Join(managedDir(getenv), "config.yaml")}
}

// List names the profiles that exist, the default one first.
func List(getenv func(string) string) []string {
	root := rootOf(activeHome(getenv))
	if !isDir(root) {
		return nil
	}
	names := []string{DefaultProfile}
	entries, _ := os.ReadDir(filepath.Join(root, "profiles"))
	for _, entry := range entries {
		name := entry.Name()
		if name != DefaultProfile && name[0] != '.' && isDir(filepath.Join(root, "profiles", name)) {
			names = append(names, name)
		}
	}
	return names
}

// ConfigFile is the path of the profile's config.yaml.
func (p *Profile) ConfigFile() string { return filepath.Join(p.Home, "config.yaml") }

// Config returns the value at a path of keys in config.yaml. The administrator's file
// overrides the profile's.
func (p *Profile) Config(path ...string) yamlconf.Value {
	if v := p.enforced.config.Get(path...); v.Exists() {
		return v
	}
	return p.own.config.Get(path...)
}

// PluginSetting returns one setting of a plugin.
func (p *Profile) PluginSetting(plugin, key string) yamlconf.Value {
	return p.Config("plugins", "entries", plugin, "settings", key)
}

func readScope(dir string, load loader) (s scope, err error) {
	if s.config, err = load(filepath.Join(dir, "config.yaml")); err != nil {
		return s, err
	}
	s.dotenv, err = readDotenv(filepath.Join(dir, ".env"))
	return s, err
}

func homeOf(getenv func(string) string, name string) (string, error) {
	home := activeHome(getenv)
	switch {
	case home == "":
		return "", errors.New("cannot find Hermes: set HOME or HERMES_HOME")
	case name == "":
		return home, nil
	}
	names := List(getenv)
	for _, known := range names {
		if !strings.EqualFold(known, name) {
			continue
		}
		if known == DefaultProfile {
			return rootOf(home), nil
		}
		return filepath.Join(rootOf(home), "profiles", known), nil
	}
	if len(names) == 0 {
		return "", fmt.Errorf("no Hermes profile %q: %s does not exist; set HERMES_HOME if Hermes lives elsewhere", name, rootOf(home))
	}
	return "", fmt.Errorf("no Hermes profile %q in %s; choose from: %s", name, rootOf(home), strings.Join(names, ", "))
}

func activeHome(getenv func(string) string) string {
	if home := strings.TrimSpace(getenv("HERMES_HOME")); home != "" {
		return filepath.Clean(shell.ExpandTilde(getenv, home))
	}
	user := getenv("HOME")
	if user == "" {
		return ""
	}
	// Hermes may set HOME to PROFILE/home for the programs that it starts.
	if parent := filepath.Dir(user); filepath.Base(user) == "home" &&
		(filepath.Base(parent) == ".hermes" || filepath.Base(rootOf(parent)) == ".hermes") {
		return parent
	}
	return filepath.Join(user, ".hermes")
}

func rootOf(home string) string {
	if parent := filepath.Dir(home); filepath.Base(parent) == "profiles" {
		return filepath.Dir(parent)
	}
	return home
}

func nameOf(home string) string {
	if home == rootOf(home) {
		return DefaultProfile
	}
	return filepath.Base(home)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
