"""A judge is a second model that picks tools from the catalog. This module lists the judges.

It imports no judge, so the settings and the CLI can take the names from here.
"""

from typing import TYPE_CHECKING, Literal

JUDGES = {
    "haiku": "spotter.judges.claude:HaikuJudge",
    "codex-cli": "spotter.judges.codex:CodexJudge",
    "http": "spotter.judges.http:HttpJudge",
}

if TYPE_CHECKING:
    JudgeChoice = str
else:
    JudgeChoice = Literal[("auto", *JUDGES, "none")]
