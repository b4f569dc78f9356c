package main

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
)

// A command describes one subcommand, for both parsing and help.
type command struct {
	name     string
	operands string   // the operands, as the usage line shows them
	choices  []string // the values of the first operand, if they are fixed
	summary  string
	details  string
	flags    []flag
	examples []string
	isHook   bool // an agent calls it, so it must always exit 0
	run      func(*invocation) error
}

type flag struct {
	name  string
	value string // the placeholder of its value; "" for a switch
	help  string
}

// commands lists the subcommands. It is a function so that it adds nothing to start-up time.
func commands() []command {
	agents := agent.Names()
	agentIs := "AGENT is one of: " + strings.Join(agents, ", ") + ".\n"
	profile := flag{"profile", "NAME", "use this Hermes profile (default: the one in HERMES_HOME)"}
	dryRun := flag{"dry-run", "", "print the changes as a diff, and write nothing"}
	options := []flag{
		{"policy", "NAME", "which commands rtk may rewrite: faithful (git status), standard (most) or conservative (none)"},
		{"budgets", "", "also cut long output, and save the full text to disk"},
		{"publish-guard", "", "block commands that publish code or images without your approval"},
	}
	const hookDetails = "The agent runs this before and after each shell command. It reads one JSON payload on\n" +
		"stdin, and writes one reply on stdout if anything is to change. It always exits 0, and\n" +
		"reports any trouble in one line on stderr."
	all := []command{
		{
			name: "install", operands: "AGENT", choices: agents, run: runInstall,
			summary: "Add the hook to an agent's settings",
			details: agentIs + "\nThe settings file is backed up first, and keeps its comments and other settings.\n" +
				"Run install again after an upgrade. It keeps the options of the last install. To clear\n" +
				"one, pass --policy default, --budgets=false or --publish-guard=false. Only\n" +
				"--shell-hook must be given each time.",
			flags: slices.Concat(options, []flag{
				{"skill", "", "add a skill that tells the model how to get a command's full output"},
				{"print", "", "print the settings to add by hand, and write nothing"},
				dryRun,
				profile,
				{"backends", "LIST", "let Hermes rewrite commands on these backends, such as local,docker,ssh:NAME, or all"},
				{"shell-hook", "", "use a Hermes shell hook in place of the plugin; it cannot fold output"},
			}),
			examples: []string{
				"rtk-hook install claude", "rtk-hook install claude --policy standard",
				"rtk-hook install hermes --profile work --backends local,docker",
			},
		},
		{
			name: "uninstall", operands: "AGENT", choices: agents, run: runUninstall,
			summary: "Remove the hook from an agent's settings",
			details: agentIs + "\nYour own changes since the install are kept.",
			flags:   []flag{{"purge", "", "also delete the command output that was saved for any agent"}, dryRun, profile},
		},
		{
			name: "doctor", run: runDoctor,
			summary: "Check that the hook works in each agent",
			details: "For each agent, it tries rewriting and folding on a sample, as if the agent were started\n" +
				"in the current folder. For Hermes it also checks images and containers. It changes no\n" +
				"setting, says what to do about each finding, and exits 3 if there is a problem.",
			flags: []flag{
				{"profile", "NAME", "check only this Hermes profile"},
				{"json", "", "print one JSON object for each agent or profile"},
			},
		},
		{
			name: "savings", run: runSavings,
			summary: "Show the tokens that rtk has saved, here and in Hermes's containers",
			details: "The figures are rtk's own estimate for the commands that it ran. Folding keeps no\n" +
				"record, so it is not counted. Places that cannot be read are listed.",
			flags: []flag{{"json", "", "print one JSON object"}},
		},
		{
			name: "explain", operands: "-- COMMAND...", run: runExplain,
			summary: "Show why a command would or would not be rewritten",
			details: "The command is not run. A single argument is read as a line of shell, and several as\nthe words of one command.",
			flags: []flag{
				{"agent", "AGENT", "answer for this agent (default: the one that has the hook)"},
				profile,
				{"backend", "NAME", "assume this Hermes backend, such as docker or ssh:NAME"},
			},
			examples: []string{"rtk-hook explain -- git status", "rtk-hook explain --backend docker -- 'cd src && ls'"},
		},
		{
			name: "guard", operands: "-- COMMAND...", run: runGuard,
			summary: "Run a command and limit its output",
			details: "A single argument is read as a line of shell, and several as the words of one command.\n" +
				"Its stderr is merged into its stdout. Each line is cut at 4 KiB and the whole at 64 KiB.\n" +
				"If anything is cut, the full output is saved. The exit code is the command's.",
			examples: []string{"rtk-hook guard -- 'grep -r error logs | head'"},
		},
		{
			name: "artifacts", operands: "list|show|prune [ARTIFACT]", choices: []string{"list", "show", "prune"}, run: runArtifacts,
			summary: "List, read or remove saved command output",
			details: "An artifact is the full output of a command that was cut. Name one by the id, SHA-256\n" +
				"or path that its summary or list shows. prune removes those that are past the limits\n" +
				"of age and total size.",
			flags: []flag{
				{"json", "", "list: print one JSON object for each artifact"},
				{"lines", "RANGE", "show: print only the lines A:B, A:, :B or N"},
				{"grep", "PATTERN", "show: print only the lines that match this regular expression, numbered"},
				{"older-than", "AGE", "prune: use this age limit, such as 12h or 3d"},
				{"all", "", "prune: remove every artifact"},
			},
			examples: []string{"rtk-hook artifacts show 3f9a1c0b7d2e --lines 120:180", "rtk-hook artifacts show 3f9a1c0b7d2e --grep 'FAIL|panic'"},
		},
		{
			name: "approve", operands: "DESTINATION DIGEST", run: runApprove,
			summary: "Approve an agent's push of one image to one public tag",
			details: "The publish guard blocks an agent's pushes to public registries. Once you approve an\n" +
				"image, a push that names its digest with --expect-digest asks you instead. Run this\n" +
				"yourself, at a terminal. `rtk-inject add --dry-run` prints both operands. A new\n" +
				"approval for a tag replaces the old one.",
			flags: []flag{
				{"list", "", "print the approvals"},
				{"revoke", "", "remove the approval of DESTINATION"},
			},
		},
	}
	for _, name := range agents {
		a, _ := agent.ByName(name)
		all = append(all, command{name: name, summary: "Answer " + a.Title + " (the agent runs this, not you)", details: hookDetails, flags: options, isHook: true, run: runHook})
	}
	return append(all,
		command{name: "version", summary: "Print the version", run: runVersion},
		command{name: "help", operands: "[COMMAND]", summary: "Describe a command", run: runHelp})
}

func lookup(name string) (command, bool) {
	for _, cmd := range commands() {
		if strings.EqualFold(cmd.name, name) {
			return cmd, true
		}
	}
	return command{}, false
}
