"""The two scripted models behind one API: the agent and the judge. Nothing here measures accuracy."""

import json
import threading

from rig.examples import plain_picks
from rig.mock_anthropic import MockAnthropic, script


def is_judge(request):
    return "You audit a coding agent." in json.dumps(request.body)[:20_000] and not request.tool_names


def is_in_host(request):
    """Of a judge's request. Only the hooks module sends the schema."""
    return "format" in request.body.get("output_config", {})


def judge_document(request):
    content = request.body["messages"][0]["content"]
    blocks = [content] if isinstance(content, str) else [block["text"] for block in content]
    return json.loads(blocks[-1].rpartition("\n\n")[2])


def verdict(*ids, reason="it fits"):
    return json.dumps({"tools": [{"id": tool, "reason": reason} for tool in ids]})


class Models(MockAnthropic):
    def __init__(self):
        super().__init__(self._respond)
        self.agent = script()
        self.judge = lambda document: verdict(*plain_picks(document))
        self.judge_may_answer = threading.Event()
        self.judge_may_answer.set()

    def agent_says(self, *replies):
        self.agent = script(*replies)

    def judge_picks(self, *ids, stage="prompt", reason="it fits"):
        def answer(document):
            return verdict(*ids, reason=reason) if ("reply" in document) == (stage == "reply") else verdict()

        self.judge = answer

    @property
    def agent_requests(self):
        return [request for request in self.main_requests if not is_judge(request)]

    @property
    def judge_requests(self):
        return [request for request in self.requests if is_judge(request)]

    def hints(self, request=None):
        """Every hint from Spotter in the conversation that the agent received."""
        return list(_hints((request or self.agent_requests[-1]).body["messages"]))

    def last_tool_result(self):
        messages = (m for m in self.agent_requests[-1].body["messages"] if isinstance(m["content"], list))
        content = [block for m in messages for block in m["content"] if block["type"] == "tool_result"][-1]["content"]
        return json.JSONDecoder().raw_decode(content if isinstance(content, str) else content[0]["text"])[0]

    def _respond(self, request):
        if not is_judge(request):
            return self.agent(request)
        self.judge_may_answer.wait(60)
        return self.judge(judge_document(request))


def _hints(value):
    if isinstance(value, str):
        for part in value.split("Note from the Spotter plugin. ")[1:]:
            yield part.split("\n\n")[0].split("\n</system-reminder>")[0]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _hints(item)
