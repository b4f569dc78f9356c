package output

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func entryOf(t *testing.T, text string) Entry {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.txt")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Entry{Path: path}
}

func TestShowTreatsLongLinesLikeShortOnes(t *testing.T) {
	pad := func(n int) string { return strings.Repeat("x", n) }
	lines := []string{
		"needle\n", pad(maxHeld-3) + "needle" + pad(9) + "é\r\n", "needle" + pad(maxHeld) + "\n", pad(maxHeld-1) + "\n",
		pad(maxHeld) + "\n", pad(maxHeld) + " needle",
	}
	entry := entryOf(t, strings.Join(lines, ""))
	for _, text := range []string{"needle", "^needle", `\bneedle`, "needle$", "é$", "^x+$", "absent", "needle|é", ""} {
		pattern := regexp.MustCompile(text)
		var got, want strings.Builder
		for i, line := range lines {
			if pattern.MatchString(strings.TrimRight(line, "\r\n")) {
				fmt.Fprintf(&want, "%d:%s\n", i+1, strings.TrimSuffix(line, "\n"))
			}
		}
		if _, err := entry.Show(&got, Selection{Pattern: pattern}); err != nil || got.String() != want.String() {
			t.Errorf("%q picked %d bytes, want %d: %v", text, got.Len(), want.Len(), err)
		}
	}
}

func TestShowHoldsNoHugeLineInMemory(t *testing.T) {
	text := strings.Repeat("x", 32<<20) + "needle\n"
	entry := entryOf(t, text)
	for prefix, selection := range map[string]Selection{"": {First: 1, Last: 1}, "1:": {Pattern: regexp.MustCompile("needle")}} {
		var before, after runtime.MemStats
		got, want := sha256.New(), sha256.New()
		runtime.ReadMemStats(&before)
		_, err := entry.Show(got, selection)
		runtime.ReadMemStats(&after)
		_, _ = io.WriteString(want, prefix+text)
		if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 2<<20 || string(got.Sum(nil)) != string(want.Sum(nil)) {
			t.Errorf("%+v: allocated %d bytes, or wrote other text: %v", selection, used, err)
		}
	}
}
