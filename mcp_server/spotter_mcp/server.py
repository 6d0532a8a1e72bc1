"""The MCP server."""

from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server.mcpserver import MCPServer

from spotter.watcher import Watcher

HOOK_TOOL = "hook"


class SpotterServer(MCPServer):
    """The hook tool is callable but never listed, so the model cannot reach it."""

    def __init__(self, watcher: Watcher) -> None:
        super().__init__("spotter", log_level="WARNING")
        self._watcher = watcher

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Any = None
    ) -> types.CallToolResult | types.InputRequiredResult:
        if name != HOOK_TOOL:
            return await super().call_tool(name, arguments, context)
        output = await anyio.to_thread.run_sync(self._watcher.handle, arguments, abandon_on_cancel=True)
        return types.CallToolResult(content=[types.TextContent(type="text", text=output)] if output else [])
