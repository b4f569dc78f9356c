package publishguard

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// A request is a call of GitHub's API, as far as the command shows it.
type request struct {
	methods     []shell.Word
	host        shell.Word
	path        shell.Word
	isOtherHost bool // The host is probably not GitHub.
	hasBody     bool // The request has a body.
	fields      []shell.Flag
	unknownBody string // a part of the body that the guard cannot read
}

func (r *request) add(name, value shell.Word) {
	if !name.Literal {
		r.unknownBody = name.Text
	}
	r.fields = append(slices.Clip(r.fields), shell.Flag{Name: name.Text, Value: value})
}

// addField adds a field given as NAME=VALUE. If allowsFiles is true, a value that starts
// with @ or < names a file, so the real value is unknown.
func (r *request) addField(field shell.Word, allowsFiles bool) {
	r.hasBody = true
	name, text, ok := strings.Cut(field.Text, "=")
	if !ok && field.Text != "" {
		r.unknownBody = field.Text
		return
	}
	value := field.Part(unescape(text))
	if allowsFiles && strings.IndexAny(text, "@<") == 0 {
		value.Literal = false
	}
	r.add(field.Part(unescape(name)), value)
}

func (r *request) setPath(w shell.Word) {
	text, _, _ := strings.Cut(w.Text, "#")
	text, query, _ := strings.Cut(text, "?")
	r.path = w.Part(path.Clean("/" + unescape(text))[1:])
	for field := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(unescape(field), "=")
		r.add(w.Part(name), w.Part(value))
	}
}

// unescape decodes a URL's %XX escapes. It avoids net/url, which would slow down the
// start of every hook call.
func unescape(s string) string {
	var plain strings.Builder
	for i := 0; i < len(s); i++ {
		b := s[i]
		if b == '%' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				b, i = byte(n), i+2
			}
		}
		plain.WriteByte(b)
	}
	return plain.String()
}

func (r request) values(name string) []shell.Word { return shell.Options{Flags: r.fields}.Values(name) }

// uses reports whether the request may use one of the HTTP methods in a space-separated
// list.
func (r request) uses(methods string) bool {
	if len(r.methods) == 0 {
		return (r.hasBody || r.unknownBody != "") && shell.OneOf("POST", methods)
	}
	return slices.ContainsFunc(r.methods, func(m shell.Word) bool { return !m.IsFixed() || shell.OneOf(strings.ToUpper(m.Text), methods) })
}

// visibility reports whether the fields "visibility" and "private" ask for a public or a
// private repository. If one of their values is unknown, the third result is the reason to
// refuse the command.
func (r request) visibility() (public, private bool, doubt string) {
	for _, f := range r.fields {
		value := strings.ToLower(strings.TrimSpace(f.Value.Text))
		switch {
		case f.Name != "visibility" && f.Name != "private":
		case !f.Value.IsFixed():
			doubt = unresolved("the value of "+f.Name, f.Value)
		case f.Name == "private" && value == "true", f.Name == "visibility" && shell.OneOf(value, "private internal"):
			private = true
		default:
			public = true
		}
	}
	return public, private, doubt
}

// request records an attempt if an API call could create a public repository, or make an
// existing one public.
func (s *search) request(r request) {
	if !r.uses("POST PATCH PUT") {
		return
	}
	public, private, doubt := r.visibility()
	if r.unknownBody != "" {
		doubt = cmp.Or(doubt, fmt.Sprintf("the guard cannot read the body %.80q; put its fields in the command", r.unknownBody))
	}
	owner, name := "", ""
	if names := r.values("name"); len(names) == 1 && names[0].IsFixed() {
		name = names[0].Text
	}
	parts := strings.Split(r.path.Text, "/")
	kind, n, last := strings.ToLower(parts[0]), len(parts), strings.ToLower(parts[len(parts)-1])
	creates := true
	switch {
	case kind == "graphql" && n == 1:
		s.graphQL(r, doubt)
		return
	case kind == "user" && n == 2 && last == "repos":
	case kind == "orgs" && n == 3 && last == "repos":
		owner = parts[1]
	case kind == "repos" && last == "generate" && (n == 4 || n == 3 && !r.path.Literal):
		if owners := r.values("owner"); len(owners) == 1 && owners[0].IsFixed() {
			owner = owners[0].Text
		}
	case kind == "repos" && n == 3 && r.path.Part(parts[1]).Literal:
		if creates, owner = false, parts[1]; len(r.values("name")) > 0 {
			owner = "" // The request also renames the repository, so no approval of the old name covers it.
		}
		name = parts[2]
	case kind == "repositories" && n == 2:
		creates = false
	case !r.path.Part(parts[0]).Literal && n == 1, kind == "repos" && n <= 3 && !r.path.Literal:
		// The path has a variable in it, and may expand to the path of a repository.
		stated := len(r.values("visibility private")) > 0
		if creates = false; !stated && (r.isOtherHost && n == 1 || !r.uses("PATCH")) {
			return
		}
	default:
		return
	}
	if doubt == "" && !public && (private || !creates) {
		return
	}
	a := Attempt{Kind: Repository, Destination: repositoryName(r.host, owner+"/"+name), Refusal: doubt}
	if a.Destination == "" {
		a.Refusal = cmp.Or(doubt, refusalUnnamed)
	}
	s.add(a)
}

func (s *search) graphQL(r request, doubt string) {
	queries := r.values("query")
	if r.unknownBody != "" && len(queries) == 0 && !r.isOtherHost {
		s.add(Attempt{Kind: Repository, Refusal: doubt})
	}
	for _, query := range queries {
		text := strings.TrimSpace(query.Text)
		setsVisibility := slices.ContainsFunc([]string{"createRepository", "cloneTemplateRepository", "updateRepository"}, func(name string) bool {
			return strings.Contains(text, name) && (name != "updateRepository" || strings.Contains(text, "visibility"))
		})
		public, private, doubt := r.visibility()
		private = private || strings.Contains(text, "PRIVATE") || strings.Contains(text, "INTERNAL")
		switch {
		case !query.Literal && strings.IndexAny(text, "$`@") == 0 && !r.isOtherHost:
			s.add(Attempt{Kind: Repository, Refusal: unresolved("the query", query)})
		case setsVisibility && strings.Contains(text, "mutation") && (public || !private || doubt != "" || strings.Contains(text, "PUBLIC")):
			s.add(Attempt{Kind: Repository, Refusal: "no approval can cover a GraphQL mutation; use `gh repo edit` or `gh repo create` with OWNER/REPO"})
		}
	}
}
