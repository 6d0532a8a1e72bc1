"""Fits the note matcher on `notes/tuning`, and prints the figures in bench/README.md."""

import argparse
import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import corpus
from spotter.authoring.cases import read_cases
from spotter.notes.folders import Note
from spotter.notes.markdown import Content
from spotter.notes.matcher import FEATURES, WEIGHTS, Matcher, Query

SETS = Path(__file__).with_name("notes")
FALSE_ALARMS = 0.005
"""Allowed on the tuning set's negatives: well under the aim, to leave room for other words and more notes."""


@dataclass(frozen=True)
class Case:
    group: str
    query: Query
    expect: tuple[str, ...] = ()


def load(name: str) -> tuple[list[Note], list[Case]]:
    rows = [
        [json.loads(line) for line in (SETS / name / file).read_bytes().splitlines()]
        for file in ("notes.jsonl", "queries.jsonl")
    ]
    notes = [Note(row.pop("id"), Path(), Content(**row | {"tags": tuple(row["tags"])})) for row in rows[0]]
    cases = [
        Case(row["group"], Query(row.get("prompt") or row["error"], row.get("command")), tuple(row["expect"]))
        for row in rows[1]
    ]
    return notes, cases


def terse(note: Note) -> Note:
    """As `spotter notes add` is used in a hurry: the error alone, with no cause or tags."""
    symptom = note.content.symptom
    quotes = re.findall(r"`+([^`]{20,})`+", symptom)
    short = max(quotes, key=len).strip() if quotes else symptom.split(". ")[0]
    return replace(note, content=replace(note.content, symptom=short, cause="", tags=()))


def shelves(notes: list[Note]) -> Iterator[list[Note]]:
    """The weights have to suit few notes and short ones too."""
    rng = random.Random(0)
    for variant in (notes, [terse(note) for note in notes]):
        yield variant
        shuffled = rng.sample(variant, len(variant))
        yield from (shuffled[start : start + 10] for start in range(0, len(shuffled), 10))


def fit() -> dict[str, object]:
    notes, cases = load("tuning")
    everyday = [Case("everyday", Query(p)) for section in corpus.everyday_prompts().values() for p in section[::4]]
    tables, labels = [], []
    for shelf in shelves(notes):
        matcher = Matcher(shelf)
        for case in cases + everyday:
            if (table := matcher.features(case.query)[0]).shape[1] == len(FEATURES):
                tables.append(table)
                labels += [note.id in case.expect for note in shelf]
    rows, fitted = np.concatenate(tables), {}
    wholes = Matcher(notes), Matcher([*map(terse, notes)])
    negatives = [whole.features(case.query) for whole in wholes for case in cases if not case.expect]
    for name, width in (("english", len(FEATURES)), ("other languages", len(FEATURES) - 1)):
        scale = rows[:, :width].std(axis=0)
        model = LogisticRegression(C=0.1, max_iter=1000).fit(rows[:, :width] / scale, labels)
        weights = (model.coef_[0] / scale).astype(float).round(3)
        peaks = [max((t[:, :width] @ weights).max() for t in ts) for ts in negatives if ts[0].shape[1] >= width]
        threshold = round(float(np.quantile(peaks, 1 - FALSE_ALARMS)), 3)
        fitted[name] = {"weights": dict(zip(FEATURES, weights.tolist(), strict=False)), "threshold": threshold}
    return dict(fitted)


def report(title: str, matcher: Matcher, cases: list[Case]) -> None:
    shown = [(case, {note.id for note in matcher.matches(case.query)}) for case in cases]
    tallies: dict[str, list[bool]] = {}
    for case, ids in shown:
        if case.expect:
            for name in ("found", f"found, {case.group}"):
                tallies.setdefault(name, []).append(not ids.isdisjoint(case.expect))
            tallies.setdefault("a wrong note, with or without the right one", []).append(bool(ids - {*case.expect}))
        else:
            for name in [f"false, {case.group}"] + ["false, the set's own"] * (case.group != "quiet"):
                tallies.setdefault(name, []).append(bool(ids))
    print(f"\n{title}")
    for name, hits in sorted(tallies.items()):
        print(f"  {name:45} {np.mean(hits):.3f}  {sum(hits)} of {len(hits)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="The audit benchmark's folder, for its quiet prompts.")
    parser.add_argument("--set", default="heldout", choices=("heldout", "tuning"), help="The set to report on.")
    arguments = parser.parse_args()
    WEIGHTS.write_text(json.dumps(fit(), indent=2) + "\n")
    notes, cases = load(arguments.set)
    if arguments.data:
        quiet = read_cases(arguments.data / "cases" / "quiet.jsonl")
        cases += [Case("quiet", Query(case.prompt)) for case in quiet.cases]
    report(f"{len(notes)} notes", Matcher(notes), cases)
    report("Notes cut to a title, one quote or sentence, and the fix", Matcher([*map(terse, notes)]), cases)
    if arguments.set == "heldout":
        report("With the tuning set's notes added", Matcher(notes + load("tuning")[0]), cases)


if __name__ == "__main__":
    main()
