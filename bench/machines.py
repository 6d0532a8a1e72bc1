"""What the speed benchmarks share: scratch machines with many tools, and the printing of figures."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import psutil

import corpus
from rig.models import Models
from rig.sandbox import REPO, Sandbox, copy_plugin, wait_until, write
from spotter.model import Tool
from spotter_relay.environment import Environment

PROMPTS = random.Random(0).sample([p for section in corpus.everyday_prompts().values() for p in section], 300)
REPLY = "I renamed the variable in three files and updated the call sites that used the old name. " * 6


def spread(times: list[float]) -> str:
    return f"median {statistics.median(times):.1f} ms, p95 {sorted(times)[int(0.95 * len(times))]:.1f} ms"


def timed(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - started)


def megabytes(*processes: Any) -> str:
    return f"{sum(process.memory_info().rss for process in processes) / 2**20:.0f} MB"


def sized(tools: tuple[Tool, ...], count: int) -> tuple[Tool, ...]:
    """An even sample, or as many copies as it takes."""
    picks = (tools[n * len(tools) // count] for n in range(count))
    return tuple(replace(tool, id=f"{tool.id}-{n}") for n, tool in enumerate(picks))


@cache
def _built_python() -> Path:
    """The Python of the worker's environment, as a first start builds it, so that every figure is a user's."""
    home: Path = REPO / ".cache" / "bench"
    subprocess.run([sys.executable, REPO / "mcp_server" / "launch.py", "--build", home], check=True)
    return Environment(home).python


@contextmanager
def machine(tools: tuple[Tool, ...], skills: int = 40) -> Iterator[Any]:
    """A scratch home with warm caches: some skills, and the rest on one real server."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        box = Sandbox(Path(root).resolve())
        box.env["SPOTTER_WORKER_PYTHON"] = str(_built_python())
        for number, tool in enumerate(tools[:skills]):
            box.add_skill(f"skill-{number}", json.dumps(tool.description))
        listed = [
            {"name": f"{t.name[:40]}_{n}", "description": t.description.replace("%", "")}
            for n, t in enumerate(tools[skills:])
        ]
        box.add_server("many", box.scripted_server(tools_file=str(write(box.root / "tools.json", listed))))
        box.cli_process("audit", "--judge", "none", "warm the caches")
        with box.cleanup:
            yield box


def own_processes(ancestor: int) -> list[psutil.Process]:
    """The relays and workers below a process, or with it."""
    root, found = psutil.Process(ancestor), []
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            if any(word.endswith(("launch.py", "spotter_mcp")) for word in process.cmdline()):
                found.append(process)
    return found


def wait_until_idle(ancestor: int) -> None:
    """Wait until Spotter's processes below this one have done their work in the background."""
    processes = own_processes(ancestor)
    wait_until(lambda: not any(process.cpu_percent(0.3) for process in processes), 600)


@contextmanager
def with_plugin(box: Any) -> Iterator[tuple[Any, Any]]:
    """The scripted models, and the real Claude Code with a copy of the plugin."""
    with Models() as models:
        claude = box.claude(models.url)
        claude.install_plugin(copy_plugin(box.root / "plugin"), "spotter@spotter")
        yield models, claude
