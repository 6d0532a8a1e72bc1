"""Asks Codex which of Spotter's hooks it trusts. Spotter never grants that trust itself."""

import os
from contextlib import suppress
from pathlib import Path

import anyio

from spotter.hosts.installing import PLUGIN_ID
from spotter.support.errors import SpotterError
from spotter.support.processes import JsonProcess, Message, ProcessEndedError

SECONDS = 20


async def hook_trust(codex: str, folder: Path) -> dict[str, str]:
    """Each hook's event, and `trusted`, `untrusted`, `modified` or `disabled`."""
    answer: Message = {}
    server = await JsonProcess.start([codex, "app-server"], folder, os.environ)
    try:
        with anyio.move_on_after(SECONDS), suppress(ProcessEndedError):
            client = {"name": "spotter", "version": "0"}
            await server.send({"id": 1, "method": "initialize", "params": {"clientInfo": client}})
            await server.send({"method": "initialized"})
            await server.send({"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}})
            *_, answer = await server.read_until(lambda reply: reply.get("id") == 2)
    finally:
        await server.end()
    try:
        hooks = [hook for hook in answer["result"]["data"][0]["hooks"] if hook.get("pluginId") == PLUGIN_ID]
        return {hook["eventName"]: hook["trustStatus"] if hook["enabled"] else "disabled" for hook in hooks}
    except (LookupError, TypeError) as error:
        raise SpotterError("`codex app-server` did not list its hooks. Type /hooks in Codex to see them.") from error
