package agentconf

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tidwall/gjson"
)

var errInlineTOML = errors.New("its hooks are written as inline tables, which rtk-hook does not edit")

// A tomlEditor changes the hooks in Codex's config.toml, and leaves every other line alone.
type tomlEditor struct{}

// ParseTOML converts a document to JSON, so that all settings are queried alike.
func ParseTOML(text string) (gjson.Result, error) {
	settings := map[string]any{}
	err := toml.Unmarshal([]byte(text), &settings)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	converted, encodeErr := json.Marshal(settings)
	return gjson.ParseBytes(converted), cmp.Or(err, encodeErr)
}

// append adds a group of hooks at the end of the file, as an array of tables.
func (tomlEditor) append(text string, path []string, item any) (string, error) {
	if text != "" {
		text = strings.TrimSuffix(text, "\n") + "\n\n"
	}
	group, table := item.(hookGroup), strings.Join(path, ".")
	text += fmt.Sprintf("[[%s]]\nmatcher = %s\n", table, quote(group.Matcher))
	for _, hook := range group.Hooks {
		text += fmt.Sprintf("[[%s.hooks]]\ntype = %s\ncommand = %s\ntimeout = %d\n", table, quote(hook.Type), quote(hook.Command), hook.Timeout)
	}
	if _, err := ParseTOML(text); err != nil {
		return "", errInlineTOML // TOML does not let a table extend an inline value.
	}
	return text, nil
}

func (tomlEditor) replace(text string, path []string, value string) (string, error) {
	for _, s := range tomlStatements(text) {
		if slices.Equal(s.path, path) {
			key, _, _ := strings.Cut(text[s.start:s.end], "=")
			return text[:s.start] + key + "= " + quote(value) + text[s.end:], nil
		}
	}
	return "", errInlineTOML
}

// delete removes every statement at or below path. Comments stay.
func (tomlEditor) delete(text string, path []string) (string, error) {
	edited := text
	for _, s := range slices.Backward(tomlStatements(text)) {
		if len(s.path) < len(path) || !slices.Equal(s.path[:len(path)], path) {
			continue
		}
		before, after := strings.TrimRight(edited[:s.start], " \t"), strings.TrimLeft(edited[s.end:], " \t")
		if len(s.path) == len(path) && strings.HasSuffix(before, "\n\n") {
			before = before[:len(before)-1] // Also remove the blank line above the table's header.
		}
		edited = before + strings.TrimPrefix(after, "\n")
	}
	if edited == text {
		return "", errInlineTOML
	}
	return edited, nil
}

// A tomlStatement is a table header or a key with its value.
type tomlStatement struct {
	path       []string // its keys from the top of the document, with an index after each array of tables
	start, end int
}

// tomlStatements lists the statements of a valid document.
func tomlStatements(text string) []tomlStatement {
	var statements []tomlStatement
	var table []string
	lengths := map[string]int{} // This counts the items of each array of tables, by the array's path.
	var parser unstable.Parser
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		node := parser.Expression()
		s := tomlStatement{start: int(node.Raw.Offset), end: int(node.Raw.Offset + node.Raw.Length)}
		if node.Kind == unstable.KeyValue {
			s.path = slices.Clone(table)
		}
		var lastKey unstable.Range
		for keys := node.Key(); keys.Next(); {
			s.path, lastKey = append(s.path, string(keys.Node().Data)), keys.Node().Raw
			name := strings.Join(s.path, "\x00")
			if node.Kind == unstable.ArrayTable && keys.IsLast() {
				lengths[name]++
			}
			if length := lengths[name]; length > 0 {
				s.path = append(s.path, strconv.Itoa(length-1))
			}
		}
		if node.Kind != unstable.KeyValue { // The parser gives the position of a header's keys, but not of its brackets.
			table = s.path
			s.start = strings.LastIndexByte(text[:lastKey.Offset], '\n') + 1
			s.end = len(text) - len(strings.TrimLeft(text[lastKey.Offset+lastKey.Length:], " \t]"))
		}
		statements = append(statements, s)
	}
	return statements
}
