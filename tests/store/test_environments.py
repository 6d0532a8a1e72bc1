"""An old environment goes once nothing needs it. The relays, workers and virtual environments are real."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sysconfig
import threading
import venv

import pytest

from rig.examples import ORDINARY, WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import age, copy_plugin, has_ended, wait_until, write
from spotter.store import environments


class Version:
    """A copy of the plugin, with the environment that it has built."""

    def __init__(self, box, folder):
        self.plugin = copy_plugin(folder)
        self.name_file = write(folder / "mcp_server" / "environment-name.txt", os.urandom(8).hex())
        self.environment = box.spotter_home / "envs" / self.name_file.read_text()
        venv.create(self.environment, symlinks=True)
        write(next(self.environment.glob("lib/*/site-packages")) / "lent.pth", sysconfig.get_path("purelib"))
        install = shlex.join(["pip", "install", "-r", str(folder / "mcp_server" / "requirements.txt")])
        write(self.environment.with_suffix(".log"), f"$ {install}\n")
        self.lock = write(self.environment.with_suffix(".lock"), "")
        write(self.environment / "ready", "")

    def is_kept(self):
        """Tidy the home, and say whether the environment is whole. Otherwise nothing of it may be left."""
        environments.remove_unused(self.environment.parents[1])
        if (self.environment / "ready").exists():
            return True
        assert not list(self.environment.parent.glob(f"{self.environment.name}*"))
        return False


@pytest.fixture
def old(box, stocked):
    box.configure(judge="none")
    del box.env["SPOTTER_WORKER_PYTHON"]
    return Version(box, box.root / "plugin cache" / "old")


def use(box, plugin):
    with RelayClient(box, plugin) as relay:
        assert "release-notes" in str(wait_until(lambda: relay.prompt(WANTS_RELEASE, session_id=os.urandom(4).hex())))
        (worker,) = relay.children()
    wait_until(lambda: has_ended(worker.pid))


def test_the_new_worker_removes_it_once_the_old_window_has_closed(box, old):
    new = Version(box, box.root / "new")
    with RelayClient(box, old.plugin) as window:
        window.prompt(ORDINARY)
        (worker,) = window.children()
        write(old.plugin / ".orphaned_at", "")
        use(box, new.plugin)
        worker.kill()
        wait_until(lambda: has_ended(worker.pid))
        assert old.is_kept()
        wait_until(lambda: "release-notes" in str(window.prompt(WANTS_RELEASE)))
        (worker,) = window.children()
    wait_until(lambda: has_ended(worker.pid))
    with RelayClient(box, new.plugin) as window:
        window.prompt(ORDINARY)
        wait_until(lambda: not old.lock.exists())
    assert (old.is_kept(), new.is_kept()) == (False, True)


def test_an_idle_relay_keeps_it(box, old):
    write(old.plugin / ".orphaned_at", "")
    source = old.plugin / "mcp_server" / "spotter_relay" / "relay.py"
    source.write_text(source.read_text().replace("IDLE_SECONDS = 570.0", "IDLE_SECONDS = -1.0"))
    with RelayClient(box, old.plugin) as window:
        assert (window.children(), old.is_kept()) == ([], True)
    assert not old.is_kept()


def test_a_command_keeps_it_although_its_clone_was_updated(old):
    write(old.name_file, "0" * 16)
    with subprocess.Popen([old.environment / "bin" / "python", "-c", "input()"], stdin=subprocess.PIPE) as command:
        assert old.is_kept()
        command.communicate(b"\n")
    assert not old.is_kept()


def test_the_homes_script_keeps_it(box, old):
    use(box, old.plugin)
    write(old.plugin / ".orphaned_at", "")
    assert old.is_kept()
    use(box, Version(box, box.root / "new").plugin)
    assert not old.is_kept()


@pytest.mark.parametrize("known_by", ["its build", "its start", "its folder"])
def test_another_hosts_copy_keeps_it_while_it_is_installed(box, old, known_by):
    other = old.plugin
    if known_by == "its start":
        other = old.plugin.rename(box.root / "elsewhere")
        use(box, other)
        shutil.rmtree(box.spotter_home / "bin")
    elif known_by == "its folder":
        other = shutil.move(old.plugin, box.home / ".codex" / "plugins" / "cache" / "spotter" / "spotter" / "0.6.0")
    assert old.is_kept()
    shutil.rmtree(other)
    assert not old.is_kept()


def test_a_copy_that_is_never_started_does_not_keep_it_for_ever(box, old):
    age(box.spotter_home / "envs", days=31)
    assert not old.is_kept()


def test_a_build_is_left_alone_and_what_a_failed_one_left_is_not(box, old):
    shutil.rmtree(old.plugin)
    (old.environment / "ready").unlink()
    left = [write(old.environment.with_suffix(".uv") / "uv", ""), old.environment / "pyvenv.cfg"]
    left.append(write(box.spotter_home / "envs" / "pythons" / "cpython-3.13.1" / "bin" / "python3", ""))
    with old.lock.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        environments.remove_unused(box.spotter_home)
        assert all(path.exists() for path in left)
    assert not old.is_kept()
    assert not any(path.exists() for path in left)


def test_only_the_python_in_use_and_other_programs_files_stay(box, old):
    pythons = box.spotter_home / "envs" / "pythons"
    for minor in ("12", "13"):
        write(pythons / f"cpython-3.{minor}.1" / "bin" / "python3", "")
        (pythons / f"cpython-3.{minor}").symlink_to(pythons / f"cpython-3.{minor}.1")
    write(old.environment / "pyvenv.cfg", f"home = {pythons / 'cpython-3.13' / 'bin'}\n")
    others = [write(box.spotter_home / "envs" / name, "") for name in ("mine.log", "mine/file")]
    assert old.is_kept()
    assert sorted(path.name for path in pythons.iterdir()) == ["cpython-3.13", "cpython-3.13.1"]
    assert all(path.exists() for path in others)


def test_a_prompt_does_not_wait_for_it(box, stocked, judge, monkeypatch, request):
    has_started, may_end, has_finished = threading.Event(), threading.Event(), threading.Event()

    def remove_slowly(home):
        has_started.set()
        may_end.wait(60)
        has_finished.set()

    monkeypatch.setattr(environments, "remove_unused", remove_slowly)
    talk = request.getfixturevalue("talk")
    talk.settles = False
    talk.turn(ORDINARY)
    assert has_started.wait(30)
    talk.turn(ORDINARY)
    assert not has_finished.is_set()
    may_end.set()
