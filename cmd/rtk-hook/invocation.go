package main

import (
	"io"
	"slices"
	"strconv"
	"strings"
)

// An invocation is a command with its arguments and streams.
type invocation struct {
	command        command
	values         map[string]string // of the flags that were given
	operands       []string
	stdin          io.Reader
	stdout, stderr io.Writer
}

func (inv *invocation) run(args []string) error {
	inv.values = map[string]string{}
	for len(args) > 0 {
		arg := args[0]
		switch args = args[1:]; {
		case arg == "--":
			inv.operands, args = append(inv.operands, args...), nil
		case arg == "-h" || arg == "--help":
			printHelp(inv.stdout, inv.command)
			return nil
		case strings.HasPrefix(arg, "-"):
			var err error
			if args, err = inv.setFlag(arg, args); err != nil {
				return err
			}
		case strings.HasSuffix(inv.command.operands, "COMMAND..."):
			// What follows the command's name is the command's own.
			inv.operands, args = append([]string{arg}, args...), nil
		default:
			inv.operands = append(inv.operands, arg)
		}
	}
	if err := inv.checkOperands(); err != nil {
		return err
	}
	return inv.command.run(inv)
}

// setFlag takes the flag's value from rest if need be, and returns what is left.
func (inv *invocation) setFlag(arg string, rest []string) ([]string, error) {
	name, value, joined := strings.Cut(arg, "=")
	i := slices.IndexFunc(inv.command.flags, func(f flag) bool { return "--"+f.name == name })
	if i < 0 {
		return nil, usagef("unknown flag %s; see `rtk-hook help %s`", name, inv.command.name)
	}
	f := inv.command.flags[i]
	if f.value == "" {
		on, err := strconv.ParseBool(value)
		if joined && err != nil {
			return nil, usagef("%s takes no value", name)
		}
		inv.values[f.name] = strconv.FormatBool(on || !joined)
		return rest, nil
	}
	if !joined && len(rest) > 0 && !strings.HasPrefix(rest[0], "--") {
		value, rest = rest[0], rest[1:]
	}
	if value == "" {
		return nil, usagef("%s needs a %s", name, f.value)
	}
	if earlier := inv.values[f.name]; earlier != "" && f.value == "LIST" {
		value = earlier + "," + value
	}
	inv.values[f.name] = value
	return rest, nil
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

// switchOr returns a switch's value, or otherwise if it was not given.
func (inv *invocation) switchOr(name string, otherwise bool) bool {
	if _, given := inv.values[name]; given {
		return inv.isSet(name)
	}
	return otherwise
}

// hermesOnly refuses the named flags for any other agent.
func (inv *invocation) hermesOnly(agent string, names ...string) error {
	for _, name := range names {
		if _, given := inv.values[name]; given && agent != "hermes" {
			return usagef("--%s is for hermes only; leave it out for %s", name, agent)
		}
	}
	return nil
}
