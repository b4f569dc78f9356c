package agent

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
)

// A hooksFile is the Config of an agent that lists its hooks in a settings file.
type hooksFile struct {
	format     *agentconf.Format
	site       Site
	home, name string
	next       []string // the user's steps after an install
	// settings lists every file that can hold a hook or switch hooks off, including File.
	settings func() []string
	// check, if set, adds the agent's own conditions for running a hook to a status.
	check func(s *Status, files []agentconf.File)
}

func (f hooksFile) File() string { return filepath.Join(f.home, f.name) }

func (f hooksFile) Home() string { return f.home }

func (hooksFile) Extras(*Installation) []agentconf.File { return nil }

func (f hooksFile) Next(*Installation) []string { return f.next }

func (f hooksFile) Edit(text string, hook *Installation) (string, error) {
	if hook == nil {
		return f.format.Remove(f.File(), text, f.site.readScript)
	}
	return f.format.Add(f.File(), text, hook.Entry, f.site.readScript)
}

func (f hooksFile) Status() (s Status) {
	files := s.read(f.settings())
	slices.SortStableFunc(files, func(a, b agentconf.File) int { return cmp.Compare(f.precedence(a.Path), f.precedence(b.Path)) })
	for _, file := range files {
		settings, _ := file.Settings() // Obstacles reports a broken file.
		for _, hook := range agentconf.Hooks(settings) {
			before, after := f.format.Fires(hook, f.format.Before), f.format.Fires(hook, f.format.After)
			if call, found := agentconf.FindCall(hook.Line, f.site.readScript); found && (before || after) {
				s.found("in "+file.Path, call, file.Path == f.File())
				s.BeforeCommand, s.AfterCommand = s.BeforeCommand || before, s.AfterCommand || after
				s.SystemWide = s.SystemWide || agentconf.IsSystemWide(file.Path)
				if call.Agent != f.format.Agent {
					s.add(agentconf.Obstacle{
						What: "the " + hook.Event + " hook in " + file.Path + " runs `rtk-hook " + call.Agent + "`, which answers another agent",
						Fix:  "change it to `rtk-hook " + f.format.Agent + "`",
					})
				}
				installed := installedHook{hook, file.Path, Before}
				if after {
					installed.stage = After
				}
				s.hooks = append(s.hooks, installed)
			}
		}
	}
	s.add(f.format.Obstacles(files, s.SystemWide, f.site.readScript)...)
	s.add(agentconf.EnvObstacles(f.format.Agent, s.SystemWide, f.site.Getenv)...)
	if f.check != nil {
		f.check(&s, files)
	}
	return s
}

// precedence ranks a settings file: the project's overrides the user's, and the
// administrator's overrides both.
func (f hooksFile) precedence(path string) int {
	switch {
	case strings.HasPrefix(path, filepath.Clean(f.home)+"/"):
		return 0
	case agentconf.IsSystemWide(path):
		return 2
	}
	return 1
}
