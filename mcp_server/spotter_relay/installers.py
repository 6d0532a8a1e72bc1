"""The programs that can build the worker's environment, and how to call them so that they write only where told."""

from __future__ import annotations

import ast
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from spotter_relay.platforms import PROGRAM_SUFFIX, pip_config_files

# A host that was started from the Dock has none of these on its PATH.
USUAL_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "~/.local/bin", "~/.cargo/bin")
PYTHON_NAMES = ("python3", *(f"python3.{minor}" for minor in range(15, 10, -1)), "python", "py")
PYTHON_CHECK = "import sys; assert sys.version_info >= (3, 11); print(sys.executable)"
CHECK_SECONDS = 30
# These settings say where packages come from. pip's others are dropped, since they may change where packages go.
_KEPT_PIP_SETTINGS = (
    *("index-url", "extra-index-url", "no-index", "find-links", "trusted-host", "keyring-provider"),
    *("cert", "client-cert", "use-feature", "proxy", "timeout", "default-timeout", "retries"),
)
_PIP_SECTIONS = ("global", "install", ":env:")  # The weakest first.
_UV_VARIABLES = {
    "index-url": ("UV_DEFAULT_INDEX",),
    "extra-index-url": ("UV_INDEX",),
    "trusted-host": ("UV_INSECURE_HOST",),
    "proxy": ("HTTP_PROXY", "HTTPS_PROXY"),
}
# The build chooses its own Python, and uv refuses to be told in two ways.
_UV_PYTHON_CHOICES = ("UV_MANAGED_PYTHON", "UV_NO_MANAGED_PYTHON", "UV_PYTHON_PREFERENCE")
# In `uv --show-settings`. An explicit index serves only the packages that a project assigns to it.
_UVS_OWN_INDEX = re.compile(r"\bexplicit: false|\bno_index: true")


def find_uv() -> str | None:
    return next(_programs("uv"), None)


def usable_pythons() -> Iterator[str]:
    """Yield each Python installation that is new enough for the worker, once."""
    seen = set()
    for program in (sys.executable, *(found for name in PYTHON_NAMES for found in _programs(name))):
        if sys.platform == "darwin" and program == "/usr/bin/python3":  # It is 3.9, or else opens Apple's dialog.
            continue
        python = _output([program, "-I", "-X", "utf8", "-c", PYTHON_CHECK]).strip()
        if python and os.path.realpath(python) not in seen:
            seen.add(os.path.realpath(python))
            yield python


def base_of(venv_python: str) -> str:
    return _output([venv_python, "-I", "-X", "utf8", "-c", "import sys; print(sys._base_executable)"]).strip()


def pip_environment(python: str) -> dict[str, str]:
    """Build pip's environment. It keeps the user's index and certificate settings, and none of their others."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    for key, value in _pip_settings(python).items():
        env[_pip_variable(key)] = value
    return {**env, "PIP_CONFIG_FILE": os.devnull, "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


def uv_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _UV_PYTHON_CHOICES}


def pips_index_for_uv(uv: str, python: str, folder: Path) -> tuple[list[str], dict[str, str]]:
    """Return the options and the environment that give uv pip's index, unless uv has its own when run in `folder`.

    Addresses go into the environment, since they may hold a password and any user can read a command line.
    """
    env = uv_environment()
    pip = _pip_settings(python)
    has_no_index = pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    if not (has_no_index or pip.get("index-url") or pip.get("extra-index-url")):
        return [], env
    if _UVS_OWN_INDEX.search(_output([uv, "pip", "install", "--show-settings", "--directory", str(folder), "x"], env)):
        return [], env
    for key, names in _UV_VARIABLES.items():
        if value := pip.get(key):
            env.update(dict.fromkeys(names, " ".join(value.split())))
    if pip.get("keyring-provider") == "subprocess":
        env["UV_KEYRING_PROVIDER"] = "subprocess"
    if cert := pip.get("cert") or env.get("REQUESTS_CA_BUNDLE"):
        authorities = Path(cert).expanduser()
        env["SSL_CERT_DIR" if authorities.is_dir() else "SSL_CERT_FILE"] = str(authorities)
    if identity := pip.get("client-cert"):
        env["SSL_CLIENT_CERT"] = str(Path(identity).expanduser())
    env.setdefault("UV_SYSTEM_CERTS", "1")  # pip trusts the system's store too.
    env.setdefault("UV_INDEX_STRATEGY", "unsafe-first-match")  # Try every index, as pip does. The hashes make it safe.
    if has_no_index:
        return ["--no-index"], {**env, "UV_FIND_LINKS": ",".join(pip.get("find-links", "").split())}
    return [], env


def _pip_settings(python: str) -> dict[str, str]:
    """The user's settings that say where pip gets packages from."""
    listed = _ask_pip(python) or _read_pip_config()
    return {
        key: listed[section, key] for section in _PIP_SECTIONS for key in _KEPT_PIP_SETTINGS if (section, key) in listed
    }


def _ask_pip(python: str) -> dict[tuple[str, str], str]:
    # If one of these is set, `pip config list` leaves settings out.
    whole_listing = dict.fromkeys(("PIP_USER", "PIP_GLOBAL", "PIP_SITE", "PIP_QUIET"), "0")
    listing = _output([python, "-I", "-X", "utf8", "-m", "pip", "config", "list"], {**os.environ, **whole_listing})
    settings = re.findall(r"^([\w:]+)\.([\w-]+)=(.*)$", listing, re.MULTILINE)
    return {(section, key): ast.literal_eval(value) for section, key, value in settings}


def _read_pip_config() -> dict[tuple[str, str], str]:
    """Read pip's settings for a Python that has no pip, as Debian's has none."""
    import configparser  # Only a build needs it, and the relay stays small.

    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    config = configparser.RawConfigParser()
    if chosen != os.devnull:
        for file in (*pip_config_files(), chosen):
            with suppress(configparser.Error, UnicodeError):
                config.read(Path(file).expanduser())
    listed = {(section, key.replace("_", "-")): value for section in config for key, value in config[section].items()}
    for key in _KEPT_PIP_SETTINGS:
        if value := os.environ.get(_pip_variable(key)):
            listed[":env:", key] = value
    return listed


def _pip_variable(key: str) -> str:
    return f"PIP_{key.upper().replace('-', '_')}"


def _programs(name: str) -> Iterator[str]:
    """The programs of this name on PATH. On Windows, `shutil.which` would look in the working directory first."""
    for folder in (*os.get_exec_path(), *USUAL_FOLDERS):
        program = Path(folder).expanduser() / (name + PROGRAM_SUFFIX)
        if program.is_absolute() and os.access(program, os.X_OK):
            yield str(program)


def _output(command: list[str], env: dict[str, str] | None = None) -> str:
    """Return a command's output, or "" if it fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, env=env, capture_output=True, timeout=CHECK_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode("utf-8", "replace")
