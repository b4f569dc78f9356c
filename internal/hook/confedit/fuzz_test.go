package confedit

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

// An edit either fails or has its effect. It never panics, whatever ends the lines.
func FuzzYAML(f *testing.F) {
	f.Add("a: 1 # b\nplugins:\n  enabled:\n  - c\n\n# d\n")
	f.Add("a: \"b\u2028\u2028 c\"\rplugins:\r  enabled: [\u0085 ours, d]\n...\n")
	f.Add("--- {plugins: &p {enabled: [a]}, b: *p}")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.HasPrefix(text, "\ufeff") {
			return
		}
		path, isOurs := []string{"plugins", "enabled"}, func(n *yaml.Node) bool { return n.Value == "ours" }
		added, err := YAML(text, path, Items(isOurs, "ours"))
		if err != nil {
			return
		}
		if doc, err := yamlconf.Parse([]byte(added)); err != nil || !slices.Contains(doc.Get(path...).Strings(), "ours") {
			t.Fatalf("%q became %q: %v", text, added, err)
		}
		_, _ = YAML(added, path, Items(isOurs, nil))
	})
}
