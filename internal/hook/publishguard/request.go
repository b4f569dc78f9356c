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
	methods   []shell.Word
	host      shell.Word
	path      shell.Word
	elsewhere bool // the host may well not be GitHub
	sends     bool // there is a body
	fields    []shell.Flag
	unread    string // a part of the body that the guard cannot read
}

func (r *request) add(name, value shell.Word) {
	if !name.Literal {
		r.unread = name.Text
	}
	r.fields = append(slices.Clip(r.fields), shell.Flag{Name: name.Text, Value: value})
}

// addField reads NAME=VALUE. With files, @FILE and <FILE are not the value.
func (r *request) addField(field shell.Word, files bool) {
	r.sends = true
	name, text, ok := strings.Cut(field.Text, "=")
	if !ok && field.Text != "" {
		r.unread = field.Text
		return
	}
	value := field.Part(unescape(text))
	if files && strings.IndexAny(text, "@<") == 0 {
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

// unescape decodes %XX. Package net/url would add to the start of every call.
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

func (r request) uses(methods string) bool {
	if len(r.methods) == 0 {
		return (r.sends || r.unread != "") && shell.OneOf("POST", methods)
	}
	return slices.ContainsFunc(r.methods, func(m shell.Word) bool { return !m.IsFixed() || shell.OneOf(strings.ToUpper(m.Text), methods) })
}

// visibility reads the two fields that set it. doubt is a refusal.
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

func (s *search) request(r request) {
	if !r.uses("POST PATCH PUT") {
		return
	}
	public, private, doubt := r.visibility()
	if r.unread != "" {
		doubt = cmp.Or(doubt, fmt.Sprintf("the guard cannot read the body %.80q; put its fields in the command", r.unread))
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
			owner = "" // it would be public under another name
		}
		name = parts[2]
	case kind == "repositories" && n == 2:
		creates = false
	case !r.path.Part(parts[0]).Literal && n == 1, kind == "repos" && n <= 3 && !r.path.Literal:
		// A variable may complete the path of a repository.
		stated := len(r.values("visibility private")) > 0
		if creates = false; !stated && (r.elsewhere && n == 1 || !r.uses("PATCH")) {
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
		a.Refusal = cmp.Or(doubt, unnamed)
	}
	s.add(a)
}

func (s *search) graphQL(r request, doubt string) {
	queries := r.values("query")
	if r.unread != "" && len(queries) == 0 && !r.elsewhere {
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
		case !query.Literal && strings.IndexAny(text, "$`@") == 0 && !r.elsewhere:
			s.add(Attempt{Kind: Repository, Refusal: unresolved("the query", query)})
		case setsVisibility && strings.Contains(text, "mutation") && (public || !private || doubt != "" || strings.Contains(text, "PUBLIC")):
			s.add(Attempt{Kind: Repository, Refusal: "no approval can cover a GraphQL mutation; use `gh repo edit` or `gh repo create` with OWNER/REPO"})
		}
	}
}
