package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
)

var configFormat = strict.Format{
	Version: "1", Section: "repositories", Structs: []any{config{}, Keys[yaml.Node]{}},
	Empty:    "the file is empty; list the work under `repositories:`",
	WantList: "want `repositories:` with a list under it, each item starting with `- source:`",
}

// ErrConfigStdin means that an entry names standard input.
var ErrConfigStdin = errors.New("a config cannot read from standard input; name the file")

// config is the file. Values stay nodes, to keep their lines and their
// spelling: 3.10 is not 3.1.
type config struct {
	Version      yaml.Node          `yaml:"version"`
	Defaults     Keys[yaml.Node]    `yaml:"defaults"`
	Repositories []*Keys[yaml.Node] `yaml:"repositories"`
}

// Keys has a V for each key of an entry.
type Keys[V any] struct {
	Source         V `yaml:"source"`
	Destination    V `yaml:"destination"`
	Images         V `yaml:"images"`
	Include        V `yaml:"include"`
	Exclude        V `yaml:"exclude"`
	Semver         V `yaml:"semver"`
	Latest         V `yaml:"latest"`
	CopyBase       V `yaml:"copy-base"`
	CopyTwins      V `yaml:"copy-twins"`
	CopySignatures V `yaml:"copy-signatures"`
	SameTag        V `yaml:"same-tag"`
	Check          V `yaml:"check"`
	Verify         V `yaml:"verify"`
	RTKVersion     V `yaml:"rtk-version"`
	CacheRef       V `yaml:"cache-ref"`
	Prune          V `yaml:"prune"`
	NoClobber      V `yaml:"no-clobber"`
	Platform       V `yaml:"platform"`
	Unsupported    V `yaml:"unsupported"`
	Format         V `yaml:"format"`
	NoScan         V `yaml:"no-scan"`
	Env            V `yaml:"env"`
	Label          V `yaml:"label"`
	BaseName       V `yaml:"base-name"`
	Hook           V `yaml:"hook"`
	HookFile       V `yaml:"hook-file"`
	Tools          V `yaml:"tools"`
	Copy           V `yaml:"copy"`
	SBOM           V `yaml:"sbom"`
}

// ReadConfig returns the rules of a config file, which have passed CheckRules. It
// lays each entry over a copy of settings, whose variables keys names, and has
// build make its rules. Every error is a *strict.Error.
func ReadConfig[S any](data []byte, shard Shard, settings S, keys func(*S) Keys[any], build func(*S) ([]Rule, error)) ([]Rule, error) {
	entries, err := parseConfig(data)
	if err != nil {
		return nil, err
	}
	var rules []Rule
	var lines []int
	for _, e := range entries {
		more, err := rulesOf(e, settings, keys, build)
		if err != nil {
			return nil, err
		}
		rules, lines = append(rules, more...), append(lines, slices.Repeat([]int{e.line}, len(more))...)
	}
	if i, err := CheckRules(rules, shard); err != nil {
		return nil, strict.ErrorAt(lines[i], "%w", err)
	}
	return rules, nil
}

func parseConfig(data []byte) (entries []entry, err error) {
	var c config
	root, err := configFormat.Decode(data, &c)
	if err != nil {
		return nil, err
	}
	var outline struct{ Repositories yaml.Node } // for the entries' lines, which a struct has lost
	_ = root.Decode(&outline)                    // c came from the same
	list := strict.Follow(&outline.Repositories)
	if len(c.Repositories) == 0 {
		return nil, strict.ErrorAt(max(list.Line, root.Line), "%s", configFormat.WantList)
	}
	for i, own := range c.Repositories {
		entries = append(entries, entry{list.Content[i].Line, own, &c.Defaults})
	}
	return entries, nil
}

// entry is one repository of a config file.
type entry struct {
	line          int
	own, defaults *Keys[yaml.Node] // own is nil for a blank entry
}

// Besides *string, *[]string, *bool, *int and a func(string) error, a key's variable may be:
type (
	// Commas is a list whose values may also be separated by commas.
	Commas struct{ List *[]string }
	// Optional is a string that may also be a switch: off is "", and on is On.
	Optional struct {
		Value *string
		On    string
	}
)

// word is one value, as it was typed.
type word struct {
	line int
	text string
}

func rulesOf[S any](e entry, settings S, keys func(*S) Keys[any], build func(*S) ([]Rule, error)) ([]Rule, error) {
	laid := settings
	if err := e.apply(keys(&laid), func() error { return nil }); err != nil {
		return nil, err
	}
	rules, err := build(&laid)
	switch {
	case err != nil: // again, a value at a time, to find the line that brings it on
		return nil, cmp.Or(e.apply(keys(&settings), func() error {
			if _, early := build(&settings); early != nil && early.Error() == err.Error() {
				return err
			}
			return nil
		}), strict.ErrorAt(e.line, "%w", err))
	case rules[0].Source.Location == "" || rules[0].Destination.Location == "":
		return nil, strict.ErrorAt(e.line, "an entry needs both a source and a destination, which may be the same")
	case rules[0].Source.Location == store.Stdio:
		return nil, strict.ErrorAt(e.line, "%w", ErrConfigStdin)
	}
	return rules, nil
}

