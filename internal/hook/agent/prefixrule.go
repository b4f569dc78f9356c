package agent

import (
	"path"
	"slices"
	"strings"
)

// A prefixRule is the pattern of one of Codex's rules. For each of a command's first
// words, it lists the values that match.
type prefixRule [][]string

func (r prefixRule) matches(words []string) bool {
	if len(words) < len(r) {
		return false
	}
	for i, choices := range r {
		if !slices.Contains(choices, words[i]) && (i > 0 || !slices.Contains(choices, path.Base(words[0]))) {
			return false
		}
	}
	return true
}

// prefixRules extracts the patterns from a Starlark rules file or from
// requirements.toml, without evaluating anything. A pattern is cut off at its first part
// that is not a literal, so it can match more commands than in Codex, but never fewer.
func prefixRules(text string) []prefixRule {
	var rules []prefixRule
	tokens := tokenize(text)
	for i := 0; i+3 < len(tokens); i++ {
		named := tokens[i] == "pattern" && tokens[i+1] == "="
		positional := tokens[i] == "prefix_rule" && tokens[i+1] == "(" && tokens[i+3] != "="
		if named || positional {
			rules = append(rules, readPattern(tokens[i+2:]))
		}
	}
	return rules
}

func readPattern(tokens []string) (rule prefixRule) {
	if tokens[0] != "[" {
		return nil
	}
	var choices []string
	depth := 0
	for _, token := range tokens {
		switch {
		case token == "[" || token == "{":
			depth++
		case token == "]" || token == "}":
			depth--
		case token[0] == '"':
			choices = append(choices, token[1:])
		case !slices.Contains([]string{",", "=", "token", "any_of"}, token):
			return rule
		}
		if depth == 0 || depth == 1 && token == "," {
			if choices != nil {
				rule, choices = append(rule, choices), nil
			}
			if depth == 0 {
				break
			}
		}
	}
	return rule
}

// tokenize splits text into names, punctuation characters and strings. A string token is
// a double quote followed by the string's value, which tells it apart from the other
// kinds.
func tokenize(text string) (tokens []string) {
	const nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	for {
		if text = strings.TrimSpace(text); text == "" {
			return tokens
		}
		switch quote := text[0]; quote {
		case '#':
			_, text, _ = strings.Cut(text, "\n")
		case '"', '\'':
			end := text[:1]
			if triple := strings.Repeat(end, 3); strings.HasPrefix(text, triple) {
				end = triple
			}
			value := []byte{'"'}
			for text = text[len(end):]; text != "" && !strings.HasPrefix(text, end); text = text[1:] {
				if text[0] == '\\' && len(text) > 1 {
					text = text[1:]
				}
				value = append(value, text[0])
			}
			tokens, text = append(tokens, string(value)), strings.TrimPrefix(text, end)
		default:
			n := max(1, len(text)-len(strings.TrimLeft(text, nameLetters)))
			tokens, text = append(tokens, text[:n]), text[n:]
		}
	}
}
