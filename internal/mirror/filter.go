package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Filter selects tags. The zero Filter selects all of them.
type Filter struct {
	include, exclude []pattern
	versions         *semver.Constraints
	latest           int
}

// NewFilter checks a selection. An empty range and a latest of 0 are no limit.
func NewFilter(include, exclude []string, versions string, latest int) (f Filter, err error) {
	if f.include, err = compile(include); err != nil {
		return f, err
	}
	if f.exclude, err = compile(exclude); err != nil {
		return f, err
	}
	if versions != "" {
		if f.versions, err = semver.NewConstraint(versions); err != nil {
			return f, fmt.Errorf("%q is no semver range; write one such as \">=3.10 <4\" or \"~1.2\"", versions)
		}
	}
	if f.latest = latest; latest < 0 {
		return f, fmt.Errorf("latest takes a number of tags, not %d", latest)
	}
	return f, nil
}

// pattern is a glob, or a regular expression between slashes.
type pattern struct {
	text    string
	matches func(tag string) bool
}

func compile(texts []string) ([]pattern, error) {
	var patterns []pattern
	for _, text := range texts {
		matches, err := matcher(text)
		if err != nil {
			return nil, fmt.Errorf("bad pattern %q: %w", text, err)
		}
		patterns = append(patterns, pattern{text, matches})
	}
	return patterns, nil
}

// globShape leaves out the globs that no tag can match. Most are regular
// expressions, and would quietly select nothing.
var globShape = regexp.MustCompile(`^([\w*?]|\[[!^]?[\w.-]+\])([\w*?.-]|\[[!^]?[\w.-]+\])*$`)

func matcher(text string) (func(string) bool, error) {
	if len(text) > 2 && text[0] == '/' && text[len(text)-1] == '/' {
		re, err := regexp.Compile(text[1 : len(text)-1])
		if err != nil {
			return nil, err
		}
		return re.MatchString, nil
	}
	glob := strings.ReplaceAll(text, "[!", "[^")
	if _, err := path.Match(glob, ""); err != nil || !globShape.MatchString(text) {
		return nil, errors.New("write one glob, such as 3.*-slim, or a regular expression between slashes, such as /^v[0-9]+$/")
	}
	return func(tag string) bool {
		ok, _ := path.Match(glob, tag)
		return ok
	}, nil
}

// matches applies all but the limit on the number of tags.
func (f Filter) matches(tag string) bool {
	fits := func(p pattern) bool { return p.matches(tag) }
	if len(f.include) > 0 && !slices.ContainsFunc(f.include, fits) || slices.ContainsFunc(f.exclude, fits) {
		return false
	}
	if f.versions == nil {
		return true
	}
	v := f.version(tag)
	return v != nil && f.versions.Check(v)
}

var suffixWord = regexp.MustCompile(`^[A-Za-z]+`)

// version returns nil for a tag that is no version. To semver, 3.12-slim is a
// pre-release; to whoever includes *-slim, it is 3.12.
func (f Filter) version(tag string) *semver.Version {
	v, err := semver.NewVersion(tag)
	if err != nil {
		return nil
	}
	word := suffixWord.FindString(v.Prerelease())
	spellsOut := func(p pattern) bool { return strings.Contains(p.text, word) && p.matches(tag) }
	if word != "" && slices.ContainsFunc(f.include, spellsOut) {
		return semver.New(v.Major(), v.Minor(), v.Patch(), "", "")
	}
	return v
}

// newest keeps the latest tags. Versions rank above all other tags, which go by
// name: a tag's date would cost a download of its manifest.
func (f Filter) newest(tags []string) []string {
	if f.latest == 0 || len(tags) <= f.latest {
		return tags
	}
	versions := make(map[string]*semver.Version, len(tags))
	for _, tag := range tags {
		versions[tag] = f.version(tag)
	}
	ranked := slices.SortedFunc(slices.Values(tags), func(a, b string) int {
		switch va, vb := versions[a], versions[b]; {
		case va != nil && vb != nil:
			if order := va.Compare(vb); order != 0 {
				return order
			}
		case va != nil:
			return 1
		case vb != nil:
			return -1
		}
		return CompareTags(a, b)
	})
	return ranked[len(ranked)-f.latest:]
}

// CompareTags orders names as people do: build-9 comes before build-10.
func CompareTags(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		n, m := leadingDigits(x), leadingDigits(y)
		order := cmp.Compare(x[0], y[0])
		if n == 0 || m == 0 {
			n, m = 1, 1
		} else {
			p, q := strings.TrimLeft(x[:n], "0"), strings.TrimLeft(y[:m], "0")
			order = cmp.Or(cmp.Compare(len(p), len(q)), strings.Compare(p, q))
		}
		if x, y = x[n:], y[m:]; order != 0 || (x == "") != (y == "") {
			return cmp.Or(order, cmp.Compare(len(x), len(y)))
		}
	}
	return strings.Compare(a, b)
}

func leadingDigits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
