package agentconf

// A Format is the way in which one agent lists its hooks in a settings file.
type Format struct {
	Agent string // the agent's name on rtk-hook's command line
	// Before and After are the events on which the agent calls rtk-hook. After is zero
	// for an agent that does not let a hook replace a command's output.
	Before, After Trigger

	tool string // the name of the agent's shell tool
	// newHook makes an item of an event's list. Nil means a group as Claude Code has it.
	newHook func(matcher, command string) any
	// empty is what a file without hooks must still hold, if anything.
	empty string
	// failsClosed means that the agent blocks a command if its hook fails in any way.
	failsClosed bool
	// allowsComments means that the agent reads JSON that holds comments.
	allowsComments bool
	switches       []offSwitch
}

// A Trigger is an event, with the pattern of the tools for which the hook wants it.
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
		Agent: "claude", tool: "Bash",
		Before: Trigger{"PreToolUse", "Bash"},
		After:  Trigger{"PostToolUse", "Bash"},
		switches: []offSwitch{
			{key: "disableAllHooks", value: true, stops: hooksAtOrBelow},
			{key: "allowManagedHooksOnly", value: true, stops: userHooks},
		},
	}
	Codex = &Format{
		Agent: "codex", tool: "Bash",
		Before: Trigger{"PreToolUse", `^(Bash|(.*\.)?exec_command)$`},
		After:  Trigger{"PostToolUse", `^(Bash|(.*\.)?(exec_command|write_stdin)|multi_tool_use\.parallel)$`},
		switches: []offSwitch{
			{key: "features.hooks", value: false, stops: allHooks},
			{key: "allow_managed_hooks_only", value: true, stops: userHooks},
		},
	}
	Copilot = &Format{
		Agent: "copilot", tool: "bash", empty: "{\n  \"version\": 1\n}\n", failsClosed: true, allowsComments: true,
		Before: Trigger{"preToolUse", "bash"},
		After:  Trigger{"postToolUse", "bash"},
		newHook: func(matcher, command string) any {
			return map[string]any{"type": "command", "matcher": matcher, "bash": command, "timeoutSec": Timeout}
		},
		switches: []offSwitch{{key: "disableAllHooks", value: true, stops: userHooks}},
	}
	Gemini = &Format{
		Agent: "gemini", tool: "run_shell_command", allowsComments: true,
		Before: Trigger{"BeforeTool", "run_shell_command"},
		newHook: func(matcher, command string) any {
			return hookGroup{matcher, []hookCommand{{"command", command, 1000 * Timeout}}} // Its timeout is in milliseconds.
		},
		switches: []offSwitch{{key: "hooksConfig.enabled", value: false, stops: allHooks}},
	}
)
