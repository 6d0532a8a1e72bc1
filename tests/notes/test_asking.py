"""A request for a note draws Spotter's own tool."""

import pytest

from rig.examples import FACT

OWN = "mcp__plugin_spotter_spotter__notes_record"
MEMORY = "mcp__memory__store_fact"


@pytest.fixture
def with_memory(box):
    box.add_server("memory", box.scripted_server(FACT))


@pytest.mark.parametrize(
    "prompt",
    [
        "Save that as a note",
        "That worked! Please write this up as a note so we never hit it again.",
        "Fix the import, then add a note about the fix",
        "can you record that gotcha in a note for next time?",
        "ok save that as a note",
        "great thanks just save the fix as a note",
        "save as a note",
        "save the above as a note",
        "Save a note about the vite watcher error",
        "Write a note: vite needs more watchers",
        "note that down",
        "save this as a note in Spotter",
        "Save that as a note in this project",
        "Save that as a quick note to avoid it next time",
    ],
)
def test_a_note_is_spotters_even_beside_a_memory_tool(box, with_memory, talk, judge, prompt):
    judge.for_prompt = [MEMORY]
    hint = talk.prompt(prompt)
    assert (OWN in hint, MEMORY in hint) == (True, False)
    talk.call(OWN)
    talk.stop()
    assert box.rows("SELECT tool, outcome FROM findings") == [{"tool": OWN, "outcome": "adopted"}]


def test_a_trap_goes_to_the_users_own_tool_if_they_have_one(box, new_talk):
    box.configure(judge="none")
    prompt = "Record this gotcha so that later sessions remember it"
    assert OWN in new_talk().prompt(prompt)
    box.add_server("memory", box.scripted_server(FACT))
    hint = new_talk().prompt(prompt)
    assert (OWN in hint, MEMORY in hint) == (False, True)


@pytest.mark.parametrize(
    "prompt",
    [
        "Add a note about this to the README",
        "Save that as a note in Obsidian",
        "Users should be able to save it as a note",
        "Don't save that as a note",
        "Add a note field to the order form",
        "Add a workaround in the parser for the old dates",
        "Add a workaround for the old dates",
        "Put that in a release note",
        "Write this as a release note",
        "Store it in a note field",
        "Write a note on the PR",
        "Add a note about this to README.md",
        "Add a note about this to docs/setup.md",
        "Save that as a note to Notion",
        "Save that as a note in the project's wiki",
        "Add a note about the retry limit",
        "Note the workaround is temporary, so remove it",
        "Remember that the workaround is temporary",
        "Why did you save that as a note?",
        "Don't just save that as a note",
    ],
)
def test_other_notes_are_not(talk, prompt):
    assert OWN not in talk.prompt(prompt)


def test_it_needs_no_catalog_and_obeys_the_setting(box):
    def advice():
        return box.cli_json("audit", "--judge", "none", "Save that as a note")["advice"]

    assert advice() == [OWN]
    box.configure(notes=False)
    assert advice() == []


def test_it_can_be_muted(talk):
    talk.turn("/spotter:mute notes_record")
    assert talk.prompt("Save that as a note") == ""
