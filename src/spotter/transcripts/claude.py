"""Claude Code's transcripts: where they are, and what their rows say. The format is the host's internal one."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spotter.events import Call, Event, Rewound
from spotter.model import Period
from spotter.prompts import is_machine_text
from spotter.support.json_values import parse_object, strings, table, tables, text_field
from spotter.transcripts.base import PastConversation, Transcripts
from spotter.transcripts.claude_calls import calls_of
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
    Returned,
    Said,
    Shown,
    TaskChanged,
    TasksListed,
    TurnBegan,
    Used,
)
from spotter.transcripts.jsonl import Row, Tail, lines_backwards, text_of, written_at
from spotter.transcripts.turns import changed_since, conversation_in

FOLDER_NAME_CHARS = 200  # The host cuts a longer folder name, and adds a hash.

_INTERRUPTED = "[Request interrupted"
_SHELL_OUTPUT = ("<bash-stdout>", "<bash-stderr>")

_LOCAL_COMMAND = ("<command-name>", "<local-command-")
_USER_SHELL_COMMAND = re.compile(r"<bash-input>(.*)</bash-input>", re.S)
_SLASH_COMMAND = re.compile(
    r"<command-message>.*?<command-name>(.*?)</command-name>(?:\s*<command-args>(.*)</command-args>)?", re.S
)
_SAVED_OUTPUT = re.compile(
    r"(?:<persisted-output>\n|Error: result \().{0,200}? saved to:? .{0,1000}?tool-results[/\\]([\w.-]*\w)"
)

_NOTIFICATION = re.compile(r"<task-notification>\s*<task-id>([\w-]+)</task-id>.{0,2000}?<status>(\w+)</status>", re.S)
_EXIT_CODE = re.compile(r"Exit code (\d{1,10})")
_OPEN_STATES = ("pending", "in_progress")
_TASK_CREATED = "Task #"
_ACCEPTED_PLAN = re.compile(
    r"Implement the following plan:.*read the full transcript at: [^\n]*?([\w-]{36})\.jsonl", re.S
)


class ClaudeTranscripts(Transcripts):
    def __init__(self, config_dir: Callable[[], Path], host_started_at: Callable[[], float]) -> None:
        self._config_dir = config_dir
        self._host_started_at = host_started_at

    def past_conversations(self, since: float, checkouts: Sequence[str]) -> Iterator[PastConversation]:
        prefixes = tuple(_letters_of(checkout[:FOLDER_NAME_CHARS]) for checkout in checkouts or [""])
        folders = [
            folder for folder in self._config_dir().glob("projects/*") if _letters_of(folder.name).startswith(prefixes)
        ]
        for transcript in changed_since((file for folder in folders for file in folder.glob("*.jsonl")), since):
            conversation, _ = conversation_in(transcript, lambda row: row.get("cwd"))
            if conversation:
                conversation = replace(conversation, folder=_current_folder(conversation, checkouts))
                sub_agents = changed_since(transcript.with_suffix("").glob("subagents/**/agent-*.jsonl"), since)
                yield replace(conversation, sub_agents=tuple(sub_agents))

    def agent_task(self, event: Event) -> str:
        if event.transcript is None:
            return ""
        own = event.transcript.with_suffix("") / "subagents" / f"agent-{event.agent}.jsonl"
        rows = map(parse_object, Tail(own).new_lines())
        return next((_spoken_text(row) for row in rows if row.get("type") == "user"), "")

    def has_waiting_command(self, transcript: Path, prompt: str, typed_during_turn: Sequence[str]) -> bool:
        """Replay the host's queue, in which a waiting command is an entry with no text.

        A prompt that has an image or comes from an editor has no text there either, and must not count as a command.
        """
        started_at = self._host_started_at()
        lines = (line for line in lines_backwards(transcript) if b'"queue-operation"' in line[:40])
        queue: list[object] = []
        logged_texts = []
        for row in reversed([row for row in map(parse_object, lines) if written_at(row) >= started_at]):
            text = row.get("content")
            logged_texts.append(text)
            if row.get("operation") == "enqueue":
                queue.append(text)
            elif row.get("operation") != "dequeue" and text in queue:
                queue.remove(text)
            elif queue:
                queue.pop(0)
        if prompt in queue:
            queue = queue[: queue.index(prompt)]
        return queue.count(None) > sum(typed not in logged_texts for typed in typed_during_turn)

    def withdrawn_period(self, event: Event) -> Period | None:
        """The period from the last message that is kept until the rewind."""
        if not isinstance(event, Rewound) or event.transcript is None:
            return None
        if not event.last_kept_row:
            return Period(0, event.received_at)
        last_kept_at = 0.0  # A message may span several rows, and the host names only the first.
        for line in lines_backwards(event.transcript):
            row = parse_object(line)
            if row.get("uuid") == event.last_kept_row:
                return Period(max(last_kept_at, written_at(row)) + 0.001, event.received_at)
            if row.get("type") == "assistant":
                last_kept_at = max(last_kept_at, written_at(row))
            elif any(isinstance(entry, TurnBegan | Said) for entry in self.entries(row, event.transcript)):
                last_kept_at = 0
        return None

    def planned_in(self, prompt: str) -> str:
        accepted = _ACCEPTED_PLAN.match(prompt)
        return accepted[1] if accepted else ""

    def may_hold_dialogue(self, line: bytes) -> bool:
        return b'"message"' in line and b'"tool_use_id"' not in line

    def entries(self, row: Row, transcript: Path) -> Iterator[Entry]:
        if (source := table(row.get("forkedFrom")).get("sessionId")) and not row.get("parentUuid"):
            # A fork has a copy of its source's turns, so borrows none. The link leads to what the source inherited.
            yield Branched(0, str(source))
        if row.get("subtype") == "compact_boundary":
            yield Compacted()
        elif row.get("isMeta") or row.get("isCompactSummary") or row.get("isApiErrorMessage"):
            return
        elif row.get("isSidechain"):  # Of a sub-agent's own dialogue, only its use of tools counts.
            by_agent = _from_agent("", table(row.get("message")))
            yield from (entry for entry in by_agent if isinstance(entry, Used))
        else:
            yield from _by_type(row, transcript)


def _current_folder(conversation: PastConversation, checkouts: Sequence[str]) -> Path | None:
    """The folder that a conversation belongs to now. `/cd` moves a transcript, as do people who rename a project."""
    transcript = conversation.transcript
    filed_under = _letters_of(transcript.parent.name)
    if conversation.folder is None or _letters_of(str(conversation.folder)) == filed_under:
        return conversation.folder
    for checkout in checkouts:
        if _letters_of(checkout) == filed_under:
            return Path(checkout)
    for line in lines_backwards(transcript):
        if b'"relocatedCwd"' in line and isinstance(folder := parse_object(line).get("relocatedCwd"), str):
            return Path(folder)
    return conversation.folder


def _letters_of(path: str) -> str:
    """A path's letters and digits. The host names a project's folder by those, with dashes for the rest."""
    return re.sub(r"[^A-Za-z0-9]", "", path)


def _by_type(row: Row, transcript: Path) -> Iterator[Entry]:
    key = str(row.get("uuid"))
    match row.get("type"):
        case "user":
            yield from _from_user(key, row, transcript)
        case "assistant":
            yield from _from_agent(key, table(row.get("message")))
        case "attachment":
            yield from _from_attachment(key, table(row.get("attachment")))
        case "agent-setting":  # The whole conversation runs as this agent.
            yield Used(str(row.get("sessionId")), Call("agent", str(row.get("agentSetting"))))


def _from_user(key: str, row: Row, transcript: Path) -> Iterator[Entry]:
    content = table(row.get("message")).get("content")
    results = [block for block in tables(content) if block.get("type") == "tool_result"]
    for block in results:
        shown = text_of(block.get("content"))
        yield Returned(str(block.get("tool_use_id")), shown, saved_at=_saved_output(shown, transcript))
        yield from _step_of_result(block, table(row.get("toolUseResult")))
    if results:
        yield from _words_in_dialog(key, row)
        return
    turn = TurnBegan(key, str(row.get("timestamp") or ""), str(row.get("parentUuid")))
    yield from _from_message(key, text_of(content), turn)
    spoken = _spoken_text(row)
    if spoken.startswith(("<command-message>", "/")):  # A skill that forks is recorded as typed, with no tags.
        command = _as_typed(spoken)
        yield Prompted(key, command)
        yield Used(key, Call("skill", command.split()[0].removeprefix("/")))
    elif spoken:
        yield Prompted(key, spoken)


def _words_in_dialog(key: str, row: Row) -> Iterator[Answered]:
    """Only fields that the host writes are read. A tool could print the text that the model is shown."""
    if reason := text_field(row, "userFeedback"):
        yield Answered(key, f"[Refusing a call] {reason}" if row.get("toolDenialKind") else reason)
    details = table(row.get("toolUseResult"))
    if "questions" not in details or "mcpMeta" in row:
        return
    for number, (question, answer) in enumerate(table(details.get("answers")).items()):
        remark = table(table(details.get("annotations")).get(question)).get("notes")
        yield Answered.to_question(f"{key} {number}", question, "; ".join(strings(answer) + strings(remark)))


def _from_message(key: str, text: str, turn: TurnBegan | None) -> Iterator[Entry]:
    """The entries of a message with the user's role. The host writes some of these messages itself."""
    if text.startswith(_INTERRUPTED):
        yield Interrupted()
    elif text.startswith(_SHELL_OUTPUT):
        yield from _from_host(key, text)
    elif text and not text.startswith(_LOCAL_COMMAND):
        if turn:
            yield turn
        if is_machine_text(text):
            yield from _from_host(key, text)
        else:
            yield Said(key, "user", _as_typed(text))


