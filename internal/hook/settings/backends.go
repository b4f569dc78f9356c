package settings

import (
	"errors"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

// Backends lists where commands may be rewritten: backend names, "ssh:TARGET"
// for one target of hermes-remote-tools, or "all".
type Backends []string

// ParseBackends reads a list or a comma-separated string. The string may have
// brackets and quotes, as `hermes config set` stores a list.
func ParseBackends(value yamlconf.Value) (Backends, error) {
	backends := Backends{}
	for _, item := range value.Items() {
		if !item.IsScalar() {
			return nil, errors.New("backends must be a list of names, such as [local, docker], or all")
		}
		for name := range strings.SplitSeq(item.String(), ",") {
			if name = strings.ToLower(strings.Trim(name, " \t[]\"'")); name != "" {
				backends = append(backends, name)
			}
		}
	}
	return backends, nil
}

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
			slices.Contains([]string{"all", "local", "docker", "ssh", "singularity", "modal", "daytona", "vercel_sandbox"}, name)
	})
}
