package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Judge reads the command line, where Copilot CLI's rules are. Its "allow" skips
// every check, deny rules included, and its sandbox can be switched on at any time.
func (copilot) Judge(site Site, script *shell.Script) (Ruling, error) {
	const managedFile = copilotManaged + "/managed-settings.json"
	managed, err := readSettings(managedFile)
	if err != nil || managed.Get("permissions").Exists() {
		return Ruling{Keep: managedFile + " has permission rules"}, err
	}
	args := site.Args()
	denied := func(script *shell.Script) string {
		for _, rule := range splitRules(flagValues(args, "--deny-tool")) {
			if copilotDenies(rule, script) {
				return commandLine + " has the deny rule " + rule
			}
		}
		return ""
	}
	ruling := Ruling{Keep: denied(script), Check: denied, SelfCheck: true}
	allTools := hasFlag(args, "--allow-all-tools") || isTrue(site.Getenv("COPILOT_ALLOW_ALL"))
	if err := copilotRunsUnasked(site, script, allTools); err == nil {
		ruling.Allow = true
	} else if !hasFlag(args, "--allow-all", "--yolo") {
		ruling.Doubt = "Copilot CLI might ask about one and not the other: " + err.Error()
	}
	return ruling, nil
}

func copilotDenies(rule string, script *shell.Script) bool {
	tool, pattern := splitRule(rule)
	words := strings.Fields(strings.TrimSuffix(pattern, ":*"))
	return tool == "shell" && script.Any(func(c shell.Command) bool {
		// The words need not be adjacent: `git -C x log` is a `git log`.
		has := append(c.Forms()[0], c.Program())
		return !slices.ContainsFunc(words, func(word string) bool {
			return !slices.ContainsFunc(has, func(arg string) bool { return wildcard(word, arg) })
		})
	})
}

var copilotReaders = []reader{
	{"grep", "-E -F -i -v -w -x -n -e -r -H -I -s -m# --include --exclude --exclude-dir"},
	{"rg", "-F -i -S -v -w -n -H -e -g -t --hidden --no-ignore --no-heading"},
}

// copilotRunsUnasked returns nil only if Copilot CLI is certain to run the script
// without a prompt. No rule for tools lifts its check on paths.
func copilotRunsUnasked(site Site, script *shell.Script, allTools bool) error {
	plain, err := readPlain(script, site.Dir)
	if err == nil {
		err = plain.within(site.Dir)
	}
	if err != nil {
		return err
	}
	if strings.ContainsAny(script.Text, `>*?[\`) || strings.Contains(script.Text, "='") {
		return fmt.Errorf("it has its own reading of the marks in %.40q", script.Text)
	}
	allowed := splitRules(flagValues(site.Args(), "--allow-tool"))
	for _, c := range plain.commands {
		isAllowed := allTools || slices.Contains(allowed, "shell") || slices.Contains(allowed, "shell("+c.Program()+":*)")
		if len(c.Wrappers) > 0 || c.IsShell() || shell.OneOf(c.Program(), "cd pushd popd curl wget") {
			return fmt.Errorf("`%s` has checks of its own", c.Source)
		} else if !isAllowed && !isReader(c, commonReaders, copilotReaders) {
			return fmt.Errorf("`%s` is not known to only read, and no allow rule covers it", c.Source)
		}
	}
	return nil
}
