"""Loads the settings from `config.toml` in Spotter's home. Environment variables override the file."""

import difflib
import json
import os
import tomllib
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic_core import ValidationError
from pydantic_core.core_schema import bool_schema, float_schema, int_schema, literal_schema, str_schema, tuple_schema

from spotter.judges import JUDGES, JudgeChoice
from spotter.support.errors import SpotterError
from spotter.support.text import decode_file
from spotter.support.validation import checked, validate

Overrides = tuple[tuple[str, str], ...]

_TEXTS = tuple_schema([str_schema()], variadic_item_index=0)


@dataclass(frozen=True)
class Settings:
    judge: JudgeChoice = checked(literal_schema(["auto", *JUDGES, "none"]), "auto")
    # A worker has 20 s to finish once its host has gone.
    judge_timeout: float = checked(float_schema(gt=0, le=15, allow_inf_nan=False), 15)
    judge_budget: int = checked(int_schema(ge=0), 500)
    judge_url: str = checked(str_schema(pattern=r"^(https?://[^\s/]\S*)?$"), "")
    judge_model: str = checked(str_schema(), "")
    judge_key_variable: str = checked(str_schema(pattern=r"^\w*$"), "")
    wait: Literal["likely", "always", "never"] = checked(literal_schema(["likely", "always", "never"]), "likely")
    wait_seconds: float = checked(float_schema(ge=0, le=15, allow_inf_nan=False), 3)
    mode: Literal["advise", "observe"] = checked(literal_schema(["advise", "observe"]), "advise")
    on_stop: Literal["defer", "amend"] = checked(literal_schema(["defer", "amend"]), "defer")
    short_reply_chars: int = checked(int_schema(ge=0), 120)
    holdout: float = checked(float_schema(ge=0, le=1, allow_inf_nan=False), 0)
    store_excerpts: bool = checked(bool_schema(), True)
    learn: bool = checked(bool_schema(), True)
    trim: bool = checked(bool_schema(), False)
    no_probe: tuple[str, ...] = checked(_TEXTS, ())
    notes: bool | None = checked(bool_schema(), None)
    notes_dirs: tuple[str, ...] = checked(_TEXTS, ())
    handoff: bool | None = checked(bool_schema(), None)
    standing: bool | None = checked(bool_schema(), None)
    codex_cli_model: str = checked(str_schema(pattern=r"^\w[\w.:/-]*$"), "gpt-6-luna")
    codex_cli_reasoning_effort: str = checked(str_schema(pattern=r"^\w+$"), "low")
    codex_risk_check: bool = checked(bool_schema(), False)
    codex_risk_check_dry_run: bool = checked(bool_schema(), False)

    @property
    def shows_every_hint(self) -> bool:
        return self.mode == "advise" and not self.holdout

    # `notes`, `handoff` and `standing` are None unless the user has set them. Their defaults do less than `true`.

    @property
    def shows_notes(self) -> bool:
        if self.notes is None:
            return self.mode == "advise"
        return self.notes

    @property
    def captures_instructions(self) -> bool:
        if self.standing is None:
            return self.mode == "advise" and self.store_excerpts
        return self.standing


DEFAULTS = asdict(Settings())
VARIABLES = {name: f"SPOTTER_{name.upper()}" for name in DEFAULTS} | {
    "judge": "SPOTTER_AUDITOR_BACKEND",
    "short_reply_chars": "SPOTTER_STOP_SHORT_FINAL_MAX_CHARS",
}
LISTS = ("no_probe", "notes_dirs")
NODE_VARIABLES = ("SPOTTER_CODEX_STOP_SHORT_FINAL_MAX_CHARS", "SPOTTER_CODEX_HOOK_AUDITOR_TIMEOUT_MS")
# Saving the plugin screen stores every switch, changed or not, so a switch at its default value is ignored.
_PLUGIN_SWITCHES = {
    "judge=false": ("judge", "none"),
    "notes=false": ("notes", False),
    "handoff=true": ("handoff", True),
    "standing=false": ("standing", False),
}
# The values that replace invalid ones. A typo must not show, send, keep or start what the user meant to turn off.
_CAUTIOUS: dict[str, Any] = {
    "mode": "observe",
    "holdout": 1,
    "judge": "none",
    "judge_budget": 0,
    "wait": "never",
    "store_excerpts": False,
    "learn": False,
    "notes": False,
    "handoff": False,
    "standing": False,
    "no_probe": ("*",),
    "codex_risk_check_dry_run": True,
}
_PATTERN_ADVICE = {
    "judge_url": 'it should be an address such as "http://localhost:11434/v1"',
    "judge_key_variable": "it should be the name of the variable that holds the key, not the key",
}
_SWITCH_VALUES = ("true", "false", "0", "none", "off", "no", "never", "observe")


@dataclass(frozen=True)
class LoadedSettings:
    settings: Settings
    problems: tuple[str, ...]


