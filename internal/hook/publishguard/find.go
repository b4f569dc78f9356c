// Package publishguard finds the shell commands that would make a repository or an image
// public, and checks them against the owner's approvals. It only reads a command's text,
// and never runs it.
package publishguard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const (
	// Text beyond these limits is searched word by word instead of being parsed. The bytes
	// of a nested script count once for each level.
	maxParsed  = 512 << 10
	maxNesting = 6

	maxScannedWords = 64 // A word-by-word search reads this many words of each command.

	imageTools = "docker podman buildah nerdctl docker-compose podman-compose skopeo crane gcrane rtk-inject"
	guarded    = "gh curl rtk-hook openready-publisher " + imageTools
)

// A Kind is what an Attempt would do.
type Kind int

// The kinds of Attempt.
const (
	Repository   Kind = iota + 1 // make a repository public
	Image                        // push to a public registry
	SelfApproval                 // record an approval, which only the owner may do
)

// An Attempt is one publishing action that a command would take, such as pushing an image
// or making a repository public.
type Attempt struct {
	Kind        Kind
	Destination string // OWNER/REPO or REGISTRY/REPO:TAG; "" if the text does not say
	Digest      string // the value of --expect-digest, for an image
	Dir         string // the target of any earlier cd, relative to the agent's folder
	// Refusal says why no approval can cover the attempt, and what to do.
	Refusal string
}

// A Finder finds the publishing commands in a line of shell.
type Finder struct {
	// Registries lists the registries that count as public. An entry is a host, which may
	// contain *, optionally followed by the start of a repository's path.
	Registries []string
	// Getenv reads the RTK_INJECT_* variables, which can replace rtk-inject's flags. It
	// may be nil.
	Getenv func(string) string
}

// Find lists the publishing actions that a line of shell would take.
func (f Finder) Find(text string) []Attempt {
	s := &search{Finder: f}
	if s.script(text, 0); s.parsed > maxParsed {
		s.scanWords(text)
	}
	return s.found
}

// A search holds the state of one call of Find.
type search struct {
	Finder
	parsed    int // how many bytes have been parsed so far
	dir       string
	variables []shell.Assign // the variables that earlier commands of the line have set
	found     []Attempt
}

func (s *search) add(a Attempt) {
	a.Dir = s.dir
	s.found = append(s.found, a)
}

// script searches a piece of shell code, which is nested inside depth other scripts.
func (s *search) script(text string, depth int) {
	if s.parsed += len(text); s.parsed > maxParsed {
		return
	}
	if depth > maxNesting {
		s.scanWords(text)
		return
	}
	script, err := shell.Parse(text)
	if err != nil {
		s.scanWords(text) // A shell would still run the lines before the syntax error.
		return
	}
	for _, c := range script.Commands {
		s.command(c, depth)
	}
	if !script.Any(readsScript) {
		return
	}
	for _, input := range script.Inputs {
		s.script(input.Text, depth+1)
	}
	for _, c := range script.Commands {
		if shell.OneOf(c.Program(), "echo printf") {
			s.searchArguments(c.Words[1:], true, depth)
		}
	}
}

// readsScript reports whether a command runs its standard input as shell.
func readsScript(c shell.Command) bool {
	if !c.IsShell() && c.Program() != "ssh" {
		return false
	}
	o := shell.ParseOptions(c.Words[1:], "-o -O -i -l -p -F -J")
	if c.Program() == "ssh" {
		return len(o.Operands) == 1 || shell.Command{Words: o.Operands[min(1, len(o.Operands)):]}.IsShell()
	}
	_, inline := c.InlineScript()
	return !inline && (len(o.Operands) == 0 || o.Has("-s") || shell.OneOf(o.Operand(0).Text, "- /dev/stdin"))
}

