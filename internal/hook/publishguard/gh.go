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

	unnamed = "it does not name the repository as OWNER/REPO, so no approval can cover it; name it"
)

func (s *search) gh(c shell.Command) {
	host, _ := assigned(c, "GH_HOST")
	switch group, rest := verb(c.Words[1:], "-R --repo "+ghAPIOptions); {
	case group == "api":
		s.ghAPI(parse(c.Words[1:], ghAPIOptions), host)
	case group == "repo", isComputed(group):
		valued := ghRepoOptions
		if action, _ := verb(rest, ghRepoOptions); action != "edit" {
			valued += " --template" // for edit, a switch
		}
		s.ghRepo(parse(c.Words[1:], valued), host)
	}
}

func (s *search) ghRepo(o options, host shell.Word) {
	if action := o.operand(1); len(o.operands) < 2 || action.Literal && !shell.OneOf(action.Text, "edit create new") || o.on("--help") {
		return
	}
	names := slices.Concat(o.operands[2:], o.all("-R --repo"))
	hidden := slices.IndexFunc(o.operands[2:], func(w shell.Word) bool { return !known(w) })
	a := Attempt{Kind: Repository}
	switch visibility, given := o.last("--visibility"); {
	case given && !known(visibility):
		a.Refusal = unresolved("the visibility", visibility)
	case strings.EqualFold(visibility.Text, "public"), o.on("--public"):
	case o.maybe("--public"):
		a.Refusal = unresolved("the value of --public", o.all("--public")[0])
	case o.on("--private --internal"):
		return // gh refuses a second visibility
	case slices.ContainsFunc(o.flags, func(f flag) bool { return strings.ContainsAny(f.name, "$`{") }):
		a.Refusal = "the guard cannot resolve the name of an option; write it out in the command"
	case hidden >= 0 && o.operand(0).Literal && o.operand(1).Literal && (len(names) > 1 || len(o.flags) == 0):
		// Where no name belongs, a variable stands for options.
		a.Refusal = unresolved("the argument", o.operands[2+hidden])
	default:
		return
	}
	if len(names) == 1 && known(names[0]) {
		a.Destination = repositoryName(host, names[0].Text)
	}
	if a.Destination == "" {
		a.Refusal = cmp.Or(a.Refusal, unnamed)
	}
	s.add(a)
}

// repositoryName spells a repository as OWNER/REPO, after its host if that is
// not github.com. It returns "" for anything less.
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
	if len(parts) != 2 || slices.Contains(parts, "") || strings.ContainsAny(name, ":{$`* \t\n") || name[0] == '-' || host.Text != "" && !known(host) {
		return ""
	}
	if site := strings.ToLower(host.Text); site != "" && !shell.OneOf(site, "github.com www.github.com api.github.com") {
		return site + "/" + name
	}
	return name
}

func (s *search) ghAPI(o options, host shell.Word) {
	if o.on("--help") || len(o.operands) < 2 {
		return
	}
	r := request{host: host, methods: o.all("-X --method")}
	if name, given := o.last("--hostname"); given {
		r.host = name
	}
	for _, field := range o.all("-f --raw-field") {
		r.addField(field, false)
	}
	for _, field := range o.all("-F --field") {
		r.addField(field, true)
	}
	// Anything after the endpoint can only be a variable that holds options.
	for _, body := range slices.Concat(o.all("--input"), o.operands[2:]) {
		r.unread = body.Text
	}
	for _, endpoint := range o.operands[1:] {
		if r := r; strings.Contains(endpoint.Text, "://") {
			s.url(r, endpoint)
		} else {
			r.setPath(endpoint)
			s.request(r)
		}
	}
}
