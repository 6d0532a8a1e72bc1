"""The README's two lines, the first build and a hint, in the Windows Claude Code. `run.sh` prepares the machine."""

import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from rig.chat import Chat
from rig.examples import ORDINARY, RELEASE, TICKET, WANTS_RELEASE
from rig.models import Models, is_in_host
from rig.run_claude import DUMMY_KEY
from rig.sandbox import FAKE_SERVER, copy_plugin, wait_until, write, write_skill

ROOT = Path(os.environ["WINE_ROOT"])
DRIVE = ROOT / "test" / "prefix" / "drive_c"
USER = DRIVE / "users" / "tester"
PROJECT = USER / "My Prój 日本"
SPOTTER_HOME = USER / "Zoë" / "spotter"
BUILD_SECONDS = 400
CHROOT = shutil.which("chroot")
VARIABLES = {
    "PATH": "/usr/bin:/bin",
    "HOME": "/test/home",
    "XDG_RUNTIME_DIR": "/test/runtime",
    "USER": "tester",
    "LANG": "C.UTF-8",
    "WINEPREFIX": "/test/prefix",
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=d;winedbg.exe=d",
    "WINEPATH": r"C:\host;C:\python",
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": r"C:\wheels",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "ANTHROPIC_API_KEY": DUMMY_KEY,
}


def on_windows(path):
    return "C:\\" + str(path.relative_to(DRIVE)).replace("/", "\\")


def in_chroot(*command):
    variables = (f"{name}={value}" for name, value in VARIABLES.items())
    return [CHROOT, str(ROOT), "/usr/bin/env", "-i", "-C", f"/{PROJECT.relative_to(ROOT)}", *variables, *command]


def wine(*command):
    return in_chroot("/usr/lib/wine/wine64", *command)


def run(*command):
    done = subprocess.run(wine(*command), stdin=subprocess.DEVNULL, capture_output=True, timeout=600, check=False)
    assert done.returncode == 0, (command, done.stdout, done.stderr)
    return done.stdout.decode()


def start_wine():
    """What Wine starts with its first program would hold that one's pipes open."""
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for command in (
        wine("wineboot", "-i"),
        in_chroot("wineserver", "-w"),
        in_chroot("wineserver", "-p"),
        wine("wineboot"),
    ):
        subprocess.run(command, check=True, **quiet)
    # Wine's own C library lacks a function that NumPy needs.
    run(
        "reg",
        "add",
        r"HKCU\Software\Wine\AppDefaults\python.exe\DllOverrides",
        "/v",
        "ucrtbase",
        "/d",
        "native,builtin",
    )


def furnish():
    """A project with a skill and a server, and with programs that nothing may run."""
    write_skill(PROJECT / ".claude" / "skills" / RELEASE[0], RELEASE[1])
    write_skill(PROJECT / ".claude" / "skills" / "japanese", "障害の報告書を書く")
    for name in ("python", "py", "uv", "taskkill"):
        shutil.copy(DRIVE / "windows" / "system32" / "hostname.exe", PROJECT / f"{name}.exe")
    shutil.copy(FAKE_SERVER, DRIVE / "server.py")
    write(DRIVE / "pip.ini", "[install]\ntarget = C:\\elsewhere\n")
    VARIABLES.update(PIP_CONFIG_FILE=r"C:\pip.ini", SPOTTER_HOME=on_windows(SPOTTER_HOME))
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {on_windows(PROJECT).replace("\\", "/"): {"hasTrustDialogAccepted": True}},
    }
    write(USER / ".claude.json", state)
    (USER / ".claude").mkdir()


def converse(models):
    VARIABLES["ANTHROPIC_BASE_URL"] = models.url
    run("claude", "plugin", "marketplace", "add", on_windows(copy_plugin(DRIVE / "spotter")))
    run("claude", "plugin", "install", "spotter@spotter")
    launcher = write(ROOT / "test" / "claude", f'#!/bin/sh\nexec {shlex.join(wine("claude"))} "$@"\n')
    launcher.chmod(0o755)
    with Chat(SimpleNamespace(binary=launcher, project=PROJECT, env={}, flags=())) as chat:
        chat.send(ORDINARY)
        assert "setting itself up" in chat.notices[0], chat.notices
        deadline = time.monotonic() + BUILD_SECONDS
        while not models.hints():
            assert time.monotonic() < deadline and "could not" not in str(chat.notices), chat.notices
            time.sleep(5)
            chat.send(WANTS_RELEASE)
        wait_until(lambda: models.judge_requests)
        print(*chat.notices, sep="\n")
    assert RELEASE[0] in models.hints()[0]
    assert all(map(is_in_host, models.judge_requests))
    assert not (DRIVE / "elsewhere").exists()


def use_the_command():
    """It probes a server that is named by a bare name, and one by a relative path, with `${SystemDrive}` in both."""
    arguments = ["${SystemDrive}\\server.py", json.dumps({"tools": [TICKET], "starts": r"C:\starts"})]
    servers = {"bare": {"command": "python", "args": arguments}}
    servers["relative"] = {"command": r"..\..\..\python\python.exe", "args": arguments}
    write(USER / ".claude.json", json.loads((USER / ".claude.json").read_bytes()) | {"mcpServers": servers})
    script = on_windows(SPOTTER_HOME / "bin" / "spotter.cmd")
    print(run("cmd", "/c", script, "db", "refresh"))
    listing = run("cmd", "/c", script, "db", "list")
    for expected in ("mcp__bare__create_ticket", "mcp__relative__create_ticket", "障害"):
        assert expected in listing, listing
    assert "spotter " in run(r"C:\python\python.exe", r"C:\spotter\mcp_server\launch.py", "--command", "--version")


if __name__ == "__main__":
    PROJECT.mkdir(parents=True)
    try:
        start_wine()
        furnish()
        with Models() as scripted:
            converse(scripted)
        use_the_command()
        print("Spotter works in the Windows Claude Code.")
    finally:
        subprocess.run(in_chroot("wineserver", "-k"), check=False)
