"""What `spotter eval` prints."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from spotter.admin.evaluation.scoring import Trial, confusions, failures, figures
from spotter.admin.views import Percentiles
from spotter.audit.pipeline import Judged, Outcome
from spotter.cli.output import print_json, print_table
from spotter.model import Tool
from spotter.support.files import short_path
from spotter.support.text import clip, count, one_line

WORST = 10
PROMPT_CHARS = 110
SCOPE = "This measures Spotter's audit, not the host's own triggering."
MEANINGS = {
    "hit": "cases with a right tool whose first advice was right",
    "precision": "the same, among those that drew advice",
    "in_time": "a hit, or waits for the judge with a right tool on the shortlist",
    "reach": "a hit, or a right tool is on the judge's shortlist",
    "near_miss": "cases that drew the tool they forbid",
    "false_alarm": "cases that need nothing and drew advice",
    "waits": "cases that need nothing and would wait for the judge",
}


@dataclass
class Run:
    """All the cases, against one description. The first run is the present one's, and a second the rewrite's."""

    cases: int
    outcomes: list[Outcome] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    """Without the cases on which the judge failed."""

    @property
    def unscored(self) -> int:
        return self.cases - len(self.trials)

    def latency(self) -> dict[str, Percentiles]:
        times = {
            "ranking": [outcome.ranking_ms for outcome in self.outcomes],
            "judge": [outcome.judge_ms for outcome in self.outcomes if isinstance(outcome, Judged)],
        }
        return {name: found for name, values in times.items() if (found := Percentiles.of(values))}


def print_as_json(runs: Sequence[Run], judge: str, subject: Tool | None, missed: Sequence[str]) -> None:
    present, *rewrites = runs
    about = {"cases": present.cases, "judge": judge, "tool": subject and subject.id, "measures": SCOPE}
    rewrite = _as_json(rewrites[0]) if rewrites else None
    print_json({**about, **_as_json(present), "rewrite": rewrite, "thresholds_missed": missed})


def _as_json(run: Run) -> dict[str, object]:
    shares = {name: {"value": round(share.value, 3), **asdict(share)} for name, share in figures(run.trials).items()}
    return {
        "unscored": run.unscored,
        "figures": shares,
        "latency_ms": run.latency(),
        "confusions": confusions(run.trials, WORST),
        "failures": failures(run.trials),
    }


def print_as_text(runs: Sequence[Run], judge: str, subject: Tool | None, catalog_size: int) -> None:
    if subject:
        source = f" ({short_path(subject.source)})" if subject.source else ""
        print(one_line(f"{subject.id}{source}, in a catalog of {count(catalog_size, 'tool')}") + "\n")
    _print_figures(runs)
    if len(runs) == 1:
        _print_failures("Failures", runs[0].trials)
    else:
        _print_failures("Failures of the present description", runs[0].trials)
        _print_failures("Failures of the rewrite", runs[1].trials)
    if not subject and (worst := confusions(runs[0].trials, WORST)):
        print("\nWorst confusions")
        lines = ((c.count, c.expected or "(not this)", c.advised or "(silence)") for c in worst)
        print_table(("Times", "Expected", "Advised"), lines)
    print()
    for name, times in runs[0].latency().items():
        print(f"Time for {name}: median {times.median:g} ms, 95th percentile {times.p95:g} ms.")
    if judge == "none":
        print("No judge was asked. Add --judge auto to measure one; that makes a model call per case.")
    print(SCOPE)


def _print_figures(runs: Sequence[Run]) -> None:
    columns = [figures(run.trials) for run in runs]
    names = [name for name in MEANINGS if any(name in column for column in columns)]
    headings = ["Share"] if len(runs) == 1 else ["Present", "Rewrite"]
    rows = ((name, *(column.get(name, "-") for column in columns), MEANINGS[name]) for name in names)
    print_table(("Figure", *headings, "Meaning"), rows)


def _print_failures(heading: str, trials: Sequence[Trial]) -> None:
    if failed := failures(trials):
        print(f"\n{heading} ({len(failed)})")
    for failure in failed:
        kind = "Missed" if failure.expected else "False alarm"
        print(f"- {kind}: {clip(one_line(failure.prompt), PROMPT_CHARS)}")
        print(f"    {one_line(failure.why)}")
