"""What both ways of asking Claude Code report alike."""

from collections.abc import Mapping
from typing import Any

from spotter.hosts.claude.credentials import haiku_stand_ins
from spotter.judges.protocol import wrong_model
from spotter.model import Usage

MODEL = "haiku"
ALLOW_HAIKU = 'Add haiku to availableModels in Claude Code\'s settings, or set judge = "none".'
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def usage_of(result: Mapping[str, Any]) -> Usage:
    counts = result.get("usage")
    if not counts:
        return Usage()
    read = sum(counts.get(count) or 0 for count in _INPUT_COUNTS)
    return Usage(read, counts.get("output_tokens"), result.get("total_cost_usd"))


def require_haiku(model: str) -> None:
    """Where Haiku is not allowed, the host uses its default model without a warning."""
    if MODEL not in model.lower() and model not in haiku_stand_ins():
        raise wrong_model(model, "Haiku", ALLOW_HAIKU)
