"""Prints `tools.json`, from which the relay answers `tools/list`. `make generated` rewrites the file."""

import json
from pathlib import Path

import anyio

from spotter.hosts import HOSTS
from spotter.watcher import Watcher
from spotter_mcp.server import SpotterServer


def tool_listing() -> str:
    tools = anyio.run(SpotterServer(Watcher(HOSTS["claude"], Path())).list_tools)
    return json.dumps([tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools], indent=2)


if __name__ == "__main__":
    print(tool_listing())
