package mirror

import (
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

// NewFilter compiles the patterns and the semver range. An empty range selects
// every version, and a latest of 0 keeps any number of tags.
func NewFilter(include, exclude []string, versions string, latest int) (f Filter, err error) {
	if f.include, err = compile(include); err != nil {
		return f, err
	}
	if f.exclude, err = compile(exclude); err != nil {
		return f, err
	}
	if versions != "" {
		if f.versions, err = semver.NewConstraint(versions); err != nil {
			return f, fmt.Errorf("%.100q is not a semver range; write one such as \">=3.10 <4\" or \"~1.2\"", versions)
		}
	}
	if f.latest = latest; latest < 0 {
		return f, fmt.Errorf("--latest takes the number of tags to keep, which cannot be %d", latest)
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
			return nil, fmt.Errorf("bad pattern %.100q: %w", text, err)
		}
		patterns = append(patterns, pattern{text, matches})
	}
	return patterns, nil
}

// globShape describes the globs that can match a tag. Anything else is usually a
// regular expression without its slashes, which would silently select nothing.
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

// matches reports whether a tag passes the patterns and the range. It ignores the limit of --latest.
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

// version returns a tag as a semantic version, or nil if it is not one. Semver
// reads 3.12-slim as a pre-release, but a user who includes *-slim means 3.12.
func (f Filter) version(tag string) *semver.Version {
	v, err := semver.NewVersion(tag)
	if err != nil {
		return nil
	}
	if word := suffixWord.FindString(v.Prerelease()); word != "" && f.spellsOut(tag, strings.ToLower(word)) {
		return semver.New(v.Major(), v.Minor(), v.Patch(), "", "")
	}
	return v
}

// spellsOut reports whether the tag matches an --include pattern whose text contains the given
// word, as *-slim contains "slim". The word must be in lower case.
func (f Filter) spellsOut(tag, word string) bool {
	return slices.ContainsFunc(f.include, func(p pattern) bool {
		return strings.Contains(strings.ToLower(p.text), word) && p.matches(tag)
	})
}
