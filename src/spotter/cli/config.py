"""`spotter config`."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Annotated, Any

import typer

from spotter import settings_file
from spotter.cli.common import AsJson
from spotter.cli.output import print_json, warn
from spotter.settings import load_settings, require_name, spotter_home

app = typer.Typer(no_args_is_help=True)

Key = Annotated[str, typer.Argument(help="A setting's name, as `config list` shows it.")]


@app.command("list")
def list_settings(as_json: AsJson = False) -> None:
    """Show every setting's value, as this shell sees it."""
    values = _values_in_force()
    if as_json:
        print_json(values)
        return
    for name, value in values.items():
        print(f"{name} = {settings_file.as_toml(value)}")


@app.command()
def get(key: Key) -> None:
    """Show one setting's value."""
    require_name(key)
    value = _values_in_force()[key]
    print(value if isinstance(value, str) else settings_file.as_toml(value))


@app.command("set", context_settings={"ignore_unknown_options": True})  # So that -1 is refused as a value.
def set_setting(key: Key, value: Annotated[str, typer.Argument(help="For a list, put commas between.")]) -> None:
    """Check a value and save it in config.toml. It counts from the next prompt."""
    print(settings_file.set_value(spotter_home(), key, value))
    _warn_of(load_settings(spotter_home()).problems)


@app.command()
def unset(key: Key) -> None:
    """Remove a setting from config.toml, so that it has its default."""
    print(settings_file.unset_value(spotter_home(), key))
    _warn_of(load_settings(spotter_home()).problems)


def _values_in_force() -> dict[str, Any]:
    """Return every setting's value, and warn of any problem with the file."""
    loaded = load_settings(spotter_home())
    _warn_of(loaded.problems)
    return asdict(loaded.settings)


def _warn_of(problems: Iterable[str]) -> None:
    for problem in problems:
        warn(problem)
