"""Plays the host to a real relay process."""

import json
import queue
import subprocess
import threading
import uuid
from contextlib import suppress

import psutil

from rig.sandbox import REPO


class RelayClient:
    def __init__(self, box, plugin=REPO, arguments=("--host", "claude"), shell=False, **env):
        env = {name: value for name, value in (box.env | env).items() if value is not None}
        python = [env.get("SPOTTER_PYTHON", "python3"), "-I", "-S"]
        launcher = ["./mcp_server/launch"] if shell else [*python, "mcp_server/launch.py"]
        self._folder = str(box.project)
        self.process = subprocess.Popen(
            [*launcher, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=plugin,
            env={"CLAUDE_PROJECT_DIR": self._folder, **env},
        )
        self._lines = queue.SimpleQueue()
        self._next_id = 0
        self.turn = ""
        threading.Thread(target=lambda: [*map(self._lines.put, self.process.stdout)], daemon=True).start()
        self.greeting = self.request("initialize", protocolVersion="2025-11-25", capabilities={})["result"]

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def request(self, method, /, **params):
        self._next_id += 1
        message = {"jsonrpc": "2.0", "id": self._next_id, "method": method, "params": params}
        self.write(json.dumps(message).encode() + b"\n")
        reply = json.loads(self._lines.get(timeout=60))
        assert reply["id"] == self._next_id
        return reply

    def hook(self, event, tool="hook", **fields):
        arguments = {"event": event, "session_id": "one", "cwd": self._folder, "prompt_id": self.turn, **fields}
        result = self.request("tools/call", name=tool, arguments=arguments)["result"]
        assert not result.get("isError")
        return json.loads(result["content"][0]["text"]) if result["content"] else {}

    def prompt(self, text, **fields):
        """A prompt's hook and the module's word that it has entered, with their answers as one."""
        self.turn = str(uuid.uuid4())
        submitted = self.hook("UserPromptSubmit", prompt=text, **fields)
        entered = self.hook("PromptEntered", tool="bridge", prompt=text, row=str(uuid.uuid4()), **fields)
        notices = "\n".join(answer["systemMessage"] for answer in (submitted, entered) if "systemMessage" in answer)
        return entered | submitted | ({"systemMessage": notices} if notices else {})

    def children(self):
        """Without the shell that guards a worker."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if child.status() != "zombie" and "spotter-guard" not in child.cmdline():
                    found.append(child)
        return found

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.process.stdin.close()
        self.process.wait(30)
