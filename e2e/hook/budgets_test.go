//go:build e2e

package hook_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

// artifactOf reads the file that a summary names.
func artifactOf(t *testing.T, summary string) string {
	t.Helper()
	_, rest, _ := strings.Cut(summary, "\nartifact: ")
	path, _, _ := strings.Cut(rest, "\n")
	data, err := os.ReadFile(path)
	if err != nil {
		t.Errorf("%v, from %.2000s", err, summary)
	}
	return string(data)
}

func TestBudgetsInTheRealCodex(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	must(t, os.Remove(home.Path("bin/rtk"))) // budgets need none
	line := strings.Repeat("é", 50_000) + "\n"
	home.Write("work/app.log", line)
	succeed(t, home, "rtk-hook", "install", "codex", "--budgets")

	got := codex(t, home, []string{"--dangerously-bypass-hook-trust"},
		"seq 2000; exit 5", "head -1 app.log", "RTK_CODEX_BYPASS=1 seq 2000", "seq 3")
	if !strings.HasPrefix(got[0], "Process exited with code 5\n") || !strings.Contains(artifactOf(t, got[0]), "\n1500\n") || strings.Contains(got[0], "\n1500\n") {
		t.Errorf("a long output became %s", got[0])
	}
	if !strings.Contains(got[1], "line truncated") || artifactOf(t, got[1]) != line {
		t.Errorf("a long line became %s", got[1])
	}
	if !strings.Contains(got[2], "\n1500\n") || !strings.HasSuffix(got[3], "1\n2\n3\n") {
		t.Errorf("a bypassed and a short output became %q", got[2:])
	}

	must(t, os.RemoveAll(home.Path(".local/state/rtk-hook")))
	got = codex(t, home, []string{"--dangerously-bypass-hook-trust", "--ephemeral"}, "seq 2000; exit 5", "head -1 app.log")
	if saved := home.Files(".local/state/rtk-hook"); len(saved) > 0 || !strings.Contains(got[0], "exited with code 5\n") {
		t.Errorf("with --ephemeral, %d files are saved, and a long output became %.200s", len(saved), got[0])
	}
}

func TestBudgetsInTheRealHermes(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	home.Write("work/app.log", strings.Repeat("ab ", 50_000))
	succeed(t, home, "rtk-hook", "install", "hermes")
	turnOn := call{Do: "write", Args: map[string]any{"path": home.Write(".config/rtk-hook/config.yaml", ""), "text": "budgets: true"}}
	const long = "seq 2000; (exit 5)"

	got := hermes(t, home, do("tool", long), turnOn, do("tool", long), do("tool", "head -1 app.log"))
	whole, summary := got[0].Get("output").Str, got[2].Get("output").Str
	if !strings.Contains(whole, "\n1500\n") || !strings.Contains(summary, "output compacted") || artifactOf(t, summary) != whole || got[2].Get("exit_code").Int() != 5 {
		t.Errorf("before the setting: %.200s\nafter it: %.2000s", got[0].Raw, got[2].Raw)
	}
	if cut := got[3].Get("output").Str; len(artifactOf(t, cut)) != 150_000 {
		t.Errorf("a long line became %s", got[3].Raw)
	}
}
