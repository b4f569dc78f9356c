package refdoc

import (
	"regexp"
	"strings"
)

// A block is a paragraph of help, or a run of indented lines.
type block struct {
	Text     string
	Verbatim bool
}

var blockPattern = regexp.MustCompile(`(?m)(?:^[ \t].*\n?)+|(?:^\S.*\n?)+`)

func blocks(text string) []block {
	var all []block
	for _, run := range blockPattern.FindAllString(text, -1) {
		all = append(all, block{dedent(run), run[0] == ' ' || run[0] == '\t'})
	}
	return all
}

// dedent removes the first line's indentation from every line.
func dedent(text string) string {
	indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]
	return strings.Trim(strings.ReplaceAll("\n"+text, "\n"+indent, "\n"), "\n")
}

// markdownPattern matches what reads as code, and else what Markdown would take
// for its own.
var markdownPattern = regexp.MustCompile("`[^`]*`" + `|\B--[a-z][a-z0-9-]*|\$[A-Z][A-Z0-9_]*|[\\*<$]`)

func markdown(text string) string {
	return markdownPattern.ReplaceAllStringFunc(text, func(s string) string {
		switch {
		case s[0] == '`':
			return s
		case len(s) > 1:
			return "`" + s + "`"
		}
		return `\` + s
	})
}

var (
	cell    = strings.NewReplacer("|", `\|`, "\n", " ").Replace
	anchor  = strings.NewReplacer(" ", "-").Replace
	zshHelp = strings.NewReplacer("[", `\[`, "]", `\]`, ":", `\:`).Replace

	// Plain -, ', `, ~ and ^ may be typeset as characters that no shell takes.
	roffEscaper = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, `"`, `\(dq`, "\n.", "\n\\&.")
)

func roff(text string) string { return roffEscaper.Replace("\n" + text)[1:] }

// quote makes one word for bash, zsh and fish.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
