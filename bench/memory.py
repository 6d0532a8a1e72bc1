"""What relays and workers hold, with the judge and learning on."""

import json
import re
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from judging import on_codex
from machines import PROMPTS, REPLY, machine, megabytes, own_processes, sized, timed, with_plugin
from rig import mock_responses
from rig.chat import Chat
from rig.examples import ORDINARY, RELEASE, WANTS_RELEASE
from rig.mock_anthropic import tool_use
from rig.relay_client import RelayClient
from rig.sandbox import copy_plugin, wait_until
from spotter.model import Tool

OWN_TOOLS = "mcp__plugin_spotter_spotter"
IDLE_SECONDS = 600


def _turn(models: Any, chat: Any, prompt: str) -> None:
    models.requests = []
    models.agent_says([tool_use("Bash", command="sleep 0.1")], REPLY)
    chat.send(prompt)


def long_conversation(tools: tuple[Tool, ...]) -> None:
    with machine(sized(tools, 250)) as box, with_plugin(box) as (models, claude):
        box.configure(judge_budget=10_000)
        with Chat(claude, "--allowedTools", OWN_TOOLS, "Bash", report_hooks=False) as chat:
            for turn in range(1, 501):
                _turn(models, chat, PROMPTS[turn % len(PROMPTS)])
                if turn in (100, 500):
                    print(f"relay and worker after {turn} turns: {megabytes(*own_processes(chat.process.pid))}")
            models.agent_says([tool_use(f"{OWN_TOOLS}__status")])
            chat.send("hello there")
            print(f"after a call to one of Spotter's tools: {megabytes(*own_processes(chat.process.pid))}")
            time.sleep(55)
            milliseconds = timed(lambda: _turn(models, chat, PROMPTS[0]))
            size = megabytes(*own_processes(chat.process.pid))
            print(f"a turn a minute later: {milliseconds:.0f} ms, and then {size}")
        print(f"verdicts: {len(box.rows('SELECT 1 FROM audits WHERE judge_ms'))}")


def four_windows(tools: tuple[Tool, ...]) -> None:
    with machine(sized(tools, 250)) as box, with_plugin(box) as (models, claude), ExitStack() as stack:
        chats = [stack.enter_context(Chat(claude, "--allowedTools", "Bash", report_hooks=False)) for _ in range(4)]
        for prompt in PROMPTS[:20]:
            for chat in chats:
                _turn(models, chat, prompt)
        processes: list[Any] = [process for chat in chats for process in own_processes(chat.process.pid)]
        shared_once = sum(process.memory_full_info().pss for process in processes)
        print(f"four windows: {len(processes)} processes, {shared_once / 2**20:.0f} MB with shared pages counted once")


def left_alone(tools: tuple[Tool, ...]) -> None:
    with machine(sized(tools, 250)) as box, with_plugin(box) as (models, claude):
        box.add_skill(*RELEASE)
        box.configure(wait="never")  # So that the time is Spotter's own.
        with Chat(claude, report_hooks=False) as chat:
            chat.send(ORDINARY)
            time.sleep(IDLE_SECONDS)
            left = own_processes(chat.process.pid)
            print(f"after ten minutes alone: {len(left)} process, {megabytes(*left)}")
            milliseconds = timed(lambda: chat.send(WANTS_RELEASE))
            print(f"its next turn: {milliseconds:.0f} ms, with {len(models.hints())} hint")


def codex_sub_agents(tools: tuple[Tool, ...]) -> None:
    with machine(sized(tools, 250)) as box, on_codex(box) as window:
        spawns = [
            mock_responses.call(
                "spawn_agent", {"message": task, "task_name": f"t{n}", "fork_turns": "none"}, "collaboration"
            )
            for n, task in enumerate(PROMPTS[:3])
        ]

        def sub_agents_at_work() -> bool:
            return len(box.rows("SELECT DISTINCT agent FROM turns WHERE agent != ''")) == len(spawns)

        def respond(request: Any) -> object:
            has_called = any(item.get("type", "").endswith("_call_output") for item in request["input"])
            is_parent = ORDINARY in json.dumps(request["input"])
            if not has_called:
                return spawns if is_parent else window.tool_call
            wait_until(sub_agents_at_work)
            time.sleep(3 if is_parent else 6)
            return window.reply

        window.api.agent = respond
        window.send(ORDINARY)
        processes = own_processes(window.pid)
        print(f"Codex with three sub-agents: {len(processes)} relays and workers, {megabytes(*processes)}")
        time.sleep(4)


def huge_output(tools: tuple[Tool, ...]) -> None:
    line = 'Build step 12 wrote "café" 🙂\n'
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_response": line * (50_000_000 // len(line))}
    with machine(sized(tools, 250)) as box:
        box.configure(judge="none", notes=True)
        with RelayClient(box, copy_plugin(box.root / "plugin")) as relay:
            relay.prompt(PROMPTS[0])
            milliseconds = timed(lambda: relay.hook("PostToolBatch", calls=json.dumps([call], ensure_ascii=False)))
            peak = sum(_peak_kilobytes(process.pid) for process in own_processes(relay.process.pid))
        print(f"a 50 MB tool output: peaks of {peak / 1024:.0f} MB together, {milliseconds:.0f} ms with its sending")


def _peak_kilobytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
