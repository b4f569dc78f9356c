package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

func (inv *invocation) target() (*setup.Target, error) {
	if err := inv.hermesOnly(inv.operands[0], "profile", "backends", "shell-hook"); err != nil {
		return nil, err
	}
	return setup.Open(os.Getenv, inv.operands[0], inv.values["profile"])
}

// lockedTarget opens the target under a lock, so that two installs cannot overwrite each
// other's changes. If the lock fails, it returns the target together with the error.
func (inv *invocation) lockedTarget() (target *setup.Target, unlock func(), err error) {
	if target, err = inv.target(); err != nil {
		return nil, nil, err
	}
	_, err = os.Stat(target.Home())
	if inv.isSet("dry-run") || inv.isSet("print") || err != nil && inv.command.name == "uninstall" {
		return target, func() {}, nil // Nothing will be written.
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if unlock, err = target.Lock(ctx); err != nil {
		return target, nil, err
	}
	if target, err = inv.target(); err != nil {
		unlock()
	}
	return target, unlock, err
}

// carryOut applies a plan and lists its changes. In a dry run it prints them as a diff.
func (inv *invocation) carryOut(plan *setup.Plan, ifEmpty string) error {
	if len(plan.Changes) == 0 {
		fmt.Fprintf(inv.stdout, "%s: nothing to change\n", ifEmpty)
		return nil
	}
	if inv.isSet("dry-run") {
		return inv.printDiff(plan)
	}
	if err := plan.Apply(); err != nil {
		return err
	}
	for _, c := range plan.Changes {
		line := c.Verb() + "d " + c.Path
		if c.EditsOf != "" {
			line += ", which keeps your edits to " + filepath.Base(c.EditsOf)
		}
		fmt.Fprintln(inv.stdout, text.Escape(line))
	}
	return nil
}

// printDiff prints a plan as a diff. It escapes control characters, except for tabs and
// line ends.
func (inv *invocation) printDiff(plan *setup.Plan) error {
	var out strings.Builder
	for _, c := range plan.Changes {
		for line := range strings.Lines(string(c.Diff())) {
			content := strings.TrimRight(line, "\r\n")
			fields := strings.Split(content, "\t")
			for i, field := range fields {
				fields[i] = text.Escape(field)
			}
			out.WriteString(strings.Join(fields, "\t") + line[len(content):])
		}
	}
	_, err := fmt.Fprint(inv.stdout, out.String())
	return err
}

// note prints one line on stderr, after a label such as "next" or "warning".
func (inv *invocation) note(label, message string) {
	fmt.Fprintf(inv.stderr, "%s: %s\n", label, text.Escape(message))
}
