"""Installs the example project in a scratch home, then runs the real CLI on it. No login is needed."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parent / "project"
PROMPTS = (
    "Write the release notes for version 2.4",
    "File a bug ticket in our tracker: checkout times out on Safari",
    "Check the login code for SQL injection vulnerabilities",
    "From now on we always use pnpm here. Remember that for next time.",
    "Fix the memory leak in the image cache",
    "Rename the variable tmp to total",
)


def install_example(home: Path) -> Path:
    project = home / "shop"
    for folder in ("skills", "agents"):
        shutil.copytree(EXAMPLE / folder, project / ".claude" / folder)
    server = {"command": sys.executable, "args": [str(EXAMPLE / "team_server.py")]}
    (home / ".claude.json").write_text(json.dumps({"mcpServers": {"team": server}}), encoding="utf-8")
    return project


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        project = install_example(home)
        env = {"HOME": str(home), "PATH": os.defpath, "PYTHONUTF8": "1"}
        for command in (("db", "refresh"), *(("audit", "--judge", "none", prompt) for prompt in PROMPTS)):
            print(f"\n$ spotter {shlex.join(command)}", flush=True)
            subprocess.run([sys.executable, "-m", "spotter", *command], cwd=project, env=env, check=True)
    print("\nThat was local ranking alone. In Claude Code a judge model also weighs in; see the README.")


if __name__ == "__main__":
    main()
