"""All that the core needs from a host."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from spotter.catalog.sources import Discoverer, Offered
from spotter.entries import Entry
from spotter.events import Call, Event, Outcome, Reply, ToolsCalled
from spotter.model import Exchange, Tool


class Sighting(NamedTuple):
    """When a conversation was last seen, and what `Host.window` last said of it."""

    at: float
    window: str


class Listing(Protocol):
    def read(self) -> Offered | None:
        """Read what is new in one transcript, and return what the model has been shown so far."""
        ...


class Host(Discoverer, Protocol):
    own_judge: str

    def startup_folder(self) -> Path | None:
        """The project, if it is known before the first hook."""
        ...

    def parse(self, payload: Mapping[str, object]) -> Event | None: ...

    def render(self, payload: Mapping[str, object], reply: Reply) -> str: ...

    def context_size(self, text: str) -> int:
        """In the units of the host's limit on a hook's context."""
        ...

    def outcomes(self, event: ToolsCalled) -> list[Outcome]:
        """How the latest calls ended. Some may have been given before."""
        ...

    def own_tool(self, name: str) -> str:
        """How to call one of Spotter's MCP tools."""
        ...

    def how_to_call(self, tool: Tool) -> str: ...

    def resolve(self, call: Call, tools: Sequence[Tool]) -> Tool | None: ...

    def callable_by(self, agent_type: str, tools: Sequence[Tool]) -> Callable[[Tool], bool]: ...

    def listing(self, transcript: Path) -> Listing | None: ...

    def exchanges(self, transcript: Path, end: int) -> list[Exchange]:
        """The last few turns within the first `end` bytes, oldest first."""
        ...

    def entries(self, line: bytes, transcript: Path) -> Iterable[Entry]: ...

    def window(self, conversation: str) -> str:
        """Where it is open, if `predecessor` needs that and the host can tell now."""
        ...

    def predecessor(self, conversation: str, nearby: Mapping[str, Sighting], ruled_out: Collection[str]) -> str | None:
        """Which of this project's conversations a cleared one replaced, if another relay served that.

        Empty if none of them, and None if that is not known yet.
        """
        ...

    def agent_task(self, event: Event) -> str:
        """What the sub-agent that sent `event` was asked, once its transcript exists."""
        ...
