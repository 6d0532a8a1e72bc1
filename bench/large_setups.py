"""Processor time for a turn, where there is a lot on disk to keep an eye on."""

import itertools
import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import psutil

import fit_notes
from machines import PROMPTS, REPLY, machine, own_processes, sized, spread, timed, wait_until_idle, with_plugin
from rig.chat import Chat
from rig.mock_anthropic import tool_use
from rig.models import Models
from rig.relay_client import RelayClient
from rig.sandbox import age, copy_plugin, write
from rig.transcripts import Transcript
from rig.traps import save_note
from spotter.model import Tool
from spotter.notes.markdown import SECTIONS
from spotter.rank.history import MAX_LESSONS
from spotter.rules.shared_file import MAX_RULES

TURNS = 30
TRIMMED_SKILLS = 77


def add_notes(box: Any, count: int) -> None:
    notes = fit_notes.load("tuning")[0]
    for number in range(count):
        note = notes[number % len(notes)]
        save_note(box, f"note-{number}", {key: getattr(note.content, key) for key in ("title", *SECTIONS)})


def large_setups(tools: tuple[Tool, ...]) -> None:
    def many_notes(box: Any) -> None:
        box.configure(notes=True)
        add_notes(box, 5000)

    def notes_in_git(box: Any) -> None:
        box.configure(notes=True)
        add_notes(box, 80)
        for number in range(20_000):
            write(box.spotter_home / "notes" / ".git" / "objects" / f"{number % 256:02x}" / str(number), "")

    setups: dict[str, tuple[int, Callable[[Any], None]]] = {
        "250 skills": (250, lambda box: None),
        "2,000 skills": (2000, lambda box: None),
        "250 skills and 5,000 notes": (250, many_notes),
        "250 skills, 80 notes and 20,000 files in their .git": (250, notes_in_git),
    }
    for name, (skills, furnish) in setups.items():
        with machine(sized(tools, skills), skills) as box:
            furnish(box)
            _add_lessons(box)
            print(f"processor time for a turn, {name}: {_milliseconds_a_turn(box):.0f} ms")


def _add_lessons(box: Any) -> None:
    """As many as a project ever keeps."""
    talk = Transcript(box)
    for number in range(MAX_LESSONS):
        talk.turn(PROMPTS[number % len(PROMPTS)])
    box.cli_process("history")


def _milliseconds_a_turn(box: Any) -> float:
    """A turn is a prompt, two tool calls and a reply, with both calls to the judge."""
    with with_plugin(box) as (models, claude), Chat(claude, "--allowedTools", "Bash", report_hooks=False) as chat:

        def converse(prompts: list[str]) -> None:
            for prompt in prompts:
                models.requests = []
                step = [tool_use("Bash", command="sleep 0.2")]
                models.agent_says(step, [tool_use("Bash", command="true")], REPLY)
                chat.send(prompt)
                time.sleep(0.8)

        converse(PROMPTS[-3:])
        processes = own_processes(chat.process.pid)
        wait_until_idle(chat.process.pid)
        before = _processor_seconds(processes)
        converse(PROMPTS[:TURNS])
        return 1000 * (_processor_seconds(processes) - before) / TURNS


