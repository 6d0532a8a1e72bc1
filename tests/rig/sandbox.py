"""A scratch home and project, and an environment built from nothing."""

import io
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, chdir, closing
from pathlib import Path
from unittest import mock

import psutil
import pytest

from rig.run_claude import DUMMY_KEY, Claude
from rig.run_codex import Codex
from spotter.cli import main as cli
from spotter.hosts.codex import servers
from spotter.hosts.copilot import inventory

REPO = Path(__file__).resolve().parents[2]
NODE_MODULES = REPO / "tests" / "node" / "node_modules"
FAKE_SERVER = Path(__file__).with_name("scripted_server.py")

# Read at import, before each test's environment is emptied.
_PROGRAM_NAMES = ("sh", "bash", "env", "git", "node", "tmux", "sleep", "cat", "uname", "sed", "basename", "dirname")
PROGRAMS = {name: shutil.which(name) for name in _PROGRAM_NAMES}
NETWORK = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("PIP_", "UV_", "SSL_")) or name.upper().endswith("_PROXY")
}
FILE_PROGRAMS = {name: shutil.which(name) for name in ("cp", "ln", "mkdir")}
BROWSER = {name: shutil.which(name) for name in ("chromium", "chromedriver")}
PRIVILEGED = {name: shutil.which(name) for name in ("unshare", "mount")}
IS_CI = bool(os.environ.get("CI"))


def wait_until(condition, seconds=30):
    """The limit only stops a broken test from hanging; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def merge_json(path, **values):
    write(path, (json.loads(path.read_bytes()) if path.exists() else {}) | values)


def age(folder, days=60):
    """Make a folder's files look as if they were written that long ago."""
    then = time.time() - days * 86400
    for file in folder.rglob("*"):
        os.utime(file, (then, then), follow_symlinks=False)


def write_skill(folder, description="Does a thing", extra=""):
    return write(folder / "SKILL.md", f"---\ndescription: {description}\n{extra}---\nBody\n")


def write_agent(path, name, description="Does a thing", extra=""):
    return write(path, f"---\nname: {name}\ndescription: {description}\n{extra}---\nBody\n")


def claude_binary(node_modules):
    return min(node_modules.glob(f"@anthropic-ai/claude-code-{sys.platform}-*/claude"), key=lambda p: len(str(p)))


def copy_plugin(target):
    """The whole tree as a clone would have it, links included, with the edits that are not committed yet."""
    command = [
        PROGRAMS["git"],
        "-c",
        "safe.directory=*",
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]
    names = subprocess.run(command, cwd=REPO, capture_output=True, text=True, check=True).stdout.split("\0")
    for name in filter(None, names):
        if os.path.lexists(REPO / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, target / name, follow_symlinks=False)
    return target


