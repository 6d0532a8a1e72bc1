"""Sends hook payloads straight to the core, for rules that need many turns."""

import json
import threading
import uuid

from anyio import to_thread

from rig.examples import LONG_REPLY, plain_picks
from spotter.judges.base import Answer, Judge
from spotter.model import Usage


class ScriptedJudge(Judge):
    def __init__(self):
        self.for_prompt, self.for_reply, self.documents, self.error = None, [], [], None
        self.times_closed = 0
        self.numbers = {}
        self.may_answer = threading.Event()
        self.may_answer.set()

    async def credential(self):
        return "scripted"

    def close(self):
        self.times_closed += 1

    async def ask(self, question):
        self.documents.append(parsed := json.loads(question.document))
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
    """Each method returns what the agent is told, once all background work is done, unless `settles` is off."""

    def __init__(self, worker, folder, name="one"):
        self.worker, self.notices, self.settles = worker, [], True
        self.folder = folder
        self._common = {"session_id": name, "cwd": str(folder)}

    def payload(self, event, **fields):
        return {"event": event, **self._common, **fields}

    def hook(self, event, **fields):
        output = json.loads(self.worker.handle(self.payload(event, **fields)) or "{}")
        if self.settles:
            self.worker.settle()
        self.notices += output.get("systemMessage", "").splitlines()
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    def prompt(self, text):
        return self.hook("UserPromptSubmit", prompt=text)

    def call(self, name="Bash", agent_id="", **arguments):
        calls = json.dumps([{"tool_name": name, "tool_input": arguments}])
        return self.hook("PostToolBatch", calls=calls, agent_id=agent_id)

    def shell(self, command, output="", status=0, **fields):
        response = f"Exit code {status}\n{output}" if status else output
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": response}
        return self.hook("PostToolBatch", calls=json.dumps([call | {"tool_use_id": uuid.uuid4().hex}]), **fields)

    def stop(self, reply=LONG_REPLY, **fields):
        return self.hook("Stop", reply=reply, **fields)

    def turn(self, text):
        hint = self.prompt(text)
        self.stop()
        return hint
