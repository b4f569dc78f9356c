// Package strict reads rtk-inject's own YAML files. It rejects unknown keys, and every error
// gives a line number and a plain explanation. Start with [Format.Decode].
package strict

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

const (
	maxQuoted = 160
	// maxKeys limits a mapping, because the decoder compares each of its keys with every other.
	maxKeys = 1000
)

var quotation = text.Pattern(`"(?:[^"\\]|\\.)*"`)

// Error is a mistake in a YAML file, with the number of the line that has it.
type Error struct {
	Line int
	Err  error
}

// Error returns the message after the line number. It shortens any long quoted text, since a
// value in a file can have any length.
func (e *Error) Error() string {
	return fmt.Sprintf("line %d: %s", e.Line, quotation().ReplaceAllStringFunc(e.Err.Error(), func(quoted string) string {
		if len(quoted) <= maxQuoted {
			return quoted
		}
		return fmt.Sprintf(`%.*s..."`, maxQuoted/2, quoted)
	}))
}

func (e *Error) Unwrap() error { return e.Err }

// ErrorAt returns an *Error for a line, with a message that is formatted as by fmt.Errorf.
func ErrorAt(line int, format string, args ...any) error {
	return &Error{line, fmt.Errorf(format, args...)}
}

// A Format describes one kind of YAML file, such as the mirror config or the tools file, and
// holds what is needed to word its errors.
type Format struct {
	Version string
	Section string // the top-level key under which the file lists its entries
	// Empty is the error message for an empty file. WantList is the message for a value that
	// should be a list and is not.
	Empty, WantList string
	Structs         []any // every struct that the file is decoded into, so that errors can list its keys
}

// Decode decodes the content of a YAML file into a struct, and returns the document's root
// node. Every error is an *Error.
func (f Format) Decode(data []byte, into any) (*yaml.Node, error) {
	source := text.Decode(data)
	root, position, err := f.onlyDocument(source)
	if err != nil {
		return nil, err
	}
	if err := checkKeyCount(root); err != nil {
		return nil, err
	}
	// Check the version first. A file for a later version may have other keys, and an error
	// about an unknown key would be misleading.
	var head struct{ Version yaml.Node }
	_ = root.Decode(&head) // the full decoding below reports any error
	if version := Follow(&head.Version); !version.IsZero() && version.Value != f.Version {
		return nil, ErrorAt(version.Line, "this rtk-inject reads version %s, not %q", f.Version, version.Value)
	}
	decoder := yaml.NewDecoder(strings.NewReader(source))
	decoder.KnownFields(true)
	for range position + 1 {
		err = decoder.Decode(into)
	}
	if err != nil {
		return nil, f.explain(source, err)
	}
	return root, nil
}

func checkKeyCount(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode && len(n.Content)/2 > maxKeys {
		return ErrorAt(n.Line, "there are %d keys here, over the limit of %d", len(n.Content)/2, maxKeys)
	}
	for _, child := range n.Content {
		if err := checkKeyCount(child); err != nil {
			return err
		}
	}
	return nil
}

// Follow returns the node that an alias stands for, and any other as it is.
func Follow(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

// onlyDocument returns the root of the file's only YAML document that is not blank, and the
// number of blank ones before it. It fails if there is none, or more than one.
func (f Format) onlyDocument(source string) (root *yaml.Node, position int, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	for i := 0; ; i++ {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, 0, ErrorAt(1, "%s", f.Empty)
		case errors.Is(err, io.EOF):
			return root, position, nil
		case err != nil:
			return nil, 0, f.explain(source, err)
		case len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, 0, ErrorAt(doc.Line, "a second document; put every entry under one `%s:`", f.Section)
		default:
			root, position = doc.Content[0], i
		}
	}
}

