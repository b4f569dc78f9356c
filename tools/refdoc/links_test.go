package refdoc

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```$")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func prose(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(data), "")
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern))
		if pages = append(pages, found...); found == nil {
			t.Fatalf("no page matches %s", pattern)
		}
	}
	for _, page := range pages {
		for _, found := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target, section := page, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			isSection := func(title []string) bool {
				return anchor(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), "")) == section
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to a missing file: %s", page, found[1])
			} else if section != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(t, target), -1), isSection) {
				t.Errorf("%s links to a missing section: %s#%s", page, found[1], section)
			}
		}
	}
}
