package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const copilotManaged = "/etc/github-copilot"

type copilot struct{}

type copilotEvent struct {
	Tool   string      `json:"toolName"`
	Input  copilotArgs `json:"toolArgs"`
	Result fields      `json:"toolResult"`
	Dir    string      `json:"cwd"`
}

// copilotArgs is an object, which some releases send as a string of JSON.
type copilotArgs struct{ fields }

func (a *copilotArgs) UnmarshalJSON(data []byte) error {
	return a.fields.UnmarshalJSON([]byte(cmp.Or(asText(data), string(data))))
}

func (copilot) NewEvent() Event { return new(copilotEvent) }

func (copilot) Block(reason string) any {
	return object{"permissionDecision": "deny", "permissionDecisionReason": reason}
}

func (e *copilotEvent) Blank() bool { return e.Tool == "" }

func (e *copilotEvent) Call() (Call, bool) {
	call := Call{Command: e.Input.text("command"), Dir: e.Dir, WorkDir: e.Dir, Backend: hermes.Local}
	call.Escapes = e.Input.asksToEscape()
	return call, e.Tool == "bash" && e.Result == nil
}

func (e *copilotEvent) Rewrite(command string, allowed bool) any {
	reply := object{"modifiedArgs": e.Input.with("command", command)}
	if allowed {
		reply["permissionDecision"] = "allow"
	}
	return reply
}

// Ask is safe in any mode: with nobody to ask, Copilot CLI denies.
func (*copilotEvent) Ask(reason string) (any, bool) {
	return object{"permissionDecision": "ask", "permissionDecisionReason": reason}, true
}

// Judge reads the command line, where Copilot CLI's rules are. Its "allow" skips
// every check, deny rules included, and its sandbox can be switched on at any time.
func (copilot) Judge(site Site, script *shell.Script) (Ruling, error) {
	const managedFile = copilotManaged + "/managed-settings.json"
	managed, err := readJSON(managedFile)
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

func (copilot) Config(site Site) Config {
	const policies = copilotManaged + "/policy.d"
	home := homeDir(site.Getenv, "COPILOT_HOME", ".copilot")
	return hooksFile{
		agent: "copilot", home: home, name: "hooks/rtk-hook.json",
		before: trigger{"preToolUse", "bash"}, empty: "{\n  \"version\": 1\n}\n", failsClosed: true,
		next:   []string{"start a new Copilot CLI session; no consent step is left"},
		system: System{File: policies + "/50-rtk-hook.json", Inputs: []string{policies + "/*.json"}},
		entry: func(matcher, command string) any {
			return object{"type": "command", "matcher": matcher, "bash": command, "timeoutSec": hookTimeout}
		},
		settings: func() []string {
			dirs := existing(append(projectDirs("", ".github/hooks"), filepath.Join(home, "hooks"), policies))
			return append(filesIn(".json", dirs...), filepath.Join(home, "settings.json"), filepath.Join(home, "config.json"))
		},
		check: func(s *Status, file, text string) {
			if !strings.Contains(s.Installed+file, copilotManaged) && gjson.Get(text, "disableAllHooks").Bool() {
				s.silenced("disableAllHooks", file)
			}
		},
	}
}