var (
	// unquoted matches a line with a tag pattern or version range that needs quotes, because
	// YAML reads its *, > or [ as syntax.
	unquoted = regexp.MustCompile(`^\s*(- +)?((include|exclude|semver): +)?(\[(.*, *)?)?` +
		`(\*[^\w]|\*\w*[.*]|\*$|>[=\d]|> +\d|\[[^]]*\][^\s,\]])`)
	filterLine = regexp.MustCompile(`^\s*(- +)?(include|exclude|semver):`)
	badAnchor  = regexp.MustCompile(`anchor '(.*)' (referenced|value contains itself)`)

	unknownKey  = regexp.MustCompile(`^field (.*) not found in type (.*)`)
	repeatedKey = regexp.MustCompile(`^mapping key "(.*)" already defined.*`)
)

// reword rewrites an error message of the YAML decoder for users, without the names of Go
// types.
func (f Format) reword(message string) string {
	switch unknown := unknownKey.FindStringSubmatch(message); {
	case unknown != nil:
		return fmt.Sprintf("unknown key %q; the keys here are %s", unknown[1], f.keysOf(unknown[2]))
	case !strings.HasPrefix(message, "cannot unmarshal"):
		return repeatedKey.ReplaceAllString(message, "$1 is given twice; for several values, give a list")
	case strings.Contains(message, " into []"):
		return f.WantList
	case strings.HasSuffix(message, " into string"):
		return "want a single value"
	}
	return "want `key: value` lines here"
}

func (f Format) keysOf(typeName string) string {
	var keys []string
	for _, s := range f.Structs {
		if t := reflect.TypeOf(s); t.String() == typeName {
			for field := range t.Fields() {
				keys = append(keys, field.Tag.Get("yaml"))
			}
		}
	}
	return strings.Join(keys, ", ")
}

// explain converts an error of the YAML decoder into an *Error. It finds the right line where
// the decoder gives none or a wrong one, and names common mistakes such as tabs and missing
// quotes.
func (f Format) explain(source string, err error) error {
	line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	shape, isShape := errors.AsType[*yaml.TypeError](err)
	if isShape {
		message = shape.Errors[0]
	}
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	if isShape {
		return ErrorAt(line, "%s", f.reword(message))
	}

	anchor := badAnchor.FindStringSubmatch(message)
	for i, text := range strings.Split(source, "\n") {
		text, _, _ = strings.Cut(text, "#")
		usesAnchor := anchor != nil && strings.Contains(text, "*"+anchor[1])
		switch {
		case strings.Contains(text, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(text, " "), "\u00a0"):
			return ErrorAt(i+1, "not YAML: a no-break space, as from a web page; type a plain one")
		case i+1 >= line && strings.HasPrefix(strings.TrimLeft(text, " "), "\t") && strings.TrimSpace(text) != "":
			return ErrorAt(i+1, "not YAML: indent with spaces, not tabs")
		case usesAnchor && anchor[2] != "referenced":
			return ErrorAt(i+1, "a merge includes itself")
		case usesAnchor && !strings.Contains(quotation().ReplaceAllString(strings.ReplaceAll(text, "'", `"`), ""), "*"+anchor[1]):
			// The * is inside quotes here, so the fault is on a later line.
		case usesAnchor, anchor == nil && unquoted.MatchString(text):
			if !filterLine.MatchString(text) {
				text = "this line" // it may hold a password that starts with *
			}
			return ErrorAt(i+1, "%.80s is not YAML; put a value that starts with *, > or [ in quotes", strings.TrimSpace(text))
		}
	}
	if strings.HasPrefix(message, "did not find expected key") || strings.Contains(message, "'-' indicator") {
		// The decoder reports the line on which the block began. To find the faulty line, search
		// for the shortest start of the file that gives the same error.
		lines := strings.SplitAfter(source, "\n")
		line = 1 + sort.Search(len(lines)-1, func(i int) bool {
			cut := yaml.Unmarshal([]byte(strings.Join(lines[:i+1], "")), new(yaml.Node))
			return cut != nil && cut.Error() == err.Error()
		})
		message += "; check its indentation and quotes"
	}
	return ErrorAt(line, "not YAML: %s", message)
}
