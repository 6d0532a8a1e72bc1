"""How a second Claude Code gets the conversation's endpoint and credentials, and no others."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk, merge
from spotter.hosts.claude.config import Config
from spotter.hosts.claude.hooks import startup_folder
from spotter.hosts.claude.launch import current_launch

API_KEY = "ANTHROPIC_API_KEY"


@dataclass(frozen=True, repr=False)  # The settings may hold secrets.
class Authority:
    folder: Path
    flags: list[str]
    settings: dict[str, Any]
    """For `--settings`."""
    withheld_variables: tuple[str, ...]

    def write_settings(self, folder: Path) -> Path:
        file = folder / "settings.json"
        file.write_text(json.dumps(self.settings), encoding="utf-8")
        return file


def conversations_authority(neutral_folder: Path) -> Authority:
    """`claude -p` obeys the settings of any folder, trusted or not. So it gets the project's only if the host did."""
    launch, project = current_launch(), startup_folder()
    config = Config(project or neutral_folder, Disk())
    folder, sources = neutral_folder, [source for source in launch.sources if source == "user"]
    if project and launch.is_known and (config.is_trusted or launch.is_headless):
        folder, sources = project, list(launch.sources)
    flags = [f"--setting-sources={','.join(sources)}"]
    if launch.managed_settings:
        flags += ["--managed-settings", launch.managed_settings]
    key = config.environment.get(API_KEY)
    if not key or not config.has_declined(key):
        return Authority(folder, flags, config.flag_settings, ())
    # Without a person to ask, `claude -p` would bill it. The settings' own `env` could bring it back.
    return Authority(folder, flags, merge(config.flag_settings, {"env": {API_KEY: ""}}), (API_KEY,))
