import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotter.judges.protocol import Answer, JudgeError
from spotter.judges.verdict import consult
from spotter.model import Exchange, Request, Tool

SKILL, AGENT = Tool("review", "skill", "review", "A skill"), Tool("review", "agent", "review", "An agent")


class Scripted:
    name = "scripted"

    def __init__(self, content):
        self.content = content

    def ask(self, instructions, schema, document, seconds):
        self.document = document
        return Answer(self.content)


def test_a_skill_and_an_agent_of_one_name_stay_apart():
    judge = Scripted({"tools": [{"id": "agent:review", "reason": "a\nb\x1b[31m"}]})
    assert consult(judge, Request("p"), [SKILL, AGENT], 1).picks == {AGENT: "a b[31m"}


def test_the_document_is_bounded_and_masked():
    judge = Scripted({"tools": []})
    tools = [Tool(f"tool-{n}", "skill", "t", "説明" * 5000) for n in range(40)]
    earlier = tuple(Exchange(f"turn {n} " + "x" * 9000, "y" * 9000) for n in range(5))
    consult(judge, Request("start API_KEY=abc123 " + "z" * 99_999 + " end", earlier=earlier), tools, 1)
    document = json.loads(judge.document)
    assert len(judge.document.encode()) < 11_000
    assert [turn["user"][:6] for turn in document["earlier"]] == ["turn 3", "turn 4"]
    assert document["prompt"].startswith("start API_KEY=[masked] ")
    assert document["prompt"].endswith(" end")
    assert all(description for _, _, description in document["tools"])


@pytest.mark.parametrize("content", [None, "", "{", {"tools": "review"}, {"tools": [{"id": 1}]}, {"pass": True}])
def test_a_malformed_answer_is_a_failure_and_never_a_pass(content):
    with pytest.raises(JudgeError, match="unreadable"):
        consult(Scripted(content), Request("p"), [SKILL], 1)


@given(st.text(), st.text())
def test_user_text_cannot_change_the_documents_shape(prompt, description):
    judge = Scripted({"tools": []})
    consult(judge, Request(prompt), [Tool("t", "skill", "t", description)], 1)
    document = json.loads(judge.document)
    assert list(document) == ["tools", "earlier", "prompt"]
    assert len(document["tools"]) == 1
