"""Measures how standing instructions are captured with no judge. Give the folder of real prompts to read those too."""

import json
import sys
from pathlib import Path
from typing import Any

from spotter.hosts import prompts
from spotter.hosts.prompts import separate
from spotter.standing import cues

SETS = Path(__file__).with_name("standing")


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def captured(prompt: str) -> tuple[str, ...]:
    if not prompts.is_request(prompt):
        return ()
    return cues.instructions_in(separate(prompt))


def score_capture(name: str) -> None:
    cases = read(SETS / f"{name}.jsonl")
    found = [any(kept in text for text in captured(case["prompt"])) for case in cases for kept in case["keep"]]
    alarms = [bool(captured(case["prompt"])) for case in cases if not case["keep"]]
    print(f"{name}: found {sum(found)} of {len(found)}; captured from {sum(alarms)} of {len(alarms)} near misses")


def score_withdrawals() -> None:
    found = wanted = wrong = 0
    for case in read(SETS / "withdrawals.jsonl"):
        right = {case["kept"][position] for position in case["withdrawn"]}
        dropped = set(cues.withdrawn_by(separate(case["prompt"]), case["kept"]))
        found += len(dropped & right)
        wanted += len(right)
        wrong += len(dropped - right)
    print(f"withdrawals: found {found} of {wanted}; dropped {wrong} wrongly")


def show_real_captures(folder: Path) -> None:
    cases = read(folder / "cases" / "real.jsonl")
    captures = [found for case in cases if (found := captured(case["prompt"]))]
    print(f"real: captured from {len(captures)} of {len(cases)} prompts")
    for found in captures:
        print(" ", found)


if __name__ == "__main__":
    score_capture("tuning")
    score_capture("heldout")
    score_withdrawals()
    if len(sys.argv) > 1:
        show_real_captures(Path(sys.argv[1]))
