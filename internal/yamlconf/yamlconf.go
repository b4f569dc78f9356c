// Package yamlconf reads YAML settings as people write them: with a byte order
// mark or CRLF, in any letter case, with anchors, and with a key given twice.
package yamlconf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

const maxFileMiB = 4

// maxMergeDepth limits how deeply merge keys (<<) are followed, so that a circular merge ends.
const maxMergeDepth = 8

// A Value is a part of a document. The zero Value is an absent one.
type Value struct{ node *yaml.Node }

// Load reads a file. A missing or empty file is an absent Value.
func Load(path string) (Value, error) { return load(path, Parse) }

func load(path string, parse func([]byte) (Value, error)) (Value, error) {
	data, err := text.ReadFile(path, maxFileMiB)
	if errors.Is(err, fs.ErrNotExist) {
		return Value{}, nil
	} else if err != nil {
		return Value{}, err
	}
	v, err := parse(data)
	if err != nil {
		return Value{}, fmt.Errorf("%s: %w", path, err)
	}
	return v, nil
}

// Parse reads a document whose top level is a mapping.
func Parse(data []byte) (Value, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal(data, &doc); err != nil || len(doc.Content) == 0 {
		return Value{}, err
	}
	v := wrap(doc.Content[0])
	if v.Exists() && !v.IsMap() {
		return Value{}, errors.New("the top level must be `key: value` lines")
	}
	return v, nil
}

// Scalar wraps text that does not come from a YAML file, such as an environment variable, in a
// Value. Blank text gives an absent Value.
func Scalar(text string) Value {
	if strings.TrimSpace(text) == "" {
		return Value{}
	}
	return Value{&yaml.Node{Kind: yaml.ScalarNode, Value: text}}
}

func wrap(n *yaml.Node) Value { return Value{Resolve(n)} }

// Resolve follows an alias, and returns nil for a null.
func Resolve(n *yaml.Node) *yaml.Node {
	if n == nil || cmp.Or(n.Alias, n).Tag == "!!null" {
		return nil
	}
	return cmp.Or(n.Alias, n)
}

// Node returns the value as it was parsed, or nil.
func (v Value) Node() *yaml.Node { return v.node }

// Exists reports whether the value is there and not null.
func (v Value) Exists() bool { return v.node != nil }

// IsMap reports whether the value is a mapping.
func (v Value) IsMap() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// IsScalar reports whether the value is a single word, number or string.
func (v Value) IsScalar() bool { return v.node != nil && v.node.Kind == yaml.ScalarNode }

// Get follows a path of keys. The exact spelling wins over another letter
// case, and the last of two equal keys wins, as it does in PyYAML.
func (v Value) Get(path ...string) Value {
	for _, key := range path {
		var found Value
		exact := false
		v.each(0, func(name string, value Value) {
			if name == key || !exact && strings.EqualFold(name, key) {
				found, exact = value, name == key
			}
		})
		v = found
	}
	return v
}

// Keys lists a mapping's keys once each, in order.
func (v Value) Keys() []string {
	var keys []string
	seen := map[string]bool{}
	v.each(0, func(name string, _ Value) {
		if !seen[name] {
			keys, seen[name] = append(keys, name), true
		}
	})
	return keys
}

// each visits a mapping's entries, the merged ones first.
func (v Value) each(depth int, visit func(string, Value)) {
	if !v.IsMap() || depth > maxMergeDepth {
		return
	}
	pairs := v.node.Content
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i].Tag == "!!merge" {
			merged := wrap(pairs[i+1]).Items()
			for j := len(merged) - 1; j >= 0; j-- {
				merged[j].each(depth+1, visit)
			}
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i].Tag != "!!merge" {
			visit(pairs[i].Value, wrap(pairs[i+1]))
		}
	}
}

// Items returns a list's items. Any other value is a list of one.
func (v Value) Items() []Value {
	if v.node == nil {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []Value{v}
	}
	items := make([]Value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = wrap(n)
	}
	return items
}

// String returns a scalar's trimmed text, and "" for anything else.
func (v Value) String() string {
	if !v.IsScalar() {
		return ""
	}
	return strings.TrimSpace(v.node.Value)
}

// Strings returns the scalars among Items, without the blank ones.
func (v Value) Strings() []string {
	var list []string
	for _, item := range v.Items() {
		if s := item.String(); s != "" {
			list = append(list, s)
		}
	}
	return list
}
