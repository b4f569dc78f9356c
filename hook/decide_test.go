package hook_test

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

func decide(t *testing.T, home *hooktest.Home, agent hook.Agent, command string) (hook.Decision, error) {
	t.Helper()
	return hook.Hook{Agent: agent, Getenv: home.Getenv}.Decide(t.Context(), hook.Call{Command: command, Dir: home.Path("work")})
}

// standardHome has the policy that takes every rewrite, so that the other steps can be seen.
func standardHome(t *testing.T) *hooktest.Home {
	home := hooktest.NewHome(t)
	home.Env["RTK_HOOK_POLICY"] = "standard"
	return home
}

// sorts checks that the commands in left end at step, and that the others do not.
func sorts(t *testing.T, home *hooktest.Home, agent hook.Agent, step string, left, rewritten []string) {
	t.Helper()
	home.Write("work/a.txt", "")
	for _, command := range left {
		d, err := decide(t, home, agent, command)
		if last := d.Steps[len(d.Steps)-1]; err != nil || d.Command != "" || last.Name != step {
			t.Errorf("%q should end at %q: %v, %v", command, step, last, err)
		}
	}
	for _, command := range rewritten {
		if d, err := decide(t, home, agent, command); err != nil || d.Command == "" {
			t.Errorf("%q should be rewritten: %v, %v", command, d.Steps, err)
		}
	}
}

func TestLeavesAloneWhatCouldBreak(t *testing.T) {
	sorts(t, standardHome(t), hook.Claude, "leave alone", []string{
		"ls 'a", "ls\r\nls", "# nothing", "ls " + strings.Repeat("a", 40<<10),
		"PATH=/x ls", "PATH+=:/x; ls", "export PATH=/x; ls", `export "PATH=/x"; ls`, "export $(cat f); ls", "unset PATH; ls",
		"read PATH; ls", "for PATH in a; do ls; done", "env PATH=/x ls", "env -u PATH ls", "command -p ls", "printf -v PATH x; ls",
		"source f && ls", ". f; ls", `\. f; ls`, "builtin eval x; ls", "$run; ls", `bash -c "$x"; ls`,
		"env -i ls", "env -vi ls", "env - ls", "env -S 'ls -l'", "sudo ls", "nice -n 5 /usr/bin/sudo -u me ls", "ls | sudo tee f",
		"f() { :; }; ls", "function f { :; }; ls", "alias l=ls; ls", "shopt -s extglob\nls",
		"echo $?; ls", `ls "${?}"`, "x=$? && ls", "ls; echo $_",
		"RTK_DISABLED=1 ls", "env RTK_DISABLE=0 ls", "export RTK_CODEX_BYPASS=1; ls", "sh -c 'RTK_CODEX_HOOK_DISABLE=x ls'",
	}, []string{
		"ls; echo $?", "ls || exit $?", "echo $PATH; ls", "GOPATH=/x ls", "ls sudo eval source .", "ls '$?'", "env -u i ls",
		"export A=$B; ls", "RTK_DISABLED= ls", "ls RTK_DISABLED=1", "command -v sudo; ls", `"$HOME"/bin/x; ls`, "ls &", "ls # eval",
	})
}

func TestLeavesAloneWhatPublishesOrChanges(t *testing.T) {
	sorts(t, standardHome(t), hook.Claude, "leave alone", []string{
		"git push", "git -C status push", "ls && git commit -m x", `"git" pu\sh`, "timeout -s 9 5 git push", "rtk git push",
		"rtk proxy git push", "ls $(git push)", "bash -o pipefail -ec 'git push'", "xargs -n 1 git add", "git $verb", "git stash",
		"git branch new", "git branch -D old", "git tag v1", "git remote add a b", "gh pr merge 1", "gh -R a/b repo create",
		"gh api -XPOST x", "gh api x -f a=b", "glab mr merge", "gt submit", "kubectl -n get delete pod", "helm install x",
		"pulumi up", "aws s3 rm x", "docker push x", "docker buildx build --push .", "cargo publish", "mvn deploy",
	}, []string{
		"git status", "git -C push log -3", "git diff -- push", "git branch -a", "git branch --list 'a*'", "git stash list",
		"git remote -v", "gh pr view 1", "gh api x", "kubectl -n x get pods", "helm list", "aws ec2 describe-instances",
		"docker ps", "cargo test", "grep 'git push' f",
	})
}

