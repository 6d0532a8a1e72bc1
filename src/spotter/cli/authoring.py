"""`spotter lint` and `spotter eval`."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from spotter.authoring.evaluation import Run, load_evaluation
from spotter.authoring.lint import LintResult, lint_folder, lint_project
from spotter.authoring.scoring import Trial, confusions, failures, figures, missed_thresholds
from spotter.cli.common import (
    AsJson,
    CatalogFile,
    HostAgent,
    JudgeChoice,
    ProjectFolder,
    current_tools,
    on_event_loop,
    open_project,
)
from spotter.cli.output import inform, print_json, print_table, progress_line, warn
from spotter.model import Tool
from spotter.rank.index import Index
from spotter.rules import shared_file
from spotter.support.files import short_path
from spotter.support.text import clip, count, one_line

MAX_CONFUSIONS = 10
PROMPT_CHARS = 110
SCOPE = "This measures Spotter's audit, not the host's own triggering."
# Each figure's name in the JSON, with its title and its meaning.
FIGURES = {
    "first": ("Ranks first", "cases whose right tool has the best description for the prompt"),
    "hit": ("Advised", "cases whose right tool was advised. With no judge, only a sure one is."),
    "precision": ("Right when it speaks", "the same, among those that drew advice"),
    "in_time": ("Could come with the prompt", "advised, or waits for the judge with a right tool on the shortlist"),
    "reach": ("Within the judge's reach", "advised, or a right tool is on the judge's shortlist"),
    "near_miss": ("Forbidden tool advised", "cases that drew the tool they forbid"),
    "false_alarm": ("False alarms", "cases that need nothing and drew advice"),
    "waits": ("Needless waits", "cases that need nothing and would wait for the judge"),
}


@on_event_loop
async def lint(
    path: Annotated[
        Path | None,
        typer.Argument(exists=True, help="A plugin's or a skill's folder. Default: what is installed here."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if there is a flaw.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    async with open_project(folder, host_agent) as project:
        if path is None:
            index = Index(await current_tools(project))
            result = LintResult(await lint_project(project, index), len(index.tools), [])
        else:
            has_rules = path.name == shared_file.NAME or (path / shared_file.NAME).exists()
            result = lint_folder(project.host, path, await current_tools(project) if has_rules else ())
    for unknown in result.unknown_names:
        warn(f"{short_path(unknown.path)}: {unknown.message}")
    if as_json:
        print_json(result.flaws)
    else:
        for flaw in result.flaws:
            print(one_line(": ".join(filter(None, (short_path(flaw.path), flaw.rule, flaw.tool)))))
            print(f"  {one_line(flaw.message)}")
        total = count(len(result.flaws), "flaw") if result.flaws else "No flaws"
        print(f"{total} in {count(result.tools, 'tool')}.")
    if path is not None:
        example = f", such as {short_path(str(result.left_out[0]))}" if result.left_out else ""
        line = one_line(f"Left out: {count(len(result.left_out), 'SKILL.md file')}{example}.")
        print(line, file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(strict and bool(result.flaws))


def _checked_share(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter("it is a share from 0 to 1, such as 0.8")
    return value


def _share_option(meaning: str) -> Any:
    return typer.Option(callback=_checked_share, metavar="SHARE", help=meaning)


@on_event_loop
async def evaluate(
    cases: Annotated[Path, typer.Argument(help="A JSON or JSON Lines file of labelled cases, or a skill's folder.")],
    tool: Annotated[str | None, typer.Option(metavar="ID", help="The skill that the cases test.")] = None,
    description: Annotated[str | None, typer.Option(metavar="TEXT", help="Also score this new description.")] = None,
    min_first: Annotated[float | None, _share_option("Fail below this share of first places.")] = None,
    min_hit: Annotated[float | None, _share_option("Fail below this share of hits.")] = None,
    max_false_alarm: Annotated[float | None, _share_option("Fail above this share of unwanted advice.")] = None,
    catalog: CatalogFile = None,
    judge_name: JudgeChoice = "none",
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    if description is not None and not description.strip():
        raise typer.BadParameter("--description is empty")
    async with open_project(folder, host_agent) as project:
        present = await load_evaluation(project, cases, tool, catalog, partial(current_tools, project), warn)
        versions = [present] if description is None else [present, present.with_description(description)]
        judge = project.judge(judge_name)
        cost = f", in {count(len(versions) * len(present.cases), f'{judge.name} call')}" if judge else ""
        inform(f"Auditing {count(len(present.cases), 'case')}{cost}...")
        with progress_line("Cases") as progress:
            runs = [await version.run(project, judge, progress) for version in versions]
    missed = missed_thresholds(runs[-1].trials, present.subject_id, min_first, min_hit, max_false_alarm)
    if as_json:
        _print_as_json(runs, str(judge_name), present.subject, missed)
    else:
        _print_as_text(runs, str(judge_name), present.subject, max(map(len, present.catalogs.values())))
    problems = [error for run in runs for error in run.judge_errors]
    if unscored := max(run.unscored for run in runs):
        problems.append(f"{unscored} of {len(present.cases)} cases got no verdict and are left out of the figures.")
    for problem in problems + missed:
        warn(problem)
    raise typer.Exit(bool(problems or missed))


def _print_as_json(runs: Sequence[Run], judge: str, subject: Tool | None, missed: Sequence[str]) -> None:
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
        "confusions": confusions(run.trials, MAX_CONFUSIONS),
        "failures": failures(run.trials),
    }


def _print_as_text(runs: Sequence[Run], judge: str, subject: Tool | None, catalog_size: int) -> None:
    if subject:
        source = f" ({short_path(subject.source)})" if subject.source else ""
        print(one_line(f"{subject.id}{source}, in a catalog of {count(catalog_size, 'tool')}") + "\n")
    _print_figures(runs)
    if len(runs) == 1:
        _print_failures("Failures", runs[0].trials, judge)
    else:
        _print_failures("Failures of the present description", runs[0].trials, judge)
        _print_failures("Failures of the rewrite", runs[1].trials, judge)
    if not subject and (worst := confusions(runs[0].trials, MAX_CONFUSIONS)):
        print("\nWorst confusions")
        lines = ((c.count, c.expected or "(not this)", c.advised or "(silence)") for c in worst)
        print_table(("Times", "Expected", "Advised"), lines)
    print()
    for name, times in runs[0].latency().items():
        print(f"Time for {name}: median {times.median:g} ms, 95th percentile {times.p95:g} ms.")
    if judge == "none":
        print("No judge was asked. Add --judge auto for the real figure; that makes a model call per case.")
    print(SCOPE)


def _print_figures(runs: Sequence[Run]) -> None:
    columns = [figures(run.trials) for run in runs]
    headings = ["Share"] if len(runs) == 1 else ["Present", "Rewrite"]
    rows = []
    for name, (title, meaning) in FIGURES.items():
        if any(name in column for column in columns):
            rows.append((title, *(column.get(name, "-") for column in columns), meaning))
    print_table(("Figure", *headings, "Meaning"), rows)


def _print_failures(heading: str, trials: Sequence[Trial], judge: str) -> None:
    failed = failures(trials)
    if judge == "none":  # A tool that ranks first needs only a judge, not more keywords.
        failed = [failure for failure in failed if failure.won or not failure.ranks_first]
    if failed:
        print(f"\n{heading} ({len(failed)})")
    for failure in failed:
        kind = "Missed" if failure.expected else "False alarm"
        print(f"- {kind}: {clip(one_line(failure.prompt), PROMPT_CHARS)}")
        print(f"    {one_line(failure.why)}")
