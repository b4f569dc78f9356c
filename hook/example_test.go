package hook_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/rtk-inject/rtk-inject/hook"
)

// A whole hook. It must exit 0 whatever happens.
func ExampleHook_Reply() {
	reply, err := hook.Hook{Agent: hook.Claude}.Reply(context.Background(), os.Stdin)
	if err != nil {
		log.Print(err)
	}
	os.Stdout.Write(reply)
}

func ExampleHook_Decide() {
	h := hook.Hook{Agent: hook.Claude, Getenv: func(string) string { return "" }}
	decision, err := h.Decide(context.Background(), hook.Call{Command: "git status", Backend: "docker"})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range decision.Steps {
		fmt.Printf("%s: %s\n", step.Name, step.Outcome)
	}
	// Output:
	// settings: backends [local], policy faithful, fallback auto
	// gate: closed: the backend docker is not opted in
}
