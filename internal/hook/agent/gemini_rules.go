package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// geminiRules holds those of Gemini CLI's policy rules that can apply to its shell tool.
type geminiRules struct {
	policies []geminiPolicy
}

// A geminiPolicy is one [[rule]] table of a policy file. The fields of type any hold a
// string or a list of strings.
type geminiPolicy struct {
	ToolName, CommandPrefix   any
	CommandRegex, ArgsPattern string
	Decision                  string
	source                    string
}

// Judge permits a rewrite only if Gemini CLI runs with --yolo. In any other mode it would
// ask the user about the $(...) with which a rewrite checks for rtk, and a hook cannot
// skip that prompt.
func (gemini) Judge(site Site, script *shell.Script) (Ruling, error) {
	args := site.args()
	if !hasFlag(args, "--yolo", "-y") && !slices.Contains(singleFlagValues(args, "--approval-mode"), "yolo") {
		return Ruling{Objection: "Gemini CLI would ask about the rewrite, unless it runs with --yolo"}, nil
	}
	rules, err := readGeminiRules(site, args)
	if err != nil {
		return Ruling{}, err
	}
	return Ruling{Objection: rules.matching(script), Check: rules.matching, MayUseSandbox: true}, nil
}

func readGeminiRules(site Site, args []string) (*geminiRules, error) {
	r := new(geminiRules)
	r.addTools(commandLine, "allowed", splitRules(flagValues(args, "--allowed-tools")))
	places := splitRules(flagValues(args, "--policy", "--admin-policy"))
	for _, file := range geminiSettings(site) {
		settings, err := readSettings(file)
		if err != nil {
			return nil, err
		}
		for _, key := range []string{"allowed", "core", "exclude", "confirmationRequired"} {
			r.addTools(file, key, stringsOf(settings.Get("tools."+key)))
		}
		places = slices.Concat(places, stringsOf(settings.Get("policyPaths")), stringsOf(settings.Get("adminPolicyPaths")))
	}
	dirs := append(geminiExtensions(site), geminiHome(site), filepath.Join(site.Dir, ".gemini"), geminiSystemDir())
	for _, place := range append(places, within(dirs, "policies")...) {
		place = shell.ExpandTilde(site.Getenv, place)
		if err := r.addPolicies(shell.In(site.Dir, place)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// addTools turns a list of tools from the settings, with entries such as
// run_shell_command(git), into policy rules.
func (r *geminiRules) addTools(source, key string, tools []string) {
	for _, entry := range tools {
		tool, prefix := splitRule(entry)
		policy := geminiPolicy{source: fmt.Sprintf("%s has %s under %s", source, entry, key)}
		switch {
		case tool != geminiShell && tool != "shelltool" && tool != "*":
			continue
		case prefix == "*" && (key == "allowed" || key == "core"):
			continue
		case prefix != "*" && key == "exclude":
			policy.CommandPrefix = prefix
		}
		// A rule without a prefix matches every command. That is intended for an entry that
		// allows one prefix, because Gemini CLI then denies all other commands.
		r.policies = append(r.policies, policy)
	}
}

// addPolicies reads a policy file, or a folder of them.
func (r *geminiRules) addPolicies(place string) error {
	files := filesIn(".toml", place)
	if info, err := os.Stat(place); err == nil && !info.IsDir() {
		files = []string{place}
	}
	for _, file := range files {
		var content struct{ Rule []geminiPolicy }
		data, err := readOptional(file)
		if err = cmp.Or(err, toml.Unmarshal(data, &content)); err != nil {
			return fmt.Errorf("%s: %w, so its rules are unknown; correct the file", file, err)
		}
		for _, p := range content.Rule {
			p.source = file + " has a rule to " + p.Decision
			if p.isForShell() && (p.Decision != "allow" || p.hasPattern()) {
				r.policies = append(r.policies, p)
			}
		}
	}
	return nil
}

// matching describes a policy rule that may match the script, or returns "". Allow rules
// count too, because when one matches, Gemini CLI asks about any $(...) in the command,
// even with --yolo.
func (r *geminiRules) matching(script *shell.Script) string {
	for _, p := range r.policies {
		if !p.hasPattern() || slices.ContainsFunc(spellings(script), p.matches) {
			return p.source
		}
	}
	return ""
}

func (p geminiPolicy) isForShell() bool {
	isShell := func(tool string) bool { return wildcard(tool, geminiShell) || tool == "ShellTool" }
	return p.ToolName == nil || slices.ContainsFunc(oneOrMany(p.ToolName), isShell)
}

func (p geminiPolicy) hasPattern() bool {
	return p.CommandPrefix != nil || p.CommandRegex+p.ArgsPattern != ""
}

func (p geminiPolicy) matches(command string) bool {
	if p.CommandPrefix != nil {
		return slices.ContainsFunc(oneOrMany(p.CommandPrefix), func(prefix string) bool { return strings.HasPrefix(command, prefix) })
	}
	// Gemini CLI matches a pattern against the tool's arguments as JSON, with a NUL byte
	// before and after each member.
	pattern, err := regexp.Compile(cmp.Or(p.ArgsPattern, `"command":"(?:`+p.CommandRegex+`)`))
	return err != nil || pattern.MatchString("{\x00\"command\":"+strconv.Quote(command)+"\x00}")
}

func oneOrMany(value any) (texts []string) {
	items, isList := value.([]any)
	if !isList && value != nil {
		items = []any{value}
	}
	for _, item := range items {
		texts = append(texts, fmt.Sprint(item))
	}
	return texts
}

func geminiHome(site Site) string {
	if home := cmp.Or(site.Getenv("GEMINI_CLI_HOME"), site.Getenv("HOME")); home != "" {
		return filepath.Join(home, ".gemini")
	}
	return ""
}

func geminiSystemDir() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/GeminiCli"
	}
	return "/etc/gemini-cli"
}

func geminiSettings(site Site) []string {
	system := cmp.Or(site.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(geminiSystemDir(), "settings.json"))
	defaults := cmp.Or(site.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(system), "system-defaults.json"))
	project := filepath.Join(site.Dir, ".gemini", "settings.json")
	return existing([]string{defaults, filepath.Join(geminiHome(site), "settings.json"), project, system})
}