def _processor_seconds(processes: list[psutil.Process]) -> float:
    """With that of their children that have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def busy_state_file(tools: tuple[Tool, ...]) -> None:
    history = [{"display": prompt, "pastedContents": {}} for prompt in PROMPTS]
    for projects in (0, 1250):
        with machine(sized(tools, 250)) as box:
            box.configure(judge="none")
            others = {f"/work/project-{number}": {"history": history} for number in range(projects)}
            box.set_state(projects=box.state()["projects"] | others)
            with RelayClient(box) as relay:
                relay.prompt("ok", timeout_seconds=60)
                time.sleep(8)
                processes, times = own_processes(relay.process.pid), []
                before = _processor_seconds(processes)
                for turn, prompt in enumerate(PROMPTS[:TURNS]):
                    box.set_state(numStartups=turn)
                    times.append(timed(lambda: relay.prompt(prompt)))  # noqa: B023
                    relay.hook("Stop", reply=REPLY)
                    time.sleep(1)
                each = 1000 * (_processor_seconds(processes) - before) / TURNS
            size = (box.home / ".claude.json").stat().st_size / 10**6
            print(f"a changing .claude.json of {size:.0f} MB: the prompt's hook {spread(times)}; {each:.0f} ms a turn")


def rules_on_a_call(tools: tuple[Tool, ...]) -> None:
    """A tool call's hook with no rules and with the most allowed, of which none fits. The two take turns."""
    rule = '[[rule]]\npaths = ["area{0}/**", "*.ext{0}"]\ncommands = ["git verb{0}"]\nuse = "skill-1"\n'
    calls = [
        {"tool_name": "Bash", "tool_input": {"command": "cd app && git status | head -5 > out.txt"}},
        {"tool_name": "Read", "tool_input": {"file_path": "src/app/main.py"}},
    ]
    with ExitStack() as stack:
        relays = {}
        for count in (0, MAX_RULES):
            box = stack.enter_context(machine(sized(tools, 250)))
            box.configure(judge="none")
            write(box.project / ".spotter.toml", "".join(rule.format(number) for number in range(count)))
            relays[count] = stack.enter_context(RelayClient(box))
            relays[count].prompt(PROMPTS[0], timeout_seconds=60)
        times: dict[int, list[float]] = {count: [] for count in relays}
        for call in calls * 200:
            for count, relay in relays.items():
                times[count].append(timed(partial(relay.hook, "PostToolBatch", calls=json.dumps([call]))))
    for count, measured in times.items():
        print(f"a tool call's hook, {count} rules: {spread(measured)}")


def hook_before_a_call(tools: tuple[Tool, ...]) -> None:
    """What the hook for `before = true` adds to a call in a project with no such rule. The two plugins take turns."""
    with ExitStack() as stack:
        models = stack.enter_context(Models())
        chats = {}
        for has_hook in (False, True):
            box = stack.enter_context(machine(sized(tools, 250), skills=250))
            box.configure(judge="none")
            plugin = copy_plugin(box.root / "plugin")
            if not has_hook:
                hooks = json.loads((plugin / "hooks" / "claude.json").read_bytes())
                hooks["hooks"]["PreToolUse"].pop()
                write(plugin / "hooks" / "claude.json", hooks)
            claude = box.claude(models.url)
            claude.install_plugin(plugin, "spotter@spotter")
            chats[has_hook] = box, stack.enter_context(Chat(claude, report_hooks=False))
            chats[has_hook][1].send("hello there")
        times: dict[bool, list[float]] = {False: [], True: []}
        for turn, prompt in enumerate(PROMPTS[:20]):
            for has_hook, (box, chat) in chats.items():
                time.sleep(1)
                files = [write(box.project / f"note-{turn}-{number}.txt", prompt) for number in range(6)]
                models.requests = []
                models.agent_says(*([tool_use("Read", file_path=str(file))] for file in files))
                chat.send(prompt)
                times[has_hook] += [1000 * (b.at - a.at) for a, b in itertools.pairwise(models.agent_requests[1:])]
    for has_hook, measured in times.items():
        print(f"a tool call, {'with' if has_hook else 'without'} the hook before it: {spread(measured)}")


def trimmed_listing(tools: tuple[Tool, ...]) -> None:
    """With the catalog's first skills, of which none has been used."""
    skills = tuple(tool for tool in tools if tool.kind == "skill")[:TRIMMED_SKILLS]
    for trim in (False, True):
        with machine(skills, len(skills)) as box, with_plugin(box) as (models, claude):
            box.configure(trim=trim)
            age(box.root)
            with Chat(claude) as chat:
                time.sleep(6)  # Spotter has started.
                chat.send(PROMPTS[0])
            print(f"first request, {len(skills)} skills, trim {trim}: {models.agent_requests[0].size / 1000:.1f} KB")
