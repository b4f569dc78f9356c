package agent

import (
	"cmp"
	"os"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// A Config describes one user's configuration of an agent, and works out the changes
// that install and uninstall make to it. It writes nothing itself.
type Config interface {
	// Home is the agent's folder, or "" if the environment does not give one.
	Home() string
	// File is the file in Home that makes the agent call the hook.
	File() string
	// Edit returns File's text with the hook added, or with it removed if hook is nil.
	Edit(text string, hook *Installation) (string, error)
	// Extras returns the files that the hook needs besides File. One with nil content
	// is to be removed.
	Extras(hook *Installation) []agentconf.File
	// Status reads what is installed. A file that cannot be read becomes one of its Obstacles.
	Status() Status
	// Next lists what the user still has to do after an install.
	Next(hook *Installation) []string
}

// An Installation says how an agent calls rtk-hook.
type Installation struct {
	agentconf.Entry
	ShellHook bool     // for Hermes: use a shell hook in place of the plugin
	Backends  []string // for Hermes; nil leaves the setting as it is
}

// A Status describes how the hook is installed in an agent.
type Status struct {
	// Installed says where the hook is, such as "in FILE". It is "" if there is no hook.
	Installed string
	// Installation combines the options of every call of rtk-hook in the agent's settings.
	Installation
	// Own holds only those options that come from the settings file that install edits. The
	// next install keeps them.
	Own agentconf.Options
	// Env holds the variables that the hook's command line sets.
	Env []shell.Assign
	// ThroughScript means that Program is a script of the user's, which calls rtk-hook.
	ThroughScript bool
	// SystemWide means that the hook is in the administrator's settings, as in an image.
	SystemWide bool
	// BeforeCommand and AfterCommand say whether the agent is set up to call the hook before
	// and after a command.
	BeforeCommand, AfterCommand bool
	// PredatesFolding means that the plugin comes from a release that had no folding.
	PredatesFolding bool
	// Edited lists the files of our plugin that the user has changed.
	Edited []string

	Obstacles []agentconf.Obstacle
	// Skipped says, for each [Stage], why the agent skips the hook although it is
	// installed correctly: the user has not yet trusted the hook or the current folder.
	// MayBeSkipped is the same for a reason that only the agent can confirm.
	Skipped, MayBeSkipped [2]*agentconf.Obstacle
	// Remark is a flaw that does not keep the hook from working.
	Remark *agentconf.Obstacle

	hooks []installedHook
}

// An installedHook is a hook in a settings file that calls rtk-hook.
type installedHook struct {
	agentconf.Hook
	file  string
	stage Stage
}

// found records that the agent calls rtk-hook. isOwn means that the call is in the file
// that install edits, and not in a project's or the administrator's settings.
func (s *Status) found(where string, call agentconf.Call, isOwn bool) {
	s.Installed, s.Program, s.Env = where, cmp.Or(call.Script, call.Program), append(s.Env, call.Env...)
	s.ThroughScript = call.Script != ""
	s.Options = combine(s.Options, call.Options)
	if isOwn {
		s.Own = combine(s.Own, call.Options)
	}
}

func combine(a, b agentconf.Options) agentconf.Options {
	return agentconf.Options{Policy: cmp.Or(b.Policy, a.Policy), Budgets: a.Budgets || b.Budgets, PublishGuard: a.PublishGuard || b.PublishGuard}
}

func (s *Status) add(obstacles ...agentconf.Obstacle) {
	s.Obstacles = append(s.Obstacles, obstacles...)
}

// read returns those of the files that exist, and records an obstacle for each that cannot be read.
func (s *Status) read(paths []string) []agentconf.File {
	var files []agentconf.File
	for _, path := range existing(paths) {
		if content, err := agentconf.ReadFile(path); err != nil {
			s.add(agentconf.BrokenFile(path, err))
		} else {
			files = append(files, agentconf.File{Path: path, Content: content})
		}
	}
	return files
}

// Locate returns the path that a program's name on a hook's command line stands for.
// It returns "" if the name depends on a variable that is not set here, or on a command.
func (s Site) Locate(program string) string {
	isKnown := !strings.Contains(program, "$(") && !strings.Contains(program, "`")
	path := os.Expand(shell.ExpandTilde(s.Getenv, program), func(variable string) string {
		name, fallback, _ := strings.Cut(variable, ":-")
		if strings.HasSuffix(name, "_PROJECT_DIR") { // The agent sets this for its hooks.
			fallback = cmp.Or(s.Dir, ".")
		}
		value := cmp.Or(s.Getenv(name), fallback)
		isKnown = isKnown && value != ""
		return value
	})
	if !isKnown {
		return ""
	}
	if onPath, found := proc.LookPath(path, s.Getenv("PATH")); found && !strings.Contains(path, "/") {
		return onPath
	}
	return path
}

// readScript is the [agentconf.ScriptReader] for this machine.
func (s Site) readScript(word string) []byte {
	path := s.Locate(word)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := agentconf.ReadFile(path) // A file over the size limit is not searched.
	return content
}

// ourProgram returns the rtk-hook that a hook's command line runs. It returns "" if the
// line runs no rtk-hook, or does anything else as well.
func ourProgram(line string) string {
	if call, found := agentconf.FindCall(line, nil); found && call.Alone {
		return call.Program
	}
	return ""
}
