"""Tools by what brought them: a plugin, a server or a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spotter.catalog.sources import Discovery
from spotter.model import Tool

GroupKind = Literal["plugin", "server", "skills", "agents"]
"""The last two are folders."""


@dataclass(frozen=True)
class Group:
    kind: GroupKind
    name: str
    plugin_id: str = ""


def group_of(tool: Tool, discovery: Discovery) -> Group:
    for plugin in discovery.plugins:
        if plugin.name == tool.plugin or (plugin.name in tool.owners and plugin.holds(tool.source)):
            return Group("plugin", plugin.name, plugin.id)
    if tool.server:
        return Group("server", tool.server)
    if tool.kind == "agent":
        return Group("agents", folder_of(tool.source))
    return Group("skills", folder_of(tool.source))


def folder_of(source: str) -> str:
    if not source:
        return "listed by the host"
    path = Path(source)
    return str(path.parent.parent if path.name == "SKILL.md" else path.parent)
