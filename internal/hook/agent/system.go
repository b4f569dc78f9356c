package agent

import (
	"fmt"
	"strings"
)

// A System is an agent's system-wide settings on Linux, which hook it for every
// user and any HOME, with no consent step.
type System struct {
	// File is where the hook goes. Merge makes its content.
	File string
	// Inputs are the files that Conflicts reads. A name may hold a *.
	Inputs []string

	edit    func(text string, hook *Hook) (string, error)
	extras  func(hook *Hook) []File
	budgets bool
	inspect func(s *Status, file, text string)
}

// System returns the agent's system-wide settings, if it has any.
func (a Agent) System() (System, error) {
	ofNoUser := a.Config(Site{Getenv: func(string) string { return "" }})
	owner, ok := ofNoUser.(interface{ System() System })
	if !ok {
		return System{}, fmt.Errorf("%s has no system-wide settings that can hold a hook", a.Title)
	}
	s := owner.System()
	s.budgets = a.Budgets
	return s, nil
}

// Merge returns File's content: base, which may be nil, with the hook at the
// path program added. Given its own result, it returns the same bytes.
func (s System) Merge(base []byte, program string) ([]byte, error) {
	text, err := s.edit(strings.TrimPrefix(string(base), "\ufeff"), &Hook{Program: program, AfterCommand: s.budgets})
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
	return s.extras(&Hook{Program: program})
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
