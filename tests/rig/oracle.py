"""Asks the real Claude Code what it offers, to compare with Spotter's catalog."""

import html
import re

from rig.run_claude import Claude


def offered(claude: Claude, **env):
    """Every (kind, id) that the model was shown, with its description where the host gives one."""
    events = claude.prompt("hello", SLASH_COMMAND_TOOL_CHAR_BUDGET="1000000", MCP_CONNECTION_NONBLOCKING="0", **env)
    found = {("mcp", name): None for name in events[0]["tools"] if name.startswith("mcp__")}
    for row in claude.transcript(events[0]["session_id"]):
        attachment = row.get("attachment", {})
        if attachment.get("type") == "skill_listing":
            names = "|".join(map(re.escape, attachment["names"]))
            parts = re.split(rf"(?:^|\n)- ({names})(?: \([^)\n]*\))?(?:: |(?=\n|$))", attachment["content"])
            found |= {("skill", name): text for name, text in zip(parts[1::2], parts[2::2], strict=True)}
        if attachment.get("type") == "agent_listing_delta":
            for name, line in zip(attachment["addedTypes"], attachment["addedLines"], strict=True):
                found["agent", name] = line.removeprefix(f"- {name}: ").rpartition(" (Tools: ")[0]
    return found


def _plain(text):
    """The host escapes and joins some descriptions for display."""
    return " ".join(html.unescape(text).split())


class Oracle:
    def __init__(self, box, claude):
        self._box, self._claude = box, claude
        self._built_in = offered(claude)

    def compare(self, folder=None, **env):
        """Assert that both list the same tools with the same descriptions, and return the ids."""
        self._claude.project = folder = folder or self._box.project
        host = {key: text for key, text in offered(self._claude, **env).items() if key not in self._built_in}
        self._box.cli("db", "refresh", cwd=folder, **env)
        ours = {(t["kind"], t["id"]): t["description"] for t in self._box.cli_json("db", "list", cwd=folder, **env)}
        assert sorted(ours) == sorted(host)
        for key, text in host.items():
            if text and text.endswith("…"):  # The host cuts long descriptions.
                assert _plain(ours[key]).startswith(_plain(text[:-1])), key
            elif text:
                assert _plain(ours[key]) == _plain(text), key
        return {tool_id for _, tool_id in ours}
