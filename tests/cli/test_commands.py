import json
import re
import subprocess
import sys

import pytest
import typer

from rig.examples import RELEASE
from rig.history import invent_history
from rig.sandbox import write
from spotter.cli.main import build_app


def flaws(box):
    return {(flaw["rule"], flaw["tool"]) for flaw in box.cli_json("lint")}


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "spotter", "--help"], capture_output=True, check=True
    )
    loaded = {line.rpartition(b"|")[2].strip().decode() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "mcp", "pydantic", "yaml", "jinja2"}


def every_command(command, words=()):
    yield words, command
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from every_command(subcommand, (*words, name))


def test_every_commands_help_reads_plainly(box):
    for words, command in every_command(typer.main.get_command(build_app())):
        text = box.cli(*words, "--help").stdout
        assert not re.search(r"<[\w\[\]]+>|[{}]", text), f"A Python type or a placeholder shows:\n{text}"
        assert not re.search(r"[a-z']\.\.\.$", text, re.MULTILINE), f"A summary is cut short:\n{text}"
        assert all(parameter.help for parameter in command.params), f"A parameter is not explained:\n{text}"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("findings", "show", "7"), 1, "no finding 7"),
        (("findings", "show", "9" * 30), 1, "no finding"),
        (("findings", "export", "--out", "/no/such/dir/f.json"), 1, "cannot be written"),
        (("audit",), 2, "PROMPT"),
        (("db", "list", "--project", "/no/such"), 2, "does not exist"),
        (("eval", "/no/such"), 1, "No such file"),
    ],
)
def test_a_users_mistake_gets_a_message(box, arguments, status, message):
    assert message in box.cli(*arguments, status=status).stderr


def test_text_from_tools_reaches_the_terminal_as_plain_text(box):
    box.add_skill("loud", '"\\e[31m[bold]red\\nline"')
    assert "[31m[bold]red line" in (output := box.cli("db", "list").stdout)
    assert "\x1b" not in output


def test_a_user_of_the_node_spotter_is_told_that_there_is_no_daemon(box):
    assert "needs no daemon" in box.cli("daemon", "start", "--session-id", "s", "--project-root", ".").stdout


def test_findings_show_and_export(box, db):
    invent_history(db, str(box.project), {"release-notes": "Write them"}, count=30)
    assert "Write them" in box.cli("findings", "show", 1).stdout
    box.cli("findings", "export", "--out", out := box.root / "findings.json")
    exported = json.loads(out.read_bytes())["findings"]
    assert len(exported) == len(box.cli_json("findings", "list"))
    assert exported[-1].items() >= {"id": "1", "toolName": "release-notes", "reason": "It fits."}.items()


def test_diagnostics(box, db):
    invent_history(db, str(box.project), {"release-notes": "Write them"}, count=200)
    db.query(
        "UPDATE audits SET outcome = 'failed', detail = 'timed_out', route = 'wait', judge_ms = 15000 WHERE id > 198"
    )
    db.query("UPDATE audits SET waited_ms = 3000 WHERE id > 198")
    found = box.cli_json("diagnostics", "logs", "--days", 30)
    assert [(failure["cause"], failure["count"]) for failure in found["failures"]] == [("timed_out", 2)]
    assert 900 < found["latency_ms"]["judge"]["median"] < found["latency_ms"]["judge"]["p95"] <= 2400
    assert [anomaly.split()[0] for anomaly in found["anomalies"]] == ["2", "release-notes"]
    assert "Check the network" in box.cli("diagnostics", "logs").stdout


def test_lint_is_quiet_on_a_good_catalog(box, stocked):
    assert box.cli("lint").stdout == "No flaws in 4 tools.\n"


def test_lint_names_each_kind_of_flaw(box, db):
    box.add_skill(*RELEASE)
    box.add_skill("write-release-notes", "Writes the release notes and changelog for a new version.")
    write(box.add_skill("bare", "d"), "Just a body")
    broken = write(box.add_skill("broken", "d"), '---\ndescription: "open\n---\nOther words')
    box.add_skill("long", "Sorts socks. " * 200)
    invent_history(db, str(box.project), {"long": "Sort them"}, count=100)
    db.query("UPDATE findings SET outcome = 'ignored'")
    assert flaws(box) == {
        ("indistinct", "release-notes"),
        ("no-description", "bare"),
        ("no-description", "broken"),
        ("broken", None),
        ("cut", "long"),
        ("never-used", "long"),
    }
    assert f"{broken.relative_to(box.project)}: broken" in box.cli("lint").stdout
    box.add_skill("longer", "Folds shirts. " * 100)
    assert ("dropped", None) in flaws(box)
