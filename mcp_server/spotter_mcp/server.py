"""The user's tools, on the SDK's server."""

import logging
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from spotter.app import App
from spotter.support.errors import SpotterError
from spotter.support.failures import explain
from spotter_mcp.tools import TOOL_SETS
from spotter_relay.wire import Message, text_result


class SpotterServer(MCPServer):
    def __init__(self, app: App) -> None:
        super().__init__("spotter", log_level="WARNING")
        for tool_set, annotations in TOOL_SETS:
            for name, hints in annotations.items():
                self.add_tool(_explaining(getattr(tool_set(app), name), app.home), annotations=hints)

    def answer(self, name: str, arguments: Message) -> Message:
        try:
            result = anyio.run(self.call_tool, name, arguments)
        except ToolError as error:
            return text_result(str(error), is_error=True)
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)


def _explaining(tool: Callable[..., object], home: Path) -> Callable[..., object]:
    """The SDK passes on the message of its own error class only."""

    @wraps(tool)
    def call(**arguments: object) -> object:
        try:
            return tool(**arguments)
        except Exception as error:
            if not isinstance(error, SpotterError):
                logging.exception("%s failed", tool.__name__)
            raise ToolError(explain(error, home)) from error

    return call
