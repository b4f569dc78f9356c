package agent

import (
	"errors"
	"fmt"
	"os"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

// SampleResult returns the payload that the agent would send if a command had printed
// output in dir and succeeded. It lets doctor try the hook without starting the agent.
// Call cleanUp once the hook has answered.
func (a Agent) SampleResult(dir, command, output string) (payload []byte, cleanUp func(), err error) {
	const callID = "sample"
	input := object{"command": command}
	event := object{
		"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_use_id": callID,
		"tool_input": input, "tool_response": output, "cwd": dir,
	}
	cleanUp = func() {}
	switch a.Adapter.(type) {
	case claude:
		event["tool_response"] = object{"stdout": output, "stderr": ""}
	case codex:
		transcript, err := sampleTranscript(callID)
		if err != nil {
			return nil, nil, fmt.Errorf("write a sample transcript: %w", err)
		}
		event["transcript_path"], cleanUp = transcript, func() { _ = os.Remove(transcript) }
	case copilot:
		result := object{"textResultForLlm": output + "<shellId: 0 completed with exit code 0>"}
		event = object{"toolName": "bash", "toolArgs": input, "toolResult": result, "cwd": dir}
	case hermesAgent:
		event["hook_event_name"], event["tool_name"] = "transform_tool_result", "terminal"
		event["rtk_hook"] = object{"backend": hermes.Local}
	case openCode:
		event["hook_event_name"], event["tool_name"] = openCodeAfter, "bash"
	default:
		return nil, nil, fmt.Errorf("%s sends no payload after a command", a.Title)
	}
	return Encode(event), cleanUp, nil
}

// sampleTranscript writes a temporary Codex transcript in which the call has exited 0.
func sampleTranscript(callID string) (path string, err error) {
	file, err := os.CreateTemp("", "rtk-hook-*.jsonl")
	if err != nil {
		return "", err
	}
	_, err = file.Write(Encode(object{"payload": object{"item": object{"type": "CommandExecution", "id": callID, "exit_code": 0}}}))
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}
