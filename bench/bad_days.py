"""What a prompt waits for on a bad day: a slow disk, a program that reads the database, and a cold start."""

import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from machines import PROMPTS, REPLY, machine, sized, spread, timed
from rig.chat import Chat
from rig.examples import RELEASE, WANTS_RELEASE
from rig.models import Models, verdict
from rig.relay_client import RelayClient
from rig.sandbox import copy_plugin, write
from spotter.model import Tool

TURNS = 30
WINDOWS = 4
SLOW_JUDGE_SECONDS = 5
SLOW_SYNC = """#include <unistd.h>
int fsync(int file) { return usleep(100000); }
int fdatasync(int file) { return usleep(100000); }
"""


def slow_disk(tools: tuple[Tool, ...]) -> None:
    """Four windows send turns together. It needs a C compiler, for a library that makes each sync take 100 ms."""
    for trouble in ("none", "syncs of 100 ms", "a program that holds a read"):
        with machine(sized(tools, 250)) as box, ExitStack() as stack, ThreadPoolExecutor(WINDOWS) as pool:
            box.configure(judge="none")
            env = {"LD_PRELOAD": _slow_sync_library(box)} if "syncs" in trouble else {}
            relays = [stack.enter_context(RelayClient(box, **env)) for _ in range(WINDOWS)]
            for relay in relays:
                relay.prompt("ok", timeout_seconds=60)
            time.sleep(5)
            if "read" in trouble:
                reader = stack.enter_context(closing(sqlite3.connect(box.spotter_home / "spotter.db")))
                reader.execute("BEGIN")
                reader.execute("SELECT * FROM audits").fetchall()
            times: list[float] = []
            for prompt in PROMPTS[:TURNS]:
                times += pool.map(timed, [partial(_turn, relay, prompt) for relay in relays])
                time.sleep(0.3)
            recorded = len(box.rows("SELECT 1 FROM audits WHERE stage = 'user_input'")) - WINDOWS
            print(f"a turn's hooks, with {trouble}: {spread(times)}, {recorded} of {len(times)} recorded")


def _slow_sync_library(box: Any) -> str:
    library = str(box.root / "slow.so")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, write(box.root / "slow.c", SLOW_SYNC)], check=True)
    return library


def _turn(relay: Any, prompt: str) -> None:
    conversation = str(relay.process.pid)
    relay.prompt(prompt, session_id=conversation)
    relay.hook("PostToolBatch", calls='[{"tool_name": "Bash"}]', session_id=conversation)
    relay.hook("Stop", reply=REPLY, session_id=conversation)


def cold_start_with_slow_judge(tools: tuple[Tool, ...]) -> None:
    """The prompt is sent as the host starts, so it waits for the worker, the index and the judge."""

    def slow_judge(document: object) -> object:
        time.sleep(SLOW_JUDGE_SECONDS)
        return verdict()

    def seconds_to_request(claude: Any, models: Any) -> float:
        models.requests = []
        started_at = time.time()
        with Chat(claude) as chat:
            chat.send(WANTS_RELEASE)
        return float(models.agent_requests[0].at - started_at)

    for _ in range(3):
        with machine(sized(tools, 250)) as box, Models() as models:
            box.add_skill(*RELEASE)
            models.judge = slow_judge
            claude = box.claude(models.url)
            seconds_to_request(claude, models)  # The host's very first start is slower.
            bare = seconds_to_request(claude, models)
            claude.install_plugin(copy_plugin(box.root / "plugin"), "spotter@spotter")
            print(f"a cold start and a slow judge add {seconds_to_request(claude, models) - bare:.1f} s")