def spotter_home() -> Path:
    chosen = os.environ.get("SPOTTER_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("spotter", False)


def empty_folder(home: Path) -> Path:
    """Where the user's own servers start if the project is untrusted: `npx` or `python -m` would run its code."""
    return home / "empty"


def how_to_turn_on(setting: Literal["notes", "handoff"], home: Path) -> str:
    switch = ", or its switch in /plugin configure" if setting == "notes" else ""
    return f"Look for `{setting} = false` in {home / 'config.toml'}, or for {VARIABLES[setting]}{switch}."


def require(setting: Literal["notes", "handoff"], settings: Settings, home: Path) -> None:
    if getattr(settings, setting) is False:
        raise SpotterError(f"Spotter's {setting} feature is turned off. {how_to_turn_on(setting, home)}")


def load_settings(home: Path, switches: str = "", overrides: Overrides | None = None) -> LoadedSettings:
    """Read the settings, which override the host's `switches`. Every hook calls this, so an edit needs no restart."""
    path = home / "config.toml"
    try:
        content: bytes | str = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        content = "it is a link that leads nowhere" if path.is_symlink() else b""
    except OSError as error:
        content = error.strerror or "unreadable"
    return _parse(path, content, overrides_by_variables() if overrides is None else overrides, switches)


def overrides_by_variables() -> Overrides:
    return _node_overrides() + tuple((name, value) for name, key in VARIABLES.items() if (value := os.environ.get(key)))


def _node_overrides() -> Overrides:
    """Read the variables by which the Node version of Spotter set two of these settings."""
    short, limit = (os.environ.get(name, "") for name in NODE_VARIABLES)
    seconds = str(min(int(limit) / 1000, 15)) if limit.isdecimal() else limit
    return tuple((name, value) for name, value in (("short_reply_chars", short), ("judge_timeout", seconds)) if value)


@lru_cache(maxsize=1)
def _parse(path: Path, content: bytes | str, overrides: Overrides, switches: str) -> LoadedSettings:
    from_variables: dict[str, Any] = dict(overrides)
    for name in LISTS:
        if name in from_variables:
            from_variables[name] = [part.strip() for part in from_variables[name].split(",")]
    try:
        values = _read_file(content)
    except (ValueError, RecursionError) as error:
        return _cautious_settings(f"{path} cannot be used: {error}.", from_variables)
    origins = {name: f"{name} in {path}" for name in values} | {name: VARIABLES[name] for name in from_variables}
    values |= from_variables
    problems = _check_unknown_names(values, path)
    problems += _replace_invalid_values(values, origins)
    from_switches = dict(_PLUGIN_SWITCHES[switch] for switch in switches.split() if switch in _PLUGIN_SWITCHES)
    return LoadedSettings(validate(Settings, from_switches | values), tuple(problems))


def _read_file(content: bytes | str) -> dict[str, Any]:
    """Parse the file. `content` is a string if it could not be read, and then says why."""
    if isinstance(content, str):
        raise ValueError(content)
    values = tomllib.loads(decode_file(content))
    for name, value in values.items():
        if isinstance(value, dict) and name not in DEFAULTS:  # A section hides every line below it.
            raise ValueError(f"Spotter's settings have no sections, so remove the line [{name}]")
    return values


def _cautious_settings(cause: str, from_variables: dict[str, Any]) -> LoadedSettings:
    """The settings to use when the file is unreadable: whatever it might have turned off is off."""
    values = _CAUTIOUS | from_variables
    problems = _replace_invalid_values(values, VARIABLES)
    in_force = (
        "Spotter shows no hint, calls no judge, starts no server, stores no excerpt, and has its optional features off"
    )
    if from_variables:
        in_force += f", except as set by {', '.join(VARIABLES[name] for name in from_variables)}"
    return LoadedSettings(validate(Settings, values), (f"{cause} Until it is fixed, {in_force}.", *problems))


def _guess_at_name(name: str) -> tuple[list[str], str]:
    """Return the setting that an unknown name resembles, if any, and advice for the user."""
    meant = difflib.get_close_matches(name.lower(), DEFAULTS, n=1, cutoff=0.7)
    return meant, f"Did you mean {meant[0]}?" if meant else f"The settings are {', '.join(DEFAULTS)}."


def require_name(name: str) -> None:
    if name not in DEFAULTS:
        _, advice = _guess_at_name(name)
        raise SpotterError(f"There is no setting {name!r}. {advice}")


def _check_unknown_names(values: dict[str, Any], path: Path) -> list[str]:
    """Return a problem for each unknown key. If a key may have been meant to turn something off, do so in `values`."""
    problems = []
    for name in [name for name in values if name not in DEFAULTS]:
        meant, advice = _guess_at_name(name)
        suspects = meant or (_CAUTIOUS if str(values[name]).lower() in _SWITCH_VALUES else [])
        turned_off = [setting for setting in suspects if setting in _CAUTIOUS and setting not in values]
        values |= {setting: _CAUTIOUS[setting] for setting in turned_off}
        in_force = _describe_fallback(turned_off, values) if turned_off else "It is ignored."
        problems.append(f"{path} has an unknown setting, {name!r}. {advice} {in_force}")
    return problems


def _replace_invalid_values(values: dict[str, Any], origins: dict[str, str]) -> list[str]:
    try:
        validate(Settings, values)
    except ValidationError as invalid:
        messages = {str(error["loc"][0]): error["msg"] for error in invalid.errors()}
    else:
        return []
    problems = []
    for name, message in messages.items():
        values[name] = _CAUTIOUS.get(name, DEFAULTS[name])
        cause = why_invalid(name, message)
        problems.append(f"{origins[name]} is invalid: {cause}. {_describe_fallback([name], values)}")
    return problems


def why_invalid(name: str, message: str) -> str:
    """Reword pydantic's message about a setting."""
    return _PATTERN_ADVICE.get(name) or message.replace("a valid tuple", 'a list such as ["name"]')


def _describe_fallback(names: list[str], values: dict[str, Any]) -> str:
    in_force = ", ".join(f"{name} = {json.dumps(values[name])}" for name in names)
    effect = ", so no hint is shown" if "mode" in names or "holdout" in names else ""
    return f"Until it is fixed, Spotter runs with {in_force}{effect}."
