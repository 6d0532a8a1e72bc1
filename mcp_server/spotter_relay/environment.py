"""Builds the worker's virtual environment. It holds only dependencies, and is built once per requirements file."""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from spotter_relay import installers
from spotter_relay.paths import SERVER_DIR, make_private_dir
from spotter_relay.platforms import PROGRAM_SUFFIX, VENV_PYTHON, command_scripts, wait_for_lock

STEP_SECONDS = 20 * 60
DOWNLOADED_PYTHON = "3.13"
ARM_REQUIREMENTS = "requirements-arm.txt"
# The file pins every dependency. An older pip would resolve extras again, and fail once one has a newer release.
_PINNED = ("--no-deps", "--require-hashes", "--only-binary", ":all:")
_NETWORK_TROUBLE = re.compile(r"connect|timed out|dns error|name resolution|certificate|proxy", re.IGNORECASE)
_NO_WHEEL = re.compile(r"no (?:usable )?wheels|No matching distribution")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
_INSTALL_PYTHON = {
    "darwin": "Install Python 3.11 or later, from python.org or with `brew install python`",
    "win32": "Install Python 3.11 or later, from python.org or the Microsoft Store",
}.get(sys.platform, "Install uv, or Python 3.11 or later with its venv module (python3-venv on Debian and Ubuntu)")


def module_command(python: str, module: str) -> list[str]:
    """The command that runs a module. It ignores PYTHON* variables, and writes no bytecode beside a source."""
    return [python, "-E", "-P", "-B", "-X", "utf8", str(SERVER_DIR / "run.py"), module]


