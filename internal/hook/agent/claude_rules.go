package agent

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// claudeRules are the permission rules of one session of Claude Code.
type claudeRules struct {
	site                     Site
	project                  string
	restrict                 []restriction // deny and ask rules, and commands that leave the sandbox
	allow                    []string      // the user's, the administrator's and the command line's
	ifTrusted                []string      // the project's allow rules
	ignoreOwn                bool          // some allow rules may not count
	hasSandbox, hasReadRules bool
}

// A restriction is a rule, and the words that say where it comes from.
type restriction struct{ tool, pattern, described string }

func (r *claudeRules) restrictBy(source string, rules ...string) {
	for _, rule := range rules {
		tool, pattern := splitRule(rule)
		r.restrict = append(r.restrict, restriction{tool, pattern, source + " " + rule})
		r.hasReadRules = r.hasReadRules || tool == "read"
	}
}

// Judge reads the settings itself: rtk reports an ask rule as it does no rule.
func (claude) Judge(site Site, script *shell.Script) (Ruling, error) {
	switch {
	case site.Getenv("COPILOT_CLI") != "" && site.Getenv("CLAUDECODE") == "":
		return Ruling{Keep: "the caller is Copilot CLI, whose rules `rtk-hook copilot` reads"}, nil
	case strings.Contains(site.Dir, "/.claude/worktrees/") && runs(script, "git"):
		return Ruling{Keep: "Claude Code refuses `rtk git` in its worktrees"}, nil
	}
	rules, err := readClaudeRules(site)
	if err != nil {
		return Ruling{}, err
	}
	ruling := Ruling{Keep: rules.restricting(script), SelfCheck: rules.hasSandbox}
	if rules.restrict != nil {
		ruling.Check = rules.restricting
	}
	plain, err := readPlain(script, site.Dir)
	if err == nil {
		ruling.Keep = cmp.Or(ruling.Keep, rules.forbidsReading(plain.paths))
	}
	if site.Mode == "bypassPermissions" && !rules.hasReadRules {
		err = nil // the rewrite runs unasked too, so the reply need allow nothing
	} else if err == nil {
		err = rules.runsUnasked(plain)
		ruling.Allow = err == nil
	}
	if err != nil {
		ruling.Doubt = "Claude Code might ask about one and not the other: " + err.Error()
	}
	isSearch := loneSearch(script, site.Dir) && !rules.hasReadRules
	ruling.Wrap = func(rewrite string, onlyReads bool) string {
		if isSearch && onlyReads {
			rewrite = ifSearchersAgree(script, rewrite)
		}
		return withoutInput(script, rewrite)
	}
	if !isSearch && runs(script, claudeAnswersWithExit1) {
		ruling.Doubt = "Claude Code has searchers of its own, and would take their exit 1 from rtk for an error"
	}
	return ruling, nil
}

func readClaudeRules(site Site) (*claudeRules, error) {
	sources, err := claudeSources(site)
	if err != nil {
		return nil, err
	}
	r := &claudeRules{site: site, project: claudeProject(site)}
	for _, source := range sources {
		r.add(source.name, source.settings)
	}
	args := site.args()
	r.restrictBy(commandLine+" has the deny rule", splitRules(flagValues(args, "--disallowedTools", "--disallowed-tools"))...)
	r.allow = append(r.allow, splitRules(flagValues(args, "--allowedTools", "--allowed-tools"))...)
	r.ignoreOwn = r.ignoreOwn || hasFlag(args, "--setting-sources", "--restricted", "--safe-mode")
	return r, nil
}

func (r *claudeRules) add(file string, settings gjson.Result) {
	permissions := settings.Get("permissions")
	for _, kind := range []string{"deny", "ask"} {
		r.restrictBy(file+" has the "+kind+" rule", stringsOf(permissions.Get(kind))...)
	}
	for _, command := range stringsOf(settings.Get("sandbox.excludedCommands")) {
		r.restrictBy(file+" takes out of the sandbox", "Bash("+strings.TrimRight(command, " :*")+"*)")
	}
	switch allow := stringsOf(permissions.Get("allow")); {
	case file == commandLine, file == filepath.Join(claudeHome(r.site), "settings.json"), isManaged(file):
		r.allow = append(r.allow, allow...)
	case filepath.Dir(file) == filepath.Join(r.project, ".claude"):
		r.ifTrusted = append(r.ifTrusted, allow...)
	}
	r.ignoreOwn = r.ignoreOwn || settings.Get("allowManagedPermissionRulesOnly").Bool()
	r.hasSandbox = r.hasSandbox || settings.Get("sandbox.enabled").Bool()
}

// restricting describes a deny or ask rule that may match, or returns "".
func (r *claudeRules) restricting(script *shell.Script) string {
	texts := spellings(script)
	for _, rule := range r.restrict {
		matches := func(text string) bool { return commandMatches(rule.pattern, text) }
		if shell.OneOf(rule.tool, "bash *") && slices.ContainsFunc(texts, matches) {
			return rule.described
		}
	}
	var args []string
	for _, c := range script.Commands {
		if _, isOurs := c.Wrapper("env"); !isOurs || c.Program() != "sed" { // a guard's sed script is no file
			args = append(args, c.Args()...)
		}
	}
	return r.forbidsReading(args)
}