// apply sets the variable of each key that the entry or the defaults have, and
// calls check after each value.
func (e entry) apply(variables Keys[any], check func() error) error {
	for field, variable := range reflect.ValueOf(variables).Fields() {
		var node yaml.Node
		for _, keys := range []*Keys[yaml.Node]{e.own, e.defaults} {
			if keys != nil && node.IsZero() {
				node = reflect.ValueOf(keys).Elem().FieldByIndex(field.Index).Interface().(yaml.Node)
			}
		}
		if node.IsZero() {
			continue
		} else if err := applyKey(field.Tag.Get("yaml"), &node, variable.Interface(), check); err != nil {
			return err
		}
	}
	return nil
}

func applyKey(key string, node *yaml.Node, variable any, check func() error) error {
	words, err := wordsOf(key, strict.Follow(node))
	if err != nil {
		return err
	}
	switch list := variable.(type) {
	case *[]string:
		*list = nil
	case Commas:
		*list.List = nil
	default:
		if len(words) != 1 {
			return strict.ErrorAt(node.Line, "%s takes one value", key)
		}
	}
	for _, w := range words {
		if err = set(variable, w.text); err == nil {
			err = check()
		}
		if err != nil {
			return strict.ErrorAt(w.line, "%s: %w", key, err)
		}
	}
	return nil
}

var switches = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// set reads booleans and numbers as YAML's authors write them.
func set(variable any, text string) (err error) {
	on, isSwitch := switches[strings.ToLower(text)]
	switch v := variable.(type) {
	case *string:
		*v = text
	case func(string) error:
		return v(text)
	case *[]string:
		*v = append(*v, text)
	case Commas:
		*v.List = append(*v.List, strings.Split(text, ",")...)
	case Optional:
		if *v.Value = text; on {
			*v.Value = v.On
		} else if isSwitch {
			*v.Value = ""
		}
	case *bool:
		if *v = on; !isSwitch {
			return fmt.Errorf("want true or false, not %q", text)
		}
	case *int:
		if *v, err = strconv.Atoi(text); err != nil {
			return fmt.Errorf("want a whole number, not %q", text)
		}
	default:
		return errors.New("it has no variable")
	}
	return nil
}

// wordsOf reads one value, a list, or a mapping, whose words are KEY=VALUE.
func wordsOf(key string, node *yaml.Node) (words []word, err error) {
	items := []member{{value: node}}
	switch node.Kind {
	case yaml.SequenceNode:
		items = nil
		for _, item := range node.Content {
			items = append(items, member{value: item})
		}
	case yaml.MappingNode:
		if err := node.Decode(new(map[string]yaml.Node)); err != nil {
			return nil, strict.ErrorAt(node.Line, "%s: want `KEY: VALUE` lines, each key once", key)
		}
		items = members(node)
	}
	for _, item := range items {
		switch n := strict.Follow(item.value); {
		case n.Kind != yaml.ScalarNode:
			return nil, strict.ErrorAt(n.Line, "%s takes words; put a value that starts with [ or { in quotes", key)
		case !strings.HasPrefix(n.ShortTag(), "!!"): // as in `semver: !=1.2`
			return nil, strict.ErrorAt(n.Line, "%s: put a value that starts with ! in quotes", key)
		case item.prefix != "":
			words = append(words, word{n.Line, item.prefix + n.Value})
		case strings.TrimSpace(n.Value) == "":
			return nil, strict.ErrorAt(n.Line, "%s has no value; give it one, or leave it out", key)
		default:
			words = append(words, word{n.Line, strings.TrimSpace(n.Value)})
		}
	}
	return words, nil
}

type member struct {
	prefix string // KEY=
	value  *yaml.Node
}

// members lists a valid mapping with merged keys first. A Go map would lose the
// order, and that of an image's variables is part of its digest.
func members(mapping *yaml.Node) (all []member) {
	for queue := []*yaml.Node{mapping}; len(queue) > 0; queue = queue[1:] {
		var own []member
		for pair := range slices.Chunk(strict.Follow(queue[0]).Content, 2) {
			switch m := (member{strict.Follow(pair[0]).Value + "=", strict.Follow(pair[1])}); {
			case pair[0].Tag == "!!merge" && m.value.Kind == yaml.SequenceNode:
				queue = append(queue, m.value.Content...)
			case pair[0].Tag == "!!merge":
				queue = append(queue, m.value)
			case !slices.ContainsFunc(all, func(other member) bool { return other.prefix == m.prefix }):
				own = append(own, m)
			}
		}
		all = append(own, all...)
	}
	return all
}
