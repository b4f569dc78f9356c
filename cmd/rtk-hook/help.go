package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/rtk-inject/rtk-inject/internal/version"
)

const about = "rtk-hook saves a coding agent's tokens. It leaves progress lines out of a command's output\n" +
	"(folding), and runs some commands through rtk (rewriting). Start with `rtk-hook install`."

func runVersion(inv *invocation) error {
	_, err := fmt.Fprintln(inv.stdout, "rtk-hook", version.String())
	return err
}

func runHelp(inv *invocation) error {
	if len(inv.operands) == 0 {
		printOverview(inv.stdout)
		return nil
	}
	cmd, found := lookup(inv.operands[0])
	if !found {
		return usagef("unknown command %q; `rtk-hook help` lists them", inv.operands[0])
	}
	printHelp(inv.stdout, cmd)
	return nil
}

func (cmd command) usage() string {
	line := "rtk-hook " + cmd.name
	if len(cmd.flags) > 0 {
		line += " [flags]"
	}
	return strings.TrimSpace(line + " " + cmd.operands)
}

func printOverview(w io.Writer) {
	fmt.Fprintf(w, "%s\n\nUsage: rtk-hook COMMAND\n\nCommands:\n", about)
	table := newTable(w)
	for _, cmd := range commands() {
		fmt.Fprintf(table, "  %s\t%s\n", cmd.name, cmd.summary)
	}
	table.Flush()
}

func printHelp(w io.Writer, cmd command) {
	fmt.Fprintf(w, "%s.\n\nUsage: %s\n", cmd.summary, cmd.usage())
	if cmd.details != "" {
		fmt.Fprintf(w, "\n%s\n", cmd.details)
	}
	if len(cmd.flags) > 0 {
		fmt.Fprint(w, "\nFlags:\n")
		table := newTable(w)
		for _, f := range cmd.flags {
			fmt.Fprintf(table, "  --%s %s\t%s\n", f.name, f.value, f.help)
		}
		table.Flush()
	}
	if len(cmd.examples) > 0 {
		fmt.Fprintf(w, "\nExamples:\n  %s\n", strings.Join(cmd.examples, "\n  "))
	}
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }
