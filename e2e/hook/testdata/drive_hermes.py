"""Makes the calls listed on stdin in the real Hermes, and writes their results to argv[1]."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import model_tools
from agent import shell_hooks
from hermes_cli import config, plugins
from hermes_constants import set_hermes_home_override
from tools import approval, terminal_tool, tirith_security


def tool(call: dict[str, Any]) -> Any:
    """Runs a tool as a model's call would, hooks and guards included."""
    return json.loads(model_tools.handle_function_call("terminal", call["args"], task_id="e2e", turn_id="turn"))


def hooks(call: dict[str, Any]) -> Any:
    """Runs only the plugins' callbacks."""
    if "home" in call:
        set_hermes_home_override(call["home"])
    replies = plugins.invoke_hook("pre_tool_call", tool_name=call.get("tool", "terminal"), args=call["args"])
    return {"replies": replies, "args": call["args"]}


def shell_hook(call: dict[str, Any]) -> Any:
    (spec,) = shell_hooks.iter_configured_hooks(config.load_config())
    done = shell_hooks.run_once(spec, {"tool_name": "terminal", "args": call["args"]})
    return {"matches": spec.matches_tool("terminal_remote"), "stdout": done["stdout"]}


def guards(call: dict[str, Any]) -> Any:
    """Everything that makes Hermes ask or refuse."""
    command = call["args"]["command"]
    return {
        "hardline": approval.detect_hardline_command(command)[1],
        "dangerous": approval.detect_dangerous_command(command)[1],
        "tirith": tirith_security.check_command_security(command)["action"],
    }


def human(call: dict[str, Any]) -> Any:
    """Runs a tool with someone at the prompt, who always gives one answer."""
    questions = []

    def prompt(_command: str, description: str, **_: Any) -> Any:
        questions.append(description)
        return call["answer"]

    os.environ["HERMES_INTERACTIVE"] = "1"
    terminal_tool.set_approval_callback(prompt)
    return {"result": tool(call), "questions": questions}


def yolo(_: dict[str, Any]) -> None:
    """What --yolo sets when Hermes starts."""
    approval._YOLO_MODE_FROZEN = True


def write(call: dict[str, Any]) -> None:
    Path(call["args"]["path"]).write_text(call["args"]["text"])


def learn_modify(_: dict[str, Any]) -> None:
    """A stand-in for a later Hermes: only the name by which the plugin knows one."""
    plugins._dispatch_pre_tool_call_hooks = lambda: None


def lose_backend(_: dict[str, Any]) -> None:
    del terminal_tool._get_env_config


plugins.discover_plugins()
results = [globals()[call["do"]](call) for call in json.load(sys.stdin)]
Path(sys.argv[1]).write_text(json.dumps(results))
