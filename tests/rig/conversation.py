"""Sends hook payloads straight to the core, for rules that need many turns."""

import json
import math
import threading
import uuid

from anyio import to_thread

from rig.examples import UNCHECKED_REPLY, plain_picks
from spotter.judges.base import Answer, Judge
from spotter.model import Usage


class ScriptedJudge(Judge):
    def __init__(self, box):
        self._box = box
        self.for_prompt, self.for_reply, self._documents, self.error = None, [], [], None
        self.times_closed = 0
        self.numbers = {}
        self.may_answer = threading.Event()
        self.may_answer.set()

    @property
    def documents(self):
        self._box.settle()
        return self._documents

    async def credential(self):
        return "scripted"

    def close(self):
        self.times_closed += 1

    async def ask(self, question):
        self._documents.append(parsed := json.loads(question.document))
        await to_thread.run_sync(self.may_answer.wait, 60, abandon_on_cancel=True)
        if self.error:
            raise self.error
        picks = self.for_reply if "reply" in parsed else self.for_prompt
        if picks is None:
            picks = plain_picks(parsed)
        numbers = self.numbers(parsed) if callable(self.numbers) else self.numbers
        text = json.dumps({"tools": [{"id": tool, "reason": "because"} for tool in picks]} | numbers)
        return Answer(text, "process", Usage(120, 8, 0.0001))


class Conversation:
    """Plays Claude Code with its hooks module. Each method returns what the agent is told.

    Within a turn, each hook follows the last at once. Background work is awaited only before a new turn, and before
    the test looks at the store or the judge. With `settles` off it is never awaited.
    """

    def __init__(self, worker, folder, name="one"):
        self.worker, self.notices, self.settles = worker, [], True
        self.folder = folder
        worker.box.conversations.append(self)
        self._common = {"session_id": name, "cwd": str(folder), "prompt_id": ""}

    def payload(self, event, **fields):
        return {"event": event, **self._common, **fields}

    def hook(self, event, seconds=math.inf, **fields):
        output = json.loads(self.worker.handle(self.payload(event, **fields), seconds) or "{}")
        self.notices += output.get("systemMessage", "").splitlines()
        specific = output.get("hookSpecificOutput", {})
        return specific.get("additionalContext") or specific.get("permissionDecisionReason", "")

    @property
    def turn_key(self):
        return self._common["prompt_id"]

    def begin_turn(self):
        self.worker.box.settle()
        self._common["prompt_id"] = str(uuid.uuid4())

    def submit(self, text, **fields):
        """Send a prompt at an idle moment. Another hook may yet block it."""
        self.begin_turn()
        return self.hook("UserPromptSubmit", prompt=text, **fields)

    def enter(self, text, **fields):
        return self.hook("PromptEntered", prompt=text, row=str(uuid.uuid4()), **fields)

    def prompt(self, text, **fields):
        with_hook = self.submit(text, **fields)
        return "\n\n".join(filter(None, (self.enter(text, **fields), with_hook)))

    def queue(self, text):
        """Type a prompt while the agent works. It carries the running turn's id."""
        return self.hook("UserPromptSubmit", prompt=text)

    def join(self, text):
        """Pass a queued prompt to the agent, in the host's wrapper."""
        wrapped = f"The user sent a new message while you were working:\n{text}\n\nThis is how Claude Code does it."
        return self.enter(f"<system-reminder>\n{wrapped}\n</system-reminder>", joins_turn=True)

    def request(self, name="Bash", agent_id="", seconds=math.inf, **arguments):
        """Ask for a call. The result is the reason for which it is turned back, if it is."""
        fields = {"tool_name": name, "tool_input": json.dumps(arguments), "agent_id": agent_id}
        return self.hook("ToolRequested", seconds, **fields)

    def call(self, name="Bash", agent_id="", **arguments):
        calls = json.dumps([{"tool_name": name, "tool_input": arguments}])
        return self.hook("PostToolBatch", calls=calls, agent_id=agent_id)

    def shell(self, command, output="", status=0, **fields):
        response = f"Exit code {status}\n{output}" if status else output
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": response}
        return self.hook("PostToolBatch", calls=json.dumps([call | {"tool_use_id": uuid.uuid4().hex}]), **fields)

    def stop(self, reply=UNCHECKED_REPLY, **fields):
        return self.hook("Stop", reply=reply, **fields)

    def turn(self, text):
        hint = self.prompt(text)
        self.stop()
        return hint
