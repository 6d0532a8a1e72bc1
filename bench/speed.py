"""Speed, memory and cost, on the real host against a scripted API. bench/README.md explains each row."""

import argparse
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import corpus
import memory
from bad_days import cold_start_with_slow_judge, slow_disk
from history import history, many_findings
from interfaces import every_interface
from judging import judge_in_time, verdict_in_turn
from large_setups import add_notes, busy_state_file, hook_before_a_call, large_setups, rules_on_a_call, trimmed_listing
from machines import PROMPTS, REPLY, machine, sized, spread, timed, with_plugin
from rig.chat import Chat
from rig.mock_anthropic import tool_use
from rig.models import Models
from rig.relay_client import RelayClient
from rig.sandbox import copy_plugin, merge_json, write
from spotter.audit.pipeline import Auditor
from spotter.catalog.exchange import read_catalog
from spotter.model import Request, Tool
from spotter.rank.index import Index

ROUNDS = 40


def on_the_host(tools: tuple[Tool, ...]) -> None:
    """The hosts take turns, so that all meet the same noise."""
    with ExitStack() as stack:
        models, chats, boxes = stack.enter_context(Models()), {}, {}
        for name in ("bare", "a relay that answers at once", "plugin", "with notes and handoff"):
            boxes[name] = box = stack.enter_context(machine(sized(tools, 250), skills=250))
            claude = box.claude(models.url)
            if name == "a relay that answers at once":  # What the hooks cost the host itself.
                claude.env["SPOTTER_CHILD_BACKEND"] = "1"
            if name == "with notes and handoff":
                box.configure(notes=True, handoff=True)
                add_notes(box, 80)
            if name != "bare":
                plugin = copy_plugin(box.root / "plugin")
                if "SPOTTER_CHILD_BACKEND" in claude.env:  # With no worker to answer it, the module keeps trying.
                    merge_json(plugin / "hooks" / "claude.json", modules=[])
                claude.install_plugin(plugin, "spotter@spotter")
            chats[name] = stack.enter_context(Chat(claude, report_hooks=False))
            chats[name].send("hello there")
        prompts: dict[str, list[float]] = {name: [] for name in chats}
        calls: dict[str, list[float]] = {name: [] for name in chats}
        for prompt in PROMPTS[:ROUNDS]:
            for name, chat in chats.items():
                time.sleep(0.6)  # The last judge has finished.
                file = write(boxes[name].project / "note.txt", prompt)
                models.requests = []
                models.agent_says(lambda _, file=file: time.sleep(0.6) or [tool_use("Read", file_path=str(file))])  # type: ignore[func-returns-value]
                sent = time.time()
                chat.send(prompt)
                first, second = models.agent_requests[:2]
                if not _waited(boxes[name]):
                    prompts[name].append(1000 * (first.at - sent))
                calls[name].append(1000 * (second.at - first.at - 0.6))
        for name in chats:
            print(f"prompt to request, {name}: {spread(prompts[name])}")
        median = statistics.median
        for name in list(chats)[1:]:
            print(f"ratio of medians, {name}: {median(prompts[name]) / median(prompts['bare']):.2f}")
            print(f"added per tool call, {name}: {median(calls[name]) - median(calls['bare']):.1f} ms")


def _waited(box: Any) -> bool:
    if not (box.spotter_home / "live").exists():  # No worker has run.
        return False
    latest = box.rows("SELECT route FROM audits WHERE stage = 'user_input' ORDER BY id DESC")[0]
    return bool(latest["route"] == "wait")


def ranking(tools: tuple[Tool, ...]) -> None:
    for count in (250, 2900, 29_000):
        index = Index(sized(tools, count))
        times = [timed(lambda: Auditor(index).rank(Request(prompt))) for prompt in PROMPTS]  # noqa: B023
        print(f"ranking, {count} tools: {spread(times)}")


