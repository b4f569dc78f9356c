package faithful_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/hook/faithful"
)

func TestTheManualListsEveryRowAndFlag(t *testing.T) {
	page, err := os.ReadFile("../../../docs/faithful.md")
	if err != nil {
		t.Fatal(err)
	}
	words := strings.Fields(strings.ReplaceAll(string(page), "`", " "))
	for _, row := range faithful.Table {
		for word := range strings.FieldsSeq(row.Name + " " + string(row.Global+" "+row.Flags)) {
			if !slices.Contains(words, word) {
				t.Errorf("docs/faithful.md lacks %s, of the row %s", word, row.Name)
			}
		}
	}
}
