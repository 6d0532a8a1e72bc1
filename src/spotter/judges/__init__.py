"""A judge is a second model that picks tools from a shortlist. This is the one place that names them.

It imports none of them, so the settings and the CLI can take the names from here.
"""

from typing import TYPE_CHECKING, Literal

JUDGES = {
    "haiku": "spotter.judges.haiku:HaikuJudge",
    "codex-cli": "spotter.judges.codex:CodexJudge",
}

if TYPE_CHECKING:
    JudgeChoice = str
else:
    JudgeChoice = Literal[("auto", *JUDGES, "none")]
