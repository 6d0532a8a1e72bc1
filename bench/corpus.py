"""The labelled data: the public benchmark, and the model-written examples beside this file."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spotter.authoring.cases import LabelledCase, read_cases
from spotter.catalog.exchange import read_catalog
from spotter.model import Tool

EXAMPLES = Path(__file__).with_name("examples")
TUNING = Path(__file__).with_name("tuning")
HELD_OUT = Path(__file__).with_name("heldout")
HEADLINE = ("skills", "mcp", "metatool", "agents")
FOLDS = 5
SMALL_SIZES = (3, 12, 40)
DRAWS = 3

Catalog = tuple[Tool, ...]


@dataclass(frozen=True)
class Sample:
    suite: str
    case: LabelledCase
    tools: Catalog
    weight: float = 1.0

    @property
    def is_typed(self) -> bool:
        """Whether it is from a real conversation."""
        return self.suite.startswith(("real", "quiet"))

    @property
    def origin(self) -> str:
        """People of one team share their words and tools, so all of an owner's repositories count as one."""
        if self.is_typed:
            return self.case.source.partition("/")[0]
        return self.case.source


def sections(name: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line in (EXAMPLES / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if heading := re.fullmatch(r"\[([\w ]+)\]", line):
            current = found.setdefault(heading[1], [])
        elif line.strip() and found:
            current.append(line.replace("\\n", "\n"))
    return found


def everyday_prompts() -> dict[str, list[str]]:
    return sections("everyday") | sections("shop-talk")


def catalogs(*folders: Path) -> dict[str, Catalog]:
    return {path.stem: read_catalog(path) for folder in folders for path in sorted(folder.glob("catalogs/*.json"))}


def labelled(folder: Path) -> list[Sample]:
    """Each suite's cases. The quiet ones come again with small parts of their catalog."""
    tools = catalogs(folder)
    samples = []
    for path in sorted(folder.glob("cases/*.jsonl")):
        cases = read_cases(path).labelled("", [])
        # Every suite with right answers counts the same, whatever its size.
        weight = 600 / max(sum(bool(case.expect) for case in cases), 1)
        for case in cases:
            samples.append(
                Sample(path.stem, case, tools[str(case.catalog)], weight if case.expect else 0.3 if case.forbid else 1)
            )
        for size in SMALL_SIZES if path.stem == "quiet" else ():
            for seed in range(DRAWS):
                part = tuple(random.Random(seed).sample(tools[str(cases[0].catalog)], size))
                samples += [Sample(f"quiet-{size}", case, part, 0.3) for case in cases]
    return samples


def made_up(samples: list[Sample]) -> Iterator[Sample]:
    """What the benchmark lacks: varied everyday prompts, small catalogs, and requests whose tool is absent."""
    rng = random.Random(0)
    by_suite = {
        suite: _distinct(s.tools for s in samples if s.suite == suite) for suite in ("quiet", "casual", "mcp", "skills")
    }
    whole = by_suite["quiet"] + by_suite["casual"] + by_suite["mcp"]
    parts = [tuple(rng.sample(rng.choice(whole), size)) for size in (1, 2, 3, 5, 8, 12, 25, 40) for _ in range(8)]
    for section, prompts in everyday_prompts().items():
        for prompt in prompts:
            case = LabelledCase(prompt=prompt, expect=[], source=f"everyday/{section}")
            others = by_suite["skills"] if section == "other languages" else []
            for tools in (whole[0], rng.choice(whole[1:]), *rng.sample(parts, 2), *others):
                yield Sample("everyday", case, tools, 0.7)
    for sample in samples:
        if sample.suite in (*HEADLINE, "casual") and sample.case.expect and rng.random() < 0.25:
            right = [tool for tool in sample.tools if tool.id in sample.case.expect][:1]
            few = dict.fromkeys(right + rng.sample(sample.tools, rng.choice((0, 1, 3, 8))))
            yield Sample("small", sample.case, tuple(few), sample.weight / 2)
        if sample.suite == "metatool" and sample.case.expect and rng.random() < 0.5:
            absent = sample.case.model_copy(update={"expect": []})
            yield Sample("absent", absent, rng.choice(by_suite["skills"] + by_suite["quiet"]), 0.5)


def folds(samples: list[Sample]) -> dict[str, int]:
    """By origin, never by row. The largest are dealt out first, so that they land in different folds."""
    fold_of: dict[str, int] = {}
    for are_typed in (True, False):
        sizes = Counter(sample.origin for sample in samples if sample.is_typed == are_typed)
        fold_of |= {origin: position % FOLDS for position, (origin, _) in enumerate(sizes.most_common())}
    return fold_of


def _distinct(all_catalogs: Iterator[Catalog]) -> list[Catalog]:
    return list({id(catalog): catalog for catalog in all_catalogs}.values())