def _from_host(key: str, text: str) -> Iterator[Entry]:
    yield Called(key, "host", "")
    yield Returned(key, text)
    for job, status in _NOTIFICATION.findall(text):
        if status == "completed":
            yield Finished(job, "succeeded")
        else:
            yield Finished(job, "failed" if status == "failed" else "stopped")


def _from_agent(key: str, message: dict[str, Any]) -> Iterator[Entry]:
    if message.get("model") == "<synthetic>":
        return
    for number, block in enumerate(tables(message.get("content"))):
        if block.get("type") == "text" and isinstance(text := block.get("text"), str) and text:
            yield Said(f"{key} {number}", "agent", text)
        elif block.get("type") == "tool_use":
            call_id = str(block.get("id"))
            yield Called(call_id, str(block.get("name")), block.get("input"))
            yield from _step_of_call(block)
            for call in calls_of(str(block.get("name")), table(block.get("input"))):
                if call.kind:
                    yield Used(call_id, call)


def _from_attachment(key: str, attachment: dict[str, Any]) -> Iterator[Entry]:
    def names(field: str) -> list[str]:
        return strings(attachment.get(field))

    match attachment.get("type"):
        case "queued_command":  # A prompt that arrived in the middle of a turn.
            yield from _from_message(key, text_of(attachment.get("prompt")), None)
        case "skill_listing":
            yield Shown("skill", names("names"))
        case "agent_listing_delta":
            yield Shown("agent", names("addedTypes"), names("removedTypes"))
        case "deferred_tools_delta":
            yield Shown("mcp", names("addedNames") + names("readdedNames"), names("removedNames"))


