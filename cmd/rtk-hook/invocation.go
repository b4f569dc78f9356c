package main

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// An invocation is a command with its arguments and streams.
type invocation struct {
	command        command
	values         map[string]string // the value of each flag that was given, by its name
	operands       []string
	stdin          io.Reader
	stdout, stderr io.Writer
}

func (inv *invocation) run(args []string) error {
	flags := inv.flagSet()
	err := flags.Parse(args)
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return usagef("--%s needs a %s", missing.GetSpecifiedName(), missing.GetFlag().Usage)
	} else if errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return usagef("%w; see `rtk-hook help %s`", err, inv.command.name)
	}
	inv.operands = flags.Args()
	if err := inv.checkOperands(); err != nil {
		return err
	}
	return inv.command.run(inv)
}

// flagSet returns a parser that never exits, because pflag's exit code of 2 would make
// an agent block its command.
func (inv *invocation) flagSet() *pflag.FlagSet {
	inv.values = map[string]string{}
	flags := pflag.NewFlagSet(inv.command.name, pflag.ContinueOnError)
	flags.Usage = func() { printHelp(inv.stdout, inv.command) }
	// Flags after the name of a COMMAND belong to that command.
	flags.SetInterspersed(!strings.HasSuffix(inv.command.operands, "COMMAND..."))
	for _, f := range inv.command.flags {
		define := flags.Func
		if f.value == "" {
			define = flags.BoolFunc
		}
		define(f.name, f.value, func(value string) error { return inv.set(f, value) })
	}
	return flags
}

func (inv *invocation) set(f flag, value string) error {
	switch earlier := inv.values[f.name]; {
	case f.value == "":
		on, err := strconv.ParseBool(value)
		if err != nil {
			return errors.New("it takes no value but true or false")
		}
		value = strconv.FormatBool(on)
	case value == "" || strings.HasPrefix(value, "--") && f.value != "PATTERN":
		return errors.New("it needs a " + f.value)
	case earlier != "" && f.value == "LIST":
		value = earlier + "," + value
	}
	inv.values[f.name] = value
	return nil
}

func (inv *invocation) checkOperands() error {
	cmd := inv.command
	if most := len(strings.Fields(cmd.operands)); len(inv.operands) > most && !strings.HasSuffix(cmd.operands, "...") {
		return usagef("unexpected argument %q", inv.operands[most])
	}
	if cmd.choices == nil {
		return nil
	}
	choices := strings.Join(cmd.choices, ", ")
	if len(inv.operands) == 0 {
		return usagef("name one of: %s", choices)
	}
	if inv.operands[0] = strings.ToLower(inv.operands[0]); !slices.Contains(cmd.choices, inv.operands[0]) {
		return usagef("%q is not one of: %s", inv.operands[0], choices)
	}
	return nil
}

func (inv *invocation) isSet(name string) bool { return inv.values[name] == "true" }

// hermesOnly returns a usage error if one of the named flags was given for an agent
// other than Hermes.
func (inv *invocation) hermesOnly(agent string, names ...string) error {
	for _, name := range names {
		if _, given := inv.values[name]; given && agent != "hermes" {
			return usagef("--%s is for hermes only; leave it out for %s", name, agent)
		}
	}
	return nil
}
