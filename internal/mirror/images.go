package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
)

// ForImages returns a copy of the rule for each repository in a list of images,
// one a line. Each keeps its path, under the registry path or the oci:DIR that
// prefix names. A fault in the list is a *strict.Error.
func (r Rule) ForImages(list []byte, prefix string) ([]Rule, error) {
	if _, err := under(prefix, "any/path"); err != nil {
		return nil, fmt.Errorf("%q is no prefix for repositories; want REGISTRY[/PATH] or oci:DIR", prefix)
	}
	type listed struct {
		line int
		ref  store.Ref
	}
	var rules []Rule
	ruleOf := map[string]int{}         // by source repository
	sourceOf := map[store.Ref]listed{} // by destination and tag
	for i, line := range strings.Split(text.Decode(list), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		from, to, err := parseImage(line, prefix)
		if err != nil {
			return nil, strict.ErrorAt(i+1, "%w", err)
		}
		if other, taken := sourceOf[to]; taken && other.ref != from {
			return nil, strict.ErrorAt(i+1, "%s and %s, of line %d, would both go to %s; keep one, or give each a run and a prefix",
				from, other.ref, other.line, to)
		}
		sourceOf[to] = listed{i + 1, from}

		if _, known := ruleOf[from.Location]; !known {
			r.Source = store.Ref{Kind: from.Kind, Location: from.Location}
			r.Destination = store.Ref{Kind: to.Kind, Location: to.Location}
			r.Images = map[string]v1.Hash{}
			ruleOf[from.Location], rules = len(rules), append(rules, r)
		}
		rules[ruleOf[from.Location]].Images[to.Name] = from.Digest
	}
	if len(rules) == 0 {
		return nil, strict.ErrorAt(1, "the list names no image")
	}
	return rules, nil
}

// parseImage returns an image, and the repository and tag that it has under prefix.
func parseImage(line, prefix string) (from, to store.Ref, err error) {
	if len(strings.Fields(line)) > 1 {
		return from, to, fmt.Errorf("%q is more than one word; want one image a line", line)
	} else if from, err = store.ParseRef(line); err != nil {
		return from, to, err
	} else if from.Kind != store.Registry {
		return from, to, errors.New("a list names images in registries; mirror a layout or an archive by itself")
	}
	_, repository, _ := strings.Cut(from.Location, "/")
	if to, err = under(prefix, repository); err != nil {
		return from, to, err
	}
	if from.Digest == (v1.Hash{}) {
		from.Name = cmp.Or(from.Name, "latest")
	}
	to.Name = cmp.Or(from.Name, digestTag(from.Digest))
	return from, to, nil
}

func under(prefix, repository string) (store.Ref, error) {
	ref, err := store.ParseRef(strings.TrimRight(prefix, "/") + "/" + repository)
	if err != nil {
		return ref, err
	} else if ref.Kind != store.Registry {
		ref.Kind, ref.Location = cmp.Or(ref.Kind, store.Layout), path.Clean(ref.Location)
	}
	return ref, CheckDestination(ref)
}

// digestTag stands for the tag of an image that is listed by its digest alone.
// It is not sha256-HEX, which is where that image's signatures go.
func digestTag(digest v1.Hash) string { return "digest-" + digest.Hex }
