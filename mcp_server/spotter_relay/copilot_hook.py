"""The command that Copilot runs for each of Spotter's hooks.

What it prints can replace the user's prompt. So the prompt is put together here, from Copilot's own text, and nothing
is printed unless the relay gives a proper answer.
"""

from __future__ import annotations

import json
import os
import re
import sys
import textwrap
import threading
import time

from spotter_relay.paths import spotter_home
from spotter_relay.wire import COMMAND_EVENT, HOOK_TOOL, Message, decode, member

START_SECONDS = 1.0
"""How long a prompt waits for a relay to appear. In a terminal, Copilot takes prompts before its servers are up."""
GREETING_SECONDS = 1.0
NO_RELAY = "Spotter's server is not running in this session. Turn it on in /mcp, or restart Copilot."

_OWN_COMMAND = re.compile(r'\s*(?:The user explicitly invoked the ")?/spotter:[a-z]+(?:["\s]|$)')


def run(event: str) -> None:
    payload = decode(sys.stdin.buffer.read()) or {}
    if event == "userPromptSubmitted":
        if not _OWN_COMMAND.match(str(payload.get("prompt"))):
            return
        event = COMMAND_EVENT
    for line in output_lines(event, payload, _ask_relay(event, payload)):
        print(json.dumps(line))


def output_lines(event: str, payload: Message, answer: Message) -> list[Message]:
    """Put the worker's answer, which has Claude Code's shape, into Copilot's."""
    notice = answer.get("systemMessage")
    context = member(answer, "hookSpecificOutput").get("additionalContext")
    lines: list[Message] = []
    if notice and isinstance(notice, str):
        lines.append({"type": "progress", "message": textwrap.indent(notice, "    ")})  # Or it is read as Markdown.
        if event == COMMAND_EVENT:  # The response joins the agent's context, where a judge's words must never go.
            return [*lines, {"handled": True, "responseContent": "Spotter's answer is above."}]
    if context and isinstance(context, str):
        prompt = payload.get("transformedPrompt")
        if event == "userPromptTransformed" and isinstance(prompt, str):
            lines.append({"modifiedTransformedPrompt": f"{prompt}\n\n{context}"})
        elif event.startswith("postToolUse"):
            lines.append({"additionalContext": context})
    return lines


def _ask_relay(event: str, payload: Message) -> Message:
    from spotter_relay import channel  # It is slow to import, and most calls of `userPromptSubmitted` end before this.

    parent = payload.get("parentAgentId")
    is_users_prompt = "prompt" in payload and not parent
    seconds = START_SECONDS if is_users_prompt else 0
    give_up_at = time.monotonic() + seconds
    watchdog = threading.Timer(seconds + GREETING_SECONDS, os._exit, [0])  # A frozen relay never sends its greeting.
    watchdog.daemon = True
    watchdog.start()
    while not (connection := channel.connect(spotter_home(), str(parent or payload.get("sessionId")))):
        if time.monotonic() > give_up_at:
            return {"systemMessage": NO_RELAY} if event == COMMAND_EVENT else {}
        time.sleep(0.05)
    watchdog.cancel()  # From here on, the relay keeps the time.
    arguments = {name: value for name, value in payload.items() if name != "transformedPrompt"}
    answer = channel.call_tool(connection, {"name": HOOK_TOOL, "arguments": {**arguments, "event": event}})
    content = member(answer, "result").get("content")
    first = content[0] if isinstance(content, list) and content and isinstance(content[0], dict) else {}
    return decode(str(first.get("text")).encode("utf-8", "replace")) or {}
