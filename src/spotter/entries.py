"""What a transcript holds, in words that fit every host."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["user", "agent"]


@dataclass(frozen=True)
class TurnBegan:
    key: str
    at: str
    follows: str | None = None
    """Two turns that follow the same thing show that the user went back and replaced the first."""


@dataclass(frozen=True)
class Said:
    key: str
    role: Role
    text: str


@dataclass(frozen=True)
class Called:
    key: str
    tool: str
    input: str
    context_chars: int
    """How much of it the model was sent."""


@dataclass(frozen=True)
class Returned:
    key: str
    output: str
    context_chars: int


@dataclass(frozen=True)
class Compacted:
    pass


Entry = TurnBegan | Said | Called | Returned | Compacted
