package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// errPanic wraps the value of a recovered panic.
var errPanic = errors.New("internal error, please report it")

// serveHook answers an agent's call, and only logs any error or panic. A Go program that
// panics exits with code 2, which agents take as an order to block the user's command.
func (inv *invocation) serveHook(args []string) {
	err := recovering(func() error { return inv.run(args) })
	if err == nil {
		return
	}
	line := text.Escape(strings.Join(strings.Fields(err.Error()), " "))
	fmt.Fprintf(inv.stderr, "rtk-hook: %s\n", line)

	guarded := slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasPrefix(arg, "--publish-guard") && arg != "--publish-guard=false"
	})
	if guarded && (errors.Is(err, errPanic) || errors.As(err, new(usageError))) {
		a, _ := agent.ByName(inv.command.name) // Each hook command is named after its agent.
		_, _ = inv.stdout.Write(a.Unanswered(errors.New(line)))
	}
}

func recovering(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errPanic, cause)
		}
	}()
	return f()
}

func runHook(inv *invocation) error {
	reply, err := inv.hook(inv.command.name).Reply(context.Background(), inv.stdin)
	if reply != nil {
		_, writeErr := inv.stdout.Write(reply)
		err = errors.Join(err, writeErr)
	}
	return err
}

func (inv *invocation) hook(name string) hook.Hook {
	program, _ := os.Executable() // If this fails, the hook looks for itself on PATH.
	return hook.Hook{
		Agent: hook.Agent(name), Program: program, Getenv: settings.WithPolicy(os.Getenv, inv.values["policy"]),
		PublishGuard: inv.isSet("publish-guard"), Budgets: inv.isSet("budgets"),
	}
}
