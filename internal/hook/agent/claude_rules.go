package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

// claudeRules are the permission rules of one session of Claude Code.
type claudeRules struct {
	site       Site
	project    string
	restrict   []sourced // deny and ask rules, and commands that leave the sandbox
	allow      []string  // the user's, the administrator's and the command line's
	ifTrusted  []string  // the project's allow rules
	ignoreOwn  bool      // some allow rules may not count
	hasSandbox bool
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
	if site.Mode == "bypassPermissions" && !rules.hasReadRules() {
		err = nil // the rewrite runs unasked too, so the reply need allow nothing
	} else if err == nil {
		err = rules.runsUnasked(plain)
		ruling.Allow = err == nil
	}
	if err != nil {
		ruling.Doubt = "Claude Code might ask about one and not the other: " + err.Error()
	}
	isSearch := loneSearch(script, site.Dir) && !rules.hasReadRules()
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
	r := &claudeRules{site: site, project: cmp.Or(site.Getenv("CLAUDE_PROJECT_DIR"), site.Dir)}
	for _, file := range claudeSettings(site) {
		settings, err := readJSON(file)
		if err != nil {
			return nil, err
		}
		r.add(file, settings)
	}
	args := site.Args()
	if values := flagValues(args, "--settings"); values != nil { // JSON, or a file; a prompt may follow
		settings := gjson.Parse(values[0])
		if !settings.IsObject() {
			var err error
			if settings, err = readJSON(inDir(r.project, values[0])); err != nil {
				return nil, err
			}
		}
		r.add(commandLine, settings)
	}
	for _, rule := range splitRules(flagValues(args, "--disallowedTools", "--disallowed-tools")) {
		r.restrict = append(r.restrict, sourced{rule, commandLine + " has the deny rule"})
	}
	r.allow = append(r.allow, splitRules(flagValues(args, "--allowedTools", "--allowed-tools"))...)
	r.ignoreOwn = r.ignoreOwn || hasFlag(args, "--setting-sources", "--restricted", "--safe-mode")
	return r, nil
}

func (r *claudeRules) add(file string, settings gjson.Result) {
	permissions := settings.Get("permissions")
	for _, kind := range []string{"deny", "ask"} {
		for _, rule := range stringsOf(permissions.Get(kind)) {
			r.restrict = append(r.restrict, sourced{rule, file + " has the " + kind + " rule"})
		}
	}
	for _, command := range stringsOf(settings.Get("sandbox.excludedCommands")) {
		r.restrict = append(r.restrict, sourced{"Bash(" + strings.TrimRight(command, " :*") + "*)", file + " takes out of the sandbox"})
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
		if tool, pattern := splitRule(rule.text); tool == "bash" || tool == "*" {
			if slices.ContainsFunc(texts, func(text string) bool { return commandMatches(pattern, text) }) {
				return rule.String()
			}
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
		tool, pattern := splitRule(rule.text)
		if tool == "read" && slices.ContainsFunc(files, func(file string) bool { return mayName(pattern, file) }) {
			return rule.String()
		}
	}
	return ""
}

func (r *claudeRules) hasReadRules() bool {
	return slices.ContainsFunc(r.restrict, func(rule sourced) bool {
		tool, _ := splitRule(rule.text)
		return tool == "read"
	})
}

// runsUnasked returns nil only if Claude Code is certain to run the script
// without a prompt. Allow rules do not lift its checks on paths.
func (r *claudeRules) runsUnasked(p *plainScript) error {
	if err := p.within(r.project); err != nil {
		return err
	}
	if p.moved && r.hasReadRules() {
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

// isOrdinaryCheckout rules out a folder that git could take for a bare repository,
// and one whose .git leads elsewhere.
func isOrdinaryCheckout(dir string) bool {
	if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return info.IsDir() && len(existing([]string{dir + "/.git/HEAD"})) == 1
	}
	return len(existing([]string{dir + "/HEAD", dir + "/objects", dir + "/refs"})) == 0
}

// onlySelects reports whether a jq filter names nothing but fields, keys and length.
func onlySelects(args []string) bool {
	i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if i < 0 || strings.ContainsAny(args[i], `+=:@/()\`) {
		return false
	}
	for word := range strings.FieldsSeq("env input import include module system") {
		if strings.Contains(strings.ToLower(strings.Join(args, " ")), word) { // even in a file's name
			return false
		}
	}
	for step := range strings.FieldsFuncSeq(args[i], func(r rune) bool { return strings.ContainsRune(" |,", r) }) {
		if step[0] != '.' && !shell.OneOf(step, "keys length") {
			return false
		}
	}
	return true
}

// commandMatches takes both `git push:*` and `git push *` to match `git push` as well.
func commandMatches(pattern, text string) bool {
	if prefix, ok := strings.CutSuffix(pattern, ":*"); ok {
		pattern = prefix + " *"
	}
	return wildcard(pattern, text) || wildcard(pattern, text+" ")
}

// mayName reports whether a part of file matches the last telling part of a
// path pattern: secrets, for ./secrets/**.
func mayName(pattern, file string) bool {
	pattern, file = strings.ToLower(pattern), strings.ToLower(file)
	name := widen(path.Base(strings.TrimRight(pattern, "*/")))
	if name == "." || name == "~" {
		return true
	}
	if base := path.Base(pattern); strings.Trim(base, "*") != "" {
		name = widen(base)
	}
	return slices.ContainsFunc(strings.Split(file, "/"), func(part string) bool { return wildcard(name, part) })
}
