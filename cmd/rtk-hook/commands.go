package main

import (
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
)

// A command is a row of the table from which parsing and help both work.
type command struct {
	name     string
	operands string   // as the usage line spells them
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

// commands is a function, so that the table costs nothing until it is needed.
func commands() []command {
	agents := agent.Names()
	agentIs := "AGENT is one of: " + strings.Join(agents, ", ") + ".\n"
	profile := flag{"profile", "NAME", "the Hermes profile (default: that of HERMES_HOME)"}
	dryRun := flag{"dry-run", "", "print the changes as a diff, and write nothing"}
	guards := []flag{
		{"publish-guard", "", "keep the publish guard on, and block if the hook cannot answer"},
		{"budgets", "", "turn the output budgets on, as they are for Codex"},
	}
	const hookDetails = "Reads one payload on stdin and writes one reply on stdout, or none if nothing is to\n" +
		"change. On any trouble it prints one line on stderr. It always exits 0."
	all := []command{
		{
			name: "install", operands: "AGENT", choices: agents, run: runInstall,
			summary: "Put the hook into an agent's configuration",
			details: agentIs + "The config is backed up and replaced atomically;\nits comments and other settings stay. Installing twice is the same as once.\n--publish-guard and --budgets stay until an install says --publish-guard=false or\n--budgets=false.",
			flags: []flag{
				profile,
				{"backends", "LIST", "where Hermes may rewrite: backends and ssh:TARGET, with commas, or all"},
				{"shell-hook", "", "use a Hermes shell hook in place of the plugin"},
				{"skill", "", "add a skill on when to ask for raw output"},
				guards[0], guards[1], dryRun,
			},
			examples: []string{"rtk-hook install claude", "rtk-hook install hermes --profile work --backends local,docker"},
		},
		{
			name: "uninstall", operands: "AGENT", choices: agents, run: runUninstall,
			summary: "Undo an install",
			details: agentIs + "Changes that you have made since the install stay.",
			flags:   []flag{profile, dryRun},
		},
		{
			name: "doctor", run: runDoctor,
			summary: "Check every agent, profile, image and container",
			details: "Prints the command that mends each finding, and changes nothing. Exits 3 on a problem.",
			flags: []flag{
				{"profile", "NAME", "check only this Hermes profile"},
				{"json", "", "print one JSON object for each agent or profile"},
			},
		},
		{
			name: "savings", run: runSavings,
			summary: "Show what rtk reports as saved, here and in Hermes's containers",
			details: "The figures are rtk's estimate of output, in tokens, and not money. It changes no\nhistory, and names the places that it could not see.",
			flags:   []flag{{"json", "", "print one JSON object"}},
		},
		{
			name: "explain", operands: "-- COMMAND...", run: runExplain,
			summary: "Show each step of the decision on a command",
			details: "The command is not run. One argument is a line of shell; several are the words of one command.",
			flags: []flag{
				{"agent", "AGENT", "the agent, as install names it (default: hermes)"},
				profile,
				{"backend", "NAME", "assume this backend, or ssh:TARGET"},
			},
			examples: []string{"rtk-hook explain -- git status", "rtk-hook explain --backend docker -- 'cd src && ls'"},
		},
		{
			name: "guard", operands: "-- COMMAND...", run: runGuard,
			summary:  "Run a command with bounded output",
			details:  "One argument is a line of shell; several are the words of one command. Its stderr\njoins its stdout. Lines are cut at 4 KiB and the whole at 64 KiB; then the full\noutput is saved as an artifact. Exits as the command did.",
			examples: []string{"rtk-hook guard -- 'grep -r error logs | head'"},
		},
		{
			name: "artifacts", operands: "list|show|prune [ARTIFACT]", choices: []string{"list", "show", "prune"}, run: runArtifacts,
			summary: "List, read or remove the saved outputs",
			details: "ARTIFACT is an id, a SHA-256 or a path, from a summary or from list. prune applies\nthe limits of age and size, as every save does.",
			flags: []flag{
				{"json", "", "list: print one JSON object for each artifact"},
				{"lines", "RANGE", "show: only the lines A:B, A:, :B or N"},
				{"grep", "PATTERN", "show: only the lines that match this regular expression, numbered"},
				{"older-than", "AGE", "prune: use this age limit, such as 12h or 3d"},
				{"all", "", "prune: remove every artifact"},
			},
			examples: []string{"rtk-hook artifacts show 3f9a1c0b7d2e --lines 120:180", "rtk-hook artifacts show 3f9a1c0b7d2e --grep 'FAIL|panic'"},
		},
		{
			name: "approve", operands: "DESTINATION DIGEST", run: runApprove,
			summary: "Approve one image for one public tag",
			details: "For the owner, at a terminal. Both operands come from `rtk-inject add --dry-run`.\nThe publish guard then asks about a push that has this --expect-digest, where it\nwould block any other. An approval replaces the tag's earlier one.",
			flags: []flag{
				{"list", "", "print the approvals"},
				{"revoke", "", "remove the approval of DESTINATION"},
			},
		},
	}
	for _, name := range agents {
		a, _ := agent.ByName(name)
		all = append(all, command{name: name, summary: "Answer a hook call of " + a.Title, details: hookDetails, flags: guards, isHook: true, run: runHook})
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
