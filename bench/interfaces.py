"""One table: each feature through each interface, on a small set-up and on one ten times as large."""

import json
import random
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import corpus
from judging import move_skills_to_agents, on_codex
from large_setups import add_notes
from machines import REPLY, machine, sized, timed, wait_until_idle
from rig import mock_responses, run_copilot
from rig.chat import Chat
from rig.history import invent_history
from rig.mock_anthropic import tool_use
from rig.models import Models
from rig.relay_client import RelayClient
from rig.sandbox import copy_plugin, wait_until, write
from rig.transcripts import Transcript
from rig.traps import LOCK, LOCK_ERROR, save_note
from spotter.model import Tool
from spotter.store.database import Database
from spotter.support.layout import as_table
from spotter_relay.environment import module_command

SCALES = (1, 10)
TOOLS, SKILLS, NOTES, RULES, AUDITS, PAST_TURNS = 250, 40, 20, 5, 1000, 30
"""The small set-up."""
TURNS = 5
REPEATS = 3
PAUSE_SECONDS = 0.25
"""Before a prompt and before the agent's first step, so that work in the background is not timed."""
PROMPTS = random.Random(1).sample([p for section in corpus.everyday_prompts().values() for p in section], 300)
BARE_PYTHON = "import anyio, sqlite3; from pydantic import BaseModel"

IN_A_CONVERSATION = (
    "status",
    "why",
    "mute list",
    "pause off",
    "keep list",
    "notes lock",
    "handoff",
    "report",
    "history",
)
MCP_CALLS: dict[str, dict[str, object]] = {
    "status": {},
    "catalog_search": {"query": "database"},
    "catalog_refresh": {},
    "audit_run": {"prompt": PROMPTS[0]},
    "description_eval": {"tool": "skill-1", "description": "Reviews a patch", "should_trigger": PROMPTS[:5]},
    "findings_list": {},
    "findings_get": {"id": 1},
    "findings_feedback": {"id": 1, "verdict": "useful"},
    "history": {},
    "notes_search": {"query": LOCK_ERROR},
    "notes_read": {"id": "lock"},
    "notes_update": {"id": "lock", "cause": "A cancelled job"},
    "archive_search": {"query": "test"},
}
COMMANDS = (
    *("--help", "status", "findings list", "notes list", "db list", "mute list", "config list", "notes search lock"),
    *("audit --judge none deploy", "lint", "history", "report"),
)


class Figure(NamedTuple):
    interface: str
    feature: str
    milliseconds: float
    bare: float | None = None
    """The same without Spotter, or for a command, a Python that imports only its libraries."""


class Driver(NamedTuple):
    """A conversation with a real host. `play` scripts the agent's steps."""

    send: Callable[[str], object]
    play: Callable[..., object]
    tool_call: Callable[[str], object]
    reply: object
    type_in: Callable[[str], None] = lambda prompt: None
    """In a terminal, the prompt is typed before the clock starts, and `send` only presses Enter."""


def every_interface(tools: tuple[Tool, ...]) -> None:
    cells: dict[tuple[str, str], list[str]] = defaultdict(list)
    for scale in SCALES:
        for figure in (*_on_hosts(tools, scale), *_off_the_hosts(tools, scale)):
            ratio = f" ({figure.milliseconds / figure.bare:.1f}x {figure.bare:.0f})" if figure.bare else ""
            cells[figure.interface, figure.feature].append(f"{figure.milliseconds:.0f}{ratio}")
    rows = [(*key, *values) for key, values in cells.items()]
    print(as_table(("Interface", "Feature", "Small, ms (against bare)", "Ten times as large"), rows))


@contextmanager
def _furnished(tools: tuple[Tool, ...], scale: int) -> Iterator[Any]:
    with machine(sized(tools, TOOLS * scale), SKILLS * scale) as box:
        add_notes(box, NOTES * scale)
        save_note(box, "lock", LOCK)
        rule = '[[rule]]\npaths = ["area{0}/**"]\ncommands = ["git verb{0}"]\nuse = "skill-1"\n'
        write(box.project / ".spotter.toml", "".join(map(rule.format, range(RULES * scale))))
        yield box


@contextmanager
def _claude(box: Any, with_spotter: bool) -> Iterator[Driver]:
    with Models() as api:
        claude = box.claude(api.url)
        if with_spotter:
            claude.install_plugin(copy_plugin(box.root / "plugin"), "spotter@spotter")

        def play(*steps: object) -> None:
            api.requests = []
            api.agent_says(*steps)

        with Chat(claude, report_hooks=False) as chat:
            yield Driver(chat.send, play, lambda file: [tool_use("Read", file_path=file)], REPLY)


@contextmanager
def _codex(box: Any, with_spotter: bool) -> Iterator[Driver]:
    with on_codex(box, with_spotter) as window:

        def play(*steps: object) -> None:
            window.api.requests = []
            window.api.agent_says(*steps)

        yield Driver(window.send, play, lambda file: mock_responses.shell(f"cat {file}"), window.reply)


@contextmanager
def _copilot(box: Any, with_spotter: bool) -> Iterator[Driver]:
    move_skills_to_agents(box)
    copilot = run_copilot.Copilot(box)
    copilot.env["COPILOT_PROVIDER_MAX_PROMPT_TOKENS"] = "2000000"  # It sends every tool with each request.
    copilot.set_servers(box.state()["mcpServers"])
    if with_spotter:
        copilot.install(copy_plugin(box.root / "plugin"))
    with copilot.tui() as tui:
        tui.wait_for("❯")
        time.sleep(3)  # Its servers have started.

        def play(*steps: object) -> None:
            copilot.model.steps = list(steps)

        def send(prompt: str) -> None:
            tui.keys("Enter")

        def type_in(prompt: str) -> None:
            tui.keys("-l", prompt)

        yield Driver(send, play, lambda file: run_copilot.call("view", path=file), {"content": REPLY}, type_in)


