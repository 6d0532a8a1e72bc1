"""What the handoff remembers of a live conversation, beside the archive."""

from dataclasses import dataclass


@dataclass
class HandoffState:
    latest_prompt: str = ""
    """The transcript may not show it yet."""
    was_answered: bool = False
    """The agent has acted since its briefing. The transcript may not show that yet either."""
    has_unfiled_clear: bool = False
    """It began with a `/clear` that the archive does not know of, so each later event tries again."""
    owed_since: float | None = None
    """Since when a briefing has been due that could not be given."""
    window_due: float = 0
