"""What the rows of a Codex rollout say. The audit, the notes, the history and the handoff all read them through this.

A current rollout has an *item* for each thing that happened. A legacy one has *events*, which are converted to items,
and may have nothing but the model's calls and their output.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from spotter.catalog.skill_files import SKILL_FILE, skills_read
from spotter.events import Call, CallResult, CallState
from spotter.support.json_values import parse_object, strings, table, tables, text_field
from spotter.transcripts.codex_calls import as_id_part, skills_mentioned
from spotter.transcripts.codex_windows import created_at
from spotter.transcripts.entries import (
    Answered,
    Attempted,
    Branched,
    Called,
    Compacted,
    Detached,
    Entry,
    Finished,
    Interrupted,
    Prompted,
    Replied,
    Returned,
    Said,
    Shown,
    TasksListed,
    TurnBegan,
    TurnOrigin,
    Used,
)
from spotter.transcripts.jsonl import Row, text_of

PLAN_CHARS = 20_000

_LISTED_SKILL = re.compile(r"^- (.+?): .*\(file: ", re.MULTILINE)
_INJECTED_SKILL = re.compile(r"<skill>\s*<name>([^<]+)</name>")
_WORKDIR = re.compile(r"""\bworkdir["']?\s*:\s*["'`]([^"'`]+)""")
_LEGACY_ID = "item-"
_TEXT = r"""["']?\s*:\s*(?P<quote>["'`])(?P<text>(?:\\.|(?!(?P=quote))[^\\]){1,1000})"""
"""The text after a key, in JSON or in a script."""
_COMMAND_OR_POLL = re.compile(rf"""\bcmd{_TEXT}|\bsession_id["']?\s*:\s*(?P<job>\d+)""")
_RUN_IN_SCRIPT = re.compile(r"\btools\.(?:exec_command|write_stdin)\(")
_PLAN_ITEM = re.compile(r"""\{(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^{}"']){1,1000}\}""")
_STEP = re.compile(rf"\bstep{_TEXT}")
_IS_OPEN = re.compile(r"""\bstatus["']?\s*:\s*["'`](?:pending|in_progress)""")
# How a command's end, or its going on, is shown to the model: in a script's output, and then in a direct call's.
_RESULT_IN_SCRIPT = re.compile(r'"wall_time_seconds":[\d.e-]+,"(?:exit_code":(?P<code>-?\d+)|session_id":(?P<job>\d+))')
_DIRECT_RESULT = re.compile(
    r"(?:Chunk ID: .*\nWall time: .*\n)?"
    r"(?:(?:Exit code:|Process exited with code) (?P<code>-?\d+)|Process running with session ID (?P<job>\d+))"
)
_PATCHED = re.compile(r"^Success\. Updated the following files:((?:\n[AMD] .+)+)", re.MULTILINE)
_STATES: dict[str, CallState] = {"completed": "succeeded", "failed": "failed"}


def entries_of(row: Row, transcript: Path) -> Iterator[Entry]:
    """A script and each command that it ran are separate calls, since the model saw only the script's output."""
    payload = table(row.get("payload"))
    if row.get("type") == "compacted":
        yield Compacted()
    elif row.get("type") == "session_meta":
        yield from _from_session(payload)
    elif row.get("type") == "world_state":
        yield from _from_state(table(payload.get("state")))
    elif row.get("type") == "response_item":
        yield from _from_model(payload)
    elif payload.get("type") == "turn_aborted":
        yield Interrupted()
    elif payload.get("type") == "task_started":
        began = created_at(str(payload.get("turn_id")))
        yield TurnOrigin(is_copy=0 < began < created_at(transcript.stem[-36:]))
    elif payload.get("type") == "verified_answer":
        yield from _from_dialog(payload)
    elif item := item_in(row):
        turn = payload.get("turn_id") if "item" in payload else None
        yield from _from_item(row, turn, item)


def item_in(row: Row) -> dict[str, Any]:
    """The item that a row holds, or that its legacy event amounts to. It is empty for any other row."""
    payload = table(row.get("payload"))
    if payload.get("type") == "item_completed":
        return table(payload.get("item"))
    return _item_of_legacy_event(payload) if row.get("type") == "event_msg" else {}


def _from_dialog(dialog: dict[str, Any]) -> Iterator[Answered]:
    for number, asked in enumerate(tables(dialog.get("questions"))):
        answer = _answer_of(text_field(asked, "answer"))
        yield Answered.to_question(f"{dialog.get('call_id')} {number}", _question_of(asked), answer)


def _answers_in(key: str, output: str) -> Iterator[Replied]:
    """An older rollout has no row for a dialog, and holds the answers only in the call's output."""
    answers = table(parse_object(output).get("answers")) if output.startswith('{"answers"') else {}
    for question, given in answers.items():
        if lines := strings(table(given).get("answers")):
            yield Replied(f"{key} {question}", _answer_of("\n".join(lines)))


def _question_of(asked: dict[str, Any]) -> str:
    return text_field(asked, "question").partition("\n")[0]  # The chosen option's description may follow.


