package settings

import (
	"slices"
	"strings"
)

// Backends lists where commands may be rewritten: backend names, "ssh:TARGET"
// for one target of hermes-remote-tools, or "all".
type Backends []string

// Allow reports whether commands may be rewritten on a backend, or on one of its targets.
// An unknown backend, given as "", is never allowed.
func (b Backends) Allow(backend, target string) bool {
	return backend != "" && slices.ContainsFunc(b, func(name string) bool {
		return name == "all" || name == backend || target != "" && strings.EqualFold(name, backend+":"+target)
	})
}

func (b Backends) String() string { return "[" + strings.Join(b, ", ") + "]" }

// Unfamiliar returns the names that are not built into Hermes. Each is either a backend
// that a plugin adds, or a mistake.
func (b Backends) Unfamiliar() []string {
	return slices.DeleteFunc(slices.Clone(b), func(name string) bool {
		return strings.HasPrefix(name, "ssh:") ||
			slices.Contains(strings.Fields("all local docker ssh singularity modal daytona vercel_sandbox runbox"), name)
	})
}
