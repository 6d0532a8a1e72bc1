"""`spotter history`: which tools past conversations used, what they cost, and which were missed."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from spotter.audit.learning import backfill
from spotter.command_line import command
from spotter.commands.common import AsJson, Days, HostAgent, ProjectFolder, current_tools, on_event_loop, open_project
from spotter.commands.history_scan import MAX_CALLS, Scan, Scanner, confirm, required_judge, unjudged
from spotter.commands.history_summary import GroupUsage, HistoryReport, Miss, history_of
from spotter.commands.output import Counting, inform, print_json, print_prose, print_table, warn
from spotter.hosts import HOSTS
from spotter.project import Project
from spotter.store.retention import DAY
from spotter.support.errors import SpotterError
from spotter.support.files import short_path
from spotter.support.text import clip, count

FIRST_FEW = 5
LATEST_MISSES = 10
EXCERPT_CHARS = 70


@on_event_loop
async def run(
    days: Days = 30,
    everywhere: Annotated[bool, typer.Option("--everywhere", help="Read every project's transcripts.")] = False,
    judge: Annotated[bool, typer.Option("--judge", help="Confirm the candidates, with one model call each.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    async with open_project(folder, host_agent) as project:
        scans = await _scan_hosts(project, host_agent, days, everywhere)
        is_complete = not judge or await _confirm_with_progress(scans)
        found = history_of(scans, days, everywhere)
        if as_json:
            print_json(found)
        else:
            print_history(found)
        await _seed_learning(scans)
        raise typer.Exit(0 if is_complete else 1)


async def _scan_hosts(usual: Project, host: str | None, days: int, everywhere: bool) -> list[Scan]:
    """Scan this host's transcripts, or with none named, those of each that has had a conversation here."""
    names = [host] if host else [name for name in HOSTS if _has_past(name, usual, days, everywhere)]
    scans = []
    for name in names or [usual.host.name]:
        project = usual if name == usual.host.name else Project(usual.folder, HOSTS[name], usual.resources)
        await current_tools(project)  # Other projects' servers are not started.
        scans.append(await scan_with_progress(project, days, everywhere))
    return scans


async def scan_with_progress(project: Project, days: int, everywhere: bool) -> Scan:
    with Counting("Reading conversations") as progress:
        scanner = await Scanner.open(project, days, everywhere)
        await scanner.read(progress)
    found = scanner.scan
    for path, why in found.damage.items():
        warn(f"{path}: {why}.")
    return found


async def _confirm_with_progress(scans: Sequence[Scan]) -> bool:
    """Put the candidates to the judge. Return whether it answered every call."""
    for found in scans:
        judge = required_judge(found.project)
        calls = len(unjudged(found))
        if not calls:
            inform("No candidate is left for the judge.")
            continue
        inform(f"Making {count(calls, 'call')} to the {judge.name} judge. Ctrl-C stops, and keeps its verdicts.")
        try:
            with Counting("Asking the judge") as progress:
                await confirm(found, progress)
        except SpotterError as error:
            warn(str(error))
            return False
    return True


async def _seed_learning(scans: Sequence[Scan]) -> None:
    for found in scans:
        await backfill(found.project)


def _has_past(host: str, project: Project, days: int, everywhere: bool) -> bool:
    checkouts = () if everywhere else project.checkouts
    conversations = HOSTS[host].past_conversations(time.time() - days * DAY, checkouts)
    return any(everywhere or conversation.is_within(checkouts) for conversation in conversations)


def print_history(history: HistoryReport) -> None:
    place = short_path(history.project) if history.project else "all projects"
    totals = f"{count(history.conversations, 'conversation')}, {count(history.prompts, 'prompt')}"
    print_prose(f"The last {count(history.days, 'day')} in {place}: {totals}.")
    if not history.conversations:
        print_prose("No transcript was found, so nothing is known of use. Try --everywhere, or more --days.")
    if not history.groups:
        print_prose("No skills, agents or MCP servers are installed here.")
        return
    _print_usage(history)
    if history.conversations:
        _print_unused(history)
        _print_misses(history.missed)


def _print_usage(history: HistoryReport) -> None:
    total = sum(group.context_tokens for group in history.groups)
    tools = count(len(history.tools), "tool")
    if history.project and len({group.host for group in history.groups}) == 1:
        print_prose(f"With {tools}, every conversation starts with an estimated {total:,} more tokens.")
    else:
        print_prose(f"{tools}. Tokens are an estimate of what each adds to every conversation that has it.")
    rows = []
    for group in history.groups:
        if group.uses or not group.disable:
            last_use = f"{group.last_used:%Y-%m-%d}" if group.last_used else "-"
            used = f"{group.tools_used} of {group.tools}"
            rows.append((_title(group, history), used, group.uses, last_use, f"{group.context_tokens:,}"))
    if rows:
        print("\nWhat you use, and what it costs\n")
        print_table(("From", "Tools used", "Uses", "Last use", "Tokens"), rows)
    most_used = [f"{tool.id} ({tool.uses})" for tool in history.tools[:FIRST_FEW] if tool.uses]
    if most_used:
        print()
        print_prose(f"Most used: {', '.join(most_used)}.")


def _print_unused(history: HistoryReport) -> None:
    unused = sorted((group for group in history.groups if group.disable), key=lambda group: -group.unused_tokens)
    if not unused:
        return
    print(f"\nNot used: {sum(group.unused_tokens for group in unused):,} tokens. Spotter removes nothing.\n")
    rows = ((_title(g, history), g.tools - g.tools_used, f"{g.unused_tokens:,}", g.disable) for g in unused)
    print_table(("From", "Tools", "Tokens", "To turn them off"), rows)
    largest = [f"{tool.id} ({tool.context_tokens})" for tool in history.tools if not tool.uses][:FIRST_FEW]
    print()
    print_prose(f"Those that take the most tokens: {', '.join(largest)}. --json lists every tool.")
    cautions = []
    if history.project:
        cautions.append("Other projects may use these: --everywhere tells.")
    if any(group.kind == "plugin" for group in unused):
        cautions.append("A plugin's hooks work without a call.")
    if cautions:
        print_prose(" ".join(cautions))


def _print_misses(missed: Sequence[Miss]) -> None:
    print("\nWhat you missed\n")
    if not missed:
        print_prose("No prompt clearly called for a tool that then went unused.")
        return
    states = {"local": "candidate", "judge": "confirmed"}
    latest = missed[:LATEST_MISSES]
    rows = ((f"{m.at:%Y-%m-%d}", m.tool, states[m.source], clip(m.excerpt, EXCERPT_CHARS)) for m in latest)
    print_table(("When", "Tool", "State", "Prompt"), rows)
    if len(missed) > LATEST_MISSES:
        often = ", ".join(f"{tool} ({times})" for tool, times in Counter(m.tool for m in missed).most_common(FIRST_FEW))
        print_prose(f"And {len(missed) - LATEST_MISSES} earlier, which --json lists. Most often: {often}.")
    if candidates := sum(miss.source == "local" for miss in missed):
        calls = count(min(candidates, MAX_CALLS), "model call")
        print()
        print_prose(f"A candidate is local ranking's guess. {command('history --judge')} checks them, with {calls}.")


def _title(group: GroupUsage, history: HistoryReport) -> str:
    title = f"{group.kind} {group.name}"
    if group.kind in ("skills", "agents"):
        title = short_path(group.name)
    if any(other.host != group.host for other in history.groups):
        return f"{group.host}: {title}"
    return title
