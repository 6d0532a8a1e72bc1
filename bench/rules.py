"""Measures how local ranking follows one project rule at a time, on model-written rules and on real prompts."""

import json
import sys
from pathlib import Path

from spotter.rank import rules
from spotter.rank.embedding import embed
from spotter.rank.features import EMBEDDED_CHARS
from spotter.rank.request import read
from spotter.rank.weights import shipped_weights
from spotter.support.text import head_and_tail


def report(title: str, groups: list[tuple[list[str], list[str]]]) -> None:
    """Each group has some rules, and the prompts to hold against every one of them."""
    fits = []
    for whens, prompts in groups:
        for reading in map(read, prompts):
            vector = embed(head_and_tail(reading.words, EMBEDDED_CHARS))
            fits += [rules.fit(when, reading, vector, shipped_weights().everyday_terms) for when in whens]
    sure, likely = (sum(fit >= bar for fit in fits) / len(fits) for bar in (rules.SURE_FIT, rules.LIKELY_FIT))
    print(f"{title}: of {len(fits)} pairs, {sure:.1%} are sure and {likely:.1%} wait for the judge")


def main() -> None:
    cases = [json.loads(line) for line in Path(__file__).with_name("rules.jsonl").read_bytes().splitlines()]
    for kind in ("fits", "misses"):
        report(kind, [([case["when"]], case[kind]) for case in cases])
    if len(sys.argv) > 1:
        lines = Path(sys.argv[1], "cases", "real.jsonl").read_bytes().splitlines()
        report("real", [([case["when"] for case in cases], [json.loads(line)["prompt"] for line in lines])])


if __name__ == "__main__":
    main()
