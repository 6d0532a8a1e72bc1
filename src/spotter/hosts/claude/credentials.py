"""Gives the judge's `claude -p` the same endpoint and credentials as the conversation, and no others."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk
from spotter.hosts.claude.config import ClaudeConfig, state_file
from spotter.hosts.claude.launch import current_launch, startup_folder
from spotter.support.json_values import merge, table

API_KEY = "ANTHROPIC_API_KEY"
_HAIKU_VARIABLES = ("ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_SMALL_FAST_MODEL")


@dataclass(frozen=True, repr=False)  # The settings may hold secrets.
class Authority:
    folder: Path
    flags: list[str]
    settings: dict[str, Any]
    """The value to pass as `--settings`."""
    withheld_variables: tuple[str, ...]


async def judge_launch_options(neutral_folder: Path) -> Authority:
    """How to start `claude -p` so that it uses the host's own endpoint and credentials.

    `claude -p` obeys the settings of any folder, trusted or not, so it gets the project's only if the host obeys them.
    """
    launch = current_launch()
    project = startup_folder()
    await state_file().catch_up()  # The user may have just trusted the folder or declined a key.
    config = ClaudeConfig(project or neutral_folder, Disk())
    folder = neutral_folder
    sources = [source for source in launch.sources if source == "user"]
    if project and launch.is_known and (config.is_trusted or launch.is_headless):
        folder = project
        sources = list(launch.sources)
    flags = [f"--setting-sources={','.join(sources)}"]
    if launch.managed_settings:
        flags += ["--managed-settings", launch.managed_settings]
    key = config.environment.get(API_KEY)
    if not key or not config.has_declined(key):
        return Authority(folder, flags, config.flag_settings, ())
    # `claude -p` asks nobody, so it would bill the declined key. Blank it in the settings too, whose `env` may set it.
    return Authority(folder, flags, merge(config.flag_settings, {"env": {API_KEY: ""}}), (API_KEY,))


def haiku_aliases() -> set[str]:
    """The models that the user has told the host to use for Haiku, as on a gateway or on Bedrock."""
    config = ClaudeConfig(startup_folder() or Path.home(), Disk())
    chosen = {config.environment.get(name, "") for name in _HAIKU_VARIABLES}
    return chosen | {str(model) for name, model in config.merged("modelOverrides").items() if "haiku" in name}


def variables_set_by_project() -> set[str]:
    """The names of the variables set in the project's settings. The host passes them on like the user's own."""
    project = startup_folder()
    if project is None or project == Path.home():
        return set()
    return {name for layer in ClaudeConfig(project, Disk()).project_layers for name in table(layer.get("env"))}
