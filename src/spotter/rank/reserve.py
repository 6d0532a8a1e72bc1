"""Tools that local ranking holds in reserve: it advises them only when they are asked for by name."""

import re
from collections.abc import Sequence

from spotter.model import Tool
from spotter.rank.lexical import spaced

_RETIRED = re.compile(r"\W*(?:deprecated|obsolete)\b", re.IGNORECASE)
_REPEATS_THE_HOST = frozenset({"filesystem", "fs", "git", "shell", "terminal", "bash"})
_LISTS_A_FOLDER = re.compile(r"(?:list|read) dir(?:ectory)?")
_ON_FILES = re.compile(r"\b(?:files?|dir|directory|directories)\b")


def rows_in_reserve(tools: Sequence[Tool]) -> set[int]:
    """Those with no description, those that are retired, and those that only repeat what every host can do."""
    file_servers = {tool.server for tool in tools if tool.server and _LISTS_A_FOLDER.fullmatch(_words(tool.name))}

    def repeats_the_host(tool: Tool) -> bool:
        if _REPEATS_THE_HOST.intersection(_words(tool.server or "").split()):
            return True
        return tool.server in file_servers and bool(_ON_FILES.search(_words(tool.name)))

    return {
        row
        for row, tool in enumerate(tools)
        if not tool.description.strip() or _RETIRED.match(tool.description) or repeats_the_host(tool)
    }


def _words(name: str) -> str:
    return spaced(name).lower()
