"""What both ways of asking Claude Code report alike."""

from collections.abc import Mapping
from typing import Any

from spotter.hosts.claude.credentials import haiku_stand_ins
from spotter.judges.protocol import JudgeError, no_access, no_credit, overloaded, rate_limited, wrong_model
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


def api_failure(status: object, error: object, retry_after: float = 0) -> JudgeError | None:
    """The host calls a 403 `authentication_failed` too, though the login is sound."""
    if error == "billing_error" or status == 402:
        return no_credit()
    if status in (403, 404):
        return no_access("Haiku", 'Ask whoever manages the account to allow it, or set judge = "none".')
    if status == 429:
        return rate_limited(retry_after)
    if status in (503, 529):
        return overloaded()
    return None


def require_haiku(model: str) -> None:
    """Where Haiku is not allowed, the host uses its default model without a warning."""
    if MODEL not in model.lower() and model not in haiku_stand_ins():
        raise wrong_model(model, "Haiku", ALLOW_HAIKU)
