"""Whether the judge's verdict arrives in time, and what waiting for it costs, by each way of asking it."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import psutil

from machines import machine, megabytes, sized, spread, with_plugin
from rig import codex_models, mock_responses, models
from rig.chat import Chat
from rig.examples import ORDINARY, RELEASE, UNCHECKED_REPLY, WANTS_RELEASE
from rig.mock_anthropic import tool_use
from rig.sandbox import NODE_MODULES, claude_binary, write_skill
from spotter.model import Tool

JUDGE_SECONDS = (0.8, 5)
JUDGE_SECONDS_WITHIN_A_TURN = (0.8, 4, 5)  # A turn of two steps takes 5 s, so the last just misses it.
STEP_SECONDS = 2.5
TYPING_SECONDS = 2
TURNS = 16
ARRIVALS = ("with the prompt", "with the first tool call", "by extending the turn")
AGENTS = ((0.5, False), (15, False), (9, True))
PICKS = 3
STARTING_SECONDS = 15


@dataclass
class Window:
    """One host's conversation, with the little that differs between hosts."""

    api: Any
    pid: int
    send: Callable[[str], object]
    tool_call: object
    reply: object
    document: Callable[[Any], dict[str, Any]]
    verdict: Callable[..., object]


@contextmanager
def on_claude(box: Any, binary: str | None = None) -> Iterator[Window]:
    box.add_skill(*RELEASE)
    with with_plugin(box) as (api, claude):
        claude.binary = binary or claude.binary
        with Chat(claude, report_hooks=False) as chat:
            call = [tool_use("Bash", command="true")]
            yield Window(api, chat.process.pid, chat.send, call, UNCHECKED_REPLY, dict, models.verdict)


def move_skills_to_agents(box: Any) -> None:
    """Move the skills to where Codex and Copilot read them, and give them the names that those hosts require."""
    (box.project / ".claude").rename(box.project / ".agents")
    write_skill(box.project / ".agents" / "skills" / RELEASE[0], RELEASE[1])
    for file in box.project.glob(".agents/skills/*/SKILL.md"):
        file.write_text(file.read_text().replace("---\n", f"---\nname: {file.parent.name}\n", 1))


@contextmanager
def on_codex(box: Any, with_spotter: bool = True) -> Iterator[Window]:
    move_skills_to_agents(box)
    with codex_models.CodexModels() as api:
        codex = box.codex(api.base_url)
        codex.configure(box.server_table("many", tools_file=str(box.root / "tools.json")))
        if with_spotter:
            box.cli_process("codex-hook", "install")
            box.cli_process("audit", "--host-agent", "codex", "--judge", "none", "warm the caches")
        with codex.app_server() as app:
            app.open_thread()
            call, reply = mock_responses.shell("true"), mock_responses.say(UNCHECKED_REPLY)
            yield Window(api, app.process.pid, app.send, call, reply, codex_models.judge_document, codex_models.verdict)


def judge_in_time(tools: tuple[Tool, ...]) -> None:
    old_claude = str(claude_binary(NODE_MODULES / "old-claude-code" / "node_modules"))
    ways: dict[str, Callable[[Any], AbstractContextManager[Window]]] = {
        "in the host": on_claude,
        "by process": partial(on_claude, binary=old_claude),
        "on Codex": on_codex,
    }
    for name, open_window in ways.items():
        for seconds in JUDGE_SECONDS_WITHIN_A_TURN:
            with machine(sized(tools, 250)) as box, open_window(box) as window:
                print(f"{name}, a judge of {seconds} s:")
                _converse(box, window, seconds)


