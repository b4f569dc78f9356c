"""Connects Hermes to rtk-hook. `rtk-hook install hermes` writes this file.

rtk-hook makes the decision. This plugin adds what only code inside Hermes can
know: the true backend, and what Hermes's own guards make of a rewrite.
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

TOOLS = ("terminal", "terminal_remote")
# Above rtk-hook's own limits, and below the 30 s at which Hermes blocks the tool.
TIMEOUT_SECONDS = 10
# Hermes's checks on the text of a command. Not every version has each one.
GUARDS = (
    ("tools.approval", "detect_hardline_command"),
    ("tools.approval", "detect_dangerous_command"),
    ("tools.approval", "_match_user_deny_rule"),
    ("tools.terminal_tool", "_foreground_background_guidance"),
)

Json = dict[str, Any]


def register(ctx: Any) -> None:
    ctx.register_hook("pre_tool_call", pre_tool_call)


def pre_tool_call(tool_name: Any = None, args: Any = None, **event: Any) -> Json | None:
    """Never raises, since Hermes blocks the tool if a callback does."""
    try:
        if tool_name not in TOOLS or not isinstance(args, dict):
            return None
        reply = ask("pre_tool_call", tool_name, args, event)
        return modify(args, reply) if reply.get("action") == "modify" else None
    except Exception as error:  # noqa: BLE001
        log.warning("rtk-hook: the command runs unchanged: %s", error)
        return None


def ask(event_name: str, tool_name: str, args: Json, event: Json) -> Json:
    """Sends rtk-hook a shell hook's payload, with the backend added."""
    payload = {
        "hook_event_name": event_name,
        "tool_name": tool_name,
        "tool_input": args,
        "session_id": event.get("session_id") or "",
        "cwd": os.getcwd(),
        "extra": {key: event.get(key) for key in ("task_id", "tool_call_id", "turn_id")},
        "rtk_hook": {"backend": backend(event.get("task_id"))},
    }
    done = subprocess.run(
        hook_command(),
        input=json.dumps(payload, default=str).encode(),
        capture_output=True,
        env=environment(),
        timeout=TIMEOUT_SECONDS,
        check=True,
    )
    if done.stderr:
        log.warning("%s", done.stderr.decode(errors="replace").strip())
    return dict(json.loads(done.stdout or b"{}"))


def hook_command() -> list[str]:
    command = list(json.loads(Path(__file__).with_name("hook.json").read_bytes())["command"])
    if not os.path.exists(command[0]):
        command[0] = "rtk-hook"  # it has moved since it was installed
    return command


def environment() -> dict[str, str]:
    """One process can serve many profiles, and its environment is the first one's."""
    home = hermes("hermes_constants", "get_hermes_home")
    return {**os.environ, "HERMES_HOME": str(home())} if home else dict(os.environ)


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
    rewrite = directive["args"]["command"]
    if verdicts(rewrite) != verdicts(args["command"]):
        return None
    if not hermes("hermes_cli.plugins", "_dispatch_pre_tool_call_hooks"):
        # This Hermes ignores the directive, but runs these very arguments.
        args["command"] = rewrite
    return directive


def verdicts(command: str) -> list[Any]:
    guards = (hermes(module, name) for module, name in GUARDS)
    return [guard(command) for guard in guards if guard]


def hermes(module: str, name: str) -> Any:
    """Finds a part of Hermes that is not a documented interface, or None."""
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None
