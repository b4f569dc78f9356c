package policy

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Mutating describes a command that publishes something, or changes a repository or a
// cluster, or returns "". Users write permission rules about such commands, so no policy
// rewrites them. For tools such as git and kubectl, every subcommand counts unless it is
// known to only read.
func Mutating(script *shell.Script) string {
	return first(script, func(c shell.Command) string {
		if len(c.Words) > 0 && mutates(c.Program(), c.Words[1:]) {
			return c.Program() + " is used in a way that may publish or change something"
		}
		return ""
	})
}

func mutates(program string, words []shell.Word) bool {
	args := shell.Texts(words)
	switch program {
	case "git", "yadm":
		return !gitOnlyReads(words)
	case "gh", "glab":
		return !ghOnlyReads(words)
	case "gt":
		return !hasSubcommand(words, "--cwd", "log ls ll info status")
	case "jj", "hg", "svn":
		return !hasSubcommand(words, "-R", "log status st diff show")
	case "kubectl", "oc":
		return !hasSubcommand(words, "-n --namespace --context --kubeconfig --cluster --user -s --server",
			"get describe logs top explain events diff version status whoami api-resources api-versions cluster-info")
	case "helm":
		return !hasSubcommand(words, "-n --namespace --kube-context --kubeconfig", "list ls status get history show template lint search version env")
	case "terraform", "tofu", "pulumi":
		return !hasSubcommand(words, "-C --cwd -s --stack", "plan preview validate fmt init show output graph version")
	case "skopeo", "crane":
		return !hasSubcommand(words, "", "inspect list-tags ls manifest config digest catalog version")
	case "aws", "az", "gcloud":
		return !slices.ContainsFunc(args, func(arg string) bool {
			verb, _, _ := strings.Cut(arg, "-")
			return oneOf(verb, "describe get list ls show")
		}) || anyOf(args, "create delete update deploy cp mv rm sync")
	case "docker", "podman", "buildah", "nerdctl", "docker-compose":
		return anyOf(args, "push --push")
	case "npm", "pnpm", "yarn", "bun", "deno", "cargo", "uv", "poetry", "gem", "twine", "dotnet", "mvn", "mvnw", "mvnd", "gradle", "gradlew", "sbt":
		return anyOf(args, "publish unpublish upload push deploy yank")
	case "rtk-inject":
		return anyOf(args, "add mirror")
	case "ansible-playbook":
		return true
	}
	return false
}

// hasSubcommand reports whether a tool is given one of the subcommands, or none at all
// so that it prints its help. withValue lists the tool's flags that take a value.
func hasSubcommand(words []shell.Word, withValue, subcommands string) bool {
	subcommand := shell.ParseOptions(words, withValue).Operand(0).Text
	return subcommand == "" || oneOf(subcommand, subcommands)
}

func gitOnlyReads(words []shell.Word) bool {
	subcommand, rest := shell.Subcommand(words, "-C -c --git-dir --work-tree --namespace")
	o := shell.ParseOptions(rest, "")
	switch subcommand {
	case "branch", "tag":
		lists := len(o.Operands) == 0 || o.Has("-l --list --contains --merged --no-merged --points-at")
		return lists && !o.Has("-d -D --delete -m -M --move -c -C --copy -f --force -u --set-upstream --set-upstream-to --unset-upstream --edit-description")
	case "stash", "worktree":
		return oneOf(o.Operand(0).Text, "list show")
	case "remote", "reflog", "submodule":
		return len(o.Operands) == 0 || oneOf(o.Operand(0).Text, "show get-url status")
	case "config":
		return o.Has("--get --get-all --get-regexp -l --list")
	default:
		return subcommand == "" || oneOf(subcommand, "status log diff show blame grep shortlog describe help version "+
			"ls-files ls-tree ls-remote rev-parse rev-list cat-file merge-base show-ref for-each-ref")
	}
}

// ghOnlyReads reports whether a call of gh or glab changes nothing.
func ghOnlyReads(words []shell.Word) bool {
	const sendsData = "-X --method -f --raw-field -F --field --input"
	o := shell.ParseOptions(words, "-R --repo "+sendsData)
	if o.Operand(0).Text == "api" {
		return !o.Has(sendsData)
	}
	return len(o.Operands) == 0 || oneOf(o.Operand(0).Text, "search status") || oneOf(o.Operand(1).Text, "list ls view status diff checks")
}