def _on_hosts(tools: tuple[Tool, ...], scale: int) -> Iterator[Figure]:
    for host, open_driver in (("Claude Code", _claude), ("Codex", _codex), ("Copilot", _copilot)):
        with ExitStack() as stack:
            boxes = [stack.enter_context(_furnished(tools, scale)) for _ in range(2)]
            boxes[0].configure(wait="never")
            drivers = [stack.enter_context(open_driver(box, box is boxes[0])) for box in boxes]
            for box, driver in zip(boxes, drivers, strict=True):
                _turn(box, driver, TURNS)
            time.sleep(3 + scale / 2)  # Spotter has indexed the catalog.
            # The two take turns, so that both meet the same noise.
            turns = [[_turn(*pair, number) for pair in zip(boxes, drivers, strict=True)] for number in range(TURNS)]
            assert len(boxes[0].rows("SELECT 1 FROM audits WHERE stage = 'user_input'")) >= TURNS
        for column, feature in enumerate(("a prompt, to the model's request", "a tool call")):
            with_spotter, bare = (statistics.median(turn[side][column] for turn in turns) for side in (0, 1))
            yield Figure(host, feature, with_spotter, bare)


def _turn(box: Any, driver: Driver, number: int) -> tuple[float, float]:
    """The milliseconds from a prompt to the model's request, and those of an average tool call."""
    arrivals: list[float] = []

    def step(answer: object, pause: float, *_: object) -> object:
        arrivals.append(time.perf_counter())
        time.sleep(pause)
        return answer

    files = [str(write(box.project / f"file-{number}-{call}.txt", "Some text")) for call in range(2)]
    first, second = map(driver.tool_call, files)
    driver.play(partial(step, first, PAUSE_SECONDS), partial(step, second, 0), partial(step, driver.reply, 0))
    driver.type_in(PROMPTS[number])
    time.sleep(PAUSE_SECONDS)
    sent = time.perf_counter()
    driver.send(PROMPTS[number])
    wait_until(lambda: len(arrivals) == 3)
    return 1000 * (arrivals[0] - sent), 1000 * (arrivals[2] - arrivals[0] - PAUSE_SECONDS) / 2


def _off_the_hosts(tools: tuple[Tool, ...], scale: int) -> Iterator[Figure]:
    """Time what needs no host. This plays Claude Code's part to a real relay."""
    with _furnished(tools, scale) as box:
        box.configure(judge="none", handoff=True)
        db = Database(box.spotter_home)
        with db.transaction():
            invent_history(db, str(box.project), count=AUDITS * scale)
        db.close()
        talk = Transcript(box)
        for number in range(PAST_TURNS * scale):
            talk.prompt(PROMPTS[number]).call("Bash", REPLY, command="make test").reply(REPLY)
        with RelayClient(box) as relay:
            relay.prompt("hello there", timeout_seconds=60)
            yield from _through_the_relay(relay, str(talk.path))
        yield from _on_the_command_line(box)


def _through_the_relay(relay: Any, transcript: str) -> Iterator[Figure]:
    def call(command: str, output: str) -> object:
        shell = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": output}
        return relay.hook("PostToolBatch", calls=json.dumps([shell]))

    def command(words: str) -> None:
        assert relay.hook("Command", "bridge", prompt=f"/spotter:{words}", prompt_id="", transcript_path=transcript)

    def mcp_call(name: str) -> None:
        result = relay.request("tools/call", name=name, arguments=MCP_CALLS[name])["result"]
        assert not result.get("isError"), result

    hooks: dict[str, Callable[[], object]] = {
        "a prompt's audit and notes": lambda: relay.prompt(random.choice(PROMPTS)),
        "a call that a rule covers": lambda: call("cd app && git verb1 --all", "Done"),
        "a failure that a note covers": lambda: call("terraform plan", f"Exit code 1\n{LOCK_ERROR}"),
        "a turn's end": lambda: relay.hook("Stop", reply=REPLY),
        "a compaction": lambda: relay.hook("SessionStart", source="compact"),
    }
    wait_until_idle(relay.process.pid)
    for feature, job in hooks.items():
        yield Figure("A hook", feature, _median(job))
    wait_until_idle(relay.process.pid)
    for words in IN_A_CONVERSATION:
        yield Figure("A command", f"/spotter:{words}", _median(partial(command, words)))
    wait_until_idle(relay.process.pid)
    yield Figure("An MCP tool", "the first call", timed(partial(mcp_call, "findings_get")))
    for name in MCP_CALLS:
        yield Figure("An MCP tool", name, _median(partial(mcp_call, name)))


def _on_the_command_line(box: Any) -> Iterator[Figure]:
    def run(*command: object) -> None:
        subprocess.run(list(map(str, command)), cwd=box.project, env=box.env, capture_output=True, check=True)

    python = box.env["SPOTTER_WORKER_PYTHON"]
    spotter = module_command(python, "spotter")  # What the `spotter` script runs.
    bare = _median(partial(run, python, "-c", BARE_PYTHON))
    for words in COMMANDS:
        yield Figure("spotter", words, _median(partial(run, *spotter, *words.split())), bare)


def _median(job: Callable[[], object]) -> float:
    return statistics.median(timed(job) for _ in range(REPEATS))
