package confedit

import (
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// lines is a document's text. Each line ends with its line break.
type lines []string

// splitLines breaks text where the YAML parser does, so that its line numbers apply.
// Besides LF and CRLF, that is at a lone CR and at three Unicode characters.
func splitLines(text string) lines {
	var doc lines
	for text != "" {
		at := strings.IndexAny(text, "\n\r\u0085\u2028\u2029")
		if at < 0 {
			return append(doc, text+"\n")
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		if strings.HasPrefix(text[at:], "\r\n") {
			size = 2
		}
		doc, text = append(doc, text[:at+size]), text[at+size:]
	}
	return doc
}

// spliceMapping edits the lines of a block mapping so that its value changes from old to
// want. The two values differ only under the given path of keys.
func (doc lines) spliceMapping(old, want *yaml.Node, path []string) lines {
	i, j := find(old, path[0]), find(want, path[0])
	if i < 0 {
		last := old.Content[len(old.Content)-2]
		return slices.Insert(doc, doc.entryEnd(last), render(entry(want.Content[j], want.Content[j+1]), last.Column-1)...)
	}
	key, value := old.Content[i], old.Content[i+1]
	from, to := key.Line-1, doc.entryEnd(key)
	if j != i {
		if key.LineComment != "" {
			doc[from] = strings.Repeat(" ", key.Column-1) + key.LineComment + "\n"
		}
		return doc.remove(from, to)
	}
	wanted := want.Content[j+1]
	switch {
	case isBlock(value, yaml.MappingNode) && len(path) > 1:
		return doc.spliceMapping(value, wanted, path[1:])
	case isBlock(value, yaml.SequenceNode) && isBlock(wanted, yaml.SequenceNode):
		return doc.spliceList(value, wanted, to)
	}
	// The comments above and below the entry stay where they are.
	bareKey, bareValue := *key, *wanted
	bareKey.HeadComment, bareKey.FootComment, bareValue.FootComment = "", "", ""
	if bareValue.LineComment == "" && bareKey.LineComment == "" {
		bareValue.LineComment = value.LineComment
	}
	if bareValue.Style != yaml.FlowStyle && bareKey.LineComment == "" {
		bareKey.LineComment, bareValue.LineComment = bareValue.LineComment, ""
	} else if bareValue.Style == yaml.FlowStyle && bareValue.LineComment == "" {
		bareKey.LineComment, bareValue.LineComment = "", bareKey.LineComment
	}
	for to > from+1 && isComment(doc[to-1]) {
		to--
	}
	return slices.Replace(doc, from, to, render(entry(&bareKey, &bareValue), key.Column-1)...)
}

// spliceList edits the lines of a block list so that its value changes from old to want.
// New items are inserted at the line with the index end.
func (doc lines) spliceList(old, want *yaml.Node, end int) lines {
	dash := indentOf(doc[doc.dashLine(old.Content[0])])
	added := slices.DeleteFunc(slices.Clone(want.Content), func(n *yaml.Node) bool { return slices.Contains(old.Content, n) })
	if len(added) > 0 {
		doc = slices.Insert(doc, end, render(&yaml.Node{Kind: yaml.SequenceNode, Content: added}, dash)...)
	}
	for _, item := range slices.Backward(old.Content) {
		start := doc.dashLine(item)
		if !slices.Contains(want.Content, item) {
			doc = doc.remove(start, end)
		}
		end = start
	}
	return doc
}

// dashLine returns the index of the line on which a list item starts.
func (doc lines) dashLine(item *yaml.Node) int {
	i := item.Line - 1
	for i > 0 && !isItem(doc[i]) {
		i--
	}
	return i
}

// entryEnd returns the index of the first line after a key's value.
func (doc lines) entryEnd(key *yaml.Node) int {
	end := key.Line
	for i := end; i < len(doc); i++ {
		indent, text := indentOf(doc[i]), strings.TrimSpace(doc[i])
		switch {
		case text == "":
		case indent >= key.Column, indent == key.Column-1 && (isItem(text) || text[0] == ']' || text[0] == '}'):
			end = i + 1
		case !isComment(text):
			return end
		}
	}
	return end
}

// remove deletes a range of lines, but keeps its comments and blank lines.
func (doc lines) remove(from, to int) lines {
	kept := slices.DeleteFunc(slices.Clone(doc[from:to]), func(line string) bool {
		return !isComment(line) && strings.TrimSpace(line) != ""
	})
	return slices.Replace(doc, from, to, kept...)
}

func entry(key, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}
}

// render encodes a node as indented lines. If that fails it returns none, which
// [YAML] notices when it checks the result.
func render(n *yaml.Node, indent int) lines {
	if n == nil {
		return nil
	}
	bare := *n
	bare.HeadComment = ""
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if encoder.Encode(&bare) != nil || encoder.Close() != nil {
		return nil
	}
	var out lines
	for line := range strings.Lines(text.String()) {
		out = append(out, strings.Repeat(" ", indent)+line)
	}
	return out
}

func isBlock(n *yaml.Node, kind yaml.Kind) bool { return n.Kind == kind && n.Style&yaml.FlowStyle == 0 }

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }

func isItem(line string) bool { return strings.HasPrefix(strings.TrimSpace(line)+" ", "- ") }
