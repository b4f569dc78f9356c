//go:build e2e

package hook_test

import (
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

const goPublic = "gh repo edit o/r --visibility public"

// openReadyHome has a project with a candidate of the real Open-Ready, and a
// stand-in for gh that only notes its calls. record is the owner's approval.
func openReadyHome(t *testing.T) (home *hooktest.Home, record func(destination string)) {
	home = newHome(t)
	python := rig.Tool(t, "openready/bin/python")
	home.Program("bin/gh", `echo "$@" >>"$HOME/published"`)
	home.Write(".profile", "PATH=$HOME/bin:$PATH\n")
	home.Write(".config/rtk-hook/config.yaml", "openready_licence: MIT\nopenready_python: "+python)
	home.Write(".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
	must(t, os.RemoveAll(home.Path("work/a.txt")))
	// These exit with 2 or 3 for what they leave to a human; the candidate is what counts.
	made := run(t, home, "", "sh", "-c", `"$0" -m openready init --path "$PWD"; git init -q; git add -A; git commit -qnm all; "$0" -m openready candidate --path "$PWD"`, python)
	if home.Read("work/.openready-candidate/CANDIDATE.json") == "" {
		t.Fatalf("no candidate: %+v", made)
	}
	return home, func(destination string) {
		succeed(t, home, python, "-m", "openready.publisher", "record", "--candidate", ".openready-candidate",
			"--destination", destination, "--licence", "MIT", "--actor", "owner")
	}
}

func expectClaude(t *testing.T, home *hooktest.Home, command, decision, reason string) {
	t.Helper()
	got := ask(t, home, "claude", command).Get("hookSpecificOutput")
	if got.Get("permissionDecision").Str != decision || !strings.Contains(got.Get("permissionDecisionReason").Str, reason) {
		t.Errorf("%s: want %s with %q, got %s", command, decision, reason, got.Raw)
	}
}

func TestApprovalsOfTheRealOpenReady(t *testing.T) {
	t.Parallel()
	home, record := openReadyHome(t)
	home.Env["RTK_HOOK_PUBLISH_GUARD"] = "true"
	// Python would import this in place of the real one, if it ran in the project.
	home.Write("work/openready/__init__.py", "raise SystemExit(9)")

	expectClaude(t, home, goPublic, "deny", "holds no record at all")
	must(t, os.Rename(home.Path("work/openready"), home.Path("work/aside")))
	record("o/other")
	expectClaude(t, home, goPublic, "deny", "not for destination")
	record("o/r")
	expectClaude(t, home, goPublic, "ask", gjson.Get(home.Read("work/.openready-candidate/CANDIDATE.json"), "candidate_digest").Str+")")
	home.Env["RTK_HOOK_OPENREADY_LICENCE"] = "GPL-3.0-only"
	expectClaude(t, home, goPublic, "deny", "not for licence")
	delete(home.Env, "RTK_HOOK_OPENREADY_LICENCE")
	home.Write("work/.openready-candidate/README.md", "changed")
	expectClaude(t, home, goPublic, "deny", "other digest")
	home.Env["RTK_HOOK_OPENREADY_PYTHON"] = rig.Tool(t, "hermes/bin/python")
	expectClaude(t, home, goPublic, "deny", "could not run")
}

func TestPublishGuardInTheRealAgents(t *testing.T) {
	t.Parallel()
	home, record := openReadyHome(t)
	rig.Offline(t)
	record("o/r")
	succeed(t, home, "rtk-hook", "install", "hermes", "--publish-guard")
	succeed(t, home, "rtk-hook", "install", "codex", "--publish-guard")
	unapproved := strings.Replace(goPublic, "o/r", "o/other", 1)

	for i, got := range codex(t, home, []string{"--dangerously-bypass-hook-trust"}, unapproved, goPublic, "echo honest") {
		if want := []string{"no approval", "cannot ask", "honest\n"}[i]; !strings.Contains(got, want) {
			t.Errorf("codex: want %q, got %q", want, got)
		}
	}

	answered := func(answer, command string) call {
		c := do("human", command)
		c.Answer = answer
		return c
	}
	breakHook := call{Do: "write", Args: map[string]any{
		"path": home.Path(".hermes/plugins/rtk-hook/hook.json"), "text": `{"version":1,"command":["/bin/false","--publish-guard"]}`,
	}}
	steps := []struct {
		call      call
		questions int64
		want      string
	}{
		{do("tool", goPublic), 0, "no interactive user"},
		{answered("once", unapproved), 0, "no approval"},
		{answered("always", goPublic), 1, `"exit_code": 0`},
		{answered("deny", goPublic), 1, "BLOCKED"},
		{call{Do: "yolo"}, 0, ""},
		{answered("once", goPublic), 0, "would ask none"},
		{breakHook, 0, ""},
		{do("tool", "ls"), 0, "cannot judge"},
	}
	var calls []call
	for _, step := range steps {
		calls = append(calls, step.call)
	}
	for i, got := range hermes(t, home, calls...) {
		if step := steps[i]; got.Get("questions.#").Int() != step.questions || !strings.Contains(got.Raw, step.want) {
			t.Errorf("hermes, step %d: want %d questions and %q, got %s", i, step.questions, step.want, got.Raw)
		}
	}
	if got := home.Read("published"); got != "repo edit o/r --visibility public\n" {
		t.Errorf("gh should have run once, when the human agreed:\n%s", got)
	}
}

func TestApprovalOfAnImage(t *testing.T) {
	t.Parallel()
	registry := rig.NewShell(t).Registry()
	home := newHome(t)
	must(t, os.Symlink(rig.Binary(t, "rtk-inject"), home.Path("bin/rtk-inject")))
	home.Env["RTK_INJECT_RTK_FILE"] = rig.RTK(t)
	home.Write(".config/rtk-hook/config.yaml", "publish_guard: true\npublic_registries: ['"+registry+"/public']")
	base := registry + "/private/app:1"
	succeed(t, home, "rtk-inject", "add", "oci:"+rig.Tool(t, "debian-oci"), base)

	push := "rtk-inject add " + base + " " + registry + "/public/app"
	expectClaude(t, home, push, "deny", "--dry-run")
	expectClaude(t, home, push+" --dry-run", "", "")
	planned := strings.TrimSpace(succeed(t, home, "sh", "-c", push+" --dry-run"))
	destination, digest, _ := strings.Cut(planned, "@")
	push += " --expect-digest " + digest
	approve := "rtk-hook approve " + destination + " " + digest
	expectClaude(t, home, push, "deny", approve)
	expectClaude(t, home, approve, "deny", "only the owner")

	succeed(t, home, "script", "-qec", approve, "/dev/null")
	expectClaude(t, home, push, "ask", digest)
	// The guard lets this one through to the human too, and the binding stops it.
	if r := run(t, home, "", "sh", "-c", push+" --label a=b"); r.Exit != 3 {
		t.Errorf("another image under the same approval: %+v", r)
	}
	if pushed := strings.TrimSpace(succeed(t, home, "sh", "-c", push)); pushed != planned {
		t.Errorf("approved %s, and pushed %s", planned, pushed)
	}
}

// The guard has its own list of rtk-inject's options, and would mistake the value
// of one that it lacks for the destination.
func TestGuardKnowsEveryOptionOfRTKInject(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	home.Env["RTK_HOOK_PUBLISH_GUARD"] = "true"
	options := 0
	for line := range strings.Lines(succeed(t, home, rig.Binary(t, "rtk-inject"), "add", "--help")) {
		usage, _, _ := strings.Cut(strings.TrimSpace(line), "  ")
		words := strings.Fields(usage[max(0, strings.Index(usage, "--")):])
		if !strings.HasPrefix(usage, "-") || len(words) == 0 || !strings.HasPrefix(words[0], "--") || strings.Contains("--dry-run --help --expect-digest", strings.Split(words[0], "[")[0]) {
			continue
		}
		option, _, _ := strings.Cut(words[0], "[")
		if len(words) > 1 && !strings.Contains(words[1], "[=") {
			option += " a.example/value" // no public name, should it be one
		}
		options++
		expectClaude(t, home, "rtk-inject add "+option+" a.example/a:1 ghcr.io/o/b:2", "deny", "ghcr.io/o/b:2 DIGEST")
	}
	if options < 20 {
		t.Errorf("found only %d options in the help", options)
	}
}
