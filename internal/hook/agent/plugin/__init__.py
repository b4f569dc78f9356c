"""Connects Hermes to rtk-hook. `rtk-hook install hermes` writes this file.

rtk-hook makes the decision. This plugin adds what only code inside Hermes can
know: the true backend, whether Hermes's own checks object to a rewrite, and whether
a human would be asked.
"""

from __future__ import annotations

import json
import logging
import os
import subprocess
from importlib import import_module
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

COMMAND_FILE = Path(__file__).with_name("hook.json")
TOOLS = ("terminal", "terminal_remote")
# This is longer than rtk-hook's own time limits, and shorter than the 30 s after which Hermes blocks the tool.
TIMEOUT_SECONDS = 10
# rtk-hook never changes an output of fewer bytes, so a shorter result is not sent.
SHORTEST_RESULT = 400
# These functions are Hermes's own checks on the text of a command. Not every version has each one.
COMMAND_CHECKS = (
    ("tools.approval", "detect_hardline_command"),
    ("tools.approval", "detect_dangerous_command"),
    ("tools.approval", "_match_user_deny_rule"),
    ("tools.terminal_tool", "_foreground_background_guidance"),
)

Json = dict[str, Any]


def register(ctx: Any) -> None:
    ctx.register_hook("pre_tool_call", pre_tool_call)
    ctx.register_hook("transform_tool_result", transform_tool_result)


def pre_tool_call(tool_name: Any = None, args: Any = None, **event: Any) -> Json | None:
    """Asks rtk-hook about a command. It never raises, because Hermes would then block the tool."""
    if not isinstance(args, dict) or not runs_a_command(tool_name, args):
        return None
    try:
        reply = ask("pre_tool_call", tool_name, args, event)
        reply.pop("rtk_hook", None)  # This member asks for the command's result, which we send anyway.
        if not reply:
            return None
        if reply["action"] == "modify":
            return modify(args, reply)
        if reply["action"] == "approve" and asks_a_human():
            return reply
        if reply["action"] == "approve":
            return block(f"{reply['message']}, and Hermes would ask none. Next: the owner runs the command")
        return block(reply["message"])
    except Exception as error:  # noqa: BLE001
        if must_guard():
            return block(f"rtk-hook's publish guard: the command is blocked, because the hook cannot judge it: {error}")
        log.warning("rtk-hook: the command runs unchanged: %s", error)
        return None


def transform_tool_result(tool_name: Any = None, args: Any = None, result: Any = None, **event: Any) -> str | None:
    """Lets rtk-hook shorten a command's output, after Hermes has taken secrets out of it."""
    try:
        if tool_name not in TOOLS or len(result.encode(errors="replace")) < SHORTEST_RESULT:
            return None
        fields = json.loads(result)
        reply = ask("transform_tool_result", tool_name, args, event, fields.get("output"))
        return json.dumps({**fields, "output": reply["output"]}, ensure_ascii=False) if reply else None
    except Exception as error:  # noqa: BLE001
        log.warning("rtk-hook: the output stands: %s", error)
        return None


def runs_a_command(tool_name: Any, args: Json) -> bool:
    return tool_name in TOOLS or (tool_name == "runbox" and str(args.get("action")).strip() == "run")


def block(message: str) -> Json:
    return {"action": "block", "message": message}


def must_guard() -> bool:
    """Reports whether the publish guard is on. It searches the raw bytes, so that a damaged file still counts."""
    try:
        return b"--publish-guard" in COMMAND_FILE.read_bytes()
    except OSError:
        return False


def asks_a_human() -> bool:
    """Reports whether a human would be asked. Hermes approves by itself with --yolo, and may in a cron job."""
    try:
        bypassed = hermes("tools.approval", "is_approval_bypass_active")()
        return bool(hermes("tools.approval", "request_tool_approval")) and not bypassed and not os.getenv("HERMES_CRON_SESSION")
    except Exception:  # noqa: BLE001
        return False


def ask(event_name: str, tool_name: str, args: Json, event: Json, output: Any = None) -> Json:
    """Sends rtk-hook a shell hook's payload, with the backend and any output added."""
    payload = {
        "hook_event_name": event_name,
        "tool_name": tool_name,
        "tool_input": args,
        "tool_response": output,
        "session_id": event.get("session_id"),
        "turn_id": event.get("turn_id"),
        "tool_use_id": event.get("tool_call_id"),
        "cwd": os.getcwd(),
        "rtk_hook": {"backend": backend(event.get("task_id")), "others": other_plugins(event_name)},
    }
    done = subprocess.run(
        hook_command(),
        input=json.dumps(payload, default=str).encode(),
        capture_output=True,
        env={**os.environ, "HERMES_HOME": profile()},
        timeout=TIMEOUT_SECONDS,
        check=True,
    )
    if done.stderr:
        log.warning("%s", done.stderr.decode(errors="replace").strip())
    return dict(json.loads(done.stdout or b"{}"))


def other_plugins(event_name: str) -> dict[str, list[str]] | None:
    """Names the modules of the other callbacks for an event. With None, rtk-hook reads the profile instead."""
    try:
        manager = hermes("hermes_cli.plugins", "get_plugin_manager")()
        # Middleware for tool_execution is given the command after our rewrite.
        middleware = getattr(manager, "_middleware", {}).get("tool_execution", [])
        found = {event_name: manager._hooks[event_name], "tool_execution": middleware}
        modules = {event: [str(getattr(callback, "__module__", callback)) for callback in found[event]] for event in found}
    except Exception:  # noqa: BLE001
        return None
    return {event: [module for module in modules[event] if module != __name__] for event in modules}


def hook_command() -> list[str]:
    command = list(json.loads(COMMAND_FILE.read_bytes())["command"])
    command[0] = os.path.expanduser(command[0])
    if os.path.isabs(command[0]) and not os.path.exists(command[0]):
        command[0] = "rtk-hook"  # The program has moved since it was installed, so look on PATH.
    return command


def profile() -> str:
    """Returns the active profile's folder. HERMES_HOME may be wrong, since one process can serve many profiles."""
    home = hermes("hermes_constants", "get_hermes_home")
    return str(home()) if home else os.getenv("HERMES_HOME", "")


def backend(task_id: Any) -> str:
    """Asks the terminal tool for its backend. Returns "" when in doubt."""
    try:
        name = hermes("tools.terminal_tool", "_get_env_config")()["env_type"]
        overrides = hermes("tools.terminal_tool", "resolve_task_overrides")
        if overrides and overrides(task_id).get("env_type", name) != name:
            return ""
        return name if isinstance(name, str) else ""
    except Exception as error:  # noqa: BLE001
        log.warning("rtk-hook: cannot find the terminal backend: %s", error)
        return ""


def modify(args: Json, directive: Json) -> Json | None:
    """Applies a rewrite, unless Hermes's own checks would treat it differently from the original."""
    rewrite = directive["args"]["command"]
    if verdicts(rewrite) != verdicts(args["command"]):
        return None
    if not hermes("hermes_cli.plugins", "_dispatch_pre_tool_call_hooks"):
        # This version of Hermes ignores a "modify" reply, so change the arguments in place.
        args["command"] = rewrite
    return directive


def verdicts(command: str) -> list[Any]:
    checks = (hermes(module, name) for module, name in COMMAND_CHECKS)
    return [check(command) for check in checks if check]


def hermes(module: str, name: str) -> Any:
    """Looks up one of Hermes's internal functions. Returns None if this version lacks it."""
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None
