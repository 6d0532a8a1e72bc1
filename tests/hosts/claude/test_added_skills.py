"""Skills that only this run of the host has."""

import shutil

import pytest

from rig.chat import Chat
from rig.examples import MIGRATION, ORDINARY, RELEASE, WANTS_MIGRATION, WANTS_RELEASE
from rig.mock_anthropic import tool_use
from rig.sandbox import write, write_skill


@pytest.fixture(autouse=True)
def no_judge(box):
    box.configure(judge="none")


def catalog(chat, models):
    models.agent_says([tool_use("mcp__plugin_spotter_spotter__catalog_search")])
    chat.send(ORDINARY)
    return {tool["id"] for tool in models.last_tool_result()["tools"]}


def test_folders_on_the_command_line_count_from_the_first_prompt(box, claude, models):
    write_skill(box.root / "added" / ".claude" / "skills" / RELEASE[0], RELEASE[1])
    write_skill(box.root / "kit" / "skills" / MIGRATION[0], MIGRATION[1])
    for prompt, skill in ((WANTS_RELEASE, "release-notes"), (WANTS_MIGRATION, "kit:database-migration")):
        claude.prompt(prompt, "--add-dir", "../added", f"--plugin-dir={box.root / 'kit'}")
        assert f'skill "{skill}"' in models.hints()[0]


def test_what_only_the_transcript_tells_and_none_of_the_hosts_own(box, claude, models):
    nested = box.project / "web" / ".claude" / "skills"
    write_skill(nested / MIGRATION[0], MIGRATION[1])
    write_skill(nested / "deploy", "Deploys the site")
    root_skill = box.add_skill("deploy", "Deploys the service")
    write(box.root / "kit" / ".claude-plugin" / "plugin.json", {"name": "zipped"})
    write_skill(box.root / "kit" / "skills" / "one")
    archive = shutil.make_archive(box.root / "kit", "zip", box.root / "kit")
    models.agent_says([tool_use("Read", file_path=str(write(box.project / "web" / "page.txt", "x")))])
    with Chat(claude, "--plugin-dir", archive, "--allowedTools", "mcp__plugin_spotter_spotter") as chat:
        chat.send(ORDINARY)
        chat.send(WANTS_MIGRATION)
        assert 'skill "database-migration"' in models.hints()[0]
        assert catalog(chat, models) == {"deploy", "web:deploy", "database-migration", "zipped:one"}
        root_skill.unlink()
        assert "deploy" not in catalog(chat, models)
