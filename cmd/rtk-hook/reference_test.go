package main

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/tools/refdoc"
)

func TestReference(t *testing.T) {
	program := refdoc.Program{Command: refdoc.Command{
		Name: "rtk-hook", Usage: "rtk-hook COMMAND [flags]", Summary: "Shorten the output of an agent's commands", Details: about,
	}}
	for _, cmd := range commands() {
		section := refdoc.Command{
			Name: cmd.name, Usage: cmd.usage(), Summary: cmd.summary, Details: cmd.details,
			Examples: strings.Join(cmd.examples, "\n"), Choices: cmd.choices,
		}
		if strings.HasPrefix(cmd.summary, "Answer ") && cmd.name != "claude" {
			section.SameAs = "claude"
		}
		for _, f := range cmd.flags {
			section.Flags = append(section.Flags, refdoc.Flag{Name: f.name, Value: f.value, Help: f.help})
		}
		program.Commands = append(program.Commands, section)
	}
	refdoc.Check(t, program, "bash", "zsh", "fish")
}
