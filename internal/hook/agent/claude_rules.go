package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// claudeRules are the permission rules of one session, as far as the hook can see them.
type claudeRules struct {
	site    Site
	project string
	sources []settingsSource

	restrictions []restriction
	allow        []string // Claude Code certainly applies these allow patterns.
	ifTrusted    []string // These allow patterns apply only if the user has trusted the project.
	mayAllow     []string // These are the patterns of all allow rules, from any source.
	// allowMayNotCount is set by a flag or setting that makes Claude Code ignore some allow rules.
	allowMayNotCount bool
	hasSandbox       bool
	// blocksUnparsed means that Claude Code refuses every command that it cannot analyse.
	blocksUnparsed bool
}

// A restriction is a deny or ask rule for Bash. Its description says where the rule was
// found, for `rtk-hook explain`.
type restriction struct{ pattern, description string }

// Judge allows a rewrite only if Claude Code would run it, ask about it or refuse it
// just as it would the original.
//
// Claude Code applies its deny and ask rules for Bash to the original inside a
// rewrite, but not its rules for Read and Edit. Those can come from a skill or a
// session, where the hook cannot see them. So a line that names files is never rewritten.
func (claude) Judge(site Site, script *shell.Script) (Ruling, error) {
	switch {
	case site.Getenv("COPILOT_CLI") != "" && site.Getenv("CLAUDECODE") == "":
		return Ruling{Objection: "the caller is Copilot CLI, whose rules `rtk-hook copilot` reads"}, nil
	case strings.Contains(site.Dir, "/.claude/worktrees/") && runs(script, "git"):
		return Ruling{Objection: "Claude Code refuses `rtk git` in its worktrees"}, nil
	}
	rules, err := readClaudeRules(site)
	if err != nil {
		return Ruling{}, err
	}
	ruling := Ruling{
		Objection:     cmp.Or(rules.matchingRestriction(script), mayTouchFiles(site, script), unknownShell(site, claudeShell(site))),
		Check:         rules.matchingRestriction,
		MayUseSandbox: rules.hasSandbox,
	}
	switch {
	case ruling.Objection != "":
	case rules.blocksUnparsed:
		ruling.Objection = "with permissions.blockReadsOutsideWorkingDirectories, Claude Code would ask about the self-check"
	case site.Mode == "bypassPermissions", rules.asksAnyway(script):
	default:
		err := rules.runsUnasked(script)
		if ruling.Allow = err == nil; err != nil {
			ruling.Objection = "Claude Code might ask about the rewrite and not the original: " + err.Error()
		}
	}
	return ruling, nil
}

// claudeShell returns the shell that the user has chosen for Claude Code, or "" if
// Claude Code finds bash or zsh by itself.
func claudeShell(site Site) string {
	for _, variable := range []string{"CLAUDE_CODE_SHELL", "SHELL"} {
		if path := site.Getenv(variable); strings.Contains(path, "bash") || strings.Contains(path, "zsh") {
			return path
		}
	}
	return ""
}

func readClaudeRules(site Site) (*claudeRules, error) {
	sources, err := claudeSources(site)
	if err != nil {
		return nil, err
	}
	r := &claudeRules{site: site, project: claudeProject(site), sources: sources}
	for _, source := range sources {
		r.add(source.name, source.settings)
	}
	args := site.args()
	r.restrict(commandLine+" has the deny rule", splitRules(flagValues(args, "--disallowedTools", "--disallowed-tools")))
	allowed := bashPatterns(splitRules(flagValues(args, "--allowedTools", "--allowed-tools")))
	r.allow, r.mayAllow = append(r.allow, allowed...), append(r.mayAllow, allowed...)
	// Of several --settings flags only the last counts, and --managed-settings may only restrict.
	r.allowMayNotCount = r.allowMayNotCount || len(singleFlagValues(args, "--settings")) > 1 ||
		hasFlag(args, "--managed-settings", "--setting-sources", "--restricted", "--safe-mode")
	return r, nil
}

// add takes the rules from one source of settings.
func (r *claudeRules) add(source string, settings gjson.Result) {
	permissions := settings.Get("permissions")
	for _, kind := range []string{"deny", "ask"} {
		r.restrict(source+" has the "+kind+" rule", stringsOf(permissions.Get(kind)))
	}
	for _, command := range stringsOf(settings.Get("sandbox.excludedCommands")) {
		r.restrict(source+" exempts from the sandbox", []string{"Bash(" + strings.TrimRight(command, " :*") + "*)"})
	}
	allow := bashPatterns(stringsOf(permissions.Get("allow")))
	r.mayAllow = append(r.mayAllow, allow...)
	switch {
	case source == commandLine, source == filepath.Join(claudeHome(r.site), "settings.json"), isManaged(source):
		r.allow = append(r.allow, allow...)
	case filepath.Dir(source) == filepath.Join(r.project, ".claude"):
		r.ifTrusted = append(r.ifTrusted, allow...)
	}
	r.allowMayNotCount = r.allowMayNotCount || settings.Get("allowManagedPermissionRulesOnly").Bool()
	r.hasSandbox = r.hasSandbox || settings.Get("sandbox.enabled").Bool()
	r.blocksUnparsed = r.blocksUnparsed || permissions.Get("blockReadsOutsideWorkingDirectories").Bool()
}

// restrict records those of the deny or ask rules that can apply to Bash.
func (r *claudeRules) restrict(origin string, rules []string) {
	for _, rule := range rules {
		if tool, pattern := splitRule(rule); wildcard(tool, "bash") {
			r.restrictions = append(r.restrictions, restriction{pattern, origin + " " + rule})
		}
	}
}

// bashPatterns returns the patterns of those allow rules that are for Bash.
func bashPatterns(rules []string) (patterns []string) {
	for _, rule := range rules {
		if _, pattern := splitRule(rule); rule == "Bash" || strings.HasPrefix(rule, "Bash(") {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// matchingRestriction describes a deny or ask rule that may match the script, or returns "".
func (r *claudeRules) matchingRestriction(script *shell.Script) string {
	texts := spellings(script)
	for _, rule := range r.restrictions {
		if anyMatches([]string{rule.pattern}, texts...) {
			return rule.description
		}
	}
	return ""
}

// anyMatches reports whether one of the patterns for Bash matches one of the commands.
func anyMatches(patterns []string, commands ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(commands, func(command string) bool { return commandMatches(pattern, command) })
	})
}

// asksAnyway reports whether Claude Code would ask about the original command too, because
// it runs a build tool that no allow rule covers. It returns false with a sandbox or in
// auto mode, where the original may run without a prompt.
func (r *claudeRules) asksAnyway(script *shell.Script) bool {
	return runs(script, buildTools) && !r.hasSandbox && r.site.Mode != "auto" &&
		!anyMatches(append(r.allowedBySkills(), r.mayAllow...), spellings(script)...)
}

// allowedBySkills returns the Bash patterns in the allowed-tools of every skill and
// slash command. Each applies only while its skill is in use, which the hook cannot tell.
func (r *claudeRules) allowedBySkills() (patterns []string) {
	plugins, _ := claudePlugins(r.site, r.sources) // CompetingHook reports a plugin that cannot be read.
	rule := regexp.MustCompile(`\bBash\b(\(.*?\))?`)
	for _, header := range claudeFrontMatter(r.site, plugins) {
		if _, tools, found := strings.Cut(header.text, "\nallowed-tools"); found {
			patterns = append(patterns, bashPatterns(rule.FindAllString(tools, -1))...)
		}
	}
	return patterns
}

// runsUnasked returns nil if Claude Code is certain to run the script without a prompt,
// and otherwise the reason for doubt. Even with an allow rule, Claude Code asks about a
// path outside the project.
func (r *claudeRules) runsUnasked(script *shell.Script) error {
	plain, err := readPlain(script, r.site.Dir)
	if err == nil {
		err = plain.staysIn(r.project)
	}
	if err != nil {
		return err
	}
	for _, c := range plain.commands {
		switch {
		case c.Program() == "git" && (plain.moved || r.hasSandbox && plain.dir != r.project || !isOrdinaryCheckout(plain.dir)):
			return fmt.Errorf("git could run the hooks of another repository in %s", plain.dir)
		case !isKnownToOnlyRead(c) && !r.allows(c):
			return fmt.Errorf("`%s` is not known to only read, and no allow rule covers it", c.Source)
		}
	}
	return nil
}

// allows reports whether an allow rule certainly lets the command run without a prompt.
func (r *claudeRules) allows(c shell.Command) bool {
	if r.allowMayNotCount || r.site.Mode == "plan" || r.site.Mode == "auto" || len(c.Wrappers) > 0 || c.Program() == "cd" {
		return false
	}
	return anyMatches(r.allow, c.Source) || anyMatches(r.ifTrusted, c.Source) && r.isTrusted()
}

// isTrusted reports whether the user has accepted the project's settings.
func (r *claudeRules) isTrusted() bool {
	const limitMiB = 64
	file := filepath.Join(cmp.Or(r.site.Getenv("CLAUDE_CONFIG_DIR"), r.site.Getenv("HOME")), ".claude.json")
	state, _ := text.ReadFile(file, limitMiB) // If it cannot be read, no project is trusted.
	return gjson.GetBytes(state, "projects."+gjson.Escape(r.project)+".hasTrustDialogAccepted").Bool()
}
