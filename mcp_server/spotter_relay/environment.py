"""The worker's Python environment: dependencies only, built once per requirements file."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from spotter_relay.paths import make_private_dir, server_dir
from spotter_relay.platforms import VENV_PYTHON, command_script, wait_for_lock

STEP_SECONDS = 20 * 60
DAY = 24 * 3600
UNUSED_SECONDS = 30 * DAY
# The newest 3.x for which every machine of this system has an onnxruntime.
PREFERRED_MINOR = 13 if sys.platform == "darwin" else 14
PYTHON_NAMES = ("python3", *(f"python3.{minor}" for minor in range(15, 10, -1)), "python", "py")
PYTHON_CHECK = "import sys, venv, ensurepip; assert sys.version_info >= (3, 11); print(sys.version_info[1])"
NO_INSTALLER = (
    "it needs uv, or Python 3.11 or later with the venv module (python3-venv on Debian and Ubuntu). Install either one"
)
_NETWORK_TROUBLE = re.compile(r"connect|timed out|dns error|name resolution|certificate|proxy", re.IGNORECASE)
_NO_WHEEL = re.compile(r"no (?:usable )?wheels|No matching distribution")


class Recipe(NamedTuple):
    create: list[str]
    install: list[str]


def module_command(python: str, module: str) -> list[str]:
    """Ignores the user's PYTHON* variables and writes no bytecode into the plugin's folder."""
    return [python, "-E", "-P", "-B", "-X", "utf8", str(server_dir() / "run.py"), module]


class Environment:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._essential = server_dir() / "requirements.txt"
        self._semantic = server_dir() / "requirements-semantic.txt"
        self.folder = home / "envs" / (server_dir() / "environment-name.txt").read_text(encoding="utf-8").strip()
        self.python = self.folder / VENV_PYTHON
        self.log = self.folder.with_suffix(".log")
        self._marker = self.folder / "ready"
        self._words_only = self.folder / "words-only"
        self._inherited_locks: list[int] = []

    def is_ready(self) -> bool:
        # The interpreter is a link, which dies when the system's Python is removed.
        return self._marker.exists() and self.python.exists()

    def is_worth_completing(self) -> bool:
        """A missing wheel cannot be told from a network that failed, so onnxruntime gets a new try each day."""
        return self._words_only.exists() and time.time() - self._words_only.stat().st_mtime > DAY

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
        try:
            return self._build_in_turn()
        except OSError as error:
            return f"{error}. Check that {self.home} is writable and has 400 MB free"

    def _build_in_turn(self) -> str | None:
        make_private_dir(self.home, "envs")
        with self.folder.with_suffix(".lock").open("w") as lock:
            self._inherited_locks = wait_for_lock(lock)
            if not self.is_ready():
                return self._build_afresh()
            if self.is_worth_completing():
                self._add_onnxruntime(self._recipes())
            return None

    def publish(self) -> None:
        """Note that this environment is in use, and point the `spotter` script at it."""
        self._marker.touch()
        name, text = command_script("spotter", module_command(str(self.python), "spotter"))
        script = make_private_dir(self.home, "bin") / name
        if not script.exists() or script.read_text(encoding="utf-8") != text:
            draft = script.with_suffix(f".{time.time_ns()}")
            draft.write_text(text, encoding="utf-8")
            draft.chmod(0o700)
            draft.replace(script)

    def _build_afresh(self) -> str | None:
        self.log.write_bytes(b"")
        for recipe in self._recipes():
            shutil.rmtree(self.folder, ignore_errors=True)
            if self._run(recipe.create) and self._install(recipe, self._essential):
                self._add_onnxruntime([recipe])
                self._marker.touch()
                self._remove_unused_siblings()
                return None
        return self._explain_failure()

    def _add_onnxruntime(self, recipes: Iterable[Recipe]) -> None:
        """Without it the worker ranks by words."""
        if any(self._install(recipe, self._semantic) for recipe in recipes):
            self._words_only.unlink(missing_ok=True)
        else:
            self._words_only.touch()

    def _explain_failure(self) -> str:
        output = self.log.read_text(encoding="utf-8", errors="replace")
        if not output:
            return NO_INSTALLER
        if _NETWORK_TROUBLE.search(output):
            return f"its packages could not be downloaded. Check the network and {self.log}"
        if _NO_WHEEL.search(output):
            return f"the package index lacks one of its packages for this system and Python. {self.log} says which"
        return f"its packages could not be installed. {self.log} says why"

    def _recipes(self) -> Iterator[Recipe]:
        folder, python = str(self.folder), str(self.python)
        if uv := shutil.which("uv"):
            install = [uv, "pip", "install", "--python", python, "--compile-bytecode"]
            for versions in (f">=3.11,<3.{PREFERRED_MINOR + 1}", ">=3.11"):
                yield Recipe([uv, "venv", "--no-project", "--python", versions, folder], install)
        for base in _usable_pythons():
            yield Recipe([base, "-I", "-m", "venv", folder], [python, "-I", "-m", "pip", "install"])

    def _install(self, recipe: Recipe, requirements: Path) -> bool:
        return self._run([*recipe.install, "--require-hashes", "--only-binary", ":all:", "-r", str(requirements)])

    def _run(self, command: list[str]) -> bool:
        with self.log.open("a", encoding="utf-8") as log:
            print("$", shlex.join(command), file=log, flush=True)
            try:
                # The installer shares the lock, so it still holds if this process is killed.
                subprocess.run(
                    command, stdout=log, stderr=log, timeout=STEP_SECONDS, pass_fds=self._inherited_locks, check=True
                )
            except (OSError, subprocess.SubprocessError) as error:
                print(error, file=log)
                return False
        return True

    def _remove_unused_siblings(self) -> None:
        for marker in self.folder.parent.glob("*/ready"):
            if time.time() - marker.stat().st_mtime > UNUSED_SECONDS:
                marker.unlink()
                shutil.rmtree(marker.parent, ignore_errors=True)


def _usable_pythons() -> list[str]:
    """One interpreter per version. Those too new for onnxruntime come last."""
    by_minor: dict[int, str] = {}
    for python in filter(None, [sys.executable, *map(shutil.which, PYTHON_NAMES)]):
        try:
            check = subprocess.run([python, "-I", "-c", PYTHON_CHECK], capture_output=True, timeout=30, check=True)
            by_minor.setdefault(int(check.stdout), python)
        except (OSError, ValueError, subprocess.SubprocessError):
            continue
    return [by_minor[minor] for minor in sorted(by_minor, key=lambda minor: minor > PREFERRED_MINOR)]
