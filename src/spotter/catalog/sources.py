"""What a host's adapter hands to the catalog, and which plugin, server or folder brought each tool."""

import hashlib
import json
import os
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

from spotter.catalog.disk import BusyFile, Disk
from spotter.model import Tool
from spotter.store.caches import Probe
from spotter.support.masking import MASK, SECRET_NAME, mask_secrets
from spotter.support.text import valid_unicode

START_SECONDS = 30.0  # The default of both hosts.
LIST_SECONDS = 30
DESCRIPTION_CHARS = 4000

_SECRET_KEY = re.compile(f"{SECRET_NAME}|auth|key$", re.IGNORECASE)
_MESSAGING = re.compile(r"\b(?:messaging|(?:chat|message) (?:bridge|channel)s?|channel for)\b", re.IGNORECASE)

GroupKind = Literal["plugin", "server", "skills", "agents"]
""""skills" and "agents" stand for a folder of skills or of agents."""


@dataclass(frozen=True, repr=False)  # It holds secrets, which must not reach a log.
class Connection:
    transport: Literal["stdio", "http", "sse"]
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    cwd: Path | None = None
    inherited_env: Mapping[str, str] = field(default_factory=dict)
    inherited_headers: Mapping[str, str] = field(default_factory=dict)
    start_seconds: float = START_SECONDS
    """How long the host waits for the server to start."""


@dataclass(frozen=True)
class Server:
    name: str
    source: str
    id_prefix: str
    connection: Connection
    per_project: bool = False
    """Whether the server is configured for one project, so that a command such as `npm start` is that project's."""
    always_loaded: bool = False
    why_never_probed: str = ""
    """Why Spotter cannot probe the server although the host uses it. Empty if it can be probed."""
    messaging: bool = False
    drops_untyped_tools: bool = False
    stops_at_empty_cursor: bool = False
    plugin: str = ""
    """The plugin that installed the server, if the server's name does not show that."""
    list_through_host: Callable[[], Awaitable[Probe]] | None = field(default=None, compare=False)
    """Replaces Spotter's own probe, if the server needs a login that only the host holds."""

    @cached_property
    def fingerprint(self) -> str:
        """A digest that is equal only for servers that must have the same tools."""
        c = self.connection
        parts = [
            c.transport,
            c.command,
            dict(c.env),
            c.url,
            dict(c.headers),
            self._depends_on_folder() and str(c.cwd),
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def _depends_on_folder(self) -> bool:
        command = self.connection.command
        cwd = self.connection.cwd
        if not command or cwd is None:
            return False
        words = [word for word in command if word and not word.startswith("-")]
        if any(not Path(word).is_absolute() and os.path.exists(cwd / word) for word in words):  # noqa: PTH110
            return True
        return self.per_project and not any(Path(word).is_absolute() for word in words[1:2] or words)


@dataclass(frozen=True)
class IdleServer:
    """A server that is configured, but that the host does not start."""

    name: str
    source: str
    state: Literal["disabled", "unapproved"]
    detail: str


@dataclass(frozen=True)
class Flaw:
    """A reason why a tool may go unused."""

    rule: str
    tool: str | None
    path: str
    message: str


@dataclass(frozen=True)
class EnabledPlugin:
    name: str
    id: str
    """The plugin's name with its marketplace, in the form that the host's commands take."""
    root: Path
    works_without_calls: bool
    """Whether the plugin has hooks, programs or a language server, whose use appears in no transcript."""
    installed_at: float = 0
    """When it was installed, if the host records that. Its files may be much older."""

    def holds(self, path: str) -> bool:
        return Path(path).is_relative_to(self.root)


@dataclass
class Discovery:
    definitions: list[Tool] = field(default_factory=list)
    """The skills and agents that were found on disk."""
    conditional: list[Tool] = field(default_factory=list)
    """Skills that join the catalog only once a transcript lists them."""
    commands: frozenset[str] = frozenset()
    """Every name that the user can type as a command, even if the model may not use it."""
    servers: list[Server] = field(default_factory=list)
    idle_servers: list[IdleServer] = field(default_factory=list)
    plugins: list[EnabledPlugin] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)
    files_read: frozenset[Path] = frozenset()
    """The skill files found in an author's repository, including those that the model may not use."""
    is_trusted: bool = False
    """Whether the user has told the host to trust the folder."""
    hides: Callable[[Tool], bool] = lambda tool: False
    lasting_prefixes: tuple[str, ...] = ()
    """Tools seen in a transcript with these id prefixes will be there in the next conversation too."""
    busy_file: BusyFile | None = None
    """A configuration file that changes often. If it is large, what was read from it may be out of date."""
    ask_host: Callable[[], Awaitable[None]] | None = None
    """Set when the host must be asked about its servers, which may be slow. Call it, then discover again."""

    def installed_at(self, tool: Tool) -> float:
        """The latest time at which a tool may have arrived, going by its file, any link to that, and its plugin."""
        file = Path(tool.source)
        try:
            times = [
                file.stat().st_mtime,
                *(path.lstat().st_mtime for path in (file, file.parent) if path.is_symlink()),
            ]
        except OSError:
            return time.time()
        times += [plugin.installed_at for plugin in self.plugins if plugin.name in tool.owners]
        return max(times) if tool.source else time.time()


@dataclass(frozen=True)
class Offered:
    """What a conversation's transcript says that the model was shown."""

    tools: tuple[Tool, ...] = ()
    withdrawn: frozenset[str] = frozenset()
    skills: frozenset[str] = frozenset()
    described_skills: tuple[Tool, ...] = ()
    """The skills in `skills` that the transcript shows to be user-added, as opposed to built into the host."""
    unavailable_servers: frozenset[str] = frozenset()
    pending_prefixes: tuple[str, ...] = ()
    instructions: Mapping[str, str] = field(default_factory=dict)
    """Each server's own instructions, by the server's name."""


def storable_text(text: str, connection: Connection) -> str:
    """Mask the secrets in a server's text and cut it to size. Some servers quote their own configuration."""
    for key, value in (*connection.env.items(), *connection.headers.items(), *connection.inherited_headers.items()):
        if len(value) >= 8 and (_SECRET_KEY.search(key) or mask_secrets(value) != value):
            text = text.replace(value.removeprefix("Bearer "), MASK)
    return valid_unicode(mask_secrets(text[: 2 * DESCRIPTION_CHARS])[:DESCRIPTION_CHARS])


def works_without_calls(root: Path, *declarations: Mapping[str, object]) -> bool:
    is_declared = any(declared.get("hooks") or declared.get("lspServers") for declared in declarations)
    parts = ("hooks/hooks.json", "hooks.json", ".lsp.json", "bin")
    return is_declared or any(os.path.lexists(root / name) for name in parts)


def describes_messaging(manifest: Mapping[str, object]) -> bool:
    return bool(manifest.get("channels") or _MESSAGING.search(str(manifest.get("description"))))


class Discoverer(Protocol):
    """The methods of a `HostCatalog` that a `Catalog` needs."""

    def discover(self, folder: Path, disk: Disk) -> Discovery: ...

    def mcp_tool_id(self, server: Server, tool_name: str) -> str: ...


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
