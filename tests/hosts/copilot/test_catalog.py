"""The catalog, checked against what the real Copilot offers its model."""

import json
import re

import pytest

from rig.examples import ORDINARY
from rig.sandbox import wait_until, write, write_agent, write_skill

SECRET = "s3cr3t-0f-the-tracker"
BUILT_IN_AGENTS = {"explore", "task", "general-purpose", "code-review", "research", "security-review", "rubber-duck"}


def catalog(box):
    box.cli("db", "refresh", "--host-agent", "copilot")
    return {(tool["kind"], tool["id"]) for tool in box.cli_json("db", "list", "--host-agent", "copilot")}


def offered(copilot):
    copilot.turn(ORDINARY)
    tools = copilot.model.tools()
    listing = copilot.model.texts("system")[0] + tools["skill"]["description"]
    skills = re.findall(r"<name>(.*?)</name>.*?<location>(.*?)</location>", listing, re.DOTALL)
    agents = set(tools["task"]["parameters"]["properties"]["agent_type"]["enum"]) - BUILT_IN_AGENTS
    return (
        {("skill", name) for name, location in skills if location != "builtin"}
        | {("agent", name) for name in agents}
        | {("mcp", name) for name in tools if "-" in name and not name.startswith("spotter-")}
    )


@pytest.mark.parametrize("is_trusted", [True, False])
def test_it_equals_what_the_model_is_offered(box, copilot, is_trusted):
    def skill(folder, name, extra=""):
        write_skill(folder / "skills" / name, extra=f"name: {name}\n{extra}")

    def server(*tools, shown=("*",)):
        return box.scripted_server(*tools) | {"tools": list(shown)}

    for folder, name in (
        (copilot.home, "mine"),
        (box.home / ".agents", "common"),
        (box.claude_dir, "claudes-only"),
        (box.project / ".github", "ours"),
        (box.project / ".claude", "borrowed"),
        (copilot.home, "turned-off"),
    ):
        skill(folder, name)
    skill(copilot.home, "typed-only", "disable-model-invocation: true\n")
    write_agent(box.project / ".github" / "agents" / "file.agent.md", "critic")
    write_agent(copilot.home / "agents" / "chosen.agent.md", "chosen", extra="disable-model-invocation: true\n")
    kit = copilot.add_plugin("kit")
    write(kit / ".mcp.json", {"mcpServers": {"drawer": server("open")}})
    skill(kit, "socks")
    write_agent(kit / "agents" / "tailor.md", "tailor")
    copilot.configure(disabledSkills=["turned-off"], disabledMcpServers=["off"])
    servers = {
        "a.b": server("get.it", "x" * 70),
        "some": server("shown", "hidden", shown=["shown"]),
        "off": server("z"),
    }
    copilot.set_servers(servers)
    write(box.project / ".mcp.json", {"mcpServers": {"team": server("deploy")}})
    copilot.trust(*[box.project] * is_trusted)

    found = catalog(box)
    assert found == offered(copilot)
    assert {("skill", "socks"), ("agent", "kit:tailor"), ("mcp", "drawer-open"), ("mcp", "a-b-get-it")} < found
    assert (("mcp", "team-deploy") in found) == is_trusted


def test_no_secret_of_a_server_is_stored_or_shown(box, copilot):
    local = box.scripted_server("search") | {"env": {"API_TOKEN": SECRET}, "tools": ["*"]}
    copilot.set_servers({"tracker": local, "broken": {"command": "absent", "env": {"KEY": SECRET}, "tools": ["*"]}})
    copilot.turn(ORDINARY)
    shown = box.cli("db", "refresh", "--host-agent", "copilot")
    assert "broken" in shown.stdout + shown.stderr
    assert SECRET not in shown.stdout + shown.stderr + copilot.turn("/spotter:status")
    assert SECRET.encode() not in box.stored_bytes()


def test_doctor_checks_it(box, copilot):
    def faults(status):
        return [check["name"] for check in box.cli_json("doctor", status=status) if check["state"] == "fault"]

    copilot.turn(ORDINARY)
    assert "Copilot" in box.cli("doctor").stdout
    assert faults(0) == []
    copilot.configure(disabledMcpServers=["spotter"])
    assert faults(1) == ["Server"]


def test_the_history_says_that_it_is_not_on_this_host(box, copilot):
    assert "Not on this host" in box.cli("history", "--host-agent", "copilot", status=1).stderr


@pytest.mark.parametrize("flag", ["--trust-folder", "--additional-mcp-config"])
def test_a_conversation_probes_the_server_that_its_flags_choose_and_no_namesake(box, copilot, flag):
    chosen = {"mcpServers": {"team": box.scripted_server({"name": "chosen", "description": "In %{PWD}"})}}
    copilot.trust()
    if flag == "--trust-folder":
        write(box.project / ".mcp.json", chosen)
        flags = [flag]
    else:
        copilot.set_servers({"team": box.scripted_server("replaced", starts=str(box.root / "wrong"))})
        flags = [flag, json.dumps(chosen)]

    def probed():
        copilot.turn(ORDINARY, flags=flags)
        return str(box.rows("SELECT * FROM probes"))

    wait_until(lambda: "chosen" in probed(), 60)
    assert "mcp_server" not in probed()
    assert not (box.root / "wrong").exists()
