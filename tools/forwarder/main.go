// Command forwarder is the least that a hook in Go can do: it passes a Claude
// Code payload to `rtk rewrite` and prints the reply. It has no settings, checks
// or time limit. The cost of rtk-hook is measured against it.
package main

import (
	"encoding/json"
	"os"
	"os/exec"
)

func main() {
	var payload struct {
		Input map[string]any `json:"tool_input"`
	}
	if json.NewDecoder(os.Stdin).Decode(&payload) != nil {
		return
	}
	command, _ := payload.Input["command"].(string)
	// rtk's usual exit code is 3, so the output alone tells.
	rewrite, _ := exec.Command("rtk", "rewrite", "--", command).Output()
	if len(rewrite) == 0 {
		return
	}
	payload.Input["command"] = string(rewrite)
	_ = json.NewEncoder(os.Stdout).Encode(map[string]any{
		"hookSpecificOutput": map[string]any{"hookEventName": "PreToolUse", "updatedInput": payload.Input},
	})
}
