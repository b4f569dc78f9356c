package agentconf

// A Format is the way in which one agent lists its hooks in a settings file.
type Format struct {
	Agent string // the agent's name on rtk-hook's command line
	// Before and After are the events on which the agent calls rtk-hook. After is zero
	// for an agent that does not let a hook replace a command's output.
	Before, After Trigger

	title string // the agent's name in messages
	tool  string // the name of the agent's shell tool
	// newHook makes an item for an event's list of hooks. If it is nil, the item is a
	// hookGroup with the timeout in seconds.
	newHook func(matcher, command string) any
	// empty is the text that a new file starts from, if the agent requires more than hooks.
	empty string
	// failsClosed means that the agent blocks a command if its hook fails in any way.
	failsClosed bool
	// allowsComments means that the agent reads JSON that holds comments.
	allowsComments bool
	switches       []offSwitch
}

// A Trigger says when a hook runs: on an event, for the tools that a pattern matches.
type Trigger struct{ Event, Matcher string }

type hookGroup struct {
	Matcher string        `json:"matcher"`
	Hooks   []hookCommand `json:"hooks"`
}

type hookCommand struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

// The formats of the agents that have hooks. OpenCode and Hermes use plugins instead.
var (
	Claude = &Format{
		Agent: "claude", title: "Claude Code", tool: "Bash",
		Before: Trigger{"PreToolUse", "Bash"},
		After:  Trigger{"PostToolUse", "Bash"},
		switches: []offSwitch{
			{key: "disableAllHooks", value: true, stops: hooksAtOrBelow},
			{key: "allowManagedHooksOnly", value: true, stops: userHooks},
		},
	}
	Codex = &Format{
		Agent: "codex", title: "Codex", tool: "Bash",
		Before: Trigger{"PreToolUse", `^(Bash|(.*\.)?exec_command)$`},
		After:  Trigger{"PostToolUse", `^(Bash|(.*\.)?(exec_command|write_stdin)|multi_tool_use\.parallel)$`},
		switches: []offSwitch{
			{key: "features.hooks", value: false, stops: allHooks},
			{key: "allow_managed_hooks_only", value: true, stops: userHooks},
		},
	}
	Copilot = &Format{
		Agent: "copilot", title: "Copilot CLI", tool: "bash", empty: "{\n  \"version\": 1\n}\n", failsClosed: true,
		Before: Trigger{"preToolUse", "bash"},
		After:  Trigger{"postToolUse", "bash"},
		newHook: func(matcher, command string) any {
			return map[string]any{"type": "command", "matcher": matcher, "bash": command, "timeoutSec": Timeout}
		},
		switches: []offSwitch{{key: "disableAllHooks", value: true, stops: userHooks}},
	}
	Gemini = &Format{
		Agent: "gemini", title: "Gemini CLI", tool: "run_shell_command", allowsComments: true,
		Before: Trigger{"BeforeTool", "run_shell_command"},
		newHook: func(matcher, command string) any {
			return hookGroup{matcher, []hookCommand{{"command", command, 1000 * Timeout}}} // Its timeout is in milliseconds.
		},
		switches: []offSwitch{{key: "hooksConfig.enabled", value: false, stops: allHooks}},
	}
)
