package mirror

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
)

// maxValues limits the length of one key's list.
const maxValues = 10_000

var configFormat = strict.Format{
	Version: "1", Section: "repositories", Structs: []any{configShape{}},
	Empty:    "the file is empty; list the work under `repositories:`",
	WantList: "want `repositories:` with a list under it, each item starting with `- source:`",
}

// configShape is the structure that the YAML decoder checks a config file against.
// Values stay nodes, which keeps their spelling: 3.10 must not become 3.1.
type configShape struct {
	Version      yaml.Node              `yaml:"version"`
	Defaults     map[string]yaml.Node   `yaml:"defaults"`
	Repositories []map[string]yaml.Node `yaml:"repositories"`
}

// Entry is one item under `repositories:` in a config file.
type Entry struct {
	Line          int
	own, defaults []member
}

// ParseConfig returns the entries of a config file. Their keys and values are
// checked later, by [Entry.Settings]. Every error is a *strict.Error.
func ParseConfig(data []byte) ([]Entry, error) {
	var shape configShape
	root, err := configFormat.Decode(data, &shape)
	if err != nil {
		return nil, err
	}
	// Decoding into maps loses the line numbers of the keys, so the entries are built from the
	// YAML nodes.
	var nodes struct{ Defaults, Repositories yaml.Node }
	_ = root.Decode(&nodes) // the same document has just been decoded without an error
	list := strict.Follow(&nodes.Repositories)
	if len(shape.Repositories) == 0 {
		return nil, strict.ErrorAt(max(list.Line, root.Line), "%s", configFormat.WantList)
	}
	defaults := members(&nodes.Defaults)
	var entries []Entry
	for _, item := range list.Content {
		entries = append(entries, Entry{item.Line, members(item), defaults})
	}
	return entries, nil
}

// member is one key of a YAML mapping, with its value.
type member struct {
	key   string
	line  int // of the key
	value *yaml.Node
}

// members returns the keys and values of a valid YAML mapping in the order of the file, with
// merged keys (<<) first. The order matters, because the order of an image's variables affects
// its digest.
func members(mapping *yaml.Node) (all []member) {
	seen := map[string]bool{}
	for queue := []*yaml.Node{mapping}; len(queue) > 0; queue = queue[1:] {
		var own []member
		for pair := range slices.Chunk(strict.Follow(queue[0]).Content, 2) {
			key, value := strict.Follow(pair[0]).Value, strict.Follow(pair[1])
			switch isMerge := pair[0].Tag == "!!merge"; {
			case isMerge && value.Kind == yaml.SequenceNode:
				queue = append(queue, value.Content...)
			case isMerge:
				queue = append(queue, value)
			case !seen[key]:
				own, seen[key] = append(own, member{key, pair[0].Line, value}), true
			}
		}
		all = append(own, all...)
	}
	return all
}

// settings returns one Setting for each value of the key. A key has one value, a
// list of them, or a mapping, which stands for a list of KEY=VALUE.
func (m member) settings() (settings []Setting, err error) {
	items := []member{{value: m.value}}
	switch m.value.Kind {
	case yaml.SequenceNode:
		items = nil
		for _, item := range m.value.Content {
			items = append(items, member{value: strict.Follow(item)})
		}
	case yaml.MappingNode:
		if err := m.value.Decode(new(map[string]yaml.Node)); err != nil {
			return nil, strict.ErrorAt(m.value.Line, "%s: want `KEY: VALUE` lines, each key once", m.key)
		}
		items = members(m.value)
	}
	if len(items) > maxValues {
		return nil, strict.ErrorAt(m.line, "%s has %d values, over the limit of %d", m.key, len(items), maxValues)
	}
	for _, item := range items {
		node := item.value
		setting := Setting{Key: m.key, Line: node.Line, value: strings.TrimSpace(node.Value)}
		switch {
		case node.Kind != yaml.ScalarNode:
			return nil, strict.ErrorAt(node.Line, "%s takes words; put a value that starts with [ or { in quotes", m.key)
		case !strings.HasPrefix(node.ShortTag(), "!!"): // YAML takes the != of `semver: !=1.2` for a tag
			return nil, strict.ErrorAt(node.Line, "%s: put a value that starts with ! in quotes", m.key)
		case m.value.Kind == yaml.MappingNode:
			if err := item.checkPair(m.value.Style&yaml.FlowStyle != 0); err != nil {
				return nil, strict.ErrorAt(item.line, "%s: %w", m.key, err)
			}
			setting.value = item.key + "=" + node.Value
		case setting.value == "":
			return nil, strict.ErrorAt(node.Line, "%s has no value; give it one, or leave it out", m.key)
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

// checkPair refuses a `KEY: VALUE` that YAML reads differently from what its author
// meant. The errors quote nothing, because any part of the pair may be a secret.
func (m member) checkPair(inBraces bool) error {
	lacksValue := m.value.Value == "" && m.value.ShortTag() == "!!null"
	switch {
	case strings.Contains(m.key, "="):
		return errors.New("a key contains =; write `KEY: VALUE`, or give a list of KEY=VALUE")
	case lacksValue && m.value.Anchor != "":
		return errors.New("put a value that starts with & in quotes")
	case lacksValue && inBraces: // {NO_PROXY: a,b} has the keys NO_PROXY and b
		return errors.New(`a key has no value; put a space after each colon, quote a value that contains a comma, and write an empty one as ""`)
	}
	return nil
}
