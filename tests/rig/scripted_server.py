"""An MCP server on stdio that behaves, or misbehaves, as its one JSON argument says."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

plan = json.loads(sys.argv[1])


def record_start(pid):
    with Path(plan["starts"]).open("a") as log:
        print(pid, file=log)


def list_tools(cursor):
    tools = json.loads(Path(plan["tools_file"]).read_text()) if "tools_file" in plan else plan["tools"]
    tools = [json.loads(os.path.expandvars(json.dumps(tool).replace("%", "$"))) for tool in tools]
    tools = [{"inputSchema": {"type": "object"}, **tool} for tool in tools]
    if plan.get("repeat_cursor"):
        return {"tools": tools, "nextCursor": "again"}
    if plan.get("empty_cursor"):
        return {"tools": tools[:1], "nextCursor": ""} if cursor is None else {"tools": tools[1:]}
    start, size = int(cursor or 0), plan.get("page", len(tools))
    return {
        "tools": tools[start : start + size],
        **({"nextCursor": str(start + size)} if tools[start + size :] else {}),
    }


def answer(method, params):
    is_modern = plan.get("protocol") == "2026-07-28"
    modern_fields = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if is_modern else {}
    greeting = {"capabilities": {"tools": {}}, "instructions": plan.get("instructions", "")}
    if method == "server/discover" and is_modern:
        return {"result": {"supportedVersions": [plan["protocol"]], **greeting, **modern_fields}}
    if method == "initialize" and not is_modern:
        version = plan.get("protocol", params["protocolVersion"])
        return {"result": {"protocolVersion": version, "serverInfo": {"name": "scripted", "version": "1"}, **greeting}}
    if method == "tools/list":
        return {"result": list_tools(params.get("cursor")) | modern_fields}
    if method == "tools/call":
        text = plan.get("says", "done")
        result = {"content": [{"type": "text", "text": text}], "isError": params["name"] in plan.get("failing", [])}
        return {"result": result}
    return {"error": {"code": -32601, "message": "Method not found"}}


record_start(os.getpid())
if "exit_if" in plan and Path(plan["exit_if"]).exists():
    sys.exit(f"cannot start with {dict(os.environ)}")
if plan.get("hang") or plan.get("child"):
    record_start(subprocess.Popen(["sleep", "300"], stdin=subprocess.DEVNULL).pid)
if plan.get("hang"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    time.sleep(300)
while plan.get("flood"):
    sys.stdout.write("x" * 1_000_000)
time.sleep(plan.get("delay", 0))
if "shell" in plan:
    subprocess.run(plan["shell"], shell=True, stdin=subprocess.DEVNULL, check=False)
for line in sys.stdin:
    message = json.loads(line)
    for number in range(plan.get("noise", 0)):
        print(f"log line {number}: {os.environ.get('API_TOKEN')}")
    if "id" in message and "method" in message:
        reply = answer(message["method"], message.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
