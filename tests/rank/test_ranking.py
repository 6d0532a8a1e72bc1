"""The shipped weights and the real model."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig import examples
from rig.examples import mcp, skill
from spotter.audit.pipeline import Auditor
from spotter.model import Exchange, Request, Tool
from spotter.rank.index import Index
from spotter.rank.lexical import is_foreign
from spotter.rank.profiles import profile
from spotter.rank.ranker import rank
from spotter.rank.request import own_words

SKILLS = tuple(skill(*entry) for entry in (examples.RELEASE, examples.MIGRATION, examples.POSTMORTEM))
GENERAL = (
    mcp("attic", "put", "Save a fact to persistent memory, for use in later conversations."),
    mcp("attic", "find", "Find entries."),
    mcp("attic", "erase", "Delete an entry from memory."),
    mcp("manuals", "get", "Fetch current documentation and examples for any library."),
    mcp("lens", "screenshot", "Take a screenshot of a page in the browser."),
    mcp("scout", "search", "Search the web for current information."),
    Tool("critic", "agent", "critic", "Reviews code changes for bugs before they are merged."),
    *SKILLS,
)


def advice(index, prompt, reply=None, used=()):
    return [item.tool.id for item in Auditor(index).rank(Request(prompt, reply, frozenset(used))).advice]


@pytest.mark.parametrize(
    ("prompt", "tool"),
    [
        ("Remember for future sessions that the printer firmware is frozen", "mcp__attic__put"),
        ("What did we agree on last week about tenant ids?", "mcp__attic__find"),
        ("Check the official docs for the current way to declare a Django 6 index", "mcp__manuals__get"),
        ("I want fresh eyes on this change before we merge it", "critic"),
        ("Open the profile page in the browser and see if it looks right", "mcp__lens__screenshot"),
        ("Search online whether other people are seeing this outage today", "mcp__scout__search"),
        ("Fix the memory leak in the thumbnail cache", None),
        ("Remember to close the socket in the error path", None),
        ("Address the review comments in notes.txt", None),
        ("Add a search box to the settings page", None),
    ],
)
def test_needs_find_tools_on_servers_never_seen(index_of, prompt, tool):
    assert advice(index_of(GENERAL), prompt) == ([tool] if tool else [])


def test_a_tool_that_only_may_serve_a_need_is_left_to_the_judge(index_of):
    vague = mcp("attic", "put", "Keep a fact in persistent memory across conversations.")
    ranking = rank(
        index_of((*SKILLS, vague)), Request("Remember for future sessions that the printer firmware is frozen")
    )
    assert ranking.likely
    assert vague in [match.tool for match in ranking.shortlist]


def test_a_need_that_no_tool_serves_draws_nothing(index_of):
    assert advice(index_of(SKILLS), "Remember for future sessions that the printer firmware is frozen") == []


@pytest.mark.parametrize(
    ("reply", "tool"),
    [
        ("Understood. I'll remember that for next time.", "mcp__attic__put"),
        (
            "Done. I'm going from memory on that option's name, so the library may call it something else.",
            "mcp__manuals__get",
        ),
        ("I moved the badge. It should now look centred, but I haven't seen it in a browser.", "mcp__lens__screenshot"),
        ("I wrote the release notes and the changelog entry for the new version.", None),
        (examples.ORDINARY_REPLY, None),
    ],
)
def test_replies(index_of, reply, tool):
    index = index_of(GENERAL)
    assert advice(index, "do it", reply) == ([tool] if tool else [])
    assert advice(index, "do it", reply, used=[tool]) == []


@pytest.mark.parametrize(
    "prompt",
    [
        "the workflow skill keeps looping, why?",
        "Build a durable workflow with retries, but don't use the workflow skill",
    ],
)
@pytest.mark.parametrize("others", [(), GENERAL])
def test_talking_about_a_tool_is_not_needing_it(index_of, prompt, others):
    workflow = skill("workflow", "Builds durable workflows with retries and steps on the hosted Workflow platform.")
    index = index_of((workflow, *others))
    assert advice(index, prompt) == []
    assert advice(index, "Use the workflow skill to build a durable workflow with retries") == ["workflow"]


def test_a_request_after_a_long_paste_is_found_and_the_paste_is_not_one(index_of):
    log = "\n".join(
        f"2026-01-01 10:00:{n % 60:02} ERROR database migration failed to drop a column" for n in range(300)
    )
    assert advice(index_of(GENERAL), f"{log}\n\n{examples.WANTS_RELEASE}") == ["release-notes"]
    assert advice(index_of(GENERAL), f"Sort these lines:\n{log}") == []


def test_what_a_tool_is_not_for_does_not_count_for_it():
    described = profile(skill("pdf", 'Reads PDF files, as in "summarise this paper". Do not use for spreadsheets.'))
    assert "spreadsheets" not in described.summary
    assert described.exclusions == ("for spreadsheets.",)
    assert "summarise this paper" in described.clauses


@pytest.mark.parametrize(
    "prompt", ["この設定を次回のために覚えておいて", "Запомни это на будущее", "Bitte merk dir das, es ist wichtig"]
)
def test_another_language_always_reaches_the_judge(index_of, prompt):
    assert Auditor(index_of(GENERAL)).rank(Request(prompt)).route == "wait"
    large = [mcp(f"server{n % 6}", f"tool{n}", f"Lists the widgets of kind {n}") for n in range(60)]
    plan = Auditor(index_of([*large, *GENERAL])).rank(Request(prompt))
    assert plan.route != "skip"
    assert len(plan.ranking.tools) == 40
    assert {tool.server for tool in (*large, *GENERAL)} - {None} <= {tool.server for tool in plan.ranking.tools}


def test_english_with_a_foreign_word_is_still_english():
    assert not is_foreign("Rename the café label to 設定 in the menu and update the tests")


def test_chinese_descriptions_match_chinese_prompts(index_of):
    index = index_of((*SKILLS, skill("weekly", "根据本周的提交记录生成工作周报")))
    assert Auditor(index).rank(Request("帮我生成这周的工作周报")).ranking.tools[0].id == "weekly"


def test_a_follow_up_is_ranked_by_the_earlier_turns_but_left_to_the_judge(index_of):
    request = Request("Go on", earlier=(Exchange(examples.WANTS_RELEASE, "Shall I?"),))
    plan = Auditor(index_of(GENERAL)).rank(replace(request, follows_open_work=True))
    assert (plan.route, plan.advice, plan.ranking.tools[0].id) == ("background", [], "release-notes")


def test_muting_the_best_tool_does_not_promote_the_next(index_of):
    plan = Auditor(index_of(GENERAL), may_advise=lambda t: t.id != "release-notes").rank(
        Request(examples.WANTS_RELEASE)
    )
    assert (plan.advice, plan.route) == ([], "background")


def test_any_text_can_be_ranked(index_of):
    index = index_of(GENERAL)

    @given(st.text(), st.none() | st.text(), st.text())
    def check(prompt, reply, description):
        assert all(0 <= match.score <= 1 for match in rank(index, Request(prompt, reply)).shortlist)
        assert len(rank(Index((skill("t", description),), None), Request(prompt)).shortlist) == 1
        assert own_words(prompt) or not prompt.strip()

    check()
