"""Measures how standing instructions are withdrawn with no judge."""

import json
from pathlib import Path

from spotter.prompts import separate
from spotter.standing.withdrawal import withdrawn_by


def main() -> None:
    found = wanted = wrong = 0
    for line in Path(__file__).with_suffix(".jsonl").read_bytes().splitlines():
        case = json.loads(line)
        right = {case["kept"][position] for position in case["withdrawn"]}
        dropped = set(withdrawn_by(separate(case["prompt"]), case["kept"]))
        found += len(dropped & right)
        wanted += len(right)
        wrong += len(dropped - right)
    print(f"withdrawals: found {found} of {wanted}; dropped {wrong} wrongly")


if __name__ == "__main__":
    main()