def cold_index(tools: tuple[Tool, ...]) -> None:
    """The whole `spotter audit`, in a new process and an empty home."""
    with machine(()) as box:
        catalog = write(box.root / "catalog.json", [asdict(tool) for tool in sized(tools, 2000)])
        box.remove_spotter_home()
        milliseconds = timed(lambda: box.cli_process("audit", "--judge", "none", "--catalog", catalog, PROMPTS[0]))
        print(f"import and index 2,000 tools from cold: {milliseconds / 1000:.1f} s")


def judge_bytes(tools: tuple[Tool, ...]) -> None:
    guess = f"{REPLY} I believe that the library still accepts the old name, but I have not checked."
    for count in (50, 250, 2000):
        with machine(sized(tools, count)) as box, with_plugin(box) as (models, claude):
            box.configure(wait="always")  # Or the instant agent may end the turn before the judge is asked.
            with Chat(claude) as chat:
                for turn in range(3):
                    time.sleep(2)
                    models.requests = []
                    models.agent_says(guess)  # An ordinary reply would not be judged.
                    chat.send("Rename the variable tmp to total in the checkout module, and update its callers")
                    box.wait_for_audits(2 * turn + 2)
            sizes = [f"{request.size / 1000:.1f}" for request in models.judge_requests]
            print(f"to the judge in turn 3, {count} tools: {' + '.join(sizes)} KB")


def start(tools: tuple[Tool, ...]) -> None:
    """From a new copy of the plugin, whose code the first start has to compile."""
    with machine(sized(tools, 250)) as box:
        box.configure(judge="none")
        plugin, starts = copy_plugin(box.root / "plugin"), len(box.server_starts())
        for occasion in ("a first start", "a later start", "a later start"):
            began = time.perf_counter()
            with RelayClient(box, plugin, shell=True) as relay:
                handshake = 1000 * (time.perf_counter() - began)
                relay.prompt(PROMPTS[0])
                print(f"{occasion}: handshake {handshake:.0f} ms, prompt answered {time.perf_counter() - began:.2f} s")
                time.sleep(1)
        print(f"server starts with nothing changed: {len(box.server_starts()) - starts}")


def ten_at_once(tools: tuple[Tool, ...]) -> None:
    with machine(sized(tools, 250)) as box, ExitStack() as stack, ThreadPoolExecutor(10) as pool:
        box.configure(judge="none")
        relays = [stack.enter_context(RelayClient(box)) for _ in range(10)]
        for relay in relays:
            relay.prompt("ok", timeout_seconds=60)
        time.sleep(3)
        times: list[float] = []
        for prompt in PROMPTS[:ROUNDS]:  # All ten send in the same instant.
            times += pool.map(lambda n: timed(lambda: relays[n].prompt(prompt, session_id=str(n))), range(10))  # noqa: B023
        print(
            f"ten conversations: {spread(times)}, {len(box.rows('SELECT 1 FROM audits')) - 10} of {len(times)} recorded"
        )


def main() -> None:
    benchmarks = (
        *(
            every_interface,
            on_the_host,
            judge_in_time,
            verdict_in_turn,
            ranking,
            cold_index,
            judge_bytes,
            start,
            ten_at_once,
        ),
        *(large_setups, busy_state_file, rules_on_a_call, trimmed_listing, slow_disk, cold_start_with_slow_judge),
        *(memory.long_conversation, memory.four_windows, memory.codex_sub_agents, memory.huge_output),
        *(hook_before_a_call, history, many_findings, memory.left_alone),
    )
    parts = {part.__name__: part for part in benchmarks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catalog", type=Path, default=corpus.EXAMPLES / "catalogs" / "workbench.json")
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    print(f"{os.cpu_count()} cores; tools drawn from {arguments.catalog.name}", flush=True)
    for name in arguments.only or parts:
        parts[name](read_catalog(arguments.catalog))


if __name__ == "__main__":
    main()
