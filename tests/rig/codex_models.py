"""The scripted agent and judge behind one Responses API."""

import json
import threading

from rig.examples import plain_picks
from rig.mock_responses import MockResponses, input_texts, say


def is_structured(request):
    return "format" in request.get("text", {})


def judge_document(request):
    return json.loads(input_texts(request)[-1][1].rpartition("\n\n")[2])


def verdict(*ids):
    return say(json.dumps({"tools": [{"id": tool, "reason": "JUDGE PROSE"} for tool in ids]}))


class CodexModels(MockResponses):
    def __init__(self):
        super().__init__(self._respond)
        self.agent_says()
        self.judge = lambda request: verdict(*plain_picks(judge_document(request)))
        self.judge_may_answer = threading.Event()
        self.judge_may_answer.set()

    def agent_says(self, *steps):
        pending = iter(steps)
        self.agent = lambda request: step(request) if callable(step := next(pending, None) or say("ok")) else step

    def judge_picks(self, *ids, stage="prompt"):
        self.judge = lambda r: verdict(*ids) if ("reply" in judge_document(r)) == (stage == "reply") else verdict()

    @property
    def agent_requests(self):
        return [request for request in self.requests if not is_structured(request)]

    @property
    def judge_requests(self):
        return [request for request in self.requests if is_structured(request)]

    def hints(self, request=None):
        texts = (text for _, text in input_texts(request or self.agent_requests[-1]))
        return [
            text.partition("Note from the Spotter plugin. ")[2] for text in texts if "Note from the Spotter" in text
        ]

    def _respond(self, request):
        if not is_structured(request):
            return self.agent(request)
        self.judge_may_answer.wait(60)
        return self.judge(request)
