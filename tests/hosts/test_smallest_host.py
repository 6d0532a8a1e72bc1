"""A host with only hooks and a catalog is complete: the core needs no more of it."""

import json

from rig.examples import RELEASE, WANTS_RELEASE
from rig.worker import Worker
from spotter import events
from spotter.catalog.sources import Discovery
from spotter.hosts.base import Host, HostCatalog, HostHooks
from spotter.model import Tool


class Hooks(HostHooks):
    def parse(self, payload):
        return payload["event"]

    async def may_block_prompts(self, folder):
        return False


class Catalog(HostCatalog):
    def discover(self, folder, disk):
        name, description = RELEASE
        return Discovery(definitions=[Tool(name, "skill", name, description)])

    def how_to_call(self, tool):
        return f"the skill {tool.id}"


def test_it_gets_hints_outcomes_and_commands(box):
    def send(kind, turn_key, **fields):
        event = kind(hook_name="hook", conversation="one", folder=box.project, turn_key=turn_key, **fields)
        answer = json.loads(worker.handle({"event": event}) or "{}")
        worker.settle()
        return answer

    worker = Worker(box, Host("small", own_judge="none", hooks=Hooks(), catalog=Catalog()))
    answer = send(events.PromptSubmitted, "1", prompt=WANTS_RELEASE)
    assert "the skill release-notes" in answer["hookSpecificOutput"]["additionalContext"]
    send(events.ToolsCalled, "1", calls=(events.Call("skill", "release-notes"),))
    send(events.TurnEnded, "1", reply="Done.")
    assert box.rows("SELECT outcome FROM findings") == [{"outcome": "adopted"}]
    assert "0 conversations" in send(events.PromptSubmitted, "2", prompt="/spotter:history")["systemMessage"]
    assert "Muted release-notes" in send(events.PromptSubmitted, "3", prompt="/spotter:mute")["systemMessage"]
    assert worker.app.failures.untold() == ()
