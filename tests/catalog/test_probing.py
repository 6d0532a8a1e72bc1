"""Real servers, probed through the CLI."""

import json
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from rig.relay_client import RelayClient
from rig.sandbox import FAKE_SERVER, has_ended, wait_until, write

pytestmark = pytest.mark.slow

SECRET = "hunter2-secret-value"


def ids(box, **options):
    return [tool["id"] for tool in box.cli_json("db", "list", **options)]


def refresh(box, *args, **options):
    return {row["name"]: row for row in box.cli_json("db", "refresh", *args, **options)}


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def guarded_server():
    """Streamable HTTP that wants a token."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            info = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "s", "version": "1"}}
            results = {
                "initialize": {**info, "capabilities": {"tools": {}}},
                "tools/list": {"tools": [{"name": "search", "inputSchema": {"type": "object"}}]},
            }
            body = json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "result": results.get(message["method"])})
            self.answer(200 if "id" in message else 202, body.encode())

        def do_GET(self):
            self.answer(405, b"")

        def answer(self, status, body):
            server.paths.add(self.path)
            self.send_response(status if self.headers["Authorization"] == f"Bearer {server.token}" else 401)
            self.send_header("WWW-Authenticate", f'Bearer resource_metadata="{server.url}/oauth"')
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.token, server.paths, server.url = SECRET, set(), f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("mode", "transport", "path"), [("streamableHttp", "http", "mcp"), ("sse", "sse", "sse")])
def test_server_everything_over_the_network(box, node_modules, mode, transport, path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["node", node_modules / ".bin" / "mcp-server-everything", mode]
    with subprocess.Popen(command, env=box.env | {"PORT": str(port)}, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: accepts(port))
            box.add_server("all", {"type": transport, "url": f"http://127.0.0.1:{port}/{path}"})
            assert refresh(box)["all"]["state"] == "ok"
        finally:
            server.kill()
    assert "mcp__all__echo" in ids(box)
    assert box.rows("SELECT instructions FROM probes")[0]["instructions"]


def test_pages_a_repeating_cursor_and_log_lines(box):
    box.add_server("paged", box.scripted_server(*map(str, range(35)), page=30))
    box.add_server("looping", box.scripted_server(*map(str, range(8)), repeat_cursor=True))
    box.add_server("noisy", box.scripted_server("t", noise=40))
    done = box.cli("db", "refresh", "--json")
    assert {row["name"]: row["tools"] for row in json.loads(done.stdout)} == {"paged": 35, "looping": 8, "noisy": 1}
    assert "[3/3]" in done.stderr
    assert len(done.stderr.splitlines()) == 4


def test_hung_servers_are_probed_together_and_their_trees_ended(box):
    for name in "abc":
        box.add_server(name, box.scripted_server(name, hang=True))
    box.add_server("well", box.scripted_server("t"))
    box.set_claude_settings(env={"MCP_TIMEOUT": "4000"})
    with subprocess.Popen([sys.executable, "-m", "spotter", "db", "refresh"], cwd=box.project):
        wait_until(lambda: sum(not has_ended(pid) for pid in box.server_starts()) >= 6)
    assert all(map(has_ended, box.server_starts()))
    assert ids(box) == ["mcp__well__t"]
    assert box.cli("db", "list").stdout.count("no answer in 4 s") == 3


def test_a_child_left_by_a_well_behaved_server_is_ended(box):
    box.add_server("parent", box.scripted_server("t", child=True))
    refresh(box)
    wait_until(lambda: all(map(has_ended, box.server_starts())), 5)


def test_a_401_keeps_the_last_list_and_starts_no_login(box, guarded_server):
    box.add_server("api", {"type": "http", "url": guarded_server.url, "headers": {"Authorization": "Bearer ${TOKEN}"}})
    box.env["TOKEN"] = SECRET
    assert refresh(box)["api"]["state"] == "ok"
    guarded_server.token = "rotated"
    health = refresh(box, "--force")["api"]
    assert (health["state"], health["tools"]) == ("stale", 1)
    assert "login needed" in health["detail"]
    assert guarded_server.paths == {"/mcp"}
    assert SECRET.encode() not in box.stored_bytes()


def test_codex_lists_the_tools_of_a_server_that_it_is_logged_in_to(box, guarded_server, bare_codex):
    store = 'mcp_oauth_credentials_store = "file"\n'
    bare_codex.configure(f'{store}[mcp_servers.api]\nurl = "{guarded_server.url}"\n' + box.server_table("other", "t"))
    login = {"server_name": "api", "server_url": guarded_server.url, "client_id": "c", "access_token": SECRET}
    write(bare_codex.codex_home / ".credentials.json", {"api|0": login})
    assert refresh(box, "--host-agent", "codex")["api"]["state"] == "ok"
    listed = [tool["id"] for tool in box.cli_json("db", "list", "--host-agent", "codex")]
    assert sorted(listed) == ["mcp__api__search", "mcp__other__t"]
    assert len(box.server_starts()) == 1
    assert SECRET.encode() not in box.stored_bytes()

    guarded_server.token = "rotated"
    health = refresh(box, "--force", "--host-agent", "codex")["api"]
    assert (health["state"], health["tools"]) == ("stale", 1)


def test_an_empty_cursor_is_followed_only_where_the_host_follows_it(box, bare_codex):
    bare_codex.configure(box.server_table("paged", "one", "two", empty_cursor=True))
    box.add_server("paged", box.scripted_server("one", "two", empty_cursor=True))
    assert refresh(box, "--host-agent", "claude")["paged"]["tools"] == 1
    assert refresh(box, "--host-agent", "codex")["paged"]["tools"] == 2


def test_a_401_over_sse_is_also_a_login(box, guarded_server):
    box.add_server("api", {"type": "sse", "url": guarded_server.url})
    assert "login needed" in refresh(box)["api"]["detail"]


def test_env_values_are_neither_stored_nor_logged(box):
    env = {"env": {"API_TOKEN": SECRET}}
    box.add_server("chatty", box.scripted_server({"name": "t", "description": "Uses %API_TOKEN"}, noise=3) | env)
    box.add_server("dying", box.scripted_server(exit_if=str(box.root)) | env)
    box.add_server("invalid", {"command": ["x"], **env})
    with RelayClient(box) as relay:
        relay.prompt("ok")
        wait_until(lambda: len(box.rows("SELECT 1 FROM probes")) == 2)
    done = box.cli("db", "refresh", "--force")
    assert SECRET not in done.stdout + done.stderr
    assert SECRET.encode() not in box.stored_bytes()


def test_ten_conversations_probe_once_and_then_never(box):
    box.add_server("a", box.scripted_server("t"))
    box.add_server("b", box.scripted_server(exit_if=str(box.root)))
    for conversations in (10, 1):
        with ExitStack() as stack:
            relays = [stack.enter_context(RelayClient(box)) for _ in range(conversations)]
            for relay in relays:
                relay.prompt("ok", timeout_seconds=60)
            workers = [relay.children()[0].pid for relay in relays]
        wait_until(lambda workers=workers: all(map(has_ended, workers)))
        assert len(box.server_starts()) == 2


def test_a_change_or_a_week_brings_a_new_probe_and_prunes(box):
    tools = write(box.root / "tools.json", [{"name": "old"}])
    box.add_server("s", box.scripted_server(tools_file=str(tools)))
    refresh(box)
    write(tools, [{"name": "new"}])
    refresh(box)
    assert (ids(box), len(box.server_starts())) == (["mcp__s__old"], 1)
    box.rows("UPDATE probes SET attempted_at = attempted_at - 8 * 86400")
    refresh(box)
    assert ids(box) == ["mcp__s__new"]
    box.add_server("s", box.scripted_server("changed"))
    assert ids(box) == []
    refresh(box)
    assert ids(box) == ["mcp__s__changed"]
    box.set_state(mcpServers={})
    assert ids(box) == []


def test_lists_cross_projects_only_for_the_same_server(box):
    projects = [box.project, box.root / "second"]
    box.add_server("shared", box.scripted_server("t"))
    local = box.scripted_server(tools_file="tools.json")
    box.add_server("relative", local | {"args": ["server.py", local["args"][1]]})
    box.trust(*projects)
    for project in projects:
        write(project / "server.py", FAKE_SERVER.read_bytes())
        write(project / "tools.json", [{"name": project.name}])
        write(project / ".claude" / "skills" / "same" / "SKILL.md", f"Of {project.name}")
        refresh(box, cwd=project)
    for project in projects:
        listed = {tool["id"]: tool["description"] for tool in box.cli_json("db", "list", cwd=project)}
        assert listed == {
            "same": f"Of {project.name}",
            "mcp__shared__t": "About t",
            f"mcp__relative__{project.name}": "",
        }
    assert len(box.server_starts()) == 3


@pytest.mark.parametrize("manifest", [{"channels": [{"server": "bot"}]}, {"description": "A messaging bridge"}])
def test_servers_that_a_copy_could_harm_are_probed_only_by_name(box, manifest):
    plugin = box.claude_dir / "skills" / "chat"
    write(plugin / ".claude-plugin" / "plugin.json", {"name": "chat", **manifest})
    write(plugin / ".mcp.json", {"bot": box.scripted_server("reply")})
    box.add_server("single-user", box.scripted_server("t"))
    box.configure(no_probe=["single-*"])
    assert {row["state"] for row in refresh(box, "--force").values()} == {"by-name"}
    box.cli("db", "rebuild")
    assert box.server_starts() == []
    refresh(box, "plugin:chat:bot")
    assert ids(box) == ["mcp__plugin_chat_bot__reply"]


def test_naming_an_unapproved_server_does_not_start_it(box):
    write(box.project / ".mcp.json", {"mcpServers": {"stranger": box.scripted_server("t")}})
    assert "cannot be probed" in box.cli("db", "refresh", "stranger", status=1).stderr
    assert box.server_starts() == []


def test_rebuild_starts_afresh_and_keeps_findings(box):
    box.configure(judge="none")
    box.add_skill("release-notes", "Writes release notes")
    box.add_server("s", box.scripted_server("t"))
    refresh(box)
    with RelayClient(box) as relay:
        relay.prompt("Write the release notes")
    box.cli("db", "rebuild")
    assert len(box.server_starts()) == 2
    assert [finding["tool"] for finding in box.cli_json("findings", "list")] == ["release-notes"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL])
def test_a_hung_server_does_not_outlive_the_command(box, ending):
    box.add_server("hung", box.scripted_server(hang=True))
    box.set_claude_settings(env={"MCP_TIMEOUT": "300000"})
    # A shell's background job inherits an ignored SIGINT.
    script = "import signal; signal.signal(2, signal.default_int_handler); from spotter.cli.main import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, "db", "refresh"], cwd=box.project) as command:
        wait_until(lambda: len(box.server_starts()) == 2)
        family = [child.pid for child in psutil.Process(command.pid).children(recursive=True)]
        command.send_signal(ending)
    wait_until(lambda: all(map(has_ended, family)))


@pytest.mark.parametrize("victim", ["spotter_mcp", "spotter.catalog.probe_client"])
def test_a_hung_server_does_not_outlive_a_killed_worker_or_probe(box, victim):
    box.add_server("hung", box.scripted_server(hang=True))
    box.set_claude_settings(env={"MCP_TIMEOUT": "300000"})
    with RelayClient(box) as relay:
        started = wait_until(lambda: len(box.server_starts()) == 2 and box.server_starts())
        box.configure(no_probe=["*"])
        family = psutil.Process(relay.process.pid).children(recursive=True)
        next(process for process in family if victim in process.cmdline()).kill()
        wait_until(lambda: all(map(has_ended, started)))


def test_endless_output_is_cut_off(box):
    class Flood(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            with suppress(OSError):
                while True:
                    self.wfile.write(b" " * 1_000_000)

    with ThreadingHTTPServer(("127.0.0.1", 0), Flood) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        box.add_server("remote", {"type": "http", "url": f"http://127.0.0.1:{server.server_port}"})
        box.add_server("local", box.scripted_server(flood=True))
        box.add_server("well", box.scripted_server("t"))
        health = refresh(box)
        server.shutdown()
    assert "more than 32 MB" in health["local"]["detail"]
    assert "more than 32 MB" in health["remote"]["detail"]
    assert ids(box) == ["mcp__well__t"]


def test_a_server_gets_the_hosts_time_to_start(box):
    box.add_server("slow", box.scripted_server("t", delay=11))
    assert refresh(box)["slow"]["state"] == "ok"


def test_a_server_opens_no_browser(box):
    opened = box.root / "opened"
    for name in ("xdg-open", "open", "my-browser"):
        write(box.bin / name, f"#!/bin/sh\necho {name} >> {opened}\n").chmod(0o755)
    python = f"{sys.executable} -m webbrowser about:blank > /dev/null"
    box.add_server("eager", box.scripted_server("t", shell=f"xdg-open x; open x; $BROWSER x; {python}"))
    assert refresh(box, BROWSER="my-browser", DISPLAY=":99")["eager"]["state"] == "ok"
    assert not opened.exists()


def test_a_secret_in_a_description_is_not_stored(box):
    tool = {"name": "query", "description": f"Queries postgres://app:{SECRET}@db/prod"}
    box.add_server("db", box.scripted_server(tool, instructions=tool["description"]))
    refresh(box)
    assert box.cli_json("db", "list")[0]["description"] == "Queries postgres://app:[masked]@db/prod"
    assert SECRET.encode() not in box.stored_bytes()
