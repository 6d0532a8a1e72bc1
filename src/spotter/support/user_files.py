"""Reads a file that the user named, and turns its faults into errors that the user can act on."""

from pathlib import Path

from pydantic_core import ValidationError

from spotter.support.errors import SpotterError
from spotter.support.text import decode_file


def read_user_file(path: Path) -> str:
    try:
        return decode_file(path.read_bytes())
    except OSError as error:
        raise SpotterError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def bad_input(place: str, error: Exception, remedy: str) -> SpotterError:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        steps = (f"entry {step + 1}" if isinstance(step, int) else step for step in first["loc"])
        cause = ": ".join([*steps, first["msg"]])
    else:
        cause = f"not JSON ({getattr(error, 'msg', 'nested too deeply')})"
    return SpotterError(f"{place}: {cause}. {remedy}")
