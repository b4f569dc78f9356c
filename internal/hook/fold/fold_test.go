package fold

import (
	"strings"
	"testing"
)

var passes = strings.Repeat("ok  \texample.com/shop/stock\t(cached)\n", 30)

func apply(t testing.TB, command, output string) string {
	t.Helper()
	folded, _ := Apply(parse(t, command), output, "")
	return folded
}

func TestWhichCommandsAreFolded(t *testing.T) {
	for _, command := range []string{
		"go test ./...", "cd api && go test ./... 2>&1 | tail -n 40", "CGO_ENABLED=0 timeout 60 /usr/local/go/bin/go -C api test | head -50",
		"go vet ./... && go test ./... | tee out; echo \"exit $?\"", "bash -lc 'go test ./...'", "(time go test) || true",
		"make", "make -C api test", "npm test", "npm --prefix web run ci", "pnpm check", "yarn test", "mise run lint && mise run test:ci",
		"mise exec go@1 -- go test", "uv run --with x make test", "cat > a_test.go <<'EOF'\npackage a\nEOF\ngo test ./...",
	} {
		if got := apply(t, command, passes); got != "[rtk-hook left out 30 passed packages; prefix RTK_DISABLED=1 to see all]\n" {
			t.Errorf("%q gave %.100q", command, got)
		}
	}
	for _, command := range []string{
		"cat test.log", "tail -n 40 test.log", "git diff", "./run-tests.sh", "go run . test", "go doc testing", "pytest", "echo go test",
		"go test ./... | grep ok", "go test ./... | rg ok | head", "go test | sed -n /ok/p", "go test | awk /ok/", "go test | sort",
		"go test ./... > out; cat out", "go test; tail -5 old.log", "go test; tail -n 5 5", "cat - old.log && make", "go test && git diff",
		"go test; cat < old.log", "go test; echo \"$(< old.log)\"", "go test; echo `cat old.log`", "go test; echo old.log | xargs cat",
		"go test; sh -c 'cat old.log'", "go test; $PAGER old.log", "go test; eval \"$x\"", "go test; gofmt -d .", "go test; python -c 'print(1)'",
		"uv run --with pytest cat old.log", "mise exec -- cat old.log", "npx cat old.log", "pnpm exec grep ok old.log", "yarn cat old.log",
		"make show-log", "npm run logs", "rtk proxy go test ./...", "go test; npm view x readme",
	} {
		if got := apply(t, command, passes); got != passes {
			t.Errorf("%q gave %.100q", command, got)
		}
	}
}

func TestWhatStays(t *testing.T) {
	const note = "[rtk-hook left out 30 passed packages; prefix RTK_DISABLED=1 to see all]"
	for name, c := range map[string]struct{ command, output, want string }{
		"a short output":           {"go test ./...", passes[:MinOutput-1], passes[:MinOutput-1]},
		"colours, with no folding": {"go test", strings.Repeat("\x1b[31mFAIL\x1b[0m\n", 99), strings.Repeat("\x1b[31mFAIL\x1b[0m\n", 99)},
		"a missing last newline":   {"go test ./...", passes + "\x1b[31mFAIL\x1b[0m", "FAIL\n" + note},
		"CRLF":                     {"go test ./...", strings.ReplaceAll(passes, "\n", "\r\n") + "FAIL \r\n", "FAIL \r\n" + note + "\n"},
		"an overwritten error":     {"go test ./...", passes + "no disk\r=== PAUSE TestA\n", "no disk\r=== PAUSE TestA\n" + note + "\n"},
		"coverage":                 {"go test -cover ./...", passes + "ok  \ta\t0.1s\tcoverage: 5.0% of statements\n", "ok  \ta\t0.1s\tcoverage: 5.0% of statements\n" + note + "\n"},
		"a file that make prints":  {"make", passes + "cat old.txt\n" + passes, "cat old.txt\n" + passes + note + "\n"},
		"a search in a script":     {"npm test", "> go test ./... | grep ok\n\n" + passes, "> go test ./... | grep ok\n\n" + passes},
		"tasks that run in turn": {
			"mise run ci", "[a] $ go test\n" + passes + "[a] Finished in 1.2s\n[b] $ lint\na.go: too long\n[b] Finished in 3ms\nFinished in 2s\n",
			"[b] $ lint\na.go: too long\n[b] Finished in 3ms\nFinished in 2s\n" + strings.Replace(note, ";", ", 2 progress lines;", 1) + "\n",
		},
		"ticks that are no tests": {"make", passes + "Setup:\n  ✓ Created the branch\n  ✔ Wrote a file\n", "Setup:\n  ✓ Created the branch\n  ✔ Wrote a file\n" + note + "\n"},
	} {
		if got := apply(t, c.command, c.output); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// Whatever is printed, each line is either counted or kept, whole and in order.
func FuzzSift(f *testing.F) {
	for _, r := range readRuns(f) {
		f.Add(r.output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		rules := newMatcher(toolsOf(parse(t, "make")), output, "")
		lines, i := sift(rules, output), 0
		for original := range strings.Lines(output) {
			overwritten, isEnd := strings.CutSuffix(original, lines[i].text)
			if !isEnd || overwritten != "" && !strings.HasSuffix(overwritten, "\r") {
				t.Fatalf("%q became %q", original, lines[i].text)
			}
			i++
		}
	})
}
