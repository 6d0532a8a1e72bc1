import json
from dataclasses import replace

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import DEPLOY, mcp, skill
from spotter.judges.base import Answer, JudgeError
from spotter.judges.prompt import write_document
from spotter.judges.verdict import consult
from spotter.model import Candidates, Exchange, Request, Tool, Usage

SKILL, AGENT = Tool("review", "skill", "review", "A skill"), Tool("review", "agent", "review", "An agent")


class Scripted:
    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    async def ask(self, question):
        self.questions.append(question)
        self.document = json.loads(question.document)
        answer = self.answers.pop(0) if self.answers else picking()
        return Answer(answer if isinstance(answer, str) else json.dumps(answer), "process", Usage(10, 1))


def picking(*ids):
    return {"tools": [{"id": tool, "reason": "r"} for tool in ids]}


def servers(count, size):
    ids = (f"mcp__server-{n // size}__do_something_{n}" for n in range(count * size))
    return [Tool(tool_id, "mcp", tool_id, "Does something. " * 30, "server") for tool_id in ids]


def test_a_skill_and_an_agent_of_one_name_stay_apart():
    judge = Scripted({"tools": [{"id": "agent:review", "reason": "a\nb\x1b[31m"}]})
    assert anyio.run(consult, judge, Request("p"), Candidates([SKILL], [AGENT])).picks == {AGENT: "a b[31m"}


def test_the_document_keeps_the_latest_turns_and_is_masked():
    judge = Scripted()
    tools = [Tool(f"tool-{n}", "skill", "t", "説明" * 5000) for n in range(40)]
    earlier = tuple(Exchange(f"turn {n} " + "x" * 9000, "y" * 9000) for n in range(5))
    anyio.run(
        consult, judge, Request("start API_KEY=abc123 " + "z" * 99_999 + " end", earlier=earlier), Candidates(tools)
    )
    assert [turn["user"][:6] for turn in judge.document["earlier"]] == ["turn 3", "turn 4"]
    assert judge.document["prompt"].startswith("start API_KEY=[masked] ")
    assert judge.document["prompt"].endswith(" end")
    assert all(description for _, _, description in judge.document["tools"])


@pytest.mark.parametrize("filler", ["word ", "設定", '"\\\n', "@$", "🙂"])
@pytest.mark.parametrize("is_reply", [False, True])
@pytest.mark.parametrize(("count", "size", "padding"), [(8, 20, 0), (300, 10, 0), (30, 10, 100)])
def test_a_question_stays_small_whatever_the_text_and_the_catalog(filler, is_reply, count, size, padding):
    judge, text = Scripted(), filler * 9000
    tools = [replace(tool, id=tool.id + "x" * padding, description=text) for tool in servers(count, size)]
    called = frozenset(tool.id for tool in tools[:50])
    request = Request(text, text if is_reply else None, called, (Exchange(text, text),) * 3, called)
    anyio.run(consult, judge, request, Candidates(tools[:40], tools[40:], "built in " * 40))
    assert len(json.dumps(judge.questions[0].as_one_message, ensure_ascii=False).encode()) < 13_500


def test_a_tool_outside_the_shortlist_is_shown_by_its_servers_line_and_can_be_chosen():
    tools = servers(8, 20)
    judge = Scripted(picking(tools[-1].id))
    assert list(anyio.run(consult, judge, Request("p"), Candidates(tools[:40], tools[40:])).picks) == [tools[-1]]
    assert list(judge.document["servers"]) == [f"mcp__server-{n}__*" for n in range(2, 8)]
    assert all("something" in line for line in judge.document["servers"].values())


def test_in_a_large_catalog_a_tool_is_reached_through_its_server():
    tools = servers(100, 25)
    judge = Scripted(picking("mcp__server-99__*"), picking(tools[-1].id))
    verdict = anyio.run(consult, judge, Request("p"), Candidates(tools[:40], tools[40:]))
    assert (list(verdict.picks), verdict.usage) == ([tools[-1]], Usage(20, 2))
    document = json.loads(judge.questions[0].document)
    shown = [*document["other_tools"], *document["servers"]]
    assert all(tool.id in shown or tool.id.partition("do_")[0] + "*" in shown for tool in tools[40:])


def test_choosing_a_tool_that_was_used_is_no_failure():
    request = Request("p", "a reply", used=frozenset({"deploy"}))
    assert anyio.run(consult, Scripted(picking("deploy")), request, Candidates([SKILL])).picks == {}


@pytest.mark.parametrize("content", [None, "", "{", {"tools": "review"}, {"tools": [{"id": 1}]}, {"pass": True}])
def test_a_malformed_answer_is_a_failure_and_never_a_pass(content):
    with pytest.raises(JudgeError, match="unreadable"):
        anyio.run(consult, Scripted(content), Request("p"), Candidates([SKILL]))


@given(st.text(), st.text())
def test_user_text_cannot_change_the_documents_shape(prompt, description):
    judge = Scripted()
    anyio.run(consult, judge, Request(prompt), Candidates([Tool("t", "skill", "t", description)]))
    assert list(judge.document) == ["tools", "other_tools", "servers", "built_in", "in_use", "earlier", "prompt"]
    assert (len(judge.document["tools"]), judge.document["other_tools"]) == ((1, []) if description else (0, ["t"]))
    assert not {"@", "$"} & set(judge.questions[0].as_one_message)


def test_descriptions_lose_their_examples_and_end_at_a_sentence():
    example = "Examples:\\n<example>user: review it <commentary>so use it</commentary></example>"
    tool = skill("review", f"Reviews a patch. {example} " + "It also checks the style of each line. " * 40)
    document = json.loads(write_document(Request("hi"), Candidates([tool]), 10_000).text)
    (description,) = (text for _, _, text in document["tools"])
    assert description.startswith("Reviews a patch. It also")
    assert description.endswith("each line.")


def test_a_server_gets_one_line_unless_the_prompt_names_it():
    others = [mcp(server, f"tool_{n}") for server, size in (("big", 900), ("small", 3)) for n in range(size)]
    document = json.loads(write_document(Request("ask small"), Candidates([DEPLOY], others), 10_000).text)
    assert list(document["servers"]) == ["mcp__big__*"]
    assert document["other_tools"] == [f"mcp__small__tool_{n}" for n in range(3)]


def test_the_best_few_and_the_featured_are_described_whole():
    tools = [skill(f"skill-{n}", "It does a job. " * 25 + "This sentence decides.") for n in range(40)]
    candidates = Candidates(tools[:30], tools[30:], featured=[tools[-1]], projects_own=frozenset(tools[-1:]))
    document = json.loads(write_document(Request("hi"), candidates, 10_000).text)
    whole = {tool_id: kind for tool_id, kind, text in document["tools"] if text.endswith("decides.")}
    assert whole == {**{tool.id: "skill" for tool in tools[:5]}, "skill-39": "project's own skill"}


def test_the_end_of_the_earlier_reply_is_kept():
    earlier = (Exchange("Look at it", "I looked. " * 500 + "Shall I open a ticket?"),)
    document = json.loads(write_document(Request("do that", earlier=earlier), Candidates([DEPLOY]), 10_000).text)
    assert document["earlier"][0]["agent"].endswith("I looked. " * 40 + "Shall I open a ticket?")
