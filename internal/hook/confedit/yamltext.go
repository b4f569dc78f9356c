package confedit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// lines is a document's text. Each line ends with its newline.
type lines []string

// spliceMapping turns the block mapping old into want, which differs from it
// only under path.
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

// spliceList adds want's new items at the list's end, and removes lost ones.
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

func (doc lines) dashLine(item *yaml.Node) int {
	i := item.Line - 1
	for i > 0 && !isItem(doc[i]) {
		i--
	}
	return i
}

// entryEnd is the index of the line after the last one of a key's value.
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

// remove deletes a range of lines, but for its comments and blank lines.
func (doc lines) remove(from, to int) lines {
	kept := slices.DeleteFunc(slices.Clone(doc[from:to]), func(line string) bool {
		return !isComment(line) && strings.TrimSpace(line) != ""
	})
	return slices.Replace(doc, from, to, kept...)
}

func entry(key, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}
}

// render gives no lines if n cannot be encoded, which the caller's check of the
// whole result then finds.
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
