package savings

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// historyInHome is the default path of rtk's history database on Linux, relative to the
// home folder.
const historyInHome = ".local/share/rtk/history.db"

// A search collects rtk's history databases, and the places whose history cannot be read
// from this machine.
type search struct {
	getenv    func(string) string
	histories []history
	unseen    []Unseen
}

func find(getenv func(string) string) ([]history, []Unseen) {
	s := search{getenv: getenv, unseen: []Unseen{}}
	file := ownHistory(getenv)
	if target, err := filepath.EvalSymlinks(file); err == nil { // Follow symlinks here, because the user made them, and not a container.
		file = target
	}
	s.histories = []history{{"this machine", filepath.Dir(file), filepath.Base(file)}}
	for _, name := range hermes.List(getenv) {
		if profile, err := hermes.Open(getenv, name); err != nil {
			s.addUnseen("hermes "+name, err.Error())
		} else {
			s.addContainers(profile)
			s.addRemotes(profile)
		}
	}
	return s.histories, s.unseen
}

func (s *search) addUnseen(place, reason string) { s.unseen = append(s.unseen, Unseen{place, reason}) }

// ownHistory returns the path of this machine's history. Like rtk, it tries RTK_DB_PATH,
// then rtk's config file, then the default data folder.
func ownHistory(getenv func(string) string) string {
	home := getenv("HOME")
	config := cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	data := cmp.Or(getenv("XDG_DATA_HOME"), filepath.Join(home, ".local/share"))
	if runtime.GOOS == "darwin" {
		config = filepath.Join(home, "Library/Application Support")
		data = config
	}
	var configured string
	text, _ := os.ReadFile(filepath.Join(config, "rtk/config.toml")) // The file is optional.
	if m := regexp.MustCompile(`(?m)^\s*(?:tracking\.)?database_path\s*=\s*["'](.*?)["']`).FindSubmatch(text); m != nil {
		configured = string(m[1])
	}
	return cmp.Or(getenv("RTK_DB_PATH"), configured, filepath.Join(data, "rtk/history.db"))
}

// addContainers adds the history of each Docker container of a profile. Hermes keeps a
// container's home folder on this machine, inside the profile.
func (s *search) addContainers(profile *hermes.Profile) {
	place := "hermes " + profile.Name
	// Hermes can run local commands with HOME set to a folder inside the profile.
	if _, err := os.Stat(filepath.Join(profile.Home, "home", historyInHome)); err == nil {
		s.histories = append(s.histories, history{place + ", local", filepath.Join(profile.Home, "home"), historyInHome})
	}
	dir := filepath.Join(cmp.Or(profile.Terminal("sandbox_dir"), filepath.Join(profile.Home, "sandboxes")), "docker")
	tasks, err := os.ReadDir(dir)
	for _, task := range tasks {
		if task.IsDir() {
			s.histories = append(s.histories, history{place + ", docker " + task.Name(), filepath.Join(dir, task.Name(), "home"), historyInHome})
		}
	}
	backend, _ := profile.Backend()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		s.addUnseen(place+", docker", err.Error())
	case backend != "docker":
	case shell.OneOf(strings.ToLower(profile.Terminal("container_persistent")), "false no off 0"):
		s.addUnseen(place+", docker", "container_persistent is off, so a history ends with its container")
	case len(tasks) == 0:
		s.addUnseen(place+", docker", "no container has left a home in "+dir)
	}
}

// addRemotes records that a profile's ssh, cloud and runbox backends are left out of the
// total, because rtk's history databases for them are not on this machine.
func (s *search) addRemotes(profile *hermes.Profile) {
	const remote = "its history is not on this machine; run `rtk gain` there"
	place := "hermes " + profile.Name + ", "
	if backend, _ := profile.Backend(); !shell.OneOf(backend, "local docker ssh") {
		s.addUnseen(place+cmp.Or(backend, "unknown backend"), remote)
	}
	targets, err := profile.SSHTargets()
	if err != nil {
		s.addUnseen(place+"ssh", err.Error())
	}
	for _, target := range targets {
		s.addUnseen(place+"ssh "+cmp.Or(target.Name, target.Hosts[0]), remote)
	}
	if chosen, _ := settings.Load(s.getenv, profile); profile.UsesRunbox() && chosen.Backends.Allow(hermes.Runbox, "") {
		s.addUnseen(place+hermes.Runbox, "a history ends with its container")
	}
}