class Sandbox:
    def __init__(self, root):
        self.root, self._prefix = root, []
        self.cleanup = ExitStack()
        self.conversations = []
        self.home, self.project, self.bin = root / "home", root / "project", root / "bin"
        self.claude_dir, self.spotter_home = self.home / ".claude", root / "spotter home"
        for folder in (self.claude_dir, self.project, self.bin, root / "tmp"):
            folder.mkdir(parents=True)
        for name, path in {**PROGRAMS, "python3": os.path.realpath(sys.executable)}.items():
            if path:
                (self.bin / name).symlink_to(path)
        self.env = {
            "HOME": str(self.home),
            "PATH": str(self.bin),
            "TMPDIR": str(root / "tmp"),
            "LANG": "C.UTF-8",
            "SPOTTER_HOME": str(self.spotter_home),
            "SPOTTER_WORKER_PYTHON": sys.executable,
        }
        self.set_project_state(hasTrustDialogAccepted=True)
        self.spotter_home.mkdir(mode=0o700)
        for host in ("claude", "codex", "copilot"):  # So that a test can expect silence.
            (self.spotter_home / f"welcomed-{host}").touch(mode=0o600)

    def settle(self):
        """Wait for the background work of the workers in this process."""
        if all(talk.settles for talk in self.conversations):
            for worker in {talk.worker for talk in self.conversations}:
                worker.settle()

    def remove_spotter_home(self):
        shutil.rmtree(self.spotter_home)

    def claude(self, api_url):
        claude = Claude(claude_binary(NODE_MODULES), self.root, api_url)
        claude.env |= self.env
        self.set_state(hasCompletedOnboarding=True, customApiKeyResponses={"approved": [DUMMY_KEY[-20:]]})
        return claude

    def codex(self, api_url):
        (binary,) = NODE_MODULES.glob(f"@openai/codex-{sys.platform}-*/vendor/*/bin/codex")
        (self.bin / "codex").symlink_to(binary)
        codex = Codex(binary, self.root, api_url, str(self.bin))
        codex.env = self.env = self.env | codex.env
        return codex

    def add_skill(self, name, description, extra=""):
        return write_skill(self.project / ".claude" / "skills" / name, description, extra)

    def add_agent(self, name, description, extra=""):
        return write_agent(self.project / ".claude" / "agents" / f"{name}.md", name, description, extra)

    def add_server(self, name, entry):
        self.set_state(mcpServers=self.state().get("mcpServers", {}) | {name: entry})

    def scripted_server(self, *tools, **options):
        """The entry of a real MCP server that lists `tools` (names, or dicts) and misbehaves as told."""
        tools = [{"name": tool, "description": f"About {tool}"} if isinstance(tool, str) else tool for tool in tools]
        plan = {"tools": tools, "starts": str(self.root / "starts"), **options}
        return {"command": sys.executable, "args": [str(FAKE_SERVER), json.dumps(plan)]}

    def server_table(self, name, *tools, extra="", **options):
        """The same, for Codex's `config.toml`."""
        entry = self.scripted_server(*tools, **options)
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in entry.items())
        return f"[mcp_servers.{json.dumps(name)}]\n{''.join(lines)}{extra}\n"

    def server_starts(self):
        log = self.root / "starts"
        return [int(pid) for pid in log.read_text().split()] if log.exists() else []

    def state(self):
        path = self.home / ".claude.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def set_state(self, **values):
        merge_json(self.home / ".claude.json", **values)

    def set_project_state(self, **values):
        projects = self.state().get("projects", {})
        projects[str(self.project)] = projects.get(str(self.project), {}) | values
        self.set_state(projects=projects)

    def trust(self, *folders):
        """These folders and no others."""
        self.set_state(projects={str(folder): {"hasTrustDialogAccepted": True} for folder in folders})

    def git(self, folder, *args):
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
        subprocess.run(["git", *identity, *map(str, args)], cwd=folder, env=self.env, check=True, capture_output=True)

    def administer(self, *hosts):
        """Return a folder that these hosts and the CLI see laid over /etc, each in a mount namespace of its own."""
        etc = self.root / "etc"
        etc.mkdir()
        script = f'{PRIVILEGED["mount"]} -t overlay overlay -o lowerdir={etc}:/etc /etc && exec "$@"'
        self._prefix = [PRIVILEGED["unshare"], "--map-root-user", "--mount", "sh", "-c", script, "sh"]
        if (
            not all(PRIVILEGED.values())
            or subprocess.run([*self._prefix, "env"], capture_output=True, check=False).returncode
        ):
            pytest.skip("needs Linux with user namespaces, to stand in for an administrator's files")
        for number, host in enumerate(hosts):
            wrapper = write(
                self.root / f"host-{number}", f'#!/bin/sh\nexec {shlex.join([*self._prefix, host.binary])} "$@"\n'
            )
            wrapper.chmod(0o755)
            host.binary = str(wrapper)
        return etc

    def set_claude_settings(self, **values):
        merge_json(self.claude_dir / "settings.json", **values)

    def configure(self, **settings):
        self.settle()
        write(self.spotter_home / "config.toml", "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()))

    def cli(self, *args, stdin="", status=0, cwd=None, **env):
        """Run `spotter` in this process, which saves a second."""
        self.settle()
        if self._prefix:  # Only a new process can see the administrator's files.
            return self.cli_process(*args, stdin=stdin, status=status, cwd=cwd, **env)
        for answers in (servers._lists, inventory.known, inventory._asking):  # A new process would ask the host again.
            answers.clear()
        output, errors = io.StringIO(), io.StringIO()
        streams = {"stdin": io.TextIOWrapper(io.BytesIO(stdin.encode())), "stdout": output, "stderr": errors}
        with (
            mock.patch.dict(os.environ, self.env | env, clear=True),
            mock.patch.multiple(sys, argv=["spotter", *map(str, args)], **streams),
            chdir(cwd or self.project),
            pytest.raises(SystemExit) as ending,
        ):
            cli.main()
        assert (ending.value.code or 0) == status, output.getvalue() + errors.getvalue()
        return subprocess.CompletedProcess(args, status, output.getvalue(), errors.getvalue())

    def cli_process(self, *args, stdin="", status=0, cwd=None, **env):
        done = subprocess.run(
            [*self._prefix, sys.executable, "-m", "spotter", *map(str, args)],
            input=stdin,
            cwd=cwd or self.project,
            env=self.env | env,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def cli_json(self, *args, **options):
        return json.loads(self.cli(*args, "--json", **options).stdout)

    def rows(self, sql, *values, file="spotter.db"):
        self.settle()
        with closing(sqlite3.connect(self.spotter_home / file, timeout=10)) as db, db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(sql, values)]

    def wait_for_audits(self, count):
        sql = "SELECT outcome FROM audits"
        wait_until(lambda: len(rows := self.rows(sql)) >= count and {"outcome": "pending"} not in rows)

    def stored_bytes(self):
        self.settle()

        def read_all():
            files = (path for path in self.spotter_home.rglob("*") if path.is_file())
            # In a child: closing the database file here would drop this process's SQLite locks.
            done = subprocess.run([PROGRAMS["cat"], *files], capture_output=True, check=False)
            return None if done.returncode else done

        return wait_until(read_all).stdout  # A worker that exits deletes SQLite's log, so the reading starts over.