def _answer_of(text: str) -> str:
    return text.replace("\nuser_note: ", "; ").removeprefix("user_note: ")


def injected_skill(message: dict[str, Any]) -> list[Call]:
    injected = _INJECTED_SKILL.match(text_of(message.get("content"))) if message.get("role") == "user" else None
    return [Call("skill", injected[1])] if injected else []


def _item_of_legacy_event(event: dict[str, Any]) -> dict[str, Any]:
    match event.get("type"):
        case "user_message":
            return {"type": "UserMessage", "id": _LEGACY_ID, "content": event.get("message")}
        case "agent_message":
            return {"type": "AgentMessage", "id": _LEGACY_ID, "content": event.get("message")}
        case "mcp_tool_call_end":
            result = table(event.get("result"))
            status = "completed" if "Ok" in result else "failed"
            call = {"type": "McpToolCall", "id": event.get("call_id"), "status": status, "result": result.get("Ok")}
            return table(event.get("invocation")) | call
        case "patch_apply_end":
            status = "completed" if event.get("success") else "failed"
            return {"status": status} | event | {"type": "FileChange", "id": event.get("call_id")}
        case "exec_command_end":
            status = "completed" if event.get("exit_code") == 0 else "failed"
            return {"status": status} | event | {"type": "CommandExecution", "id": event.get("call_id")}
    return {}


def _from_session(session: dict[str, Any]) -> Iterator[Entry]:
    if base := table(session.get("history_base")):
        yield Branched(number_of(base.get("end_ordinal_exclusive")), str(session.get("forked_from_id") or ""))
    if role := session.get("agent_role"):
        yield Used(str(session.get("id")), Call("agent", str(role)))


def _from_state(state: dict[str, Any]) -> Iterator[Shown]:
    if listing := table(state.get("host_skills")).get("body"):
        yield Shown("skill", _LISTED_SKILL.findall(str(listing)))
    if namespaces := table(state.get("tools")):
        yield Shown("mcp", list(namespaces))


def _from_model(item: dict[str, Any]) -> Iterator[Entry]:
    kind = str(item.get("type"))
    key = str(item.get("call_id") or item.get("id"))
    if kind.endswith("_call"):
        given = item.get("input") or item.get("arguments") or item.get("action") or ""
        text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        tool = "__".join(str(part) for part in (item.get("namespace"), item.get("name") or kind) if part)
        yield Called(key, tool, text)
        yield from _steps_of_call(key, tool, text)
        yield from (Used(key, call) for call in _skills_read_by(text))
    elif kind == "message":
        yield from (Used(key, call) for call in injected_skill(item))
    elif kind.endswith("_call_output"):
        output = text_of(item.get("output"))
        yield Returned(key, output)
        yield from _steps_of_output(key, output)
        yield from _answers_in(key, output)


def _commands_and_polls(call: str) -> list[tuple[Literal["command", "poll"], str]]:
    """Each shell line that a call's arguments or script run, and the id of each job that they poll, in order."""
    arguments = parse_object(call)
    if "command" in arguments:  # The older shell tools.
        return [("command", _command_of(arguments))]
    if "cmd" in arguments:
        return [("command", text_field(arguments, "cmd"))]
    return [
        ("poll", match["job"]) if match["job"] else ("command", _unescaped(match["text"]))
        for match in _COMMAND_OR_POLL.finditer(call)
    ]


def _unescaped(text: str) -> str:
    return re.sub(r"""\\([n"'`\\])""", lambda escape: "\n" if escape[1] == "n" else escape[1], text)


def _step_key(call: str, number: int, total: int) -> str:
    """With the total in the key, results find their commands by position only if a script showed one for each."""
    return f"{call} {number} of {total}"


def _steps_of_call(key: str, tool: str, call: str) -> Iterator[Entry]:
    """Until a command ends only its call shows what it is, and a legacy thread may never have an item for it."""
    if tool == "apply_patch" or tool.startswith("mcp__"):
        return
    if tool.rpartition("__")[2] == "request_user_input":
        for asked in tables(parse_object(call).get("questions")):
            yield Attempted(f"{key} {asked.get('id')}", "question", _question_of(asked))
        return
    steps_run = _commands_and_polls(call)
    if len(steps_run) >= len(_RUN_IN_SCRIPT.findall(call)):  # Otherwise a result may be that of a computed command.
        for number, (kind, subject) in enumerate(steps_run):
            yield Attempted(_step_key(key, number, len(steps_run)), kind, subject)
    _, in_script, plan = call.rpartition("tools.update_plan(")
    if tool == "update_plan" or in_script:
        steps = (_STEP.search(item) for item in _PLAN_ITEM.findall(plan[:PLAN_CHARS]) if _IS_OPEN.search(item))
        yield TasksListed(key, [_unescaped(step["text"]) for step in steps if step])


