"""Drive the real Codex CLI against ``mock_responses`` in a scratch home.

Codex gets an environment built from nothing, so no real login or config is read.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import queue
import re
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig.run_claude import Tui


class Codex:
    """A scratch HOME, CODEX_HOME, TMPDIR and git project under ``root``."""

    def __init__(self, binary: str | Path, root: Path, base_url: str, path: str) -> None:
        self.binary = str(binary)
        self.base_url = base_url
        self.home = root / "home"
        self.codex_home = self.home / ".codex"
        self.project = root / "project"
        for directory in (self.codex_home, self.project, root / "tmp"):
            directory.mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(self.home),
            "CODEX_HOME": str(self.codex_home),
            "TMPDIR": str(root / "tmp"),  # Codex wants CODEX_HOME outside its temp directory
            "PATH": path,
            "LANG": "C.UTF-8",
            "MOCK_API_KEY": "dummy",
        }
        subprocess.run(["git", "init", "-q", "-b", "main"], cwd=self.project, env=self.env, check=True)
        self.configure()

    def configure(self, extra: str = "", *, trust_project: bool = True) -> None:
        """Write config.toml; ``extra`` may hold top-level keys and then tables."""
        text = (
            'model_provider = "mock"\ncheck_for_update_on_startup = false\n'
            f"{extra}\n"
            "[analytics]\nenabled = false\n"
            '[model_providers.mock]\nname = "mock"\nenv_key = "MOCK_API_KEY"\n'
            f'base_url = "{self.base_url}"\n'
        )
        if trust_project:
            text += f'[projects.{json.dumps(str(self.project))}]\ntrust_level = "trusted"\n'
        (self.codex_home / "config.toml").write_text(text)

    def use_built_in_provider(self, extra: str = "") -> None:
        """With a stored API key, in place of the custom provider."""
        self.configure(f'openai_base_url = "{self.base_url}"\n{extra}')
        path = self.codex_home / "config.toml"
        path.write_text(path.read_text().replace('model_provider = "mock"\n', ""))
        (self.codex_home / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": "sk-dummy"}))

    def run(
        self, *args: str, stdin: str = "", cwd: Path | None = None, timeout: float = 60
    ) -> subprocess.CompletedProcess[str]:
        """Run ``codex ARGS``. Stdin is always closed: ``exec`` reads it to the end."""
        return subprocess.run(
            [self.binary, *args],
            input=stdin,
            cwd=cwd or self.project,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )

    def turn(self, prompt: str, *args: str, resume: bool = False, **options: Any) -> str:
        """One ``codex exec`` turn in which no hook fails."""
        arguments = ("--dangerously-bypass-hook-trust", *args, *["resume", "--last"] * resume, prompt)
        done = self.run("exec", *arguments, **options)
        assert done.returncode == 0, done.stderr
        assert not re.search(r"hook: \w+ Failed", done.stderr), done.stderr
        return done.stdout.strip()

    def tui(self, *args: str) -> Tui:
        command = [self.binary, "--no-daemon", "--dangerously-bypass-hook-trust", *args]
        return Tui(command, self.project, self.env | {"TERM": "xterm-256color"}, ready="Ask Codex")

    def rollouts(self) -> list[Path]:
        return sorted(self.codex_home.glob("sessions/**/rollout-*.jsonl"))

    @contextlib.contextmanager
    def app_server(self, *args: str) -> Iterator[AppServer]:
        """An initialised ``codex app-server`` on stdio."""
        process = subprocess.Popen(
            [self.binary, "app-server", *args],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        try:
            yield AppServer(process)
        finally:
            process.stdin.close()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


class AppServer:
    """A minimal client for the app server's line-delimited JSON-RPC."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.notifications: list[dict[str, Any]] = []
        self._ids = itertools.count(1)
        self._inbox: queue.Queue[dict[str, Any]] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        self.request(
            "initialize", {"clientInfo": {"name": "rig", "version": "0"}, "capabilities": {"experimentalApi": True}}
        )
        self._write({"method": "initialized"})

    def request(self, method: str, params: dict[str, Any], timeout: float = 30) -> Any:
        request_id = next(self._ids)
        self._write({"id": request_id, "method": method, "params": params})
        while True:
            message = self._inbox.get(timeout=timeout)
            if "method" in message:
                self.notifications.append(message)
            elif message["id"] == request_id:
                if "error" in message:
                    raise RuntimeError(f"{method}: {message['error']}")
                return message["result"]

    def open_thread(self, **options: Any) -> None:
        self.thread = self.request("thread/start", {"config": {"bypass_hook_trust": True}, **options})["thread"]["id"]

    def send(self, prompt: str, *items: dict[str, Any]) -> None:
        """One turn of the open thread. Unlike ``exec``, the host stays afterwards."""
        self.request("turn/start", {"threadId": self.thread, "input": [{"type": "text", "text": prompt}, *items]})
        while self.wait_for("turn/completed")["params"]["threadId"] != self.thread:
            pass  # A sub-agent's.

    def wait_for(self, method: str, timeout: float = 30) -> dict[str, Any]:
        """Read on until a notification called ``method`` arrives."""
        while True:
            message = self._inbox.get(timeout=timeout)
            self.notifications.append(message)
            if message.get("method") == method:
                return message

    def _write(self, message: dict[str, Any]) -> None:
        self.process.stdin.write(json.dumps(message) + "\n")
        self.process.stdin.flush()

    def _read(self) -> None:
        for line in self.process.stdout:
            self._inbox.put(json.loads(line))
