package confedit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
)

// ReadFile returns nil for a file that is not there.
func ReadFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return data, err
}

// ParseJSON reads an object, which may hold comments and trailing commas.
// Offsets in the result are those of text. Blank text gives no value.
func ParseJSON(text string) (gjson.Result, error) {
	plain := pretty.Spec([]byte(text))
	if strings.TrimSpace(text) == "" {
		return gjson.Result{}, nil
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(plain, &object); err != nil || object == nil {
		if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
			return gjson.Result{}, fmt.Errorf("line %d: %w", 1+bytes.Count(plain[:syntax.Offset], []byte("\n")), err)
		}
		return gjson.Result{}, errors.New("the top level must be a JSON object")
	}
	return gjson.ParseBytes(bytes.TrimRight(plain, " \t\r\n")), nil
}

// AppendJSON adds item to the array at path, and any missing parents.
func AppendJSON(text string, path []string, item any) (string, error) {
	if strings.TrimSpace(text) == "" {
		text = "{}\n"
	}
	parent, err := ParseJSON(text)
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
			return "", fmt.Errorf("%s has the wrong type; mend or remove it", strings.Join(path[:i+1], "."))
		}
	}
	return insert(text, parent, "", item)
}

// DeleteJSON removes the value at a path of keys and indexes, and the parents
// that this leaves empty. Comments stay.
func DeleteJSON(text string, path []string) (string, error) {
	parent, err := ParseJSON(text)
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
	plain := pretty.Spec([]byte(piece)) // comments become spaces
	for i := 0; i < len(piece); i++ {
		if piece[i] != '/' || plain[i] == '/' {
			continue
		}
		comment, _, _ := strings.Cut(piece[i:], "\n")
		if body, _, closed := strings.Cut(piece[i+2:], "*/"); closed && piece[i+1] == '*' {
			comment = "/*" + body + "*/"
		}
		kept.WriteString(" " + comment + "\n" + indent)
		i += len(comment) - 1
	}
	return kept.String()
}

// A member is a value in an object or array. It starts at its key, if any.
type member struct {
	key   string
	start int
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

func indexOf(all []member, key string) int {
	for i, m := range slices.Backward(all) {
		if m.key == key {
			return i
		}
	}
	return -1
}

// insert adds a last member to parent, indented as the file is.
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
