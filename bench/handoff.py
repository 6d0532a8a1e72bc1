"""What `/clear` sheds after 50 scripted turns on each real host, and whether all of it can be fetched back."""

import json
import random
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import Queue
from typing import Any

import corpus
from rig.chat import Chat
from rig.codex_models import CodexModels
from rig.mock_anthropic import tool_use
from rig.mock_responses import code, say, shell
from rig.models import Models
from rig.sandbox import REPO, Sandbox, copy_plugin, wait_until, write
from rig.window import whole

TURNS = 50
SENTENCE = "I read both files, changed the function that you named, and checked each of its callers. "


@dataclass(frozen=True)
class Turn:
    prompt: str
    outputs: dict[str, str]
    reply: str


@dataclass(frozen=True)
class Driver:
    """One host, behind the few things that the measurement does with it."""

    api: Any
    send: Callable[[str], object]
    clear: Callable[[], object]
    reply: Callable[[str], object]
    cat: Callable[[str], object]
    read: Callable[[dict[str, int]], object]
    last_page: Callable[[], Any]
    last_request: Callable[[], tuple[object, object]]
    """Its body, and the messages in it."""


def script(project: Path) -> list[Turn]:
    """Each turn prints two source files. Every tenth also prints a log that is too long for Claude Code to show."""
    rng, sources = random.Random(0), sorted(path for path in REPO.glob("src/**/*.py") if path.stat().st_size > 500)
    prompts = rng.sample([p for section in corpus.everyday_prompts().values() for p in section], TURNS)
    turns = []
    for number, prompt in enumerate(prompts):
        texts = [path.read_text(encoding="utf-8").strip() for path in rng.sample(sources, 2)]
        texts += ["\n".join(f"tests/test_{n}.py::test_case ✓ {number}" for n in range(1200))] * (number % 10 == 5)
        outputs = {write(project / f"{number}-{n}.txt", text).name: text for n, text in enumerate(texts)}
        turns.append(Turn(prompt.strip(), outputs, f"{SENTENCE * rng.randint(2, 10)}Done {number}."))
    return turns


@contextmanager
def claude_code(box: Any) -> Iterator[Driver]:
    with Models() as api:
        claude = box.claude(api.url)
        claude.install_plugin(copy_plugin(box.root / "plugin"), "spotter@spotter")
        with Chat(claude, "--allowedTools", "Bash,mcp__plugin_spotter_spotter") as chat:
            yield Driver(
                api,
                send=chat.send,
                clear=lambda: chat.send("/clear"),
                reply=str,
                cat=lambda name: [tool_use("Bash", command=f"cat {name}")],
                read=lambda arguments: [tool_use("mcp__plugin_spotter_spotter__archive_read", **arguments)],
                last_page=api.last_tool_result,
                last_request=lambda: (body := api.agent_requests[-1].body, body["messages"]),
            )


@contextmanager
def codex_cli(box: Any) -> Iterator[Driver]:
    def read(arguments: dict[str, int]) -> object:
        return code(f"text((await tools.mcp__spotter__archive_read({json.dumps(arguments)})).structuredContent)")

    def last_page() -> Any:
        outputs = (item for item in reversed(api.agent_requests[-1]["input"]) if "output" in item)
        return json.loads(next(outputs)["output"][-1]["text"])

    def send(prompt: str) -> None:
        api.requests.clear()
        tui.submit(prompt)
        wait_until(lambda: api.agent_requests and "esc to interrupt" not in tui.screen(), 180)

    def clear() -> None:
        tui.submit("/clear")
        wait_until(lambda: "Done" not in tui.screen())

    with CodexModels() as api:
        api.judge = lambda request: say('{"title": "A title"}')
        codex = box.codex(api.base_url)
        box.cli_process("codex-hook", "install")
        with codex.tui("-s", "danger-full-access") as tui:
            yield Driver(
                api,
                send,
                clear,
                say,
                lambda name: shell(f"cat {name}"),
                read,
                last_page,
                lambda: (body := api.agent_requests[-1], body["input"]),
            )


def sizes(driver: Driver, prompt: str) -> list[int]:
    driver.api.agent_says()
    driver.send(prompt)
    return [len(json.dumps(part, ensure_ascii=False).encode()) for part in driver.last_request()]


def fetch_back(driver: Driver, turns: list[Turn]) -> str:
    """The scripted agent pages through the archive in one long turn, and we compare what it is sent."""
    steps, asked = Queue[object](), threading.Semaphore(0)
    calls: list[int] = []

    def respond(request: object) -> object:
        asked.release()
        return steps.get()

    def read(**arguments: int) -> Any:
        steps.put(driver.read(arguments))
        assert asked.acquire(timeout=60)
        del driver.api.requests[:-1]
        calls.extend(part["call"] for part in driver.last_page()["parts"] if "turn" in arguments and part["call"])
        return driver.last_page()

    driver.api.agent = respond
    (sending := threading.Thread(target=driver.send, args=("Fetch it all",))).start()
    assert asked.acquire(timeout=60)
    same_turns = same_outputs = 0
    for number, turn in enumerate(turns, start=2):
        calls.clear()
        same_turns += whole(read, turn=number)[:2] == [("user", turn.prompt), ("agent", turn.reply)]
        fetched = [whole(read, call=call)[-1][1] for call in calls]
        same_outputs += sum(text in fetched for text in turn.outputs.values())
    steps.put(driver.reply("ok"))
    sending.join()
    return f"{same_turns} of {len(turns)} turns, {same_outputs} of {sum(len(t.outputs) for t in turns)} outputs"


def measure(driver: Driver, turns: list[Turn]) -> None:
    empty = sizes(driver, "Hello")
    for turn in turns:
        driver.api.agent_says(*map(driver.cat, turn.outputs), driver.reply(turn.reply))
        driver.send(turn.prompt)
    before = sizes(driver, "Go on")
    driver.clear()
    after = sizes(driver, "Go on")
    for name, old, new in (
        ("request", before[0], after[0]),
        ("conversation", before[1] - empty[1], after[1] - empty[1]),
    ):
        print(f"  {name}: {old / 1000:.0f} KB, then {new / 1000:.1f} KB: {1 - new / old:.1%} less")
    print(f"  quoted in the briefing: {driver.api.hints()[0].count('User:')} turns")
    print(f"  fetched back byte for byte: {fetch_back(driver, turns)}")


def main() -> None:
    for host in (claude_code, codex_cli):
        print(host.__name__, flush=True)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
            box = Sandbox(Path(root).resolve())
            box.configure(handoff=True, judge="none")
            with host(box) as driver:
                measure(driver, script(box.project))


if __name__ == "__main__":
    main()