// forbidsReading matters because Read rules stop `cat FILE`, but not `rtk read FILE`.
func (r *claudeRules) forbidsReading(files []string) string {
	for _, rule := range r.restrict {
		if rule.tool == "read" && slices.ContainsFunc(files, func(file string) bool { return mayName(rule.pattern, file) }) {
			return rule.described
		}
	}
	return ""
}

// runsUnasked returns nil only if Claude Code is certain to run the script
// without a prompt. Allow rules do not lift its checks on paths.
func (r *claudeRules) runsUnasked(p *plainScript) error {
	if err := p.within(r.project); err != nil {
		return err
	}
	if p.moved && r.hasReadRules {
		return errors.New("a path after a cd may be one that a Read rule names")
	}
	for _, c := range p.commands {
		switch {
		case c.Program() == "git" && (p.moved || r.hasSandbox && p.dir != r.project || !isOrdinaryCheckout(p.dir)):
			return fmt.Errorf("git could run the hooks of another repository in %s", p.dir)
		case c.Program() == "jq" && !onlySelects(c.Args()):
			return fmt.Errorf("the filter of `%s` may read more than its input", c.Source)
		case !isReader(c, commonReaders, claudeReaders) && !r.allows(c):
			return fmt.Errorf("`%s` is not known to only read, and no allow rule covers it", c.Source)
		}
	}
	return nil
}

var claudeReaders = []reader{
	{"jq", "-r -c -S -s -e"},
	{"grep", "-E -F -i -v -w -x -n -e -r -R -H -I -s -m# --extended-regexp --fixed-strings --ignore-case --invert-match " +
		"--word-regexp --line-number --recursive --include --exclude --exclude-dir"},
	{"rg", "-F -i -S -v -w -n -H -e -g -t --fixed-strings --ignore-case --smart-case --line-number --hidden --no-ignore " +
		"--no-heading --glob --type"},
}

// checkedAnyway lists programs that may prompt even under an allow rule.
const checkedAnyway = "cd pushd popd rm rmdir mv cp ln touch mkdir tee chmod chown dd sed awk find watch flock trap"

func (r *claudeRules) allows(c shell.Command) bool {
	if r.ignoreOwn || r.site.Mode == "plan" || r.site.Mode == "auto" {
		return false
	}
	if len(c.Wrappers) > 0 || c.IsShell() || shell.OneOf(c.Program(), checkedAnyway) {
		return false
	}
	covers := func(rule string) bool {
		_, pattern := splitRule(rule)
		return (rule == "Bash" || strings.HasPrefix(rule, "Bash(")) && commandMatches(pattern, c.Source)
	}
	return slices.ContainsFunc(r.allow, covers) || slices.ContainsFunc(r.ifTrusted, covers) && r.isTrusted()
}

// isTrusted reports whether the user has accepted the project's settings.
func (r *claudeRules) isTrusted() bool {
	state, _ := readOptional(filepath.Join(cmp.Or(r.site.Getenv("CLAUDE_CONFIG_DIR"), r.site.Getenv("HOME")), ".claude.json"))
	return gjson.GetBytes(state, "projects."+gjson.Escape(r.project)+".hasTrustDialogAccepted").Bool()
}

// In Claude Code's shell, grep is a function that skips ignored files, and so is
// rg where there is no ripgrep. rtk would run the programs instead. Claude Code
// also takes exit 1 for "nothing found" only if the last command is one of these.
const claudeAnswersWithExit1 = "grep egrep fgrep rg find diff test ["

// ifSearchersAgree runs the rewrite only if the shell's own searcher succeeds, and
// the program quickly finds the same lines. The original stays the last command.
func ifSearchersAgree(script *shell.Script, rewrite string) string {
	const sorted = ` </dev/null | env LC_ALL=C sed 's|^\./||' | env LC_ALL=C sort`
	search := script.Commands[0].Source
	own := `"$({ ` + search + ` || echo failed; } 2>&1` + sorted + `)"`
	program := `"$(timeout 2 ` + search + ` 2>/dev/null` + sorted + `)"`
	return "test " + own + " = " + program + " && " + strings.TrimSpace(rewrite) + " || " + strings.TrimSpace(script.Text)
}

// withoutInput does what Claude Code does, but only for a line that redirects no
// input itself, as a guard does. A command such as `rg x` would wait for ever.
func withoutInput(script *shell.Script, rewrite string) string {
	readsFiles := len(script.Commands) == 1 && isReader(script.Commands[0], commonReaders)
	if readsFiles || !strings.Contains(rewrite, "<") || strings.Contains(script.Text, "<") {
		return rewrite
	}
	return "exec </dev/null\n" + rewrite
}
