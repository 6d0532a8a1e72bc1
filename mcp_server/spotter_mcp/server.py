"""The user's tools, served by the `mcp` SDK. That takes 34 MB, so a worker imports this only at the first call."""

import logging
from functools import cache

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import ToolAnnotations

from spotter.app import App
from spotter.support.errors import SpotterError
from spotter.support.failures import explain
from spotter_mcp.tools import TOOL_SETS
from spotter_relay.wire import Message, text_result


@cache
def sdk_server(app: App) -> MCPServer:
    server = MCPServer("spotter", log_level="WARNING")
    for tool_set, listed in TOOL_SETS:
        for name, (title, hints) in listed.items():
            server.add_tool(
                getattr(tool_set(app), name), title=title, annotations=ToolAnnotations.model_validate(hints)
            )
    return server


async def answer(app: App, name: str, arguments: Message) -> Message:
    try:
        result = await sdk_server(app).call_tool(name, arguments)
    except UnexpectedToolError as wrapper:  # The SDK withholds the cause, which holds the remedy.
        cause = wrapper.__cause__
        assert isinstance(cause, Exception)
        if not isinstance(cause, SpotterError):
            logging.exception("%s failed", name)
        return text_result(f"{wrapper}: {explain(cause, app.home)}", is_error=True)
    except ToolError as refusal:
        return text_result(str(refusal), is_error=True)
    return result.model_dump(mode="json", by_alias=True, exclude_unset=True)
