package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// BypassVariables lists the variables that switch the hook off.
const BypassVariables = "RTK_CODEX_BYPASS RTK_CODEX_HOOK_DISABLE RTK_DISABLE RTK_DISABLED"

// Bypassed names a bypass variable that is set in the hook's environment or assigned in
// the command, or returns "". Any value counts, even 0.
func Bypassed(getenv func(string) string, script *shell.Script) string {
	for name := range strings.FieldsSeq(BypassVariables) {
		if getenv(name) != "" {
			return name + " is set"
		}
	}
	return first(script, func(c shell.Command) string {
		for _, assign := range c.Assigns {
			if oneOf(assign.Name, BypassVariables) && assign.Value.Text != "" {
				return "it sets " + assign.Name
			}
		}
		return ""
	})
}

// Excluded names the entry of the user's exclude setting that matches a command of the
// script, or returns "". An entry is a program followed by some of its arguments, in
// order. Each of its words may be a glob.
func Excluded(entries []string, script *shell.Script) string {
	return first(script, func(c shell.Command) string {
		for _, entry := range entries {
			if slices.ContainsFunc(c.Forms(), func(form []string) bool { return matchesEntry(form, strings.Fields(entry)) }) {
				return "the setting exclude lists `" + entry + "`"
			}
		}
		return ""
	})
}

// matchesEntry reports whether the words of a command fit an entry of the exclude setting.
func matchesEntry(command, entry []string) bool {
	// Replace the slashes so that * matches them too. Then *.csv matches data/a.csv.
	flat := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\x00") }
	fits := func(pattern, word string) bool {
		ok, _ := path.Match(flat(pattern), flat(word))
		return ok || pattern == word
	}
	if len(command) == 0 || len(entry) == 0 || !fits(entry[0], path.Base(command[0])) {
		return false
	}
	entry = entry[1:]
	for _, arg := range command[1:] {
		if len(entry) > 0 && fits(entry[0], arg) {
			entry = entry[1:]
		}
	}
	return len(entry) == 0 || slices.Equal(entry, []string{"*"})
}

// first calls check on each command of the script, and returns the first result that is
// not "".
func first(script *shell.Script, check func(shell.Command) string) string {
	for _, c := range script.Commands {
		if reason := check(c); reason != "" {
			return reason
		}
	}
	return ""
}

func oneOf(word, list string) bool { return shell.OneOf(word, list) }

func anyOf(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return oneOf(word, list) })
}

// at returns the word at an index, or "" if there are too few.
func at(words []string, i int) string {
	if i < len(words) {
		return words[i]
	}
	return ""
}
