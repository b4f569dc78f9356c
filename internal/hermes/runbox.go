package hermes

import "slices"

// Runbox names a plugin, its tool, and the backend that the tool's run action is
// to the hook: a container for each chat, whatever the terminal's backend.
const Runbox = "runbox"

// UsesRunbox reports whether the profile has that plugin enabled.
func (p *Profile) UsesRunbox() bool {
	lists := func(key string) bool { return slices.Contains(p.Config("plugins", key).Strings(), Runbox) }
	return lists("enabled") && !lists("disabled")
}
