"""`trim = true` shortens what Claude Code lists of the skills that go unused."""

import pytest

from rig.chat import Chat
from rig.examples import MIGRATION, ORDINARY, POSTMORTEM, RELEASE, WANTS_MIGRATION, WANTS_RELEASE
from rig.run_claude import either_login
from rig.sandbox import age, wait_until
from rig.transcripts import Transcript
from spotter.audit.trim import descriptions_to_list
from spotter.hosts import load_host
from spotter.model import Tool

LONG = " Use it whenever the work touches the orders, invoices or refunds of any of our customers."


@pytest.fixture(autouse=True)
def wordy(box, stocked):
    box.configure(trim=True)
    for name, description in (RELEASE, MIGRATION, POSTMORTEM):
        box.add_skill(name, description + LONG)
    age(box.project)


def trimmed(talk):
    return talk.worker.run(descriptions_to_list, talk.worker.project(talk.folder))


def test_what_was_used_or_suggested_stays_whole(talk):
    assert set(trimmed(talk)) == {RELEASE[0], MIGRATION[0], POSTMORTEM[0]}
    talk.turn(WANTS_RELEASE)
    talk.prompt(ORDINARY)
    talk.call("Skill", skill=MIGRATION[0])
    talk.stop()
    ((name, description),) = trimmed(talk).items()
    assert name == POSTMORTEM[0]
    assert POSTMORTEM[1].startswith(description.removesuffix("…"))


def test_a_new_skill_stays_whole(box, new_talk):
    box.add_skill("rotate", f"This skill should be used when the user asks to rotate the signing keys.{LONG}")
    assert "rotate" not in trimmed(new_talk())
    age(box.project, days=15)
    assert trimmed(new_talk())["rotate"].startswith("rotate the signing keys")


@pytest.mark.parametrize(
    ("description", "kept"),
    [
        (
            "Use this skill whenever someone wants to merge or split PDF files online.",
            "merge or split PDF files online.…",
        ),
        ("MUST use when user needs to plan a product launch in any market.", "plan a product launch in any market.…"),
        (
            "This skill should only be used when the user explicitly asks to rotate all keys now.",
            "rotate all keys now. It…",
        ),
        ("Skill for load testing of HTTP APIs and queues.", "load testing of HTTP APIs and queues.…"),
        ("Load testing of web services with k6, in CI.", "Load testing of web services with k6,…"),
        ("Use before committing a change to the schema of orders.", "Use before committing a change to the schema…"),
        ("Do not use when the tests are red.", "Do not use when the tests…"),
        ("署名鍵" * 40, "署名鍵" * 20 + "…"),
    ],
)
def test_the_words_that_say_what_a_skill_does_are_kept(description, kept):
    tool = Tool("x", "skill", "x", f"{description} It does much more besides.", source="SKILL.md")
    assert load_host("claude").catalog.trimmed(tool) == kept


def test_a_muted_skill_stays_whole_since_spotter_would_not_name_it(box, talk):
    box.cli("mute", RELEASE[0])
    assert set(trimmed(talk)) == {MIGRATION[0], POSTMORTEM[0]}


@pytest.mark.parametrize(
    "settings", [{}, {"trim": True, "judge": "none"}, {"trim": True, "mode": "observe"}, {"trim": True, "holdout": 0.2}]
)
def test_it_is_idle_by_default_with_no_judge_and_while_observing(box, talk, settings):
    box.configure(**settings)
    assert trimmed(talk) == {}


def test_it_is_idle_while_the_judge_fails(talk, judge):
    judge.error = RuntimeError("down")
    talk.turn(ORDINARY)
    assert trimmed(talk) == {}


def test_a_use_that_only_the_history_found_counts(box, talk):
    box.configure(trim=True, learn=False)
    Transcript(box).turn(ORDINARY, RELEASE[0])
    box.cli("history")
    assert set(trimmed(talk)) == {MIGRATION[0], POSTMORTEM[0]}


def test_it_is_idle_while_paused(box, talk):
    box.cli("pause")
    assert trimmed(talk) == {}


@either_login
def test_the_host_lists_them_short_for_a_whole_conversation_and_the_judge_sees_all(box, claude, models, flags):
    def starts_trimmed():
        chat.send("/clear")
        chat.send(ORDINARY)
        return LONG not in models.agent_requests[-1].text

    with Chat(claude, *flags) as chat:
        wait_until(starts_trimmed)  # A prompt that comes before Spotter has started gets the whole list.
        first = models.agent_requests[-1]
        chat.send(WANTS_MIGRATION)
        assert MIGRATION[0] in models.hints()[0]
        assert LONG.strip() in models.judge_requests[-1].text
        chat.send(ORDINARY)
        assert LONG not in models.agent_requests[-1].text
        assert models.agent_requests[-1].text.count(RELEASE[0]) == first.text.count(RELEASE[0])
        starts_trimmed()
        assert MIGRATION[1] + LONG in models.agent_requests[-1].text
        assert RELEASE[1] + LONG not in models.agent_requests[-1].text
        box.cli("pause")
        starts_trimmed()
        assert RELEASE[1] + LONG in models.agent_requests[-1].text
