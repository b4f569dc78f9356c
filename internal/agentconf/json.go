package agentconf

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
)

// A jsonEditor changes one value in a JSON file and leaves the rest of its text
// alone. An encoder would reflow the file and drop its comments.
type jsonEditor struct{}

// ParseJSON reads an object that may hold comments and trailing commas. As in
// JavaScript, a repeated key keeps its first position and its last value.
func ParseJSON(text string) (gjson.Result, error) {
	root, err := parseInPlace(text)
	return gjson.Parse(withoutRepeatedKeys(root, 0)), err
}

// withoutRepeatedKeys returns JSON text in which each key has only its last value.
// Agents use the last value of a repeated key, but gjson would find the first.
func withoutRepeatedKeys(value gjson.Result, depth int) string {
	const deepest = 16 // No setting is nested deeper, and the limit keeps a deeply nested file fast.
	if value.Type != gjson.JSON || depth > deepest {
		return value.Raw
	}
	var items []string
	position := map[string]int{}
	value.ForEach(func(key, item gjson.Result) bool {
		text := withoutRepeatedKeys(item, depth+1)
		if value.IsArray() {
			items = append(items, text)
		} else if i, isRepeated := position[key.Str]; isRepeated {
			items[i] = key.Raw + ":" + text
		} else {
			position[key.Str], items = len(items), append(items, key.Raw+":"+text)
		}
		return true
	})
	if value.IsArray() {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(items, ",") + "}"
}

// parseInPlace reads an object that may hold comments and trailing commas. Offsets in
// the result refer to text. Blank text gives a value that does not exist.
func parseInPlace(text string) (gjson.Result, error) {
	plain := pretty.Spec([]byte(text))
	if strings.TrimSpace(text) == "" {
		return gjson.Result{}, nil
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(plain, &object); err != nil || object == nil {
		if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
			return gjson.Result{}, fmt.Errorf("not valid JSON at line %d: %w", lineAt(text, int(syntax.Offset)), err)
		}
		return gjson.Result{}, errors.New("the top level must be a JSON object")
	}
	return gjson.ParseBytes(bytes.TrimRight(plain, " \t\r\n")), nil
}

// append adds item to the array at path, and creates any parents that are missing.
func (jsonEditor) append(text string, path []string, item any) (string, error) {
	if strings.TrimSpace(text) == "" {
		text = "{}\n"
	}
	parent, err := parseInPlace(text)
	if err != nil {
		return "", err
	}
	for i, key := range path {
		all := members(parent)
		at := indexOf(all, key)
		if at < 0 {
			item = []any{item}
			for _, inner := range slices.Backward(path[i+1:]) {
				item = map[string]any{inner: item}
			}
			return insert(text, parent, strconv.Quote(key)+": ", item)
		}
		parent = all[at].value
		if isLast := i == len(path)-1; isLast && !parent.IsArray() || !isLast && !parent.IsObject() {
			return "", fmt.Errorf("%s has the wrong type; correct or remove it", strings.Join(path[:i+1], "."))
		}
	}
	return insert(text, parent, "", item)
}

// replace puts a string in place of the value at path, which must exist.
func (jsonEditor) replace(text string, path []string, value string) (string, error) {
	old, err := parseInPlace(text)
	if err != nil {
		return "", err
	}
	for _, key := range path {
		all := members(old)
		old = all[indexOf(all, key)].value
	}
	return text[:old.Index] + quote(value) + text[old.Index+len(old.Raw):], nil
}

// delete removes the value at a path of keys and indexes, and any parents that this
// leaves empty. Comments stay.
func (jsonEditor) delete(text string, path []string) (string, error) {
	parent, err := parseInPlace(text)
	if err != nil {
		return "", err
	}
	from, to := parent.Index+1, parent.Index+len(parent.Raw)-1
	for _, key := range path {
		all := members(parent)
		switch at := indexOf(all, key); {
		case at < 0:
			return text, nil
		case at > 0:
			from, to = all[at-1].end(), all[at].end()
		case len(all) > 1:
			from, to = all[0].start, all[1].start
		}
		parent = all[indexOf(all, key)].value
	}
	return text[:from] + commentsIn(text[from:to], indentAt(text, to)) + text[to:], nil
}

// commentsIn returns the comments of a piece of JSON, each on a line of its own.
func commentsIn(piece, indent string) string {
	var kept strings.Builder
	plain := pretty.Spec([]byte(piece)) // Comments become spaces.
	for i := 0; i < len(piece); i++ {
		if piece[i] != '/' || plain[i] == '/' {
			continue
		}
		comment := commentAt(piece, i)
		kept.WriteString(" " + comment + "\n" + indent)
		i += len(comment) - 1
	}
	return kept.String()
}

// checkKeys returns an error if the top-level key, or any key in the value under it,
// is given twice. Most agents read only the last, so one of the two has no effect.
func checkKeys(text, key string) error {
	root, err := parseInPlace(text)
	if err != nil {
		return err
	}
	pending := [][]member{slices.DeleteFunc(members(root), func(m member) bool { return m.key != key })}
	const deepest = 6 // The keys of a single hook are six levels down, and nothing deeper matters.
	for range deepest {
		var next [][]member
		for _, siblings := range pending {
			starts := map[string]int{}
			for _, m := range siblings {
				if first, isRepeated := starts[m.key]; isRepeated {
					return fmt.Errorf("line %d repeats the key %q of line %d; merge the two into one", lineAt(text, m.start), m.key, lineAt(text, first))
				}
				starts[m.key] = m.start
				if m.value.Type == gjson.JSON {
					next = append(next, members(m.value))
				}
			}
		}
		pending = next
	}
	return nil
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// quote spells s as a string that is valid in both JSON and TOML.
func quote(s string) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	return strings.TrimSpace(encoded.String())
}

// A member is one value in an object or an array.
type member struct {
	key   string // the key in an object, or the index in an array
	start int    // the offset at which the key starts, or the value if there is no key
	value gjson.Result
}

func (m member) end() int { return m.value.Index + len(m.value.Raw) }

func members(parent gjson.Result) []member {
	var all []member
	parent.ForEach(func(key, value gjson.Result) bool {
		m := member{key.String(), value.Index, value}
		if parent.IsObject() {
			m.start = key.Index
		}
		all = append(all, m)
		return true
	})
	return all
}

// indexOf returns the index of the last member with the key, or -1.
func indexOf(all []member, key string) int {
	for i, m := range slices.Backward(all) {
		if m.key == key {
			return i
		}
	}
	return -1
}

// insert adds a member at the end of parent, with the indentation that the file uses.
func insert(text string, parent gjson.Result, label string, value any) (string, error) {
	_, secondLine, _ := strings.Cut(text, "\n")
	unit := cmp.Or(indentAt(secondLine, 0), "  ")
	outer := indentAt(text, parent.Index)

	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(outer+unit, unit)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	added := "\n" + outer + unit + label + strings.TrimSpace(encoded.String())

	if all := members(parent); len(all) > 0 {
		end := all[len(all)-1].end()
		return text[:end] + "," + added + text[end:], nil
	}
	rest := text[parent.Index+1:]
	if !strings.Contains(parent.Raw, "\n") {
		added += "\n" + outer
	}
	return text[:parent.Index+1] + added + rest, nil
}

// indentAt returns the indentation of the line that holds an offset.
func indentAt(text string, offset int) string {
	line := text[strings.LastIndex(text[:offset], "\n")+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}