func TestConservativePolicy(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Program("work/script", "")
	left := []string{
		"ls | wc", "ls >f", "ls 'a;b'", "ls && ls", "(ls)", "ls\nls", "rtk ls", "timeout 5 ls", "sh -c 'sh -c ls'", "bash -c 'ls $0'",
		"bash -lc 'git status'", "less f", "env A=1 nice curl x", "time git log", "find .", "xxd f", "jq . f", "git status",
		"cat /etc/hosts", "head -5 main.go", "sed -n 1,5p README.md", "cat script", "grep a f", "rg a", "tree", "ls -lR",
		"pip list --json", "x -o yaml", "x --format=json", "x --porcelain=v2", "cargo build", "go test ./...", "npm run test:unit",
		"make ci", "pytest", "python3 -m unittest", "rake test", "./gradlew x", "docker ps",
	}
	sorts(t, home, hook.Codex, "policy", left,
		[]string{"ls -la", "wc -l f", "pip list"})
	sorts(t, home, hook.Codex, "policy", []string{"npm ls", "ls -t", "sh -c 'ls'"}, nil) // which faithful refuses
	home.Program("bin/rtk", `printf 'rtk read %s' "${3#cat }"`)
	sorts(t, home, hook.Codex, "policy", nil, []string{"cat a.txt", "cat " + home.Path("work/a.txt")})

	for _, answer := range []string{`rtk ls; ls`, `rtk\tls`, `rtk ls \033`, `(rtk ls)`, "rtk " + strings.Repeat("a", 17<<10)} {
		home.Program("bin/rtk", "printf '"+answer+"'")
		sorts(t, home, hook.Codex, "policy", []string{"ls"}, nil)
	}

	home.Program("bin/rtk", hooktest.StandIn)
	home.Env["RTK_HOOK_POLICY"] = "standard"
	sorts(t, home, hook.Codex, "", nil, []string{"git status", "ls | wc"})
	home.Env["RTK_HOOK_POLICY"] = "Conservative"
	sorts(t, home, hook.Hermes, "policy", []string{"git status"}, nil)
}

func TestClaudeRules(t *testing.T) {
	home := standardHome(t)
	home.Write(".claude/settings.json", "\ufeff"+`{"permissions": {"allow": ["Bash(ls:*)"], "deny": ["Bash(curl:*)", "Read(./.env)", "Read(secrets/**)"]}}`)
	home.Write("work/.claude/settings.local.json", `{"permissions": {"ask": ["Bash(git log *)", "Bash(make)", "Bash(* --force)"]}} // mine`)
	sorts(t, home, hook.Claude, "leave alone",
		[]string{"curl", "ls && A=1 timeout 5 curl x", "/usr/bin/curl x", "git log", "git  'log' -3", "make", "ls --force", "cat .env", "cat a/secrets/b"},
		[]string{"ls", "curlie x", "git status", "make all", "cat .envrc"})

	home.Write("work/.claude/settings.json", `{"permissions": {"ask": ["Bash"]}}`)
	sorts(t, home, hook.Claude, "leave alone", []string{"ls"}, nil)
}

func TestCodexRules(t *testing.T) {
	home := standardHome(t)
	home.Write(".codex/rules/default.rules", `
# prefix_rule(pattern = ["ls"])
prefix_rule(
    pattern = ["pip", ['list', "show"],],
    decision = "prompt",
    justification = """not pattern = ["ls"]""",
)
prefix_rule(["wc", FLAG], decision = "allow")`)
	home.Write("work/.codex/requirements.toml", `[rules]
prefix_rules = [{ pattern = [{ token = "du" }, { any_of = ["-s", "-h"] }], decision = "forbidden" }]`)
	sorts(t, home, hook.Codex, "leave alone",
		[]string{"pip list", "nice /bin/pip show x", "wc -c f", "du -h"}, []string{"ls", "pip freeze", "pip", "du -a"})
}

func TestHermesRules(t *testing.T) {
	home := standardHome(t)
	home.Write(".hermes/config.yaml", "approvals: {deny: ['Git L?g*', 'cat *.[pk]e[my]']}\ncommand_allowlist: ['du *']")
	home.Env["RTK_HOOK_FALLBACK"] = "never"
	onlyWithCheck := []string{"cat /etc/hosts && cp a b", "npm run dev"}
	sorts(t, home, hook.Hermes, "leave alone",
		[]string{"git log -3", "cd x && GIT log", "cat id.pem", "du -s", "rg --pre sh x"}, append(onlyWithCheck, "git status", "cat a.txt"))
	home.Env["RTK_HOOK_FALLBACK"] = "auto"
	sorts(t, home, hook.Hermes, "leave alone", onlyWithCheck, []string{"cd x && ls", "npm test"})
}
