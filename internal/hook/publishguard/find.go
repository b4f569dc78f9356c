// Package publishguard is the publish guard. It finds the commands that would make a
// repository or an image public, and judges them by the owner's approvals.
// It reads text, and runs none of it.
package publishguard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const (
	// Beyond these, text is only skimmed. Nested scripts count again.
	maxParsed  = 512 << 10
	maxNesting = 6

	maxSkimmed = 64 // words after a program's name

	imageTools = "docker podman buildah nerdctl docker-compose podman-compose skopeo crane gcrane rtk-inject"
	guarded    = "gh curl rtk-hook openready-publisher " + imageTools
)

// A Kind is what an Attempt would do.
type Kind int

// The kinds of Attempt.
const (
	Repository   Kind = iota + 1 // make a repository public
	Image                        // push to a public registry
	SelfApproval                 // record an approval, which is the owner's act
)

// An Attempt is one act of publishing.
type Attempt struct {
	Kind        Kind
	Destination string // OWNER/REPO or REGISTRY/REPO:TAG; "" if the text does not say
	Digest      string // that which an image push is bound to
	Dir         string // where an earlier cd leads, from the agent's folder
	// Refusal says why no approval can cover the attempt, and what to do.
	Refusal string
}

// A Finder knows what counts as publishing.
type Finder struct {
	// Registries are the public ones: a host, perhaps with * in it, or a host and
	// the first parts of a path.
	Registries []string
	// Getenv reads the variables that stand in for rtk-inject's flags. It may be nil.
	Getenv func(string) string
}

// Find lists the attempts in a line of shell.
func (f Finder) Find(text string) []Attempt {
	s := &search{Finder: f}
	if s.text(text, 0); s.parsed > maxParsed {
		s.skim(text)
	}
	return s.found
}

type search struct {
	Finder
	parsed    int // bytes so far
	dir       string
	variables []shell.Assign // set by the commands so far
	found     []Attempt
}

func (s *search) add(a Attempt) {
	a.Dir = s.dir
	s.found = append(s.found, a)
}

func (s *search) text(text string, depth int) {
	if s.parsed += len(text); s.parsed > maxParsed {
		return
	}
	if depth > maxNesting {
		s.skim(text)
		return
	}
	script, err := shell.Parse(text)
	if err != nil {
		s.skim(text) // a shell runs the lines before a syntax error
		return
	}
	for _, c := range script.Commands {
		s.command(c, depth)
	}
	if !script.Any(readsScript) {
		return
	}
	for _, input := range script.Inputs {
		s.text(input.Text, depth+1)
	}
	for _, c := range script.Commands {
		if shell.OneOf(c.Program(), "echo printf") {
			s.launched(c.Words[1:], true, depth)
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

// skim reads text that cannot be parsed as bare words, and refuses whatever
// looks like an attempt then.
func (s *search) skim(text string) {
	first := len(s.found)
	text = strings.NewReplacer("\\\n", "", `\n`, "\n", `\`, "", `'`, "", `"`, "").Replace(text)
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\n;&|()`", r) }) {
		var words []shell.Word
		for field := range strings.FieldsSeq(line) {
			words = append(words, shell.Word{Text: field, Literal: !strings.Contains(field, "$")})
		}
		for i := 0; i < len(words) && len(s.found) == first; i++ {
			c := shell.Command{Words: words[i:min(len(words), i+maxSkimmed)]}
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
		c.Words = fedBy(xargs, c.Words)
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
		s.launched(c.Words, true, depth)
	case c.IsShell():
		if inner, ok := c.InlineScript(); ok && c.Opaque {
			s.text(strings.ReplaceAll(inner.Text, `\n`, "\n"), depth+1)
		}
	case c.Opaque && !c.Words[0].Literal:
		s.computed(c)
	case c.Opaque, shell.OneOf(program, "eval ssh watch parallel"):
		s.launched(args, true, depth)
	case shell.OneOf(program, "script su runuser sg flock trap find chroot unshare nsenter taskset chrt strace ltrace "+
		"systemd-run caffeinate unbuffer proxychains torsocks direnv op retry tmux screen"),
		program == "rtk-hook" && len(args) > 0 && strings.EqualFold(args[0].Text, "guard"):
		s.launched(args, false, depth)
	default:
		s.program(program, c)
	}
}

// fedBy marks what xargs fills in as unknown.
func fedBy(xargs shell.Wrapper, words []shell.Word) []shell.Word {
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

// launched looks for a command among the arguments of a program that runs one,
// whatever its options are: as a word that is a script, or as the words from a
// program's name on. With joins, a script takes in the words after it.
func (s *search) launched(args []shell.Word, joins bool, depth int) {
	for i := 0; i < len(args); i++ {
		script, rest := withoutOption(args[i].Text), args[i+1:]
		c := shell.Command{Words: []shell.Word{{Text: script}}}
		switch {
		case strings.ContainsAny(script, " \t\n"):
			if joins && len(rest) > 0 {
				script += " " + strings.Join(shell.Texts(rest), " ")
			}
			s.text(script, depth+1)
			if joins {
				return
			}
		case shell.OneOf(c.Program(), guarded), c.IsShell(), strings.HasPrefix(c.Program(), "python"):
			if end := slices.IndexFunc(rest, func(w shell.Word) bool { return w.Text == ";" || w.Text == "+" }); end >= 0 {
				rest = rest[:end] // that of find -exec
			}
			s.text(script+" "+respell(rest), depth+1)
			i += len(rest)
		}
	}
}

// withoutOption takes the option off --command=SCRIPT and -cSCRIPT.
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

// respell quotes words so that those with expansions stay unknown.
func respell(words []shell.Word) string {
	spelt := make([]string, len(words))
	for i, w := range words {
		if spelt[i] = shell.Quote(w.Text); !w.Literal {
			spelt[i] += "$unknown"
		}
	}
	return strings.Join(spelt, " ")
}

// computed takes $DOCKER or $(which docker) for that program, and any other
// computed name for gh, whose publishing commands look like nothing else.
func (s *search) computed(c shell.Command) {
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

// assigned returns what a command's own assignments give a variable.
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
