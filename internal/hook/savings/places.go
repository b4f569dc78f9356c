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

// inHome is where rtk keeps its history on Linux, by default.
const inHome = ".local/share/rtk/history.db"

// A search collects the histories, and the places that have none within reach.
type search struct {
	getenv    func(string) string
	histories []history
	unseen    []Unseen
}

func find(getenv func(string) string) ([]history, []Unseen) {
	s := search{getenv: getenv, unseen: []Unseen{}}
	file := ownHistory(getenv)
	if target, err := filepath.EvalSymlinks(file); err == nil { // the user's own links may lead anywhere
		file = target
	}
	s.histories = []history{{"this machine", filepath.Dir(file), filepath.Base(file)}}
	for _, name := range hermes.List(getenv) {
		if profile, err := hermes.Open(getenv, name); err != nil {
			s.miss("hermes "+name, err.Error())
		} else {
			s.containers(profile)
			s.elsewhere(profile)
		}
	}
	return s.histories, s.unseen
}

func (s *search) miss(place, reason string) { s.unseen = append(s.unseen, Unseen{place, reason}) }

// ownHistory looks where rtk does: at its variable, its config and its data folder.
func ownHistory(getenv func(string) string) string {
	home := getenv("HOME")
	config := cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	data := cmp.Or(getenv("XDG_DATA_HOME"), filepath.Join(home, ".local/share"))
	if runtime.GOOS == "darwin" {
		config = filepath.Join(home, "Library/Application Support")
		data = config
	}
	var configured string
	text, _ := os.ReadFile(filepath.Join(config, "rtk/config.toml")) // without it, the default holds
	if m := regexp.MustCompile(`(?m)^\s*(?:tracking\.)?database_path\s*=\s*["'](.*?)["']`).FindSubmatch(text); m != nil {
		configured = string(m[1])
	}
	return cmp.Or(getenv("RTK_DB_PATH"), configured, filepath.Join(data, "rtk/history.db"))
}

// containers finds the folders that Hermes mounts as their containers' homes.
func (s *search) containers(profile *hermes.Profile) {
	place := "hermes " + profile.Name
	// Hermes may give local commands a home of their own.
	if _, err := os.Stat(filepath.Join(profile.Home, "home", inHome)); err == nil {
		s.histories = append(s.histories, history{place + ", local", filepath.Join(profile.Home, "home"), inHome})
	}
	dir := filepath.Join(cmp.Or(profile.Terminal("sandbox_dir"), filepath.Join(profile.Home, "sandboxes")), "docker")
	tasks, err := os.ReadDir(dir)
	for _, task := range tasks {
		if task.IsDir() {
			s.histories = append(s.histories, history{place + ", docker " + task.Name(), filepath.Join(dir, task.Name(), "home"), inHome})
		}
	}
	backend, _ := profile.Backend()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		s.miss(place+", docker", err.Error())
	case backend != "docker":
	case shell.OneOf(strings.ToLower(profile.Terminal("container_persistent")), "false no off 0"):
		s.miss(place+", docker", "container_persistent is off, so a history ends with its container")
	case len(tasks) == 0:
		s.miss(place+", docker", "no container has left a home in "+dir)
	}
}

// elsewhere names the profile's other places, whose histories are not on this machine.
func (s *search) elsewhere(profile *hermes.Profile) {
	const remote = "its history is not on this machine; run `rtk gain` there"
	place := "hermes " + profile.Name + ", "
	if backend, _ := profile.Backend(); !shell.OneOf(backend, "local docker ssh") {
		s.miss(place+cmp.Or(backend, "unknown backend"), remote)
	}
	targets, err := profile.SSHTargets()
	if err != nil {
		s.miss(place+"ssh", err.Error())
	}
	for _, target := range targets {
		s.miss(place+"ssh "+cmp.Or(target.Name, target.Hosts[0]), remote)
	}
	if chosen, _ := settings.Load(s.getenv, profile); profile.UsesRunbox() && chosen.Backends.Allow(hermes.Runbox, "") {
		s.miss(place+hermes.Runbox, "a history ends with its container")
	}
}
