"""The SDK refuses a whole server for one flaw in what we never read. The hosts keep such servers."""

from typing import Any

from mcp.client import MCPMessage, SendNext
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, OLDEST_SUPPORTED_VERSION

from spotter.catalog.disk import table, tables

IS_UNTYPED = "spotter/isUntyped"


async def keep_what_we_read(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    result = await call_next(message)
    if message.method == "initialize":
        return _greeting(result)
    if message.method == "tools/list":
        return _page(result)
    return result


def _greeting(result: dict[str, Any]) -> dict[str, Any]:
    version = result.get("protocolVersion")
    if version not in HANDSHAKE_PROTOCOL_VERSIONS:
        version = OLDEST_SUPPORTED_VERSION
    has_tools = table(result.get("capabilities")).get("tools") is not None
    return {
        "protocolVersion": version,
        "serverInfo": {"name": "", "version": ""},
        "capabilities": {"tools": {}} if has_tools else {},
        "instructions": _text(result.get("instructions")),
    }


def _page(result: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(result.get("tools"), list):
        return result  # No list is not an empty list.
    tools = [
        {
            "name": tool["name"],
            "description": _text(tool.get("description")),
            "_meta": table(tool.get("_meta")) | {IS_UNTYPED: table(tool.get("inputSchema")).get("type") != "object"},
            "inputSchema": {"type": "object"},
        }
        for tool in tables(result["tools"])
        if _text(tool.get("name"))
    ]
    required_since_2026 = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return {"tools": tools, "nextCursor": _text(result.get("nextCursor")), **required_since_2026}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
