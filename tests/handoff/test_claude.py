"""The handoff on the real Claude Code."""

import json

from rig.chat import Chat
from rig.mock_anthropic import tool_use
from rig.sandbox import wait_until, write
from rig.window import whole

ALLOW = ("--allowedTools", "Bash,Agent,mcp__big,mcp__plugin_spotter_spotter")
LOG = "".join(f"línea {number}\n" for number in range(4000))


def through_the_agent(chat, models, name):
    def call(**arguments):
        models.agent_says([tool_use(f"mcp__plugin_spotter_spotter__{name}", **arguments)])
        chat.send("Fetch it")
        return models.last_tool_result()

    return call


def test_clear_briefs_from_its_own_window_and_the_rest_can_be_fetched(box, claude, models):
    write(box.project / "log", LOG)
    box.add_server("big", box.scripted_server("dump", says="wide " * 22_000))
    with Chat(claude, *ALLOW) as chat, Chat(claude) as parallel:
        models.agent_says([tool_use("Bash", command="cat log")], [tool_use("mcp__big__dump")], "Shall I fix it?")
        chat.send("Read the log")
        parallel.send("A parallel matter")
        chat.worker().kill()
        chat.send("/clear")
        chat.send("yes")
        (briefing,) = models.hints()
        assert "turn 1 (2 tool calls)\nUser:\n> Read the log\nAgent:\n> Shall I fix it?" in briefing
        assert not any(words in models.agent_requests[-1].text for words in ("línea", "parallel matter"))
        search, read = (through_the_agent(chat, models, f"archive_{name}") for name in ("search", "read"))
        (hit,) = search(query='"línea 3999"')["hits"]
        assert whole(read, call=hit["call"])[-1] == ("output", LOG)
        assert read(call=hit["call"] + 1)["total_chars"] > 110_000
        assert len(search(query='"línea 3999"')["hits"]) == 1


def test_compaction_adds_only_the_pointer(claude, models):
    with Chat(claude) as chat:
        for prompt in ("The plan", "/compact", "go on"):
            chat.send(prompt)
    (pointer,) = models.hints()
    assert pointer.startswith("Earlier turns and their full tool output are archived.")
    assert "The plan" not in pointer


def test_the_skill_hands_over_a_turn_whose_stop_never_fired(claude, models):
    def die(request):
        wait_until(lambda: "Half done" in json.dumps(claude.transcript(chat.id)))
        chat.process.kill()
        return "ok"

    with Chat(claude, *ALLOW) as chat:
        chat.send("The plan")
        models.agent_says([{"type": "text", "text": "Half done"}, tool_use("Bash", command="true")], die)
        chat.process.stdin.write(
            json.dumps({"type": "user", "message": {"role": "user", "content": "Do it all"}}) + "\n"
        )
        chat.process.stdin.flush()
        chat.process.wait(60)
    with Chat(claude) as new:
        new.send("/spotter:handoff")
        assert "/spotter:handoff 1 " in new.notices[0]
        new.send("/spotter:handoff 1")
    assert all(words in models.hints()[-1] for words in ("> The plan", "> Do it all", "> Half done"))


def test_a_sub_agent_starts_with_the_users_words(claude, models):
    with Chat(claude, *ALLOW) as chat:
        chat.send("Port the billing module to Rust")
        models.agent_says([tool_use("Agent", prompt="Count the files", description="d", run_in_background=False)])
        chat.send("Never touch the vendor folder")
    (request,) = (r for r in models.agent_requests if "Count the files" in json.dumps(r.body["messages"][0]))
    (brief,) = models.hints(request)
    assert "> Port the billing module to Rust\nLater:\n> Never touch the vendor folder" in brief
    assert models.hints() == []
