package extras

import (
	"strings"
	"testing"
)

func FuzzToolsFile(f *testing.F) {
	sum := strings.Repeat("0", 64)
	f.Add("version: 1\ntools:\n  rg: &a\n    builds: [~, {platform: linux/amd64, from: rg, sha256: " + sum + "}]\n  jq: {<<: *a, version: 1.10}\n")
	f.Add("version: 1\ntools: {rg: {builds: [~, {}]}, jq: ~}\n---\n")
	f.Fuzz(func(t *testing.T, source string) {
		tools, _ := parseTools([]byte(source), ".")
		for _, tool := range tools {
			if err := tool.Validate(); err != nil || strings.Contains(tool.Name, "/") {
				t.Errorf("accepted %+v: %v", tool, err)
			}
		}
	})
}
