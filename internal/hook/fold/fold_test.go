package fold

import (
	"strings"
	"testing"
)

const pass = "ok  \texample.com/shop/stock\t(cached)\n"

var passes = strings.Repeat(pass, 30)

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
		"mise exec go@1 -- go test", "uv run --with x make test", "make -j 4", "make V=1 e2e", "pnpm -r typecheck", "tox -e py311",
		". .venv/bin/activate && make test </dev/null", "pip install 'numpy<2' && go test", "sed -i s/a/b/ a.go && go test",
		"gofmt -s -l . && go test && git status --short", "mkdir -p out && mypy . && make test",
		"cat > a_test.go <<'EOF'\npackage a\nEOF\ngo test ./...",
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
		"go test; git status -v", "go test; gofmt -l -d .", "make test; ruff format --diff", "go test; git stash show -p",
		"make show-log", "npm run logs", "rtk proxy go test ./...", "go test; npm view x readme",
		"make run", "make notes", "make test-report", "npm start", "npm run dev", "yarn serve", "pnpm exec tsx test.ts", "mise tasks",
		"go test; bash -c 'tee < old.log'", "go test; . ./show.sh", "go test; head -n5 old.log", "go test; tail -f -- -5",
	} {
		if got := apply(t, command, passes); got != passes {
			t.Errorf("%q gave %.100q", command, got)
		}
	}
}

func TestWhatStays(t *testing.T) {
	const note = "[rtk-hook left out 30 passed packages; prefix RTK_DISABLED=1 to see all]"
	for name, c := range map[string]struct{ command, output, want string }{
		"a short output":             {"go test ./...", passes[:MinOutput-1], passes[:MinOutput-1]},
		"colours, with no folding":   {"go test", strings.Repeat("\x1b[31mFAIL\x1b[0m\n", 99), strings.Repeat("\x1b[31mFAIL\x1b[0m\n", 99)},
		"a missing last newline":     {"go test ./...", passes + "\x1b[31mFAIL\x1b[0m", "FAIL\n" + note},
		"CRLF":                       {"go test ./...", strings.ReplaceAll(passes, "\n", "\r\n") + "FAIL \r\n", "FAIL \r\n" + note + "\n"},
		"an overwritten error":       {"go test ./...", passes + "no disk\r=== PAUSE TestA\n", "no disk\r=== PAUSE TestA\n" + note + "\n"},
		"coverage":                   {"go test -cover ./...", passes + "ok  \ta\t0.1s\tcoverage: 5.0% of statements\n", "ok  \ta\t0.1s\tcoverage: 5.0% of statements\n" + note + "\n"},
		"a script that ends in tail": {"npm test", "> go test | tail -40\n" + passes + pass, "> go test | tail -40\n" + pass + note + "\n"},
		"tasks that run in turn": {
			"mise run ci", "[a] $ go test\n" + passes + "[a] Finished in 1.2s\n[b] $ lint\na.go: too long\n[b] Finished in 3ms\nFinished in 2s\n",
			"[b] $ lint\na.go: too long\n[b] Finished in 3ms\nFinished in 2s\n" + strings.Replace(note, ";", ", 2 progress lines;", 1) + "\n",
		},
	} {
		if got := apply(t, c.command, c.output); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnEchoedReaderStopsFolding(t *testing.T) {
	for _, echo := range []string{
		"cat old.txt", "tail -n 40 old.txt", "> go test ./... | grep ok", "[test] $ go vet && cat old.txt", "\x1b[1m$ rg ok\x1b[0m",
		"go test | sed -n /ok/p", "git diff", "diff --git a/old.txt b/old.txt",
	} {
		echo += "\n"
		for _, streams := range [][2]string{{echo + passes, ""}, {passes + echo, ""}, {passes, echo}} {
			if stdout, stderr := Apply(parse(t, "make test"), streams[0], streams[1]); [2]string{stdout, stderr} != streams {
				t.Errorf("with %q, the output became %.100q", echo, stdout)
			}
		}
	}
}

// Behind a task runner the rows of all tools apply, so a project's own lines could match one.
func TestLookAlikesStay(t *testing.T) {
	for _, own := range []string{
		"Setup:\n  ✓ Created the branch\n  ✔ Wrote a file\n",
		"Collecting users\nCollecting orders\nCollecting refunds\n",
		"++++++++++++\n[1/2] Building the site...\n[2/2] Linking the pages...\n",
		"Running migrations:\n  Applying shop.0002_drop_orders... OK\n",
		"copying a.txt -> b.txt\ncopying c.txt -> d.txt\n",
		"no disk; using memory ... ok\n",
		"=== RUN   TestSave\n[db] warning: no index\n--- PASS: TestSave (0.01s)\n",
		"=== RUN   TestDraw\n────────\nwarning: the box is too wide\n--- PASS: TestDraw (0.01s)\n",
		"=== RUN   TestBuild\n   Compiling shop v0.1.0\nwarning: no licence\n--- PASS: TestBuild (0.01s)\n",
		"> Task :test NO-SOURCE\n> Task :check SKIPPED\n",
	} {
		if got := apply(t, "make test", passes+own); !strings.HasPrefix(got, own+"[rtk-hook left out 30 passed packages;") {
			t.Errorf("%q became %q", own, got)
		}
	}
}
