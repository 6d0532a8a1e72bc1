"""The real GitHub Copilot CLI in a scratch home, and a scripted model for it on loopback."""

import json
import shlex
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig.run_claude import Tui
from rig.sandbox import NODE_MODULES, merge_json, write


def call(tool, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}]}


def shell(command):
    return call("bash", command=command, description="A command")


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        step = self.server.steps.pop(0) if self.server.steps else {"content": "All done"}
        step = step() if callable(step) else step
        choice = {"index": 0, "delta": {"role": "assistant", **step}}
        choice["finish_reason"] = "tool_calls" if "tool_calls" in step else "stop"
        chunk = {"id": uuid.uuid4().hex, "object": "chat.completion.chunk", "model": "scripted", "choices": [choice]}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())


class CopilotModel(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.steps = [], []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def texts(self, role):
        """The messages with this role in the latest request."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == role]

    def prompt(self):
        """The user's latest message, as the model got it."""
        return self.texts("user")[-1]

    def tools(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.requests[-1]["tools"]}


class Copilot:
    def __init__(self, box):
        (self.binary,) = NODE_MODULES.glob(f"@github/copilot-{sys.platform}-*/copilot")
        (box.bin / "copilot").symlink_to(self.binary)
        self.model = CopilotModel()
        box.cleanup.callback(self.model.server_close)
        box.cleanup.callback(self.model.shutdown)
        self.home = box.home / ".copilot"
        self.project = box.project
        box.env["COPILOT_PKG_CACHE_HOME"] = str(NODE_MODULES / ".cache" / "copilot")  # It unpacks 235 MB there.
        self.env = box.env | {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"http://127.0.0.1:{self.model.server_port}/v1",
            "COPILOT_MODEL": "scripted",
        }
        box.git(box.project, "init", "-q")
        self.trust(box.project)

    def trust(self, *folders):
        write(self.home / "config.json", "// A comment\n" + json.dumps({"trustedFolders": list(map(str, folders))}))

    def configure(self, **settings):
        merge_json(self.home / "settings.json", **settings)

    def set_servers(self, servers):
        write(self.home / "mcp-config.json", {"mcpServers": servers})

    def add_hook(self, event, output, folder=None):
        """Add a hook of the user's own, which prints `output`."""
        hook = {"type": "command", "bash": f"cat >/dev/null; echo {shlex.quote(json.dumps(output))}"}
        write((folder or self.home) / "hooks" / f"{event}.json", {"version": 1, "hooks": {event: [hook]}})

    def run(self, *args, status=0):
        command = [self.binary, *map(str, args)]
        done = subprocess.run(
            command, input="", cwd=self.project, env=self.env, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def install(self, marketplace, plugin="spotter@spotter"):
        self.run("plugin", "marketplace", "add", marketplace)
        self.run("plugin", "install", plugin)

    def add_plugin(self, name):
        """Install an empty plugin, which Copilot runs in place, and return its folder."""
        folder = self.project.parent / name
        write(folder / ".claude-plugin" / "plugin.json", {"name": name})
        listing = {"name": name, "owner": {"name": name}, "plugins": [{"name": name, "source": "./"}]}
        write(folder / ".claude-plugin" / "marketplace.json", listing)
        self.install(folder, f"{name}@{name}")
        return folder

    def turn(self, prompt, *steps, flags=(), status=0):
        self.model.steps = list(steps)
        return self.run("--allow-all-tools", *flags, "-p", prompt, status=status)

    def tui(self):
        return Tui([str(self.binary), "--allow-all-tools"], self.project, self.env | {"TERM": "xterm-256color"})
