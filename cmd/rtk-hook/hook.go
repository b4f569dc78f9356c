package main

import (
	"context"

	"github.com/rtk-inject/rtk-inject/hook"
)

func runHook(inv *invocation) error {
	reply, err := hook.Hook{Agent: hook.Agent(inv.command.name)}.Reply(context.Background(), inv.stdin)
	if err != nil || reply == nil {
		return err
	}
	_, err = inv.stdout.Write(reply)
	return err
}