def _spoken_text(row: Row) -> str:
    """A message's text without its images, or "" if the message was not meant for the agent."""
    if row.get("isMeta") or row.get("isCompactSummary"):
        return ""
    content = table(row.get("message")).get("content")
    parts = [content] if isinstance(content, str) else [block.get("text") for block in tables(content)]
    text = "\n".join(strings(parts))
    if text.startswith((_INTERRUPTED, "<bash-input>", *_SHELL_OUTPUT)):
        return ""
    return text


def _as_typed(text: str) -> str:
    if command := _SLASH_COMMAND.match(text):
        return " ".join(filter(None, command.groups()))
    if shell := _USER_SHELL_COMMAND.match(text):
        return f"!{shell[1]}"
    return text


def _saved_output(shown: str, transcript: Path) -> Path | None:
    """The file with the whole output, if the host replaced a long output with a preview.

    A tool could print a fake preview, so the file is only looked for in the transcript's own folder.
    """
    if saved := _SAVED_OUTPUT.match(shown):
        return transcript.with_suffix("") / "tool-results" / saved[1]
    return None


def _step_of_call(call: dict[str, Any]) -> Iterator[Entry]:
    key = str(call.get("id"))
    arguments = table(call.get("input"))
    match call.get("name"):
        case "Write" | "Edit" | "MultiEdit" | "NotebookEdit":
            yield Attempted(key, "file", str(arguments.get("file_path") or arguments.get("notebook_path")))
        case "Bash" | "PowerShell" | "Monitor":
            yield Attempted(key, "command", str(arguments.get("command")))
        case "Agent" | "Task":
            yield Attempted(key, "agent", str(arguments.get("description")))
        case "TaskUpdate":
            is_open = arguments["status"] in _OPEN_STATES if "status" in arguments else None
            yield TaskChanged(str(arguments.get("taskId")), text_field(arguments, "subject") or None, is_open)
        case "TodoWrite":
            todos = [todo for todo in tables(arguments.get("todos")) if todo.get("status") in _OPEN_STATES]
            yield TasksListed(key, [text_field(todo, "content") for todo in todos])


def _step_of_result(result: dict[str, Any], details: dict[str, Any]) -> Iterator[Entry]:
    key = str(result.get("tool_use_id"))
    if result.get("is_error"):
        output = text_of(result.get("content"))
        if exited := _EXIT_CODE.match(output):
            yield Finished.with_exit_code(key, int(exited[1]), output)
        else:  # The call was refused or cut short.
            yield Finished(key, "stopped")
    elif (task := table(details.get("task"))) and text_of(result.get("content")).startswith(_TASK_CREATED):
        yield TaskChanged(str(task.get("id")), text_field(task, "subject"), is_open=True)
    elif details.get("isAsync"):
        yield Detached(key, str(details.get("agentId")))
    elif job := details.get("backgroundTaskId") or details.get("taskId"):
        yield Detached(key, str(job))
    elif details.get("task_type") and (job := details.get("task_id")):  # The result of stopping a job.
        yield Finished(str(job), "stopped")
    else:
        yield Finished(key, "succeeded")
