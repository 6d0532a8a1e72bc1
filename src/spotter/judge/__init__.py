"""A second model that picks tools from a shortlist. One file per backend."""

from collections.abc import Callable

from spotter.judge.codex import CodexJudge
from spotter.judge.haiku import HaikuJudge
from spotter.judge.protocol import Judge
from spotter.settings import Settings

JUDGES: dict[str, Callable[[Settings], Judge]] = {
    "haiku": lambda settings: HaikuJudge(),
    "codex-cli": CodexJudge,
}


def choose_judge(settings: Settings, hosts_own: str, choice: str | None = None) -> Judge | None:
    """There is no falling back: one vendor's conversation goes to another's model only by the user's choice."""
    name = choice or settings.judge
    if name == "none":
        return None
    return JUDGES[hosts_own if name == "auto" else name](settings)
