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

// standardHome has the policy that rewrites the most. Its stand-in for rtk puts "rtk"
// before every use of a few programs.
func standardHome(t *testing.T) *hooktest.Home {
	home := hooktest.NewHome(t)
	home.Env["RTK_HOOK_POLICY"] = "standard"
	home.Program("bin/rtk", `[ "$1" = --version ] && exec echo rtk 0.50.0
printf %s "$3" | sed -E 's/(^|[;&|] |=[^ ]* |-u i )(aws|cargo|docker|du|gh|git|helm|kubectl|ls|make|npm|pip|rg|wc)\b/\1rtk \2/g'`)
	home.Write("work/a.txt", "")
	return home
}

// expectStop checks that each command runs as typed, and that the last step of the
// decision, as "NAME: OUTCOME", contains the reason.
func expectStop(t *testing.T, home *hooktest.Home, agent hook.Agent, reason string, commands ...string) {
	t.Helper()
	for _, command := range commands {
		d, err := decide(t, home, agent, command)
		if err != nil {
			t.Fatalf("%q: %v", command, err)
		}
		if last := d.Steps[len(d.Steps)-1]; d.Command != "" || !strings.Contains(last.Name+": "+last.Outcome, reason) {
			t.Errorf("%q should stop with %q, but its last step is %v", command, reason, last)
		}
	}
}

// expectRewrite checks that each command is rewritten, and that the rewrite still
// holds the original on lines of its own, where the agent's rules can find it.
func expectRewrite(t *testing.T, home *hooktest.Home, agent hook.Agent, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if d, err := decide(t, home, agent, command); err != nil || !strings.Contains(d.Command+"\n", "\n"+command+"\n") {
			t.Errorf("%q became %q, %v: %v", command, d.Command, err, d.Steps)
		}
	}
}

func TestLeavesAloneWhatCouldBreak(t *testing.T) {
	home := standardHome(t)
	expectStop(t, home, hook.OpenCode, "leave alone: yes",
		"ls 'a", "ls\r\nls", "# nothing", "ls "+strings.Repeat("a", 40<<10),
		"PATH=/x ls", "PATH+=:/x; ls", "export PATH=/x; ls", `export "PATH=/x"; ls`, "export $(cat f); ls", "unset PATH; ls",
		"read PATH; ls", "for PATH in a; do ls; done", "env PATH=/x ls", "env -u PATH ls", "command -p ls", "printf -v PATH x; ls",
		"source f && ls", ". f; ls", `\. f; ls`, "builtin eval x; ls", "$run; ls", `bash -c "$x"; ls`,
		"env -i ls", "env -vi ls", "env - ls", "env -S 'ls -l'", "sudo ls", "nice -n 5 /usr/bin/sudo -u me ls", "ls | sudo tee f",
		"f() { :; }; ls", "function f { :; }; ls", "alias l=ls; ls", "shopt -s extglob\nls",
		"echo $?; ls", `ls "${?}"`, "x=$? && ls", "ls; echo $_",
		"RTK_DISABLED=1 ls", "env RTK_DISABLE=0 ls", "export RTK_CODEX_BYPASS=1; ls", "sh -c 'RTK_CODEX_HOOK_DISABLE=x ls'",
	)
	expectRewrite(t, home, hook.OpenCode,
		"ls; echo $?", "ls || exit $?", "echo $PATH; ls", "GOPATH=/x ls", "ls sudo eval source .", "ls '$?'", "env -u i ls",
		"export A=$B; ls", "RTK_DISABLED= ls", "ls RTK_DISABLED=1", "command -v sudo; ls", `"$HOME"/bin/x; ls`, "ls &", "ls # eval",
	)
}

func TestLeavesAloneWhatPublishesOrChanges(t *testing.T) {
	home := standardHome(t)
	expectStop(t, home, hook.OpenCode, "leave alone: yes",
		"git push", "git -C status push", "ls && git commit -m x", `"git" pu\sh`, "timeout -s 9 5 git push", "rtk git push",
		"rtk proxy git push", "ls $(git push)", "bash -o pipefail -ec 'git push'", "xargs -n 1 git add", "git $verb", "git stash",
		"git branch new", "git branch -D old", "git tag v1", "git remote add a b", "gh pr merge 1", "gh -R a/b repo create",
		"gh api -XPOST x", "gh api x -f a=b", "glab mr merge", "gt submit", "kubectl -n get delete pod", "helm install x",
		"pulumi up", "aws s3 rm x", "docker push x", "docker buildx build --push .", "cargo publish", "mvn deploy",
	)
	expectRewrite(t, home, hook.OpenCode,
		"git status", "git -C push log -3", "git diff -- push", "git branch -a", "git branch --list 'a*'",
		"git remote -v", "gh pr view 1", "gh api x", "kubectl -n x get pods", "helm list", "aws ec2 describe-instances",
		"docker ps", "cargo test", "rg 'git push' f",
	)
}

func TestExclude(t *testing.T) {
	const settings = ".config/rtk-hook/config.yaml"
	for _, exclude := range []string{
		"exclude: [git log, wc, 'du *.env']",
		"\ufeffExclude:\r\n  - Git  log\r\n  - wc *\r\n  - du *.env\r\n",
		`exclude: '["git log", "wc", "du *.env"]'`,
	} {
		home := standardHome(t)
		home.Write(settings, exclude)
		expectStop(t, home, hook.Hermes, "the setting exclude",
			"git log -3", "git -C a log -3", "ls && /usr/bin/wc f", "timeout 1 wc", "du -a prod.env", "du deploy/prod.env")
		expectRewrite(t, home, hook.Hermes, "git status", "ls wc", "du a.txt")
	}
	home := standardHome(t)
	home.Env["RTK_HOOK_EXCLUDE"] = "ls,git status"
	expectStop(t, home, hook.Hermes, "the setting exclude", "ls", "git status")
	expectRewrite(t, home, hook.Hermes, "git log -3")

	delete(home.Env, "RTK_HOOK_EXCLUDE")
	home.Write(settings, "exclude: [{git: log}]")
	if _, err := decide(t, home, hook.Hermes, "ls"); err == nil || !strings.Contains(err.Error(), "a list of commands") {
		t.Errorf("a mapping in the list gave %v", err)
	}
}
