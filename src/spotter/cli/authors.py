"""`spotter lint` and `spotter eval`."""

from pathlib import Path
from typing import Annotated

import typer

from spotter.cli.options import AsJson, CatalogFile, HostAgent, JudgeChoice, ProjectFolder, on_event_loop
from spotter.cli.output import print_json
from spotter.support.files import short_path
from spotter.support.text import count, one_line


@on_event_loop
async def lint(
    path: Annotated[
        Path | None,
        typer.Argument(exists=True, help="A plugin's or a skill's own folder. Default: what is installed here."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if there is a flaw.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    """Say why a tool may go unused, with its file and a remedy."""
    from spotter.admin import lint as linting
    from spotter.cli import projects
    from spotter.rank.index import Index

    async with projects.open_project(folder, host_agent) as project:
        if path is None:
            index = await projects.build_index(project)
            flaws = await linting.lint(project, index)
        else:
            discovery, problems = linting.read_repository(project.host, path)
            index = Index(tuple(discovery.definitions))
            flaws = linting.lint_definitions(discovery, problems, index)
        if as_json:
            print_json(flaws)
        else:
            for flaw in flaws:
                print(one_line(": ".join(filter(None, (short_path(flaw.path), flaw.rule, flaw.tool)))))
                print(f"  {one_line(flaw.message)}")
            total = count(len(flaws), "flaw") if flaws else "No flaws"
            print(f"{total} in {count(len(index.tools), 'tool')}.")
        raise typer.Exit(1 if strict and flaws else 0)


def _share(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter("it is a share from 0 to 1, such as 0.8")
    return value


@on_event_loop
async def evaluate(
    cases: Annotated[Path, typer.Argument(help="Labelled cases: JSON lines, or a skill's trigger or evals file.")],
    tool: Annotated[str | None, typer.Option(help="The skill that the file tests, if it cannot be told.")] = None,
    description: Annotated[str | None, typer.Option(help="Score this rewrite beside the present one.")] = None,
    min_hit: Annotated[float | None, typer.Option(callback=_share, help="Fail below this share of hits.")] = None,
    max_false_alarm: Annotated[
        float | None, typer.Option(callback=_share, help="Fail above this share of unwanted advice.")
    ] = None,
    catalog: CatalogFile = None,
    judge: JudgeChoice = "none",
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    """Measure Spotter's audit on your own labelled prompts. It does not measure the host's own triggering."""
    if description is not None and not description.strip():
        raise typer.BadParameter("--description is empty")

    from spotter.admin.evaluation.scoring import Thresholds
    from spotter.cli import evaluation, projects

    async with projects.open_project(folder, host_agent) as project:
        run = evaluation.Evaluation(project, cases, catalog)
        await run.load(tool)
        has_passed = await run.report(judge or "none", description, Thresholds(min_hit, max_false_alarm), as_json)
        raise typer.Exit(0 if has_passed else 1)
