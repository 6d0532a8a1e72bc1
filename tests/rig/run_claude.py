"""Run the real Claude Code in a scratch home against `mock_anthropic.MockAnthropic`.

    with MockAnthropic() as api:
        claude = Claude(binary, tmp_path, api.url)
        claude.install_plugin(marketplace_dir, "spotter@spotter")
        events = claude.prompt("hello")
        with claude.tui() as tui:  # needs tmux
            tui.submit("hello")
            tui.wait_for("ok")

Nothing is inherited from the caller's environment. To rule out network access as well,
start the tests with: unshare -n sh -c 'ip link set lo up; exec pytest'
"""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import time
import uuid
from pathlib import Path
from typing import Any

import pytest

DUMMY_KEY = "sk-ant-dummy-key-for-the-scripted-api"

MANAGED = ("--managed-settings", json.dumps({"permissions": {"deny": ["Read(./.env)"]}}))
either_login = pytest.mark.parametrize("flags", [(), MANAGED], ids=["personal", "managed"])


class Claude:
    """One scratch installation: `root/home` is HOME and `root/project` the working directory."""

    def __init__(self, binary: str | Path, root: Path, base_url: str, path: str = "/usr/bin:/bin") -> None:
        self.binary = str(binary)
        self.flags: tuple[str, ...] = ()  # For every conversation.
        self.home = root / "home"
        self.project = root / "project"
        for directory in (self.home / ".claude", self.project, root / "tmp"):
            directory.mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "PATH": path,
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "SHELL": "/bin/bash",
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "ANTHROPIC_BASE_URL": base_url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }
        state = self.home / ".claude.json"
        if not state.exists():  # Skips the onboarding, API-key and folder-trust dialogs.
            state.write_text(
                json.dumps(
                    {
                        "hasCompletedOnboarding": True,
                        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]], "rejected": []},
                        "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
                    }
                )
            )

    def run(self, *args: str, stdin: str = "", timeout: float = 90, **env: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.binary, *args],
            input=stdin,
            cwd=self.project,
            env={**self.env, **env},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )

    def prompt(self, prompt: str, *args: str, **env: str) -> list[dict[str, Any]]:
        """Run one print-mode turn and return its stream-json events."""
        done = self.run("-p", "--output-format", "stream-json", "--verbose", *self.flags, *args, stdin=prompt, **env)
        if not done.stdout:
            raise RuntimeError(f"claude exited {done.returncode}: {done.stderr}")
        return [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]

    def install_plugin(self, marketplace: str | Path, plugin_id: str, *args: str) -> None:
        for command in (("marketplace", "add", str(marketplace)), ("install", plugin_id, *args)):
            done = self.run("plugin", *command)
            if done.returncode:
                raise RuntimeError(done.stdout + done.stderr)

    def update_settings(self, **values: Any) -> None:
        path = self.home / ".claude" / "settings.json"
        current = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps({**current, **values}))

    def transcript(self, session_id: str) -> list[dict[str, Any]]:
        (path,) = (self.home / ".claude" / "projects").glob(f"*/{session_id}.jsonl")
        return [json.loads(line) for line in path.read_bytes().splitlines()]

    def tui(self, *args: str, **env: str) -> Tui:
        return Tui([self.binary, *self.flags, *args], self.project, {**self.env, **env})


class Tui:
    """The interactive interface, inside a private tmux server."""

    def __init__(self, argv: list[str], cwd: Path, env: dict[str, str], ready: str = "❯") -> None:
        self._env, self._ready = env, ready
        self._socket = f"claude-{uuid.uuid4().hex[:8]}"
        command = shlex.join(["env", "-i", *(f"{k}={v}" for k, v in env.items()), *argv])
        self._tmux("new-session", "-d", "-x", "160", "-y", "60", "-c", str(cwd), command)

    def _tmux(self, *args: str) -> str:
        argv = ["tmux", "-f", "/dev/null", "-L", self._socket, *args]
        return subprocess.run(argv, env=self._env, capture_output=True, text=True, check=False).stdout

    def screen(self) -> str:
        return re.sub(r"\n{2,}", "\n", self._tmux("capture-pane", "-p", "-S", "-200"))

    def wait_for(self, pattern: str, timeout: float = 30) -> str:
        deadline = time.monotonic() + timeout
        while not re.search(pattern, screen := self.screen()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{pattern!r} did not appear:\n{screen}")
            time.sleep(0.1)
        return screen

    def keys(self, *keys: str) -> None:
        self._tmux("send-keys", *keys)

    def choose(self, dialog: str, *keys: str) -> None:
        """Answer a dialog. A host ignores keys in a dialog's first moment, in case they were meant for the prompt."""
        self.wait_for(dialog)
        time.sleep(1.5)
        for key in keys:
            self.keys(key)
            time.sleep(0.3)

    def submit(self, line: str) -> None:
        self.wait_for(self._ready)
        self.keys("-l", line)
        # A host that reads the text and Enter together, or in quick succession, takes them for a paste.
        self.wait_for(re.escape(line[:20].strip()))
        time.sleep(0.4)
        self.keys("Enter")

    def __enter__(self) -> Tui:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if exc_info[0]:
            print(self.screen())  # For pytest's report of the failure.
        self._tmux("kill-server")
