package publishguard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const (
	ghRepoOptions = "-R --repo --visibility -d --description -h --homepage --default-branch --add-topic --remove-topic " +
		"--squash-merge-commit-message -g --gitignore -l --license -r --remote -s --source -t --team -p"
	ghAPIOptions = "-X --method -f --raw-field -F --field -H --header --input --hostname -q --jq -t --template -p --preview --cache"

	refusalUnnamed = "it does not name the repository as OWNER/REPO, so no approval can cover it; name it"
)

func (s *search) gh(c shell.Command) {
	host, _ := assigned(c, "GH_HOST")
	switch group, rest := shell.Subcommand(c.Words[1:], "-R --repo "+ghAPIOptions); {
	case group == "api":
		s.ghAPI(shell.ParseOptions(c.Words[1:], ghAPIOptions), host)
	case group == "repo", isComputed(group):
		valued := ghRepoOptions
		if action, _ := shell.Subcommand(rest, ghRepoOptions); action != "edit" {
			valued += " --template" // --template takes a value in `gh repo create`, but none in `gh repo edit`.
		}
		s.ghRepo(shell.ParseOptions(c.Words[1:], valued), host)
	}
}

func (s *search) ghRepo(o shell.Options, host shell.Word) {
	if action := o.Operand(1); len(o.Operands) < 2 || action.Literal && !shell.OneOf(action.Text, "edit create new") || o.IsOn("--help") {
		return
	}
	names := slices.Concat(o.Operands[2:], o.Values("-R --repo"))
	hidden := slices.IndexFunc(o.Operands[2:], func(w shell.Word) bool { return !w.IsFixed() })
	a := Attempt{Kind: Repository}
	switch visibility, given := o.Last("--visibility"); {
	case given && !visibility.IsFixed():
		a.Refusal = unresolved("the visibility", visibility)
	case strings.EqualFold(visibility.Text, "public"), o.IsOn("--public"):
	case o.MayBeOn("--public"):
		a.Refusal = unresolved("the value of --public", o.Values("--public")[0])
	case o.IsOn("--private --internal"):
		return // No variable can add --public, because gh refuses two visibilities.
	case slices.ContainsFunc(o.Flags, func(f shell.Flag) bool { return strings.ContainsAny(f.Name, "$`{") }):
		a.Refusal = "the guard cannot resolve the name of an option; write it out in the command"
	case hidden >= 0 && o.Operand(0).Literal && o.Operand(1).Literal && (len(names) > 1 || len(o.Flags) == 0):
		// This variable cannot just be the repository's name, so it may expand to --public.
		a.Refusal = unresolved("the argument", o.Operands[2+hidden])
	default:
		return
	}
	if len(names) == 1 && names[0].IsFixed() {
		a.Destination = repositoryName(host, names[0].Text)
	}
	if a.Destination == "" {
		a.Refusal = cmp.Or(a.Refusal, refusalUnnamed)
	}
	s.add(a)
}

// repositoryName normalises a repository's name or URL to OWNER/REPO, or to
// HOST/OWNER/REPO if the host is not github.com. It returns "" if any part is missing or
// unknown.
func repositoryName(host shell.Word, name string) string {
	if _, rest, isURL := strings.Cut(name, "://"); isURL {
		name = rest
	} else if rest, isSSH := strings.CutPrefix(name, "git@"); isSSH {
		name = strings.Replace(rest, ":", "/", 1)
	}
	parts := strings.Split(strings.TrimSuffix(strings.TrimSuffix(name, "/"), ".git"), "/")
	if len(parts) == 3 {
		host, parts = shell.Word{Text: parts[0], Literal: true}, parts[1:]
	}
	name = strings.Join(parts, "/")
	if len(parts) != 2 || slices.Contains(parts, "") || strings.ContainsAny(name, ":{$`* \t\n") || name[0] == '-' || host.Text != "" && !host.IsFixed() {
		return ""
	}
	if site := strings.ToLower(host.Text); site != "" && !shell.OneOf(site, "github.com www.github.com api.github.com") {
		return site + "/" + name
	}
	return name
}

func (s *search) ghAPI(o shell.Options, host shell.Word) {
	if o.IsOn("--help") || len(o.Operands) < 2 {
		return
	}
	r := request{host: host, methods: o.Values("-X --method")}
	if name, given := o.Last("--hostname"); given {
		r.host = name
	}
	for _, field := range o.Values("-f --raw-field") {
		r.addField(field, false)
	}
	for _, field := range o.Values("-F --field") {
		r.addField(field, true)
	}
	// gh api takes one endpoint, so a further operand must be a variable that expands to
	// unknown options.
	for _, body := range slices.Concat(o.Values("--input"), o.Operands[2:]) {
		r.unknownBody = body.Text
	}
	for _, endpoint := range o.Operands[1:] {
		if r := r; strings.Contains(endpoint.Text, "://") {
			s.url(r, endpoint)
		} else {
			r.setPath(endpoint)
			s.request(r)
		}
	}
}
