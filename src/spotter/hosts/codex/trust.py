"""Asks Codex which of Spotter's hooks it trusts. Spotter never grants that trust itself."""

import json
import subprocess
import threading
from pathlib import Path

from spotter.hosts.installing import PLUGIN_ID
from spotter.hosts.jsonl import parse_object
from spotter.support.errors import SpotterError

SECONDS = 20


def hook_trust(codex: str, folder: Path) -> dict[str, str]:
    """Each hook's event, and `trusted`, `untrusted`, `modified` or `disabled`."""
    requests = (
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "spotter", "version": "0"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    )
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [codex, "app-server"], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=folder
    ) as server:
        assert server.stdin
        assert server.stdout
        (deadline := threading.Timer(SECONDS, server.kill)).start()
        try:
            server.stdin.write("".join(json.dumps(request) + "\n" for request in requests).encode())
            server.stdin.flush()
            answer = next((reply for reply in map(parse_object, server.stdout) if reply.get("id") == 2), {})
            server.stdin.close()
            server.wait()
        finally:
            deadline.cancel()
    try:
        hooks = [hook for hook in answer["result"]["data"][0]["hooks"] if hook.get("pluginId") == PLUGIN_ID]
        return {hook["eventName"]: hook["trustStatus"] if hook["enabled"] else "disabled" for hook in hooks}
    except (LookupError, TypeError) as error:
        raise SpotterError("`codex app-server` did not list its hooks. Type /hooks in Codex to see them.") from error
