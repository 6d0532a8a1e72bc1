"""Codex's small model, through the user's own `codex exec`."""

import json
import tempfile
from pathlib import Path

from spotter.judge import codex_exec
from spotter.judge.protocol import Answer
from spotter.settings import Settings

_FEATURES_OFF = ("shell_tool", "view_image", "goals", "sleep_tool", "image_generation", "model_catalog_lookup")
_BARE = (
    'web_search="disabled"',
    'developer_instructions=""',
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "include_permissions_instructions=false",
    "include_environment_context=false",
    "tools.experimental_request_user_input.enabled=false",
)


class CodexJudge:
    name = "codex-cli"

    def __init__(self, settings: Settings) -> None:
        self._model, self._effort = settings.codex_cli_model, settings.codex_cli_reasoning_effort

    def ask(self, instructions: str, schema: str, document: str, seconds: float) -> Answer:
        with tempfile.TemporaryDirectory() as empty:
            # The real instructions go with the prompt, so they survive a Codex that rejects this setting.
            (role := Path(empty, "role.md")).write_text(
                "Follow the user's instructions. Use no tools.", encoding="utf-8"
            )
            chosen = (
                f"model_reasoning_effort={json.dumps(self._effort)}",
                f"model_instructions_file={json.dumps(str(role))}",
            )
            servers = codex_exec.user_config().get("mcp_servers")
            options = [
                *codex_exec.isolation(servers if isinstance(servers, dict) else ()),
                *(("--disable", feature) for feature in _FEATURES_OFF),
                *(("-c", setting) for setting in (*chosen, *_BARE)),
            ]
            prompt = instructions + "\n\n" + document.replace("$", "\\u0024")  # `$name` would pull in that skill.
            return codex_exec.run_exec(
                ["-s", "read-only", "-m", self._model], options, schema, prompt, Path(empty), seconds
            )

    def credential(self) -> str:
        return codex_exec.credential()