def _converse(box: Any, window: Window, judge_seconds: float) -> None:
    """Every other prompt surely needs a tool. The judge picks another skill in each turn."""
    box.configure(learn=False)  # Or a prompt that is overruled again and again would stop waiting.
    window.api.judge_picks()
    window.send("hello there")
    delays, arrivals, largest = [], Counter[str](), 0
    for turn in range(TURNS):
        time.sleep(TYPING_SECONDS)
        window.api.requests = []
        window.api.judge = partial(_judge, window, judge_seconds, f"skill-{turn}")
        first_request: list[float] = []
        window.api.agent_says(
            partial(_step, window.tool_call, first_request), partial(_step, window.reply, first_request)
        )
        sent = time.perf_counter()
        window.send(ORDINARY if turn % 2 else WANTS_RELEASE)
        if box.rows("SELECT route FROM audits WHERE stage = 'user_input' ORDER BY id DESC")[0]["route"] == "wait":
            delays.append(1000 * (first_request[0] - sent))
        arrivals[_arrival(window, f'"skill-{turn}"')] += 1
        bodies = (getattr(request, "body", request) for request in window.api.judge_requests)
        largest = max(largest, 0, *(len(json.dumps(body, ensure_ascii=False).encode()) for body in bodies))
    helpers = _children_of_worker(window.pid)
    memory = megabytes(*helpers)
    time.sleep(judge_seconds)
    window.api.judge_picks()
    window.send("thanks, that is all")
    shown = "".join(window.api.hints()).count('"skill-')
    if delays:  # With no hooks module, no prompt waits.
        print(f"  {len(delays)} prompts waited; to the agent's first request: {spread(delays)}")
    print(f"  verdicts: {dict(arrivals)}; shown after their turn: {shown - (TURNS - arrivals['not in its turn'])}")
    print(f"  extra processes: {len(helpers)}, {memory}; largest call: {largest / 1000:.1f} KB")


def _judge(window: Window, seconds: float, pick: str, request: Any) -> object:
    time.sleep(seconds)
    if not pick or "reply" in window.document(request):
        return window.verdict()
    return window.verdict(pick)


def _step(answer: object, began: list[float], request: Any) -> object:
    began.append(time.perf_counter())
    time.sleep(STEP_SECONDS)
    return answer


def _arrival(window: Window, pick: str) -> str:
    for when, request in zip(ARRIVALS, window.api.agent_requests, strict=False):
        if pick in "".join(window.api.hints(request)):
            return when
    return "not in its turn"


def verdict_in_turn(tools: tuple[Tool, ...]) -> None:
    """The hosts mostly wait here, so they run side by side."""
    ways: dict[str, Callable[[Any], AbstractContextManager[Window]]] = {"Claude Code": on_claude, "Codex": on_codex}

    def run(host: str, judge_seconds: float) -> str:
        with machine(sized(tools, 250)) as box, ways[host](box) as window:
            box.configure(learn=False)
            window.api.judge_picks()
            window.send("hello there")
            time.sleep(STARTING_SECONDS)
            lines = [_turns_of(window, judge_seconds, number, *agent) for number, agent in enumerate(AGENTS)]
            return "\n".join([f"{host}, a judge of {judge_seconds} s:", *lines])

    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(run, host, seconds) for host in ways for seconds in JUDGE_SECONDS]
        print("\n".join(done.result() for done in runs))


def _turns_of(window: Window, judge_seconds: float, number: int, agent_seconds: float, calls_a_tool: bool) -> str:
    """No prompt waits. The judge picks a new skill in every other turn."""
    reached = extended = 0
    held = []
    for turn in range(2 * PICKS):
        pick = "" if turn % 2 else f"skill-{number * 2 * PICKS + turn}"
        time.sleep(TYPING_SECONDS)
        window.api.requests = []
        window.api.judge = partial(_judge, window, judge_seconds, pick)
        window.api.agent_says(partial(_after, agent_seconds, window.tool_call if calls_a_tool else window.reply))
        sent = time.perf_counter()
        window.send(ORDINARY)
        if pick:
            reached += f'"{pick}"' in "".join(window.api.hints())
        else:
            extended += len(window.api.agent_requests) > 1 + calls_a_tool
            held.append(time.perf_counter() - sent - agent_seconds)
    action = "calls a tool" if calls_a_tool else "answers in words"
    return (
        f"  an agent that {action} after {agent_seconds} s: {reached} of {PICKS} picks in their turn; "
        f"with no pick, {extended} of {PICKS} extended, and at most {max(held):.1f} s added"
    )


def _after(seconds: float, answer: object, request: Any) -> object:
    time.sleep(seconds)
    return answer


def _children_of_worker(host_pid: int) -> list[psutil.Process]:
    processes = psutil.Process(host_pid).children(recursive=True)
    (worker,) = (process for process in processes if "spotter_mcp" in process.cmdline())
    return worker.children(recursive=True)
