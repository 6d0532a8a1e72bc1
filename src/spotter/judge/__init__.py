"""A second model that picks tools from a shortlist. One file per backend."""

from collections.abc import Callable
from pathlib import Path

from spotter.judge.codex import CodexJudge
from spotter.judge.haiku import HaikuJudge
from spotter.judge.protocol import Judge
from spotter.settings import Settings, spotter_home

JUDGES: dict[str, Callable[[Path, Settings], Judge]] = {
    "haiku": lambda folder, settings: HaikuJudge(folder),
    "codex-cli": lambda folder, settings: CodexJudge(settings),
}


def choose_judge(settings: Settings, hosts_own: str, folder: Path, choice: str | None = None) -> Judge | None:
    """There is no falling back: one vendor's conversation goes to another's model only by the user's choice."""
    name = choice or settings.judge
    if name == "none":
        return None
    name = hosts_own if name == "auto" else name
    # A project's settings apply only to the host in which the user trusted it.
    return JUDGES[name](folder if name == hosts_own else spotter_home(), settings)
