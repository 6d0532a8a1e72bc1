"""Writes Claude Code transcripts of any age and size. `test_history_on_hosts.py` reads the real ones."""

import json
import re
import time
import uuid
from datetime import UTC, datetime

DAY = 86400


class Transcript:
    def __init__(self, box, days_ago=1.0, folder=None):
        self.folder = folder or box.project
        name = re.sub(r"[^A-Za-z0-9]", "-", str(self.folder))
        self.path = box.claude_dir / "projects" / name / f"{uuid.uuid4()}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._at = time.time() - days_ago * DAY

    def write(self, kind, **fields):
        self._at += 0.1
        stamp = datetime.fromtimestamp(self._at, UTC).isoformat()
        row = {"type": kind, **fields, "uuid": str(uuid.uuid4()), "timestamp": stamp, "cwd": str(self.folder)}
        with self.path.open("a") as file:
            print(json.dumps(row), file=file)
        return self

    def skip(self, seconds):
        self._at += seconds
        return self

    def lists(self, skills=(), agents=(), mcp=()):
        self.write("attachment", attachment={"type": "skill_listing", "names": list(skills)})
        self.write("attachment", attachment={"type": "agent_listing_delta", "addedTypes": list(agents)})
        return self.write("attachment", attachment={"type": "deferred_tools_delta", "addedNames": list(mcp)})

    def prompt(self, text):
        return self.write("user", message={"content": text})

    def call(self, name, output="done", **arguments):
        key = uuid.uuid4().hex
        self.write(
            "assistant", message={"content": [{"type": "tool_use", "id": key, "name": name, "input": arguments}]}
        )
        return self.write("user", message={"content": [{"type": "tool_result", "tool_use_id": key, "content": output}]})

    def reply(self, text="Done."):
        return self.write("assistant", message={"content": [{"type": "text", "text": text}]})

    def chats(self, turns=50):
        """Enough turns for an unused tool to count as never needed."""
        for _ in range(turns):
            self.turn("Rename the variable tmp to total")
        return self

    def turn(self, prompt, *skills):
        self.prompt(prompt)
        for skill in skills:
            self.call("Skill", skill=skill)
        return self.reply()
