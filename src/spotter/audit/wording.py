"""What the agent and the user read: fixed sentences around catalog ids, and nothing else.

The agent's lines state facts. Models report commanding lines from a hook as prompt injection.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from spotter.model import Stage, Tool
from spotter.support.text import FROM_SPOTTER

MAX_TOOLS = 3
MAX_CHARS = 499

Occasion = Stage | Literal["amend"]
Line = tuple[Occasion, Tool]

_NAMEABLE = re.compile(r"[\w.:/+()&-]+(?: [\w.:/+()&-]+){0,5}")
_FOR_AGENT: dict[Occasion, str] = {
    "user_input": "Installed and likely to fit this request:",
    "tool_choice": "Another installed tool may fit this request better than the one called:",
    "turn_end": "The previous reply did not use this, which may verify or complete it:",
    "amend": "The reply above did not use this, which may verify or complete it. The turn is open to amend it:",
}
_FOR_USER: dict[Occasion, str] = {
    "user_input": "{}",
    "tool_choice": "{} in place of the tool called",
    "turn_end": "{} for the previous reply",
    "amend": "{} to amend the reply",
}


def is_nameable(tool: Tool) -> bool:
    """An id that could pass for markup or a sentence stays out of the agent's context."""
    return len(tool.id) <= 140 and bool(_NAMEABLE.fullmatch(tool.id))


def fitting(lines: Sequence[Line], how_to_call: Callable[[Tool], str]) -> int:
    """How many of the lines fit in one hint."""
    count = min(len(lines), MAX_TOOLS)
    while count > 1 and len(hint(lines[:count], how_to_call)) > MAX_CHARS:
        count -= 1
    return count


def hint(lines: Sequence[Line], how_to_call: Callable[[Tool], str]) -> str:
    blocks = (
        "\n".join([_FOR_AGENT[occasion], *(f"- {how_to_call(tool)}" for tool in tools)])
        for occasion, tools in _grouped(lines).items()
    )
    return f"{FROM_SPOTTER} " + "\n".join(blocks)


def notice(lines: Sequence[Line], to_sub_agent: bool) -> str:
    parts = (
        _FOR_USER[occasion].format(", ".join(map(_plain_name, tools))) for occasion, tools in _grouped(lines).items()
    )
    return "Spotter suggested " + "; ".join(parts) + (" to a sub-agent" if to_sub_agent else "")


def _plain_name(tool: Tool) -> str:
    return tool.id if tool.kind == "mcp" else f"the {tool.id} {tool.kind}"


def _grouped(lines: Sequence[Line]) -> dict[Occasion, list[Tool]]:
    groups: dict[Occasion, list[Tool]] = {}
    for occasion, tool in lines:
        groups.setdefault(occasion, []).append(tool)
    return groups
