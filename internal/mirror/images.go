package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
)

// maxLineLength is about twice the length of the longest image reference.
const maxLineLength = 1024

// tagShape matches words that look like tags. If a user pastes the output of `docker images`
// into a list, its second column must not be mistaken for a repository's new name.
var tagShape = text.Pattern(`^(latest$|v?\d)`)

// ForImages returns a copy of the rule for each repository in a list of images.
//
// Each line names an image and, optionally, the repository that it gets under the prefix.
// Without that, the image keeps its own path. The prefix is a registry path or oci:DIR. An
// error in the list is returned as a *strict.Error.
func (r Rule) ForImages(list []byte, prefix string) ([]Rule, error) {
	if _, err := under(prefix, "any/path"); err != nil {
		return nil, errors.New("the destination is not a prefix for repositories; want REGISTRY[/PATH] or oci:DIR, without a tag")
	}
	type listed struct {
		line int
		ref  store.Ref
	}
	var rules []Rule
	ruleOf := map[[2]string]int{}      // by the repositories of the source and the destination
	sourceOf := map[store.Ref]listed{} // by destination and tag
	number := 0
	for line := range strings.Lines(text.Decode(list)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		from, to, err := parseImage(line, prefix)
		if err != nil {
			return nil, strict.ErrorAt(number, "%w", err)
		}
		if other, taken := sourceOf[to]; taken && other.ref != from {
			return nil, strict.ErrorAt(number, "%s and %s, of line %d, would both go to %s; keep one, or add another repository name to its line",
				from, other.ref, other.line, to)
		}
		sourceOf[to] = listed{number, from}

		route := [2]string{from.Location, to.Location}
		if _, known := ruleOf[route]; !known {
			r.Source = store.Ref{Kind: from.Kind, Location: from.Location}
			r.Destination = store.Ref{Kind: to.Kind, Location: to.Location}
			r.Images = map[string]v1.Hash{}
			ruleOf[route], rules = len(rules), append(rules, r)
		}
		rules[ruleOf[route]].Images[to.Name] = from.Digest
	}
	if len(rules) == 0 {
		return nil, strict.ErrorAt(1, "the list names no image")
	}
	return rules, nil
}

// parseImage returns the image on a line, and the repository and tag that it gets under the prefix.
func parseImage(line, prefix string) (from, to store.Ref, err error) {
	if len(line) > maxLineLength {
		return from, to, fmt.Errorf("the line is longer than the limit of %d bytes", maxLineLength)
	}
	words := strings.Fields(line)
	if len(words) > 2 {
		return from, to, fmt.Errorf("the line has %d words; want an image and, optionally, the name of its repository in the destination", len(words))
	} else if from, err = store.ParseRef(words[0]); err != nil {
		return from, to, err
	} else if from.Kind != store.Registry {
		return from, to, errors.New("a list names images in registries; mirror a layout or an archive by itself")
	}
	_, repository, _ := strings.Cut(from.Location, "/")
	if len(words) == 2 {
		repository = words[1]
		if from.Name == "" && from.Digest == (v1.Hash{}) && tagShape().MatchString(repository) {
			return from, to, fmt.Errorf("the second word, %q, looks like a tag; join it to the image with a colon, "+
				"or give the image a tag if it is meant as the repository's name", repository)
		} else if !oci.ValidRepository(repository) {
			return from, to, fmt.Errorf("the second word, %q, is not a repository's name, such as team-app; "+
				"write it in lower case, without a tag", repository)
		}
	}
	if to, err = under(prefix, repository); err != nil {
		return from, to, err
	}
	if from.Digest == (v1.Hash{}) {
		from.Name = cmp.Or(from.Name, "latest")
	}
	to.Name = cmp.Or(from.Name, digestTag(from.Digest))
	return from, to, nil
}

// under returns the repository or layout that has the given path below a prefix.
func under(prefix, repository string) (store.Ref, error) {
	ref, err := store.ParseRef(strings.TrimRight(prefix, "/") + "/" + repository)
	if err != nil {
		return ref, err
	} else if ref.Kind != store.Registry {
		ref.Kind, ref.Location = cmp.Or(ref.Kind, store.Layout), path.Clean(ref.Location)
	}
	return ref, CheckDestination(ref)
}

// digestTag returns the tag to use for an image that is listed only by its digest. It avoids
// the form sha256-HEX, which is the tag of that image's signatures.
func digestTag(digest v1.Hash) string { return "digest-" + digest.Hex }