class Environment:
    def __init__(self, home: Path) -> None:
        # The Store's Python moves what it writes under AppData, and Windows starts a program only by its real path.
        self.home = Path(os.path.realpath(home))
        self.folder = self.home / "envs" / (SERVER_DIR / "environment-name.txt").read_text(encoding="utf-8").strip()
        self.python = self.folder / VENV_PYTHON
        self.log = self.folder.with_suffix(".log")
        self._marker = self.folder / "ready"
        self._inherited_locks: list[int] = []
        self._found_python = False

    def is_ready(self) -> bool:
        # The interpreter is a link, which dies when the system's Python is removed.
        return self._marker.exists() and self.python.exists()

    def start_build(self) -> subprocess.Popen[bytes]:
        """Build in a detached process, so that a short conversation does not throw the work away."""
        return subprocess.Popen(
            [sys.executable, "-I", "-S", str(SERVER_DIR / "launch.py"), "--build", str(self.home)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=make_private_dir(self.home, "envs"),
            start_new_session=True,
        )

    def build(self) -> str | None:
        """Build the environment. Return what went wrong, or None on success."""
        try:
            make_private_dir(self.home, "envs")
            with self.folder.with_suffix(".lock").open("w") as lock:
                self._inherited_locks = wait_for_lock(lock)
                return None if self.is_ready() else self._build_afresh()
        except OSError as error:
            return f"{error}. Check that {self.home} is writable and has 400 MB free"

    def publish(self) -> None:
        """Note that this environment is in use, and point the `spotter` script at it."""
        self._marker.touch()
        self._record_plugin()
        folder = make_private_dir(self.home, "bin")
        for name, text in command_scripts(folder, module_command(str(self.python), "spotter")).items():
            script = folder / name
            if not script.exists() or script.read_text(encoding="utf-8") != text:
                draft = script.with_suffix(f".{time.time_ns()}")
                draft.write_text(text, encoding="utf-8")
                draft.chmod(0o700)
                draft.replace(script)

    def _record_plugin(self) -> None:
        """List this copy of the plugin, so that `spotter.store.environments` keeps the environment for it."""
        with (self.folder / "plugins.txt").open("a+", encoding="utf-8", errors="surrogateescape") as plugins:
            plugins.seek(0)
            if str(SERVER_DIR) not in plugins.read().splitlines():
                print(SERVER_DIR, file=plugins)

    def _build_afresh(self) -> str | None:
        self.log.write_bytes(b"")
        uv = installers.find_uv()
        is_built = any(self._build_on(python, uv) for python in installers.usable_pythons())
        lacks_wheels = not is_built and _NO_WHEEL.search(self._read_log())
        if not self._found_python or (uv and lacks_wheels):
            is_built = self._build_on_uvs_python(uv)
        if not is_built:
            return self._explain_failure()
        self._marker.touch()
        return None

    def _build_on(self, python: str, uv: str | None) -> bool:
        if uv:
            create = [uv, "venv", "--no-cache", "--no-project", "--python", python]
            if self._create(create, installers.uv_environment()) and self._install_with_uv(uv, python):
                return True
        return self._create([python, "-I", "-m", "venv"]) and self._install_with_pip()

    def _build_on_uvs_python(self, users_uv: str | None) -> bool:
        """Build on a Python that uv supplies. It must not search PATH, where Apple's placeholder is."""
        scratch = self.folder.with_suffix(".uv")
        uv = users_uv or self._fetch_uv(scratch)
        create = [str(uv), "venv", "--no-cache", "--no-project", "--python-preference", "only-managed", "--python"]
        env = installers.uv_environment()
        in_our_home = {**env, "UV_PYTHON_INSTALL_DIR": str(self.home / "envs" / "pythons")}
        in_our_home.setdefault("UV_SYSTEM_CERTS", "1")  # A company's certificate authority is in the system's store.
        has_one_already = bool(users_uv) and self._create([*create, ">=3.11", "--no-python-downloads"], env)
        is_created = has_one_already or (bool(uv) and self._create([*create, DOWNLOADED_PYTHON], in_our_home))
        shutil.rmtree(scratch, ignore_errors=True)
        # A user who has no uv has configured their package index for pip, so the fetched uv does not install.
        return is_created and self._build_on(installers.base_of(str(self.python)), users_uv)

    def _fetch_uv(self, folder: Path) -> str | None:
        pins = str(SERVER_DIR / "requirements-uv.txt")
        install = [sys.executable, "-I", "-m", "pip", "install", *_PINNED, "-r", pins, "--target", str(folder)]
        if self._run(install, installers.pip_environment(sys.executable)):
            return next(map(str, folder.glob(f"*/uv{PROGRAM_SUFFIX}")), None)
        return None

    def _create(self, command: list[str], env: dict[str, str] | None = None) -> bool:
        shutil.rmtree(self.folder, ignore_errors=True)
        is_created = self._run([*command, str(self.folder)], env)
        self._found_python |= is_created
        return is_created

    def _install_with_uv(self, uv: str, base_python: str) -> bool:
        packages = next(self.folder.glob("[Ll]ib/**/site-packages"))  # Explicit, to override a `target` in uv.toml.
        install = [uv, "pip", "install", "--no-cache", "--python", str(self.python), "--target", str(packages)]
        options, env = installers.pips_index_for_uv(uv, base_python, self.folder.parent)
        return self._install([*install, *options], env)

    def _install_with_pip(self) -> bool:
        install = [str(self.python), "-I", "-m", "pip", "install", "--no-compile"]
        return self._install(install, installers.pip_environment(str(self.python)))

    def _install(self, install: list[str], env: dict[str, str] | None = None) -> bool:
        if not self._run([*install, *_PINNED, "-r", str(SERVER_DIR / "requirements.txt")], env):
            return False
        # The shell parser has no wheel for musl on Arm, and a requirements file cannot tell musl from glibc.
        is_arm_with_glibc = platform.machine() == "aarch64" and platform.libc_ver()[0] == "glibc"
        if is_arm_with_glibc and not self._run([*install, *_PINNED, "-r", str(SERVER_DIR / ARM_REQUIREMENTS)], env):
            return False
        (self.folder / "bytecode").mkdir()  # `run.py` keeps all compiled code there, and this check starts to fill it.
        return self._run(module_command(str(self.python), "spotter_mcp.tools"))

    def _run(self, command: list[str], env: dict[str, str] | None = None) -> bool:
        self._write_log(f"$ {shlex.join(command)}\n")
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=self.folder.parent,  # Not the project, whose files could configure the installer.
                env=env,
                timeout=STEP_SECONDS,
                pass_fds=self._inherited_locks,  # So that the lock still holds if this process is killed.
                check=True,
            )
        except (OSError, subprocess.SubprocessError) as error:
            output = getattr(error, "output", None) or b""
            self._write_log(f"{output.decode('utf-8', 'replace')}{error}\n")
            return False
        self._write_log(done.stdout.decode("utf-8", "replace"))
        return True

    def _write_log(self, text: str) -> None:
        # The installers hide an index's password, but not its user name, which may be the token.
        with self.log.open("a", encoding="utf-8") as log:
            log.write(_LOGIN_IN_URL.sub("****@", text))

    def _explain_failure(self) -> str:
        if not self._found_python:
            return f"it found no Python that it can use, and could not get one ({self.log}). {_INSTALL_PYTHON}"
        output = self._read_log()
        if _NETWORK_TROUBLE.search(output):
            return f"its packages could not be downloaded. Check the network and {self.log}"
        if _NO_WHEEL.search(output):
            return f"the package index lacks one of its packages for this system and Python. {self.log} says which"
        return f"its packages could not be installed. {self.log} says why"

    def _read_log(self) -> str:
        return self.log.read_text(encoding="utf-8", errors="replace")
