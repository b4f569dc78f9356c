package agent

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Judge permits a rewrite only if Copilot CLI runs all commands without a prompt.
// Otherwise the user may have approved the original for this session, which no file shows,
// and would be asked again about the rewrite. The hook cannot avoid that prompt by
// replying "allow", because Copilot CLI would then skip its deny rules too.
func (copilot) Judge(site Site, script *shell.Script) (Ruling, error) {
	const managedFile = copilotManaged + "/managed-settings.json"
	managed, err := readSettings(managedFile)
	if err != nil || managed.Get("permissions").Exists() {
		return Ruling{Objection: managedFile + " has permission rules"}, err
	}
	args := site.args()
	denied := func(script *shell.Script) string {
		for _, rule := range splitRules(flagValues(args, "--deny-tool")) {
			if copilotDenies(rule, script) {
				return commandLine + " has the deny rule " + rule
			}
		}
		return ""
	}
	// The user can switch Copilot CLI's sandbox on in the middle of a session.
	ruling := Ruling{Objection: denied(script), Check: denied, MayUseSandbox: true}
	allowed := splitRules(flagValues(args, "--allow-tool"))
	allowsAll := hasFlag(args, "--allow-all-tools", "--allow-all", "--yolo") ||
		isTrue(site.Getenv("COPILOT_ALLOW_ALL")) || slices.Contains(allowed, "shell")
	switch {
	case ruling.Objection != "":
	case runs(script, "cd pushd") && !hasFlag(args, "--allow-all-paths", "--allow-all", "--yolo"):
		ruling.Objection = "Copilot CLI might ask about a cd inside the rewrite, unless it runs with --allow-all-paths"
	case !allowsAll:
		ruling.Objection = "Copilot CLI would ask about the rewrite, unless it runs with --allow-all-tools"
	}
	return ruling, nil
}

// copilotDenies reports whether a deny rule such as shell(git log) may match a command of
// the script. The rule's words need not be adjacent in the command, so that it also
// matches `git -C x log`.
func copilotDenies(rule string, script *shell.Script) bool {
	tool, pattern := splitRule(rule)
	words := strings.Fields(strings.TrimSuffix(pattern, ":*"))
	return tool == "shell" && script.Any(func(c shell.Command) bool {
		has := append(c.Forms()[0], c.Program())
		return !slices.ContainsFunc(words, func(word string) bool {
			return !slices.ContainsFunc(has, func(arg string) bool { return wildcard(word, arg) })
		})
	})
}
