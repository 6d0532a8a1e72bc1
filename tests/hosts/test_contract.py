"""What every host's adapter must do."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.sandbox import REPO, write
from spotter import prompts
from spotter.audit.wording import Line, hint_text
from spotter.events import Call, Event, Reply
from spotter.hosts import HOSTS, load_host
from spotter.model import Tool
from spotter.transcripts.turns import last_exchanges

pytestmark = pytest.mark.parametrize("host", [load_host(name) for name in HOSTS], ids=HOSTS)

KEYS = [
    "type",
    "message",
    "content",
    "text",
    "payload",
    "item",
    "attachment",
    "addedNames",
    "entries",
    "name",
    "command",
]
WORDS = [
    "user",
    "assistant",
    "UserMessage",
    "deferred_tools_delta",
    "deferred_tools_record",
    "skill_listing",
    "Bash",
    "Skill",
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=12,
)


def hook_inputs(host):
    hooks = json.loads((REPO / "hooks" / f"{host.name}.json").read_bytes())["hooks"]
    if host.name == "copilot":  # Its hooks are commands, which pass on the host's whole payload.
        fields = ["sessionId", "prompt", "toolName", "toolArgs", "toolResult", "error"]
        return {event.replace("userPromptSubmitted", "Command"): fields for event in hooks}
    inputs = ((event, group["hooks"][0]["input"]) for event, groups in hooks.items() for group in groups)
    return {fields["event"].replace("${hook_event_name}", event): fields for event, fields in inputs}


def events_of(box, host):
    """What each hook gives for the sample payloads in `tests/samples`."""
    samples = json.loads((REPO / "tests" / "samples" / f"{host.name}-hooks.json").read_bytes())
    assert samples.keys() == hook_inputs(host).keys()
    for name, sample in samples.items():
        payload = dict.fromkeys(hook_inputs(host)[name], "x") | {"event": name, "cwd": str(box.project)}
        yield host.hooks.parse(payload | sample.get("input", {})), sample


def test_every_registered_hook_gives_its_event(box, host):
    for event, sample in events_of(box, host):
        assert type(event).__name__ == sample["event"]


@given(data=st.data())
def test_any_hook_input_gives_an_event_or_nothing(box, host, data):
    event, fields = data.draw(st.sampled_from(list(hook_inputs(host).items())))
    odd = data.draw(
        st.dictionaries(st.sampled_from([*fields, "meta", "parentAgentId", "unknown"]), JSON | JSON.map(json.dumps))
    )
    usual = {"event": event, "session_id": "s", "sessionId": "s", "cwd": str(box.project)}
    assert isinstance(host.hooks.parse(usual | odd), Event | None)


@pytest.mark.parametrize("reply", [Reply(), Reply(notices=("fault",)), Reply("hint 設定", ("line",))])
def test_each_reply_has_only_the_keys_that_its_hook_allows(box, host, reply):
    for event, sample in events_of(box, host):
        text = host.hooks.render(event, reply)
        expected = set(sample["context_keys"] if reply.context else ())
        expected |= set(sample["notice_keys"] if reply.notices else ())
        assert text.isascii()
        assert set(json.loads(text or "{}")) == expected


def test_spotters_own_commands_and_tools_are_recognised(host):
    assert prompts.own_command(f"{host.hooks.spell_own_command('mute')}  x\n") == ("mute", "x")
    assert f"{host.catalog.own_tool_prefix}status" in host.catalog.how_to_call_own("status")


def test_a_request_that_starts_with_a_path_is_no_command(host):
    for prompt in ("/orders takes 4 seconds, find out why", "/tmp is full", "/etc/hosts", "$HOME is wrong"):
        assert host.hooks.typed_command(prompt, lambda name: False) == ""


def test_a_host_that_is_not_installed_has_no_binary(host):
    assert host.installer.find_binary() is None


@pytest.mark.parametrize("kind", ["mcp", "skill", "agent"])
def test_the_longest_hint_fits_and_its_call_is_recognised(host, kind):
    tool = Tool("x" * 140, kind, "x", "", source="/" + "p" * 219, deferred=True)
    assert tool.id in host.catalog.how_to_call(tool)
    for occasion in ("amend", "extend", "before"):
        assert len(hint_text([Line(occasion, (tool,))], host.catalog.how_to_call)) < 500
    assert host.catalog.resolve(Call(kind, tool.id), [tool]) == tool


@given(rows=st.lists(JSON, max_size=6), cut=st.integers(0, 30))
def test_any_transcript_can_be_read(box, host, rows, cut):
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path = write(box.root / "transcript.jsonl", content[: len(content) - cut] + b"\xff")
    assert all(exchange.prompt for exchange in last_exchanges(host.transcripts, path, path.stat().st_size))
    offered = (listing := host.catalog.listing(path)) and listing.read()
    assert not offered or all(tool.id.startswith("mcp__") for tool in offered.tools)
