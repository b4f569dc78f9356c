package mirror

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

const (
	configVersion = "1"
	maxSettings   = 1000 // in one entry: ends merge keys that lead back to themselves
)

// Entry is one repository of a config file, with the defaults before its own settings.
type Entry struct {
	Line     int
	Settings []Setting
}

// Setting is a key and its values, as they were typed: 3.10 stays 3.10. A
// mapping's values are KEY=VALUE.
type Setting struct {
	Line   int
	Key    string
	Values []Value
}

// Value is one word of a Setting.
type Value struct {
	Line int
	Text string
}

// ConfigError is a fault at a line of a config file.
type ConfigError struct {
	Line int
	Err  error
}

func (e *ConfigError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *ConfigError) Unwrap() error { return e.Err }

func errorAt(line int, format string, args ...any) error {
	return &ConfigError{line, fmt.Errorf(format, args...)}
}

// ParseConfig reads a config file whose entries may have the given keys. Of
// equal keys from the defaults, a merge and the entry, it keeps the last.
func ParseConfig(data []byte, keys []string) ([]Entry, error) {
	root, err := parseYAML(text.Decode(data))
	if err != nil {
		return nil, err
	}
	top, err := members(root, []string{"version", "defaults", "repositories"})
	if err != nil {
		return nil, err
	}
	var defaults []member
	list := &yaml.Node{Line: root.Line}
	for _, m := range top {
		switch m.key.Value {
		case "version":
			if m.value.Value != configVersion {
				return nil, errorAt(m.key.Line, "this rtk-inject reads version %s, not %q", configVersion, m.value.Value)
			}
		case "defaults":
			if defaults, err = members(m.value, keys); err != nil {
				return nil, err
			}
		case "repositories":
			list = m.value
		}
	}
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, errorAt(list.Line, "want `repositories:` with a list under it, each item starting with `- source:`")
	}

	var entries []Entry
	for _, item := range list.Content {
		own, err := members(item, keys)
		if err != nil {
			return nil, err
		}
		entry := Entry{Line: item.Line}
		for _, m := range lastOfEach(slices.Concat(defaults, own)) {
			values, err := m.values()
			if err != nil {
				return nil, err
			}
			entry.Settings = append(entry.Settings, Setting{m.key.Line, m.key.Value, values})
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// unquoted finds a pattern or range that YAML takes for syntax of its own.
var unquoted = regexp.MustCompile(`^\s*(- +)?((include|exclude|semver): +)?(\[(.*, *)?)?(\*[^\w]|\*\w*[.*]|\*$|>[=\d]|> +\d|\[[^]]*\][^\s,\]])`)

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)'`)

func parseYAML(source string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	var root *yaml.Node
	for {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errorAt(1, "the file is empty; list the work under `repositories:`")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(source, err)
		case len(doc.Content) == 0 || isBlank(doc.Content[0]):
		case root != nil:
			return nil, errorAt(doc.Line, "a second document; put every entry under one `repositories:`")
		default:
			root = doc.Content[0]
		}
	}
}

// explainSyntax adds the line, which the parser leaves out of some errors.
func explainSyntax(source string, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	anchor := unknownAnchor.FindStringSubmatch(message)
	for i, line := range strings.Split(source, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if anchor != nil && strings.Contains(line, "*"+anchor[1]) && !strings.ContainsAny(line, `"'`) || anchor == nil && unquoted.MatchString(line) {
			return errorAt(i+1, "%s is not YAML; put a value that starts with *, > or [ in quotes", strings.TrimSpace(line))
		}
	}
	line := 1
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	return errorAt(line, "not YAML: %s", message)
}

type member struct{ key, value *yaml.Node }

func follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isBlank(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style == 0 }

// members returns a mapping's entries, merged ones included. With known set, it
// refuses any other key.
func members(n *yaml.Node, known []string) ([]member, error) {
	var all []member
	for queue, count := []*yaml.Node{n}, 0; len(queue) > 0; queue = queue[1:] {
		mapping := follow(queue[0])
		if mapping.Kind != yaml.MappingNode && !isBlank(mapping) {
			return nil, errorAt(queue[0].Line, "want `key: value` lines here, with the keys %s", strings.Join(known, ", "))
		}
		var own []member
		for pair := range slices.Chunk(mapping.Content, 2) {
			key, value := follow(pair[0]), follow(pair[1])
			switch count++; {
			case count > maxSettings:
				return nil, errorAt(n.Line, "over %d keys, or a merge that includes itself", maxSettings)
			case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				queue = append(queue, value.Content...)
			case key.Tag == "!!merge":
				queue = append(queue, value)
			case known != nil && !slices.Contains(known, key.Value):
				return nil, errorAt(key.Line, "unknown key %q; the keys here are %s", key.Value, strings.Join(known, ", "))
			case slices.ContainsFunc(own, func(m member) bool { return m.key.Value == key.Value }):
				return nil, errorAt(key.Line, "%s is given twice; give it once, with a list if it has several values", key.Value)
			default:
				own = append(own, member{key, value})
			}
		}
		all = append(own, all...)
	}
	return lastOfEach(all), nil
}

func lastOfEach(all []member) (kept []member) {
	for i, m := range all {
		if !slices.ContainsFunc(all[i+1:], func(later member) bool { return later.key.Value == m.key.Value }) {
			kept = append(kept, m)
		}
	}
	return kept
}

func (m member) values() (values []Value, err error) {
	items := []member{{value: m.value}}
	switch m.value.Kind {
	case yaml.MappingNode:
		if items, err = members(m.value, nil); err != nil {
			return nil, err
		}
	case yaml.SequenceNode:
		items = nil
		for _, item := range m.value.Content {
			items = append(items, member{value: follow(item)})
		}
	}
	for _, item := range items {
		n := item.value
		switch {
		case n.Kind != yaml.ScalarNode:
			return nil, errorAt(n.Line, "%s takes words; put a value that starts with [ or { in quotes", m.key.Value)
		case !strings.HasPrefix(n.ShortTag(), "!!"): // as in `semver: !=1.2`
			return nil, errorAt(n.Line, "%s: put a value that starts with ! in quotes", m.key.Value)
		case item.key != nil:
			values = append(values, Value{n.Line, item.key.Value + "=" + n.Value})
		case strings.TrimSpace(n.Value) == "":
			return nil, errorAt(n.Line, "%s has no value; give it one, or leave it out", m.key.Value)
		default:
			values = append(values, Value{n.Line, strings.TrimSpace(n.Value)})
		}
	}
	return values, nil
}
