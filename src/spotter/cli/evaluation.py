"""Runs `spotter eval`: labelled cases through the same audit as the hooks."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.progress import track

from spotter.admin.evaluation.cases import LabelledCase, read_cases
from spotter.admin.evaluation.scoring import Trial, confusions, figures
from spotter.admin.views import Percentiles
from spotter.catalog.exchange import read_catalog
from spotter.cli import projects
from spotter.cli.output import print_json, print_table, warn
from spotter.features.audit.on_request import Result, audit_once
from spotter.judges.owner import GuardedJudge
from spotter.model import Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.support.errors import SpotterError
from spotter.support.text import clip, one_line

WORST = 10
FAILURES_IN_A_ROW = 3
MEANINGS = {
    "hit": "cases with a right tool whose first advice was right",
    "precision": "the same, among those that drew advice",
    "in_time": "a hit, or waits for the judge with a right tool on the shortlist",
    "reach": "a hit, or a right tool is on the judge's shortlist",
    "near_miss": "cases that drew the tool they forbid",
    "false_alarm": "cases that need nothing and drew advice",
    "waits": "cases that need nothing and would wait for the judge",
}


def evaluate(project: Project, path: Path, catalog: Path | None, tool: str | None, judge: str, as_json: bool) -> bool:
    """Return whether every case got its answer."""
    cases = read_cases(path, tool or _skill_around(path, project, catalog))
    files = {case.catalog: catalog or _catalog_beside(path, case.catalog) for case in cases}
    indexes = {file: projects.build_index(project, file) for file in dict.fromkeys(files.values())}
    pairs = [(case, indexes[files[case.catalog]]) for case in cases]
    _check_labels(pairs)
    results = _run(project, pairs, project.judge(judge))
    trials = [
        Trial(case, [advice.tool.id for advice in r.advice], [t.id for t in r.plan.tools], r.plan.route)
        for case, r in zip(cases, results, strict=False)
        if not r.judge_error
    ]
    times = {
        "ranking": [r.local_ms for r in results],
        "judge": [r.judge_ms for r in results if r.judge_ms and not r.judge_error],
    }
    latency = {name: found for name, values in times.items() if (found := Percentiles.of(values))}
    if unscored := len(cases) - len(trials):
        warn(f"{unscored} of {len(cases)} cases got no verdict and are left out of the figures.")
    if as_json:
        shares = {name: {"value": round(share.value, 3), **asdict(share)} for name, share in figures(trials).items()}
        worst = [asdict(confusion) for confusion in confusions(trials, WORST)]
        counts = {"cases": len(cases), "unscored": unscored, "judge": judge}
        print_json({**counts, "figures": shares, "latency_ms": latency, "confusions": worst})
    else:
        _print(trials, latency, judge)
    return not unscored


def _run(project: Project, pairs: Sequence[tuple[LabelledCase, Index]], judge: GuardedJudge | None) -> list[Result]:
    results: list[Result] = []
    cost = f", one {judge.name} call each" if judge else ""
    print(f"Auditing {len(pairs)} cases{cost}...", file=sys.stderr)
    for case, index in track(pairs, "", console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()):
        results.append(result := audit_once(case.request(), index, judge, project))
        if not sys.stderr.isatty() and len(results) % max(len(pairs) // 4, 10) == 0:
            print(f"{len(results)}/{len(pairs)}", file=sys.stderr)
        if result.judge_error:
            warn(f"case {len(results)}: {result.judge_error}")
            if sum(bool(last.judge_error) for last in results[-FAILURES_IN_A_ROW:]) == FAILURES_IN_A_ROW:
                break
    return results


def _print(trials: list[Trial], latency: dict[str, Percentiles], judge: str) -> None:
    rows = ((name, f"{s.value:.1%}", f"{s.count}/{s.of}", MEANINGS[name]) for name, s in figures(trials).items())
    print_table(("Figure", "Share", "Cases", "Meaning"), rows)
    print()
    for name, times in latency.items():
        print(f"Time for {name}: median {times.median:g} ms, 95th percentile {times.p95:g} ms.")
    if judge == "none":
        print("No judge was asked. Add --judge auto to measure one; that makes a model call per case.")
    if worst := confusions(trials, WORST):
        print("\nWorst confusions")
        lines = (
            (c.count, c.expected or "(not this)", c.advised or "(silence)", clip(one_line(c.example), 70))
            for c in worst
        )
        print_table(("Times", "Expected", "Advised", "Example"), lines)


def _catalog_beside(cases: Path, name: str | None) -> Path | None:
    """The benchmark keeps `catalogs/` next to `cases/`."""
    file = cases.resolve().parent.parent / "catalogs" / f"{name}.json"
    return file if name and file.is_file() else None


def _skill_around(cases: Path, project: Project, catalog: Path | None) -> str | None:
    """Trigger files usually live inside the skill that they test."""
    folder = next((parent for parent in cases.resolve().parents if (parent / "SKILL.md").is_file()), None)
    if folder is None:
        return None
    tools: Sequence[Tool] = read_catalog(catalog) if catalog else project.catalog.snapshot().tools
    return next(
        (tool.id for tool in tools if tool.source and Path(tool.source).resolve().parent == folder), folder.name
    )


def _check_labels(pairs: Sequence[tuple[LabelledCase, Index]]) -> None:
    """A label that names no tool would pass as a near miss, or fail as a hit, whatever Spotter did."""
    for number, (case, index) in enumerate(pairs, start=1):
        named = case.expect or case.forbid
        if named and not any(tool.id in named for tool in index.tools):
            remedy = "`spotter db list` shows the ids here; --catalog and --project choose another catalog."
            raise SpotterError(f"Case {number} is about {named[0]!r}, which is not in the catalog. {remedy}")
