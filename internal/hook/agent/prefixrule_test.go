package agent

import (
	"slices"
	"testing"
)

func FuzzPrefixRules(f *testing.F) {
	f.Add("prefix_rule(pattern = [{token = 'a'}, [\"b\\\"\", X]]) # c\n'''")
	f.Fuzz(func(t *testing.T, text string) {
		rules := prefixRules("prefix_rule(pattern = ['a', 'b'])\n" + text)
		if len(rules) == 0 || !slices.EqualFunc(rules[0], prefixRule{{"a"}, {"b"}}, slices.Equal) {
			t.Errorf("later text changed the first rule: %q", rules)
		}
	})
}
