package container

import "github.com/rtk-inject/rtk-inject/internal/twin"

// patchEnv returns a twin's environment, given its base's and the variables to set.
func patchEnv(base, set []string, _ map[string][]string) []string {
	set, _ = twin.Expand(base, set)
	env, _ := twin.PatchEnv(base, set)
	return env
}

// ExpansionError is the notice that a variable of Options.Env refers to another.
type ExpansionError struct{ Variable, Expanded string }

func (e *ExpansionError) Error() string { return e.Variable + " is stored as it is" }
