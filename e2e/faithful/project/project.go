//go:build e2e

// Package project builds the project that rewrites are tested in, and lists
// commands to run there.
package project

import (
	_ "embed"
	"os"
	"os/exec"
	"strings"
	"testing"
)

//go:embed build.sh
var script string

// Build makes the project in dir.
func Build(t testing.TB, dir string) {
	t.Helper()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build the project: %v\n%s", err, out)
	}
}

// Examples holds, for each row of the faithful table, commands that go through rtk.
var Examples = map[string][]string{
	"cat":  {"cat a.txt", "cat src/routes.py", "cat 'docs/two words.txt'", "cat logs/shop.log 2>&1"},
	"head": {"head README.md", "head -20 src/routes.py", "head -n 3 logs/shop.log"},
	"tail": {"tail -n 50 logs/shop.log", "tail -2 a.txt"},
	"wc":   {"wc -l src/routes.py", "wc README.md"},
	"ls":   {"ls", "ls -la", "ls -l src", "ls -lh many", "ls -la empty", "ls -l a.txt"},
	"du":   {"du -a many", "du -h -d 1 src docs"},
	"grep": {
		"grep ERROR logs/shop.log", "grep -n route_ src/routes.py", "grep -rn TODO src", "grep -E 'took [0-9]+' logs/shop.log",
		"grep -rn --include='*.py' request .", "grep -n total src/*.py", "grep absent a.txt", "grep -r item many",
	},
	"grep-pipe":  {"cat a.txt | grep x", "git diff | grep foo", "cat logs/shop.log | grep -v ERROR"},
	"rg":         {"rg -n route_ src", "rg TODO", "rg -i error logs/shop.log", "rg -t py -n total", "rg absent src"},
	"jq":         {"jq . data/orders.json", "jq -r .name package.json", "jq -c '.[]' data/orders.json"},
	"git-status": {"git status", "FOO=1 git status", "git -C src status"},
	"git-log":    {"git log -3", "git log --oneline -5", "git log -n 70", "git log -4 -- src", "git --no-pager log -2 long"},
	"git-diff":   {"git diff", "git diff --cached", "git diff main long", "git diff HEAD~4 -- NEWS", "git diff main...long"},
	"git-show":   {"git show HEAD^2", "git show long"},
	"pip-list":   {"pip list"},
}

// Unfaithful lists commands whose rewrite by rtk 0.50.0 gives a wrong answer.
var Unfaithful = lines(`
	cat odd/latin1.txt
	cat -n a.txt README.md
	ls odd/folder-link
	ls odd/names
	ls -l odd/dot/ends.
	ls -h
	wc -l src/*.py
	grep x odd/blob.bin
	grep -rn x odd/late.txt
	grep -h x a.txt README.md
	grep ERROR logs/shop.log | tail -3
	cat odd/latin1.txt | grep x
	rg x odd/latin1.txt
	jq -r '.[].note // empty' data/orders.json
	git log
	git log --oneline
	git status -s; echo end
	git status -uall
	git -C repos/mode diff
	git -C repos/rename diff --cached
	git -C repos/crlf diff
	git diff HEAD^2 HEAD^2~
	git show v1^{commit}
	find src -type f
	diff odd/latin1.txt odd/latin1.txt
	npm run lint
	python -m pytest -q tests/test_sums.py
	pytest tests/test_db.py`)

func lines(text string) []string { return strings.Split(strings.TrimPrefix(text, "\n\t"), "\n\t") }