// scanWords is the fallback for text that cannot be parsed. It splits the text into
// words, ignoring quotes, and refuses anything that then looks like a publishing
// command.
func (s *search) scanWords(text string) {
	first := len(s.found)
	text = strings.NewReplacer("\\\n", "", `\n`, "\n", `\`, "", `'`, "", `"`, "").Replace(text)
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\n;&|()`", r) }) {
		var words []shell.Word
		for field := range strings.FieldsSeq(line) {
			words = append(words, shell.Word{Text: field, Literal: !strings.Contains(field, "$")})
		}
		for i := 0; i < len(words) && len(s.found) == first; i++ {
			c := shell.Command{Words: words[i:min(len(words), i+maxScannedWords)]}
			s.program(c.Program(), c)
		}
	}
	for i := first; i < len(s.found); i++ {
		s.found[i].Refusal = "the guard cannot parse the shell around it; run it as a command of its own"
	}
}

func (s *search) command(c shell.Command, depth int) {
	if len(c.Words) == 0 || c.IsShell() || shell.OneOf(c.Program(), "export declare typeset") {
		s.variables = append(s.variables, c.Assigns...)
	}
	if len(c.Words) == 0 {
		return
	}
	if xargs, ok := c.Wrapper("xargs"); ok {
		c.Words = withXargsInput(xargs, c.Words)
	}
	program, args := c.Program(), c.Words[1:]
	_, underRTK := c.Wrapper("rtk")
	switch {
	case program == "cd" && len(args) == 1 && args[0].IsFixed():
		if filepath.IsAbs(args[0].Text) || strings.HasPrefix(args[0].Text, "~") {
			s.dir = ""
		}
		s.dir = filepath.Join(s.dir, args[0].Text)
	case underRTK && strings.ContainsAny(c.Words[0].Text, " \t\n"):
		s.searchArguments(c.Words, true, depth)
	case c.IsShell():
		if inner, ok := c.InlineScript(); ok && c.Opaque {
			s.script(strings.ReplaceAll(inner.Text, `\n`, "\n"), depth+1)
		}
	case c.Opaque && !c.Words[0].Literal:
		s.computedProgram(c)
	case c.Opaque, shell.OneOf(program, "eval ssh watch parallel"):
		s.searchArguments(args, true, depth)
	case shell.OneOf(program, "script su runuser sg flock trap find chroot unshare nsenter taskset chrt strace ltrace "+
		"systemd-run caffeinate unbuffer proxychains torsocks direnv op retry tmux screen"),
		program == "rtk-hook" && len(args) > 0 && strings.EqualFold(args[0].Text, "guard"):
		s.searchArguments(args, false, depth)
	default:
		s.program(program, c)
	}
}

// withXargsInput returns the words of a command that xargs runs, with a variable
// standing for the input that xargs will add.
func withXargsInput(xargs shell.Wrapper, words []shell.Word) []shell.Word {
	words = slices.Clone(words)
	mark, replaces := shell.ParseOptions(xargs.Args, "-I -a -d -E -L -n -P -s").Last("-I")
	if !replaces {
		return append(words, shell.Word{Text: "$input"})
	}
	for i, w := range words[1:] {
		if mark.Text != "" && strings.Contains(w.Text, mark.Text) {
			words[i+1] = shell.Word{Text: strings.ReplaceAll(w.Text, mark.Text, "${input}")}
		}
	}
	return words
}

// searchArguments handles a program that runs another command, such as ssh or flock,
// without knowing its options. An argument with spaces is searched as a script, and the
// name of a guarded program starts a command. If joinsWords is true, the program appends
// the remaining arguments to the script, as ssh and eval do.
func (s *search) searchArguments(args []shell.Word, joinsWords bool, depth int) {
	for i := 0; i < len(args); i++ {
		script, rest := withoutOption(args[i].Text), args[i+1:]
		c := shell.Command{Words: []shell.Word{{Text: script}}}
		switch {
		case strings.ContainsAny(script, " \t\n"):
			if joinsWords && len(rest) > 0 {
				script += " " + strings.Join(shell.Texts(rest), " ")
			}
			s.script(script, depth+1)
			if joinsWords {
				return
			}
		case shell.OneOf(c.Program(), guarded), c.IsShell(), strings.HasPrefix(c.Program(), "python"):
			if end := slices.IndexFunc(rest, func(w shell.Word) bool { return w.Text == ";" || w.Text == "+" }); end >= 0 {
				rest = rest[:end] // These two words end the command of find -exec.
			}
			s.script(script+" "+requote(rest), depth+1)
			i += len(rest)
		}
	}
}

// withoutOption returns the SCRIPT of an argument such as --command=SCRIPT or -cSCRIPT.
func withoutOption(arg string) string {
	if strings.HasPrefix(arg, "--") {
		_, value, _ := strings.Cut(arg, "=")
		return value
	}
	if i := strings.IndexAny(arg, "cS"); i > 0 && arg[0] == '-' {
		return arg[i+1:]
	}
	return arg
}

// requote joins words into shell code again. A word that had an expansion gets a
// placeholder variable, so that its value is still unknown when the code is parsed.
func requote(words []shell.Word) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		if quoted[i] = shell.Quote(w.Text); !w.Literal {
			quoted[i] += "$unknown"
		}
	}
	return strings.Join(quoted, " ")
}

// computedProgram handles a command whose program comes from an expansion. A name such
// as $DOCKER or $(which docker) is assumed to be the program that it mentions. Any other
// is assumed to be gh, whose publishing arguments are distinctive enough to recognise.
func (s *search) computedProgram(c shell.Command) {
	name, program, first := strings.ReplaceAll(strings.ToLower(c.Words[0].Text), "_", "-"), "gh", len(s.found)
	for candidate := range strings.FieldsSeq(guarded) {
		if strings.Contains(name, candidate) {
			program = candidate
		}
	}
	s.program(program, c)
	for i := first; i < len(s.found); i++ {
		s.found[i].Refusal = unresolved("the program", c.Words[0])
	}
}

// program examines a command as a call of the named program.
func (s *search) program(name string, c shell.Command) {
	switch args := c.Words[1:]; name {
	case "gh":
		s.gh(c)
	case "curl":
		s.curl(args)
	case "docker", "podman", "buildah", "nerdctl":
		s.engine(args)
	case "docker-compose", "podman-compose":
		s.compose(args)
	case "skopeo":
		s.skopeo(args)
	case "crane", "gcrane":
		s.crane(args)
	case "rtk-inject":
		s.inject(c)
	default:
		if approves(name, args) {
			s.add(Attempt{Kind: SelfApproval})
		}
	}
}

// approves reports whether a command would record an approval, in rtk-hook or in
// Open-Ready.
func approves(program string, args []shell.Word) bool {
	if !shell.OneOf(program, "rtk-hook openready-publisher uv uvx") && !strings.HasPrefix(program, "python") {
		return false
	}
	o := shell.ParseOptions(args, "")
	if program == "rtk-hook" {
		return strings.EqualFold(o.Operand(0).Text, "approve") && !o.Has("-h --help") && !o.IsOn("--list")
	}
	words := append([]string{program}, shell.Texts(args)...)
	i := slices.Index(words, "record")
	return i > 0 && !o.Has("-h --help") && shell.OneOf(strings.TrimPrefix(words[i-1], "-m"), "openready.publisher openready-publisher")
}

// assigned returns the value that a command gives a variable, as in `NAME=value
// command`.
func assigned(c shell.Command, name string) (value shell.Word, ok bool) {
	for _, assign := range c.Assigns {
		if assign.Name == name {
			value, ok = assign.Value, true
		}
	}
	return value, ok
}

// isComputed reports whether a subcommand comes from a variable or a substitution.
func isComputed(subcommand string) bool { return strings.ContainsAny(subcommand, "$`") }

// unresolved returns the refusal for a word whose value is known only when the command runs.
func unresolved(what string, w shell.Word) string {
	return fmt.Sprintf("the guard cannot resolve %s %.80q; write it out in the command", what, w.Text)
}
