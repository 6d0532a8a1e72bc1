"""A second model that picks tools from a shortlist. One file per backend."""

from collections.abc import Callable
from pathlib import Path

from spotter.judge.haiku import HaikuJudge
from spotter.judge.protocol import Judge

JUDGES: dict[str, Callable[[Path], Judge]] = {"haiku": HaikuJudge}


def choose_judge(setting: str, hosts_own: str, folder: Path) -> Judge | None:
    return None if setting == "none" else JUDGES[hosts_own if setting == "auto" else setting](folder)
