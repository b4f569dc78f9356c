package settings

import (
	"slices"
	"strings"
)

// Backends lists where commands may be rewritten: backend names, "ssh:TARGET"
// for one target of hermes-remote-tools, or "all".
type Backends []string

// Allow is the gate. An unknown backend, "", never passes.
func (b Backends) Allow(backend, target string) bool {
	return backend != "" && slices.ContainsFunc(b, func(name string) bool {
		return name == "all" || name == backend || target != "" && strings.EqualFold(name, backend+":"+target)
	})
}

func (b Backends) String() string { return "[" + strings.Join(b, ", ") + "]" }

// Unfamiliar lists the names that are either a plugin's backend or a mistake.
func (b Backends) Unfamiliar() []string {
	return slices.DeleteFunc(slices.Clone(b), func(name string) bool {
		return strings.HasPrefix(name, "ssh:") ||
			slices.Contains(strings.Fields("all local docker ssh singularity modal daytona vercel_sandbox runbox"), name)
	})
}
