"""What the speed benchmarks share: scratch machines with many tools, and the printing of figures."""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import corpus
from rig.sandbox import REPO, Sandbox, write
from spotter.model import Tool
from spotter.rank.download import ensure_model

MODEL = ensure_model(REPO / ".cache")
PROMPTS = random.Random(0).sample([p for section in corpus.everyday_prompts().values() for p in section], 300)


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


@contextmanager
def machine(tools: tuple[Tool, ...]) -> Iterator[Any]:
    """A scratch home with warm caches: forty skills, and the rest on one real server."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        box = Sandbox(Path(root).resolve(), MODEL)
        for number, tool in enumerate(tools[:40]):
            box.add_skill(f"skill-{number}", json.dumps(tool.description))
        listed = [
            {"name": f"{t.name[:40]}_{n}", "description": t.description.replace("%", "")}
            for n, t in enumerate(tools[40:])
        ]
        box.add_server("many", box.scripted_server(tools_file=str(write(box.root / "tools.json", listed))))
        box.cli("audit", "--judge", "none", "warm the caches")
        yield box
