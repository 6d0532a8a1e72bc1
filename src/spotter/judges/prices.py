"""Estimates what a call to the judge cost, since most hosts report only its tokens."""

import re
from dataclasses import replace

from spotter.model import Usage

# The makers' list prices, in US dollars for a million input and a million output tokens.
_PRICES = {
    r"haiku-5[-.]5": (0.10, 0.50),
    r"haiku-4[-.]5": (1.00, 5.00),
    r"gpt-6-luna": (0.10, 0.50),
}


def priced(usage: Usage | None, model: str) -> Usage | None:
    """Add an estimate to a call's usage, unless the host gave one or the model is unknown."""
    if usage is None or usage.cost_usd is not None or usage.input_tokens is None:
        return usage
    for pattern, (input_price, output_price) in _PRICES.items():
        if re.search(pattern, model, re.IGNORECASE):
            dollars = (usage.input_tokens * input_price + (usage.output_tokens or 0) * output_price) / 1_000_000
            return replace(usage, cost_usd=dollars)
    return usage
