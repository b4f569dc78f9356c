// Package confedit changes one value in a YAML file and leaves the rest of its
// text alone. An encoder would reflow the file and drop its blank lines.
// The text must have no byte order mark.
package confedit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

// A Change takes a YAML value and returns its replacement. It is given nil if the value
// does not exist, and returns nil to remove it.
type Change func(old *yaml.Node) (*yaml.Node, error)

// YAML applies change to the value at path. It adds missing parents, and
// removes those that the change leaves empty.
func YAML(text string, path []string, change Change) (string, error) {
	root, err := parseYAML(text)
	if err != nil {
		return "", err
	}
	want, err := apply(root, path, change)
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(path, "."), err)
	}
	if equal(root, want) {
		return text, nil
	}
	doc := splitLines(text)
	switch {
	case root == nil:
		doc = append(doc, render(want, 0)...)
	case isBlock(root, yaml.MappingNode):
		doc = doc.spliceMapping(root, want, path)
	default:
		doc = append(doc[:root.Line-1], render(want, 0)...)
	}
	edited := strings.Join(doc, "")
	if got, err := parseYAML(edited); err != nil || !equal(got, want) {
		return "", fmt.Errorf("%s cannot be edited without changing something else, such as an anchor; edit it by hand", strings.Join(path, "."))
	}
	return edited, nil
}

// Set returns the change that replaces a value with a list of words on one line.
func Set(words []string) Change {
	return func(*yaml.Node) (*yaml.Node, error) {
		list := new(yaml.Node)
		err := list.Encode(words)
		list.Style = yaml.FlowStyle
		return list, err
	}
}

// Delete is the change that removes a value.
func Delete(*yaml.Node) (*yaml.Node, error) { return nil, nil }

// Items returns a Change that edits a list. It removes every entry for which the function
// ours returns true, and adds the given item unless that is nil. If the list already has
// that item, it stays in its place.
func Items(ours func(*yaml.Node) bool, item any) Change {
	return func(old *yaml.Node) (*yaml.Node, error) {
		list := yaml.Node{Kind: yaml.SequenceNode}
		if old != nil {
			list = *old
		}
		if list.Kind != yaml.SequenceNode {
			if item == nil {
				return old, nil
			}
			return nil, errors.New("must be a list; make it one")
		}
		var wanted *yaml.Node
		if item != nil {
			wanted = new(yaml.Node)
			if err := wanted.Encode(item); err != nil {
				return nil, err
			}
		}
		list.Content = slices.DeleteFunc(slices.Clone(list.Content), func(n *yaml.Node) bool {
			if wanted != nil && equal(n, wanted) {
				wanted = nil
				return false
			}
			return ours(n)
		})
		if wanted != nil {
			list.Content = append(list.Content, wanted)
		}
		return prune(old, &list), nil
	}
}

func parseYAML(text string) (*yaml.Node, error) {
	root, err := yamlconf.Parse([]byte(text))
	return root.Node(), err
}

// apply returns a copy of n with the change made at path. The copy shares every
// unchanged node with n.
func apply(n *yaml.Node, path []string, change Change) (*yaml.Node, error) {
	old := yamlconf.Resolve(n)
	if len(path) == 0 {
		return change(old)
	}
	mapping := yaml.Node{Kind: yaml.MappingNode}
	if old != nil {
		mapping = *old
	}
	i := -1
	var value *yaml.Node
	if mapping.Kind == yaml.MappingNode {
		if i = find(&mapping, path[0]); i >= 0 {
			value = mapping.Content[i+1]
		}
	}
	changed, err := apply(value, path[1:], change)
	if err != nil || equal(value, changed) {
		return n, err
	}
	mapping.Content = slices.Clone(mapping.Content)
	switch {
	case mapping.Kind != yaml.MappingNode:
		return nil, fmt.Errorf("line %d must hold `key: value` lines; correct it", mapping.Line)
	case i < 0 && find(&mapping, "<<") >= 0:
		return nil, fmt.Errorf("a new key could hide one merged at line %d; edit it by hand", mapping.Line)
	case i < 0:
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: path[0]}, changed)
	case changed == nil:
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
	default:
		mapping.Content[i+1] = changed
	}
	return prune(old, &mapping), nil
}

// prune returns the edited list or mapping, or nil if the edit has left it empty, so that
// it is removed. One that was already empty in the file is kept.
func prune(old, changed *yaml.Node) *yaml.Node {
	if len(changed.Content) == 0 && (old == nil || len(old.Content) > 0) {
		return nil
	}
	return changed
}

// find returns the index of a key in a mapping, or -1. Of two equal keys, Hermes uses the last.
func find(mapping *yaml.Node, key string) int {
	if mapping == nil {
		return -1
	}
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func equal(a, b *yaml.Node) bool { return equalWithin(a, b, 0) }

// equalWithin reports whether two YAML values are equal. It stops comparing at the third
// nested alias, because an alias may refer to a value that contains it.
func equalWithin(a, b *yaml.Node, aliases int) bool {
	if a != nil && a.Kind == yaml.AliasNode {
		aliases++
	}
	if a, b = yamlconf.Resolve(a), yamlconf.Resolve(b); a == nil || b == nil || a == b {
		return a == b
	}
	return aliases > 2 || a.Kind == b.Kind && a.Value == b.Value &&
		slices.EqualFunc(a.Content, b.Content, func(a, b *yaml.Node) bool { return equalWithin(a, b, aliases) })
}