def _steps_of_output(key: str, output: str) -> Iterator[Entry]:
    """How each of a call's commands ended. A script's results are taken to come in the order of its commands."""
    if (wrapped := parse_object(output) if output.startswith('{"output"') else {}) and "metadata" in wrapped:
        output = f"Exit code: {table(wrapped['metadata']).get('exit_code')}\n{wrapped['output']}"  # The oldest form.
    direct = _DIRECT_RESULT.match(output)
    if direct and (patched := _PATCHED.search(output[:100_000])):
        yield from _changes_to(key, [line[2:] for line in patched[1].strip().split("\n")])
    results = [direct] if direct else list(_RESULT_IN_SCRIPT.finditer(output))
    for number, result in enumerate(results):
        step = _step_key(key, number, len(results))
        if result["job"]:
            yield Detached(step, result["job"])
        else:
            yield Finished.with_exit_code(step, int(result["code"][:12]), output)


def _changes_to(key: str, paths: Iterable[str]) -> Iterator[Entry]:
    for number, path in enumerate(paths):
        yield Attempted(f"{key} file {number}", "file", path)
        yield Finished(f"{key} file {number}", "succeeded")


def _skills_read_by(call: str) -> list[Call]:
    """The skills that a call's arguments or script read. A legacy thread has no item for the command itself."""
    if SKILL_FILE not in call:
        return []
    folder = _WORKDIR.search(call)
    lines = [line for kind, line in _commands_and_polls(call) if kind == "command"]
    return [read for line in lines for read in skills_read(line, folder[1] if folder else "")]


def _from_item(row: Row, turn: object, item: dict[str, Any]) -> Iterator[Entry]:
    at = str(row.get("timestamp") or "")
    text = text_of(_without_skills(item.get("content")))
    is_migrated = str(item.get("id")).startswith(_LEGACY_ID)
    if is_migrated:  # When Codex migrates a legacy event to an item, only its time is kept.
        turn = at
        item = item | {"id": f"{item.get('type')} {len(text)}"}
    key = f"item {turn} {item.get('id')}"
    if item.get("type") == "UserMessage":
        yield TurnBegan(str(turn), at, position=number_of(row.get("ordinal")))
        yield Said(key, "user", text)
        yield Prompted(str(item.get("id")), text)
    elif item.get("type") == "AgentMessage" and text:
        yield Said(key, "agent", text)
    elif result := result_of(item):
        yield Called(key, result.tool, result.action, is_in_context=False)
        yield Returned(key, result.output, is_in_context=False)
        # A direct call's item has the call's id, so the steps of the two are one.
        yield from _steps_of_item(key if is_migrated else result.id, item, result)
    for number, call in enumerate(_tools_used(item, text)):
        yield Used(f"{item.get('id')} {number}", call)


def _without_skills(content: object) -> object:
    if isinstance(content, list):
        return [part for part in tables(content) if part.get("type") != "skill"]
    return content


def _tools_used(item: dict[str, Any], text: str) -> Sequence[Call]:
    match item.get("type"):
        case "UserMessage":
            return skills_mentioned(text)
        case "McpToolCall":
            return [Call("mcp", f"mcp__{as_id_part(str(item.get('server')))}__{as_id_part(str(item.get('tool')))}")]
        case "CommandExecution":
            return skills_read(_command_of(item), str(item.get("cwd") or ""))
    return ()


def number_of(value: object) -> int:
    return value if isinstance(value, int) else 0


def _steps_of_item(key: str, item: dict[str, Any], result: CallResult) -> Iterator[Entry]:
    """The steps of the work in an item. Codex writes an item only once it has ended."""
    if item.get("type") == "FileChange" and result.state == "succeeded":
        yield from _changes_to(key, table(item.get("changes")))
    elif result.kind == "shell":
        step = _step_key(key, 0, 1)
        if result.action:
            yield Attempted(step, "command", result.action)
        code = item.get("exit_code")
        if result.state == "unknown" or not isinstance(code, int):
            yield Finished(step, "stopped")
        else:
            yield Finished.with_exit_code(step, code, result.output)
        yield Finished(str(item.get("process_id")), "stopped")


def _command_of(item: dict[str, Any]) -> str:
    words = strings(item.get("command"))
    return words[-1] if len(words) >= 3 and words[-2] in ("-lc", "-c", "-Command") else " ".join(words)


def result_of(item: dict[str, Any]) -> CallResult | None:
    key = str(item.get("id"))
    state = _STATES.get(str(item.get("status")), "unknown")
    match item.get("type"):
        case "CommandExecution":
            return CallResult(key, "Bash", "shell", _command_of(item), text_of(item.get("aggregated_output")), state)
        case "McpToolCall":
            tool = f"mcp__{item.get('server')}__{item.get('tool')}"
            result = table(item.get("result"))
            output = text_of(result.get("content")) or text_of(table(item.get("error")).get("message"))
            if not output and (structured := result.get("structuredContent")):
                output = json.dumps(structured, ensure_ascii=False)
            action = f"{tool} {json.dumps(item.get('arguments'), ensure_ascii=False)}"
            return CallResult(key, tool, "mcp", action, output, state)
        case "FileChange":
            action = json.dumps(item.get("changes"), ensure_ascii=False)
            output = text_of(item.get("stdout")) + text_of(item.get("stderr"))
            return CallResult(key, "apply_patch", "other", action, output, state)
    return None
