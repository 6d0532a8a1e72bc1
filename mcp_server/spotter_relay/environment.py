"""The worker's Python environment: dependencies only, built once per requirements file."""

from __future__ import annotations

import hashlib
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from spotter_relay.paths import make_private_dir, server_dir

STEP_SECONDS = 20 * 60
UNUSED_SECONDS = 30 * 24 * 3600
PYTHON_NAMES = ("python3", "python3.14", "python3.13", "python3.12", "python3.11", "python")
PYTHON_CHECK = "import sys, venv, ensurepip; assert sys.version_info >= (3, 11); print(sys.version_info[1])"
NO_INSTALLER = (
    "it needs uv, or Python 3.11 or later with the venv module (python3-venv on Debian and Ubuntu). Install either one"
)


def module_command(python: str, module: str) -> list[str]:
    """Ignores the user's PYTHON* variables and writes no bytecode into the plugin's folder."""
    return [python, "-E", "-P", "-B", "-X", "utf8", str(server_dir() / "run.py"), module]


class Environment:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._requirements = server_dir() / "requirements.txt"
        self.folder = home / "envs" / hashlib.sha256(self._requirements.read_bytes()).hexdigest()[:16]
        self.python = self.folder / "bin" / "python"
        self.log = self.folder.with_suffix(".log")
        self._marker = self.folder / "ready"

    def is_ready(self) -> bool:
        # The interpreter is a link, which dies when the system's Python is removed.
        return self._marker.exists() and self.python.exists()

    def start_build(self) -> subprocess.Popen[bytes]:
        """Detached, so that a short conversation does not throw the work away."""
        return subprocess.Popen(
            [sys.executable, "-I", "-S", str(server_dir() / "launch.py"), "--build", str(self.home)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=make_private_dir(self.home, "envs"),
            start_new_session=True,
        )

    def build(self) -> str | None:
        """Return what went wrong, or nothing."""
        import fcntl  # Absent on Windows, where SPOTTER_WORKER_PYTHON is the route.

        with self.folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.is_ready():
                return None
            self.log.write_bytes(b"")
            problem = NO_INSTALLER
            for steps in self._recipes():
                shutil.rmtree(self.folder, ignore_errors=True)
                if all(self._run(step, lock.fileno()) for step in steps):
                    self._marker.touch()
                    self._remove_unused_siblings()
                    return None
                problem = f"its packages could not be installed. Check the network and {self.log}"
            return problem

    def publish(self) -> None:
        """Note that this environment is in use, and point the `spotter` script at it."""
        self._marker.touch()
        script = make_private_dir(self.home, "bin") / "spotter"
        text = f'#!/bin/sh\nexec {shlex.join(module_command(str(self.python), "spotter"))} "$@"\n'
        if not script.exists() or script.read_text(encoding="utf-8") != text:
            draft = script.with_suffix(f".{time.time_ns()}")
            draft.write_text(text, encoding="utf-8")
            draft.chmod(0o700)
            draft.replace(script)

    def _recipes(self) -> Iterator[list[list[str]]]:
        folder, python = str(self.folder), str(self.python)
        pinned = ["--require-hashes", "--only-binary", ":all:", "-r", str(self._requirements)]
        if uv := shutil.which("uv"):
            yield [
                [uv, "venv", "--no-project", "--python", ">=3.11", folder],
                [uv, "pip", "install", "--python", python, "--compile-bytecode", *pinned],
            ]
        for base in _usable_pythons():
            yield [[base, "-I", "-m", "venv", folder], [python, "-I", "-m", "pip", "install", *pinned]]

    def _run(self, command: list[str], lock: int) -> bool:
        with self.log.open("a", encoding="utf-8") as log:
            print("$", shlex.join(command), file=log, flush=True)
            try:
                # The installer shares the lock, so it still holds if this process is killed.
                subprocess.run(command, stdout=log, stderr=log, timeout=STEP_SECONDS, pass_fds=[lock], check=True)
            except (OSError, subprocess.SubprocessError) as error:
                print(error, file=log)
                return False
        return True

    def _remove_unused_siblings(self) -> None:
        for marker in self.folder.parent.glob("*/ready"):
            if time.time() - marker.stat().st_mtime > UNUSED_SECONDS:
                marker.unlink()
                shutil.rmtree(marker.parent, ignore_errors=True)


def _usable_pythons() -> Iterator[str]:
    """One interpreter per version: the newest may have no wheels yet."""
    versions = set()
    for python in filter(None, [sys.executable, *map(shutil.which, PYTHON_NAMES)]):
        try:
            check = subprocess.run([python, "-I", "-c", PYTHON_CHECK], capture_output=True, timeout=30, check=True)
        except (OSError, subprocess.SubprocessError):
            continue
        if check.stdout not in versions:
            versions.add(check.stdout)
            yield python
