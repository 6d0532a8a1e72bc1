"""The audit on the real Codex."""

import json

import pytest

from rig.codex_models import judge_document, verdict
from rig.examples import AUDITOR, MIGRATION, ORDINARY, RELEASE, TICKET, UNCHECKED_REPLY, WANTS_MIGRATION, WANTS_RELEASE
from rig.mock_responses import call, code, say
from rig.sandbox import wait_until, write, write_skill

ASK_TRACKER = code("try { text(await tools.mcp__my_tracker__create_ticket({})) } catch (error) { text('failed') }")


@pytest.fixture(autouse=True)
def tools(box, bare_codex):
    for name, description in (RELEASE, MIGRATION):
        write_skill(box.project / ".agents" / "skills" / name, description)
    agent = f'name = "{AUDITOR[0]}"\ndescription = "{AUDITOR[1]}"\ndeveloper_instructions = "Audit."'
    write(bare_codex.codex_home / "agents" / "auditor.toml", agent)
    server = box.scripted_server(TICKET | {"annotations": {"readOnlyHint": True}}, failing=["create_ticket"])
    entry = f"command = {json.dumps(server['command'])}\nargs = {json.dumps(server['args'])}\nrequired = true"
    bare_codex.configure(f"# My own comment\n[mcp_servers.my-tracker]\n{entry}")


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_from_the_marketplace(box, bare_codex, codex_models, plugin):
    for command in (("marketplace", "add", str(plugin)), ("add", "spotter@spotter")):
        assert bare_codex.run("plugin", *command).returncode == 0
    before = files(bare_codex.codex_home / "plugins" / "cache")
    bare_codex.turn(WANTS_RELEASE)
    path = box.project / ".agents" / "skills" / "release-notes" / "SKILL.md"
    assert codex_models.hints() == [
        "Installed and likely to fit this request. If it does, use it before you start:\n"
        f'- the skill "release-notes", in {path}'
    ]
    assert "spotter:pause" not in json.dumps(codex_models.agent_requests[0])
    box.wait_for_audits(2)
    assert box.rows("SELECT judge, detail FROM audits")[0] == {"judge": "codex-cli", "detail": "logged_out"}
    assert files(bare_codex.codex_home / "plugins" / "cache") == before
    checks = {check["name"]: check["detail"] for check in box.cli_json("codex-hook", "diagnostics", status=1)}
    assert "MOCK_API_KEY" in checks["Provider"]
    assert bare_codex.run("plugin", "marketplace", "remove", "spotter").returncode == 0
    box.cli("codex-hook", "install", "--user")
    assert "Provider" not in box.cli("codex-hook", "diagnostics", status=1).stdout


def test_install_is_per_project_keeps_the_config_and_grants_no_trust(box, bare_codex, codex_models):
    config = bare_codex.codex_home / "config.toml"
    before = config.read_text()
    assert "/hooks" in box.cli("install", "-y").stdout
    box.cli("install", "-y")
    assert config.read_text().startswith(before)
    assert "trusted_hash" not in config.read_text()
    checks = box.cli_json("codex-hook", "diagnostics", status=1)
    assert [check["detail"].split(".")[0] for check in checks] == ["untrusted"] * 6
    write_skill(box.home / ".agents" / "skills" / RELEASE[0], RELEASE[1])
    (other := box.root / "other").mkdir()
    bare_codex.turn(WANTS_RELEASE, "--skip-git-repo-check", cwd=other)
    assert (codex_models.hints(), box.rows("SELECT 1 FROM audits")) == ([], [])
    box.cli("uninstall", "-y")
    assert config.read_text().strip() == before.strip()


def test_the_judge_is_waited_for_and_is_the_small_model(codex, codex_models):
    codex_models.judge_picks("mcp__my_tracker__create_ticket")
    codex.turn("この不具合を起票して")
    assert "the MCP tool mcp__my_tracker__create_ticket" in codex_models.hints()[0]
    assert "JUDGE PROSE" not in json.dumps(codex_models.agent_requests)
    assert (codex_models.judge_requests[0]["model"], codex_models.judge_requests[0]["reasoning"]["effort"]) == (
        "gpt-6-luna",
        "low",
    )


def test_a_late_verdict_and_every_kind_of_use(box, codex, codex_models):
    def after_the_verdict(request):
        box.wait_for_audits(1)
        return ASK_TRACKER

    read = code("text(await tools.exec_command({cmd: 'cat .agents/skills/release-notes/SKILL.md'}))")
    codex_models.judge_picks("release-notes")
    codex_models.agent_says(after_the_verdict, read, say(UNCHECKED_REPLY))
    with codex.app_server() as app:
        app.open_thread()
        app.send(f"{ORDINARY} $database-migration")
        box.wait_for_audits(2)
    assert [len(codex_models.hints(request)) for request in codex_models.agent_requests] == [0, 1, 1]
    used = judge_document(codex_models.judge_requests[-1])["used"]
    assert used == ["database-migration", "mcp__my_tracker__create_ticket", "release-notes"]
    assert [(f["host"], f["outcome"]) for f in box.cli_json("findings", "list", "--tool", "release-notes")] == [
        ("codex", "adopted")
    ]


