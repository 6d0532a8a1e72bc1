"""Sums up the result of `claude plugin eval --json FILE`: right, wrong and needless loads, in each arm."""

import json
import sys
from pathlib import Path
from typing import Any

ARMS = {"with": "With Spotter", "without": "Without"}


def has_failed(run: dict[str, Any], prefix: str) -> bool | None:
    """Whether a grader whose name starts so failed this run. None if the case has no such grader."""
    passes = [grader["passed"] for grader in run["graders"] if grader["name"].startswith(prefix)]
    return not all(passes) if passes else None


def summary(runs: list[dict[str, Any]]) -> str:
    finished = [run for run in runs if not run["error"]]
    parts = []
    for name, prefix, counted in (
        ("right", "used", False),
        ("wrong", "no wrong", True),
        ("needless", "no needless", True),
    ):
        results = [result for run in finished if (result := has_failed(run, prefix)) is not None]
        if results:
            parts.append(f"{name} {results.count(counted)} of {len(results)}")
    if len(finished) < len(runs):
        parts.append(f"{len(runs) - len(finished)} ended in an error and are not counted")
    return ", ".join(parts)


def main(path: Path) -> None:
    cases = json.loads(path.read_bytes())["cases"]
    print("Runs that loaded the right tool, a wrong one, or one where none was needed:")
    for arm, title in ARMS.items():
        print(f"{title}: {summary([run for case in cases for run in case['arms'].get(arm, [])])}")
        for case in cases:
            print(f"  {case['name']}: {summary(case['arms'].get(arm, []))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
