package policy

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Mutating finds a command that publishes, or changes a repository or cluster.
// Agents judge the rewritten text, and their rules are about just these.
// For the tools made to do such things, whatever is not known to read counts.
func Mutating(script *shell.Script) string {
	return first(script, func(c shell.Command) string {
		if mutates(c.Program(), c.Args()) {
			return c.Program() + " may publish or change something here"
		}
		return ""
	})
}

func mutates(program string, args []string) bool {
	switch program {
	case "git", "yadm":
		return !gitReads(args)
	case "gh", "glab":
		return !forgeReads(args)
	case "gt":
		return !verbIn(args, "--cwd", "log ls ll info status")
	case "jj", "hg", "svn":
		return !verbIn(args, "-R", "log status st diff show")
	case "kubectl", "oc":
		return !verbIn(args, "-n --namespace --context --kubeconfig --cluster --user -s --server",
			"get describe logs top explain events diff version status whoami api-resources api-versions cluster-info")
	case "helm":
		return !verbIn(args, "-n --namespace --kube-context --kubeconfig", "list ls status get history show template lint search version env")
	case "terraform", "tofu", "pulumi":
		return !verbIn(args, "-C --cwd -s --stack", "plan preview validate fmt init show output graph version")
	case "skopeo", "crane":
		return !verbIn(args, "", "inspect list-tags ls manifest config digest catalog version")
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

// verbIn also accepts a command with no verb, which prints help or a version.
func verbIn(args []string, valued, verbs string) bool {
	verb := at(operands(args, valued), 0)
	return verb == "" || oneOf(verb, verbs)
}

func gitReads(args []string) bool {
	words := operands(args, "-C -c --git-dir --work-tree --namespace")
	switch verb := at(words, 0); verb {
	case "branch", "tag":
		lists := len(words) == 1 || anyOf(args, "-l --list --contains --merged --no-merged --points-at")
		return lists && !anyOf(args, "-d -D --delete -m -M --move -c -C --copy -f --force -u --unset-upstream --edit-description") &&
			!slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--set-upstream") })
	case "stash", "worktree":
		return oneOf(at(words, 1), "list show")
	case "remote", "reflog", "submodule":
		return len(words) == 1 || oneOf(words[1], "show get-url status")
	case "config":
		return anyOf(args, "--get --get-all --get-regexp -l --list")
	default:
		return verb == "" || oneOf(verb, "status log diff show blame grep shortlog describe help version "+
			"ls-files ls-tree ls-remote rev-parse rev-list cat-file merge-base show-ref for-each-ref")
	}
}

func forgeReads(args []string) bool {
	words := operands(args, "-R --repo")
	if at(words, 0) != "api" {
		return len(words) == 0 || oneOf(words[0], "search status") || oneOf(at(words, 1), "list ls view status diff checks")
	}
	return !slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return oneOf(name, "--method --field --raw-field --input") || oneOf(arg[:min(2, len(arg))], "-X -f -F")
	})
}
