//go:build e2e

// Package model is a stand-in for a language model. It has a real agent run a
// list of shell commands, one a turn, and keeps the results that come back.
package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// A Script serves the streamed APIs of Anthropic (Claude Code), OpenAI's
// Responses (Codex) and Chat Completions (Copilot CLI, OpenCode), and Gemini.
type Script struct {
	Commands []string

	mu      sync.Mutex
	results []Result
}

// A Result is what the agent told the model of one command.
type Result struct {
	Text    string
	IsError bool // only Anthropic's API has the flag
}

type object = map[string]any

// Results returns those that have come back, in the order of Commands.
func (s *Script) Results() []Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.results)
}

func (s *Script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "text/event-stream")
	switch request := gjson.ParseBytes(body); {
	case strings.HasSuffix(r.URL.Path, "/messages"):
		s.messages(w, request)
	case strings.HasSuffix(r.URL.Path, "/responses"):
		s.responses(w, request)
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		s.chat(w, request)
	case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
		s.gemini(w, request)
	default:
		http.NotFound(w, r)
	}
}

// id names the call that is due, or whose result is.
func (s *Script) id() string { return fmt.Sprintf("call_%d_", len(s.results)) }

// next returns the arguments of the call that is due. It returns nil at the end
// of the script, and for a side request without tools, such as for a title.
func (s *Script) next(request gjson.Result, key string, input object) object {
	if len(s.results) == len(s.Commands) || !request.Get("tools.0").Exists() {
		return nil
	}
	input[key] = s.Commands[len(s.results)]
	return input
}

// keep records a result, if the agent sent one.
func (s *Script) keep(content gjson.Result, isError bool) {
	if content.IsArray() {
		content = content.Get("0.text")
	}
	if content.Exists() {
		s.results = append(s.results, Result{content.String(), isError})
	}
}

func (s *Script) messages(w io.Writer, request gjson.Result) {
	result := request.Get(`messages.#.content|@flatten|#(tool_use_id=="` + s.id() + `")`)
	s.keep(result.Get("content"), result.Get("is_error").Bool())
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "done"}, "end_turn"
	if input := s.next(request, "command", object{}); input != nil {
		block = object{"type": "tool_use", "id": s.id(), "name": "Bash", "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(input)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	message := object{"id": "m" + s.id(), "type": "message", "role": "assistant", "content": []object{}, "usage": usage}
	message["model"] = request.Get("model").Str
	send(w, object{"type": "message_start", "message": message},
		object{"type": "content_block_start", "index": 0, "content_block": block},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		object{"type": "message_stop"})
}

func (s *Script) responses(w io.Writer, request gjson.Result) {
	s.keep(request.Get(`input.#(type=="function_call_output")#|#(call_id=="`+s.id()+`").output`), false)
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "done"}}}
	if input := s.next(request, "cmd", object{"yield_time_ms": 30000}); input != nil {
		item = object{"type": "function_call", "call_id": s.id(), "name": "exec_command", "arguments": encode(input)}
	}
	send(w, object{"type": "response.created", "response": object{"id": "r"}},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{"id": "r"}})
}

func (s *Script) chat(w io.Writer, request gjson.Result) {
	s.keep(request.Get(`messages.#(tool_call_id=="`+s.id()+`").content`), false)
	delta, stop := object{"role": "assistant", "content": "done"}, "stop"
	if input := s.next(request, "command", object{"description": "A step"}); input != nil {
		call := object{"index": 0, "id": s.id(), "type": "function", "function": object{"name": "bash", "arguments": encode(input)}}
		delta, stop = object{"role": "assistant", "tool_calls": []object{call}}, "tool_calls"
	}
	for _, choice := range []object{{"index": 0, "delta": delta}, {"index": 0, "delta": object{}, "finish_reason": stop}} {
		send(w, object{"id": "c" + s.id(), "object": "chat.completion.chunk", "model": "scripted", "choices": []object{choice}})
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// gemini goes by position, since the CLI gives calls ids of its own.
func (s *Script) gemini(w io.Writer, request gjson.Result) {
	response := request.Get("contents|@reverse|0.parts.#.functionResponse.response|0")
	if request.Get("tools.0").Exists() {
		s.keep(response.Get("[output,error].0"), false)
	}
	part := object{"text": "done"}
	if input := s.next(request, "command", object{}); input != nil {
		part = object{"functionCall": object{"name": "run_shell_command", "args": input}}
	}
	send(w, object{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}})
}

func send(w io.Writer, events ...object) {
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func encode(value any) string {
	data, _ := json.Marshal(value) // maps of strings and numbers always encode
	return string(data)
}
