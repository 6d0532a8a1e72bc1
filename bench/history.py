"""Time and memory of the commands that read a lot: `history` on a gigabyte, `report` and `lint` on many findings."""

import subprocess
import sys
import time
from typing import Any

from machines import PROMPTS, machine, sized
from rig.history import invent_history
from rig.transcripts import Transcript
from spotter.model import Tool
from spotter.store.database import Database

# Through a small process, since a child's peak starts at its parent's size.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
TURNS = 50
CALLS = 20
OUTPUT = 'src/checkout/cart.py:41:    total = sum(item.price * item.quantity for item in items)  # "net"\n' * 100


def run_measured(box: Any, *arguments: str) -> str:
    command = [sys.executable, "-S", "-c", MEASURE, sys.executable, "-m", "spotter", *arguments]
    began = time.perf_counter()
    done = subprocess.run(command, cwd=box.project, env=box.env, capture_output=True, check=True)
    return f"{time.perf_counter() - began:.1f} s, peak {int(done.stdout) / 1024:.0f} MB"


def history(tools: tuple[Tool, ...]) -> None:
    for wanted_bytes in (10**8, 10**9):
        with machine(sized(tools, 250)) as box:
            listed = [tool["id"] for tool in box.cli_json("db", "list")]
            size = turns = 0
            while size < wanted_bytes:
                talk = Transcript(box, days_ago=1 + 25 * size / wanted_bytes).lists(listed, mcp=listed)
                for _ in range(TURNS):
                    turns += 1
                    talk.prompt(f"{PROMPTS[turns % len(PROMPTS)]} {PROMPTS[turns * 7 % len(PROMPTS)]}")
                    for _ in range(CALLS):
                        talk.call("Bash", OUTPUT, command="grep -rn total src")
                    talk.reply()
                size += talk.path.stat().st_size
            print(f"history of {size / 10**6:.0f} MB, {turns} prompts: {run_measured(box, 'history')}")
            print(f"the same again: {run_measured(box, 'history')}")


def many_findings(tools: tuple[Tool, ...]) -> None:
    with machine(sized(tools, 250)) as box:
        db = Database(box.spotter_home)
        with db.transaction():
            invent_history(db, str(box.project), count=100_000, share_advised=1)
        db.close()
        for arguments in (("report",), ("report", "--html"), ("lint",)):
            print(f"{' '.join(arguments)} with 100,000 findings: {run_measured(box, *arguments)}")
