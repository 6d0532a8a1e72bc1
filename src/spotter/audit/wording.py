"""The words of a hint, for the agent and for the user.

A hint is fixed sentences around catalog ids: a fact, and then a mild request that depends on it. Agents act on that
more often than on the fact alone, while they report a bare command from a hook as prompt injection.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from spotter.model import Stage, Tool
from spotter.support.text import FROM_SPOTTER

MAX_TOOLS = 3
MAX_CHARS = 499
Occasion = Stage | Literal["extend", "amend", "rule", "before"]
"""`extend` makes the agent go on after its reply for a verdict on the prompt, and `amend` for one on the reply.

`rule` follows a call that a project's rule covers, and `before` turns such a call back.
"""


class Line(NamedTuple):
    occasion: Occasion
    steps: tuple[Tool, ...]
    """The tools for one job."""


RULE_OCCASIONS = ("rule", "before")
_FOR_AGENT: dict[Occasion, str] = {
    "user_input": "Installed and likely to fit this request. If it does, use it before you start:",
    "tool_choice": "Another installed tool may fit this request better than the one called. If it does, use it:",
    "turn_end": "The previous reply did not use this, which may verify or complete it. If it would, use it now:",
    "extend": "Installed and likely to fit this request, but not used above. If it fits, use it now:",
    "rule": "A rule of this project calls for this, for the file or command just used. If it applies, use it now:",
    "before": (
        "This call was not run: a rule of this project calls for another tool first. If that applies, use it. "
        "If not, repeat the call, and it will go ahead:"
    ),
    "amend": "The reply above did not use this, which may verify or complete it. If it would, use it and amend that:",
}
_FOR_USER: dict[Occasion, str] = {
    "user_input": "{}",
    "tool_choice": "{} in place of the tool called",
    "turn_end": "{} for the previous reply",
    "extend": "{}, which the reply did not use, so the turn goes on",
    "rule": "{}, by a rule in .spotter.toml",
    "before": "{} first, by a rule in .spotter.toml, and turned the call back once",
    "amend": "{} to amend the reply",
}


def lines_that_fit(lines: list[Line], how_to_call: Callable[[Tool], str]) -> list[Line]:
    """Return the first lines that fit in one hint. If even one line is too long, keep only its first tool."""
    lines = lines[:MAX_TOOLS]
    while len(lines) > 1 and len(hint_text(lines, how_to_call)) > MAX_CHARS:
        lines.pop()
    if len(hint_text(lines, how_to_call)) > MAX_CHARS:
        return [Line(lines[0].occasion, lines[0].steps[:1])]
    return lines


def hint_text(lines: Sequence[Line], how_to_call: Callable[[Tool], str]) -> str:
    text = []
    for occasion, jobs in _grouped(lines).items():
        ways = [_how_to_do(occasion, steps, how_to_call) for steps in jobs]
        if occasion in ("extend", "amend"):  # The host prints these for the user too, so they are kept to one line.
            text.append(f"{_FOR_AGENT[occasion]} {'; '.join(ways)}")
        else:
            text += [_FOR_AGENT[occasion], *(f"- {way}" for way in ways)]
    return f"{FROM_SPOTTER} " + "\n".join(text)


def _how_to_do(occasion: Occasion, steps: tuple[Tool, ...], how_to_call: Callable[[Tool], str]) -> str:
    if occasion in RULE_OCCASIONS and len(steps) > 1:
        return f"{how_to_call(steps[0])}, or another of its server or plugin"
    return ", then ".join(map(how_to_call, steps))


def notice_text(lines: Sequence[Line], to_sub_agent: bool) -> str:
    parts = []
    for occasion, jobs in _grouped(lines).items():
        names = (plain_name(steps[:1] if occasion in RULE_OCCASIONS else steps) for steps in jobs)
        parts.append(_FOR_USER[occasion].format(", ".join(names)))
    return "Spotter suggested " + "; ".join(parts) + (" to a sub-agent" if to_sub_agent else "")


def plain_name(steps: Sequence[Tool]) -> str:
    return " then ".join(tool.id if tool.kind == "mcp" else f"the {tool.id} {tool.kind}" for tool in steps)


def _grouped(lines: Sequence[Line]) -> dict[Occasion, list[tuple[Tool, ...]]]:
    groups: dict[Occasion, list[tuple[Tool, ...]]] = {}
    for occasion, steps in lines:
        groups.setdefault(occasion, []).append(steps)
    return groups
