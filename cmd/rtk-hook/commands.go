package main

import "strings"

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
	agents := []string{"hermes", "claude", "codex"}
	profile := flag{"profile", "NAME", "the Hermes profile (default: that of HERMES_HOME)"}
	dryRun := flag{"dry-run", "", "print the changes as a diff, and write nothing"}
	const hookDetails = "Reads one payload on stdin and writes one reply on stdout, or none if the command is\n" +
		"to run as it is. On any trouble it prints one line on stderr. It always exits 0."
	return []command{
		{
			name: "install", operands: "AGENT", choices: agents, run: runInstall,
			summary: "Put the hook into an agent's configuration",
			details: "AGENT is hermes, claude or codex. The config is backed up and replaced atomically;\nits comments and other settings stay. Installing twice is the same as once.",
			flags: []flag{
				profile,
				{"backends", "LIST", "where Hermes may rewrite: backends and ssh:TARGET, with commas, or all"},
				{"shell-hook", "", "use a Hermes shell hook in place of the plugin"},
				{"skill", "", "add a skill on when to ask for raw output"},
				dryRun,
			},
			examples: []string{"rtk-hook install claude", "rtk-hook install hermes --profile work --backends local,docker"},
		},
		{
			name: "uninstall", operands: "AGENT", choices: agents, run: runUninstall,
			summary: "Undo an install",
			details: "AGENT is hermes, claude or codex. Changes that you have made since the install stay.",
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
			name: "explain", operands: "-- COMMAND...", run: runExplain,
			summary: "Show each step of the decision on a command",
			details: "The command is not run. One argument is a line of shell; several are the words of one command.",
			flags: []flag{
				{"agent", "AGENT", "hermes (default), claude or codex"},
				profile,
				{"backend", "NAME", "assume this backend, or ssh:TARGET"},
			},
			examples: []string{"rtk-hook explain -- git status", "rtk-hook explain --backend docker -- 'cd src && ls'"},
		},
		{name: "hermes", summary: "Answer a hook call of Hermes", details: hookDetails, isHook: true, run: runHook},
		{name: "claude", summary: "Answer a hook call of Claude Code", details: hookDetails, isHook: true, run: runHook},
		{name: "codex", summary: "Answer a hook call of Codex or Codez", details: hookDetails, isHook: true, run: runHook},
		{name: "version", summary: "Print the version", run: runVersion},
		{name: "help", operands: "[COMMAND]", summary: "Describe a command", run: runHelp},
	}
}

func lookup(name string) (command, bool) {
	for _, cmd := range commands() {
		if strings.EqualFold(cmd.name, name) {
			return cmd, true
		}
	}
	return command{}, false
}
