package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/tools/refdoc"
)

// The completions need no file here: `rtk-inject completion` prints them.
func TestReference(t *testing.T) {
	root := newRoot(&app{console: &console{}})
	program := refdoc.Program{Command: referenceSection(root), Commands: referenceSections(root)}
	program.Name, program.Usage = root.Name(), root.Name()+" COMMAND [flags]"
	refdoc.Check(t, program)
}

func referenceSections(parent *cobra.Command) (sections []refdoc.Command) {
	for _, cmd := range parent.Commands() {
		section := referenceSection(cmd)
		switch {
		case !cmd.IsAvailableCommand():
		case cmd.Name() == "completion": // cobra has a page for each shell
			section.Usage, section.Details = cmd.CommandPath()+" bash|fish|powershell|zsh", ""
			sections = append(sections, section)
		case cmd.HasSubCommands():
			section.Usage = cmd.CommandPath() + " COMMAND"
			if section.Details != "" || section.Examples != "" || section.Flags != nil {
				sections = append(sections, section)
			}
			sections = append(sections, referenceSections(cmd)...)
		default:
			sections = append(sections, section)
		}
	}
	return sections
}

func referenceSection(cmd *cobra.Command) refdoc.Command {
	section := refdoc.Command{
		Name:  strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" "),
		Usage: cmd.UseLine(), Summary: cmd.Short, Details: cmd.Long, Examples: cmd.Example,
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, help := pflag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "false", "0", "0s", "0B", "[]"}, f.DefValue) {
			help += " (default " + f.DefValue + ")"
		}
		section.Flags = append(section.Flags, refdoc.Flag{
			Name: f.Name, Shorthand: f.Shorthand, Value: strings.ToUpper(value), Optional: value != "" && f.NoOptDefVal != "", Help: help,
		})
	})
	return section
}