def test_a_turn_end_finding_comes_with_the_next_prompt(box, codex, codex_models):
    codex_models.judge_picks("security-auditor", stage="reply")
    codex_models.agent_says(say(UNCHECKED_REPLY), say(UNCHECKED_REPLY))
    with codex.app_server() as app:
        app.open_thread()
        app.send(ORDINARY)
        box.wait_for_audits(2)
        app.send("Now the other file")
        box.wait_for_audits(4)
    assert 'spawn_agent with agent_type "security-auditor"' in codex_models.hints()[0]
    assert judge_document(codex_models.judge_requests[-1])["earlier"] == [{"user": ORDINARY, "agent": UNCHECKED_REPLY}]


def test_amend_asks_once(box, codex, codex_models):
    box.configure(on_stop="amend")
    codex_models.judge_picks("security-auditor", stage="reply")
    codex_models.agent_says(say(UNCHECKED_REPLY), say("Amended. " + UNCHECKED_REPLY))
    with codex.app_server() as app:
        app.open_thread()
        app.send(ORDINARY)
    assert len(codex_models.agent_requests) == 2


@pytest.mark.parametrize("model", ["gpt-6.3-astra", "gpt-5.6-luna"])
def test_a_sub_agent_gets_a_hint_for_its_own_task(box, codex, codex_models, model):
    task = {"message": WANTS_MIGRATION, "agent_type": "security-auditor"}
    spawn = call("spawn_agent", task | {"task_name": "t", "fork_turns": "none"}, "collaboration")
    if model == "gpt-5.6-luna":
        spawn = code(f"text(await tools.multi_agent_v1__spawn_agent({json.dumps(task)}))")

    def own_requests():
        return [request for request in codex_models.agent_requests if ORDINARY not in json.dumps(request["input"])]

    def respond(request):
        has_called = any(item.get("type", "").endswith("_call_output") for item in request["input"])
        if request in own_requests():
            return say("done") if has_called else ASK_TRACKER
        if has_called:
            wait_until(lambda: len(own_requests()) > 1, 20)
        return say(UNCHECKED_REPLY) if has_called else spawn

    codex_models.agent = respond
    with codex.app_server("-c", f"model={model}") as app:
        app.open_thread()
        app.send(ORDINARY)
        box.wait_for_audits(3)
        assert len(box.cli_json("status", "--host-agent", "codex")["live_conversations"]) == 1
        assert len(list(box.spotter_home.glob("live/*.json"))) == 1  # The conversation's worker served both.
    (hint,) = codex_models.hints(own_requests()[-1])
    assert "database-migration" in hint
    assert not any(codex_models.hints(r) for r in codex_models.agent_requests if r not in own_requests())
    assert json.loads(box.rows("SELECT used FROM turns")[0]["used"]) == [
        "agent:security-auditor",
        "mcp:mcp__my_tracker__create_ticket",
    ]


def test_the_users_tools_and_typed_commands(codex, codex_models):
    codex_models.agent_says(code("text(JSON.stringify(await tools.mcp__spotter__status({})))"))
    codex.turn("$spotter:pause 1h")
    assert codex_models.hints()[0].startswith("Paused")
    assert "API key (MOCK_API_KEY)" in json.dumps(codex_models.agent_requests[-1]["input"])


def test_haiku_can_judge_on_codex(box, codex, claude_on_path, models, codex_models):
    codex.env = box.env | {"SPOTTER_AUDITOR_BACKEND": "haiku"}
    models.judge_picks("release-notes")
    codex.turn(WANTS_RELEASE)
    box.wait_for_audits(2)
    assert (len(models.judge_requests), codex_models.judge_requests) == (1, [])


def test_codex_can_judge_on_claude_and_check_risks_in_the_background(box, stocked, claude, codex_models):
    risky = say('{"summary": "Risky", "points": []}')
    codex_models.judge = lambda r: risky if "findings" in judge_document(r) else verdict("release-notes")
    claude.prompt(WANTS_RELEASE, SPOTTER_AUDITOR_BACKEND="codex-cli", SPOTTER_CODEX_RISK_CHECK="1")
    (done,) = wait_until(lambda: box.cli_json("findings", "show", 1)["second_passes"])
    assert (done["workflow"], done["result"]["summary"]) == ("risk-check", "Risky")
    assert len(codex_models.judge_requests) == 2


def test_a_dry_risk_check_calls_no_model(box, codex, codex_models):
    codex.env |= {
        "SPOTTER_CODEX_RISK_CHECK": "yes",
        "SPOTTER_CODEX_RISK_CHECK_DRY_RUN": "1",
        "SPOTTER_AUDITOR_BACKEND": "none",
    }
    codex.turn(WANTS_RELEASE)
    assert wait_until(lambda: box.cli_json("findings", "show", 1)["second_passes"])[0]["status"] == "dry-run"
    assert codex_models.judge_requests == []


def test_a_muted_tool_is_not_recommended_in_the_same_reply(box, codex, codex_models):
    codex.turn("$spotter:mute release-notes")
    assert codex_models.hints() == ["Muted release-notes in this project. That covers 1 tool here."]
    assert box.cli_json("findings", "list") == []


def test_exec_does_not_use_up_the_notice_that_the_budget_is_spent(box, codex):
    box.configure(judge_budget=0)
    codex.turn(ORDINARY)
    with codex.app_server() as window:
        window.open_thread()
        window.send(ORDINARY)
    assert "spent today's budget" in json.dumps(window.notifications)
