"""The MCP server."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from spotter.audit.pacing import Patience
from spotter.errors import SpotterError
from spotter.watcher import Watcher
from spotter_mcp.tools import ANNOTATIONS, Tools

HOOK_TOOL = "hook"


class SpotterServer(MCPServer):
    """The hook tool is callable but never listed, so the model cannot reach it."""

    def __init__(self, watcher: Watcher) -> None:
        super().__init__("spotter", log_level="WARNING")
        self._watcher = watcher
        tools = Tools(watcher)
        for name, annotations in ANNOTATIONS.items():
            self.add_tool(_explaining(getattr(tools, name)), annotations=annotations)

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Any = None
    ) -> types.CallToolResult | types.InputRequiredResult:
        if name != HOOK_TOOL:
            return await super().call_tool(name, arguments, context)
        patience = Patience(float(arguments.get("patience", 10)))
        try:
            output = await anyio.to_thread.run_sync(self._watcher.handle, arguments, patience, abandon_on_cancel=True)
        finally:
            patience.give_up()  # Matters when the host cancelled the call.
        return types.CallToolResult(content=[types.TextContent(type="text", text=output)] if output else [])


def _explaining(tool: Callable[..., object]) -> Callable[..., object]:
    """The SDK passes on the message of its own error class only."""

    @wraps(tool)
    def call(**arguments: object) -> object:
        try:
            return tool(**arguments)
        except SpotterError as error:
            raise ToolError(str(error)) from error

    return call
