package agent

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// hookTimeout is the agent's limit in seconds, well above the hook's own.
const hookTimeout = 10

// The flags on the hook's own command line.
const (
	publishGuardFlag = "--publish-guard"
	budgetsFlag      = "--budgets"
)

// A Config is one user's configuration of an agent. It writes nothing itself.
type Config interface {
	// File is the file that names the hook, in the agent's folder Home. Home is
	// "" if the environment does not give it.
	File() string
	Home() string
	// Edit returns File's text with the hook in it, or for nil without.
	Edit(text string, hook *Installation) (string, error)
	// Extras are the hook's other files. Those that must not exist have no content.
	Extras(hook *Installation) []File
	// Status reads what is installed.
	Status() (Status, error)
	// Next says what the user still has to do after an install.
	Next(hook *Installation) []string
}

// A File is a path and what it is to hold.
type File struct {
	Path    string
	Content []byte
}

// An Installation says how an agent calls rtk-hook.
type Installation struct {
	Program      string // the path of rtk-hook
	PublishGuard bool
	Budgets      bool
	AfterCommand bool     // it is called with each command's result too
	ShellHook    bool     // for Hermes, in place of the plugin
	Backends     []string // for Hermes; nil leaves the setting as it is
}

func (h Installation) command(agent string) []string {
	command := []string{h.Program, agent}
	if h.Budgets {
		command = append(command, budgetsFlag)
	}
	if h.PublishGuard {
		command = append(command, publishGuardFlag)
	}
	return command
}

// Status is what an agent's configuration holds.
type Status struct {
	Installed string // how, in words; "" if not
	Installation
	// Obstacles keep the hook from running, or defeat its gate.
	Obstacles []Obstacle
	// Trust is the consent that the hook needs, if only the agent knows of it.
	Trust *Obstacle
}

// An Obstacle comes with the command, or failing that the step, that removes it.
type Obstacle struct{ What, Fix string }

// found records a hook of ours, and the flags among the words of its command.
func (s *Status) found(how, program string, words []string) {
	s.Installed, s.Program = how, program
	s.PublishGuard = s.PublishGuard || slices.Contains(words, publishGuardFlag)
	s.Budgets = s.Budgets || slices.Contains(words, budgetsFlag)
}

// read has inspect add each of the files to the status.
func (s *Status) read(files []string, inspect func(s *Status, file, text string)) {
	for _, file := range files {
		data, err := readOptional(file)
		if err != nil {
			s.obstacle(err.Error(), "mend that file")
		}
		inspect(s, file, string(data))
	}
}

func (s *Status) obstacle(what, fix string) { s.Obstacles = append(s.Obstacles, Obstacle{what, fix}) }

func (s *Status) silenced(setting, file string) {
	s.obstacle(setting+" in "+file+" silences the hook", "remove that setting")
}

func (s *Status) rival(name, file, fix string) {
	s.obstacle("another rtk hook, "+name+" in "+file+", rewrites commands past rtk-hook's gate", fix)
}

// ourProgram returns the rtk-hook that a hook's command line runs, or "".
func ourProgram(command string) string {
	script, err := shell.Parse(strings.TrimSuffix(strings.TrimSuffix(command, orBlock), orPass))
	if err != nil || len(script.Commands) != 1 || !strings.HasPrefix(script.Commands[0].Program(), "rtk-hook") {
		return ""
	}
	c := script.Commands[0]
	if shell.OneOf(filepath.Ext(c.Program()), ".sh .bash .py .js .ts") { // the user's own script
		return ""
	}
	if !slices.ContainsFunc(Names(), func(name string) bool { return slices.Contains(c.Args(), name) }) {
		return ""
	}
	return c.Words[0].Text
}

// isRival recognises rtk's own hooks, and scripts and plugins named after it.
func isRival(command string) bool {
	return ourProgram(command) == "" && slices.ContainsFunc(strings.Fields(command), func(word string) bool {
		name := strings.ToLower(filepath.Base(strings.Trim(word, `"'`)))
		return name == "rtk" || strings.HasPrefix(name, "rtk-") || strings.HasPrefix(name, "rtk_")
	})
}

// A System is an agent's system-wide settings on Linux, which hook it for every
// user and any HOME, with no consent step.
type System struct {
	// File is where the hook goes. Merge makes its content.
	File string
	// Inputs are the files that Conflicts reads. A name may hold a *.
	Inputs []string

	edit    func(text string, hook *Installation) (string, error)
	extras  func(hook *Installation) []File
	budgets bool
	inspect func(s *Status, file, text string)
}

// System returns the agent's system-wide settings, if it has any.
func (a Agent) System() (System, error) {
	ofNoUser := a.Config(Site{Getenv: func(string) string { return "" }})
	owner, ok := ofNoUser.(interface{ System() System })
	if !ok || owner.System().File == "" {
		return System{}, fmt.Errorf("%s has no system-wide settings that can hold a hook", a.Title)
	}
	s := owner.System()
	s.budgets = a.Budgets
	return s, nil
}

// Merge returns File's content: base, which may be nil, with the hook at the
// path program added. Given its own result, it returns the same bytes.
func (s System) Merge(base []byte, program string) ([]byte, error) {
	text, err := s.edit(strings.TrimPrefix(string(base), "\ufeff"), &Installation{Program: program, AfterCommand: s.budgets})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.File, err)
	}
	return []byte(text), nil
}

// Extras returns the other files that the hook needs, which no base has a part in.
func (s System) Extras(program string) []File {
	if s.extras == nil {
		return nil
	}
	return s.extras(&Installation{Program: program})
}

// Conflicts describes what, in one of the Inputs, would silence the hook or
// rewrite commands past it.
func (s System) Conflicts(file string, content []byte) []string {
	var status Status
	s.inspect(&status, file, strings.TrimPrefix(string(content), "\ufeff"))
	var found []string
	for _, obstacle := range status.Obstacles {
		found = append(found, obstacle.What)
	}
	return found
}
