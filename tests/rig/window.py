"""A Claude Code window without the host: it writes a transcript and sends hooks, for rules that need many turns."""

import json
import os
import uuid
from datetime import UTC, datetime

from rig.conversation import Conversation
from rig.worker import Worker


class Window(Conversation):
    def __init__(self, box, folder=None, beside=None):
        """`beside` is a window whose relay and worker this one shares."""
        self._box, self._relay = box, beside._relay if beside else uuid.uuid4().hex
        super().__init__(beside.worker if beside else Worker(box), folder or box.project)
        self.tools = self.worker.tools
        self.begin()

    def payload(self, event, **fields):
        os.environ["SPOTTER_RELAY_ID"] = self._relay
        return super().payload(event, transcript_path=str(self.transcript), **fields)

    def write(self, role, content, **fields):
        row = {"type": role, "parentUuid": self.last_row, "uuid": uuid.uuid4().hex, "message": {"content": content}}
        row["timestamp"] = datetime.now(UTC).isoformat()
        with self.transcript.open("a") as file:
            print(json.dumps(row | fields), file=file)
        self.last_row = row["uuid"]
        if role != "system":
            self.last_message = row["uuid"]

    def write_queue(self, operation, content=None):
        row = {"type": "queue-operation", "operation": operation, "timestamp": datetime.now(UTC).isoformat()}
        with self.transcript.open("a") as file:
            print(json.dumps(row | ({"content": content} if content else {})), file=file)

    def rewind_to(self, row):
        self.last_row = self.last_message = row
        self.hook("Rewound", last_kept_row=row or "", no_reply=True)

    def record(self, prompt, reply="ok", outputs=()):
        """A turn that no hook announces."""
        self.write("user", prompt)
        for output in outputs:
            call = {"type": "tool_use", "id": uuid.uuid4().hex, "name": "Bash", "input": {"command": "run"}}
            self.write("assistant", [call])
            self.write("user", [{"type": "tool_result", "tool_use_id": call["id"], "content": output}])
        self.write("assistant", [{"type": "text", "text": reply}])

    def say(self, prompt, *args, **options):
        told = self.prompt(prompt)
        self.record(prompt, *args, **options)
        return told

    def clear(self):
        self.hook("SessionEnd")
        self.begin()
        self.hook("SessionStart", source="clear")

    def restart_worker(self):
        self._box.settle()
        self.worker = Worker(self._box)
        self.tools = self.worker.tools

    def begin(self):
        self._common["session_id"] = name = uuid.uuid4().hex
        self.transcript, self.last_row = self._box.root / f"{name}.jsonl", None
        self.last_message = None


def whole(read, **what):
    """Every part of a turn or call as (kind, text), joined across its pages. `read` returns a page as a dict."""
    parts, offset, continues = [], 0, False
    while offset is not None:
        page = read(**what, offset=offset)
        for part in page["parts"]:
            parts.append((part["kind"], (parts.pop()[1] if continues else "") + part["text"]))
            continues = part["continues"]
        offset = page["next_offset"]
    return parts
