"""`spotter history`: which tools past conversations used, what they cost, and which were missed."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import date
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
FEW_PROMPTS = 100
NAMED = 20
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
    return any(everywhere or one.folder is None or one.is_within(checkouts) for one in conversations)


def print_history(history: HistoryReport) -> None:
    place = short_path(history.project) if history.project else "all projects"
    totals = f"{count(history.conversations, 'conversation')}, {count(history.prompts, 'prompt')}"
    print_prose(f"The last {count(history.days, 'day')} in {place}: {totals}.")
    if history.first_prompt_at:
        days = (date.today() - history.first_prompt_at.date()).days + 1
        print_prose(
            f"The transcripts go back to {history.first_prompt_at:%Y-%m-%d}, so this covers {count(days, 'day')}."
        )
    else:
        print_prose("No transcript was found, so nothing is known of use. Try --everywhere, or more --days.")
    if not history.groups:
        print_prose("No skills, agents or MCP servers are installed here.")
        return
    _print_usage(history)
    if history.conversations:
        _print_skipped(history)
        _print_candidates([miss for miss in history.missed if miss.source == "local"])
        _print_never_needed(history)


def _print_usage(history: HistoryReport) -> None:
    total = sum(group.context_tokens for group in history.groups)
    tools = count(len(history.tools), "tool")
    if history.project and len({group.host for group in history.groups}) == 1:
        print_prose(f"With {tools}, every conversation starts with an estimated {total:,} more tokens.")
    else:
        print_prose(f"{tools}. Tokens are an estimate of what each adds to every conversation that has it.")
    rows = []
    for group in history.groups:
        if group.tools_used or group.uses or not history.conversations:
            last_use = f"{group.last_used:%Y-%m-%d}" if group.last_used else "-"
            used = f"{group.tools_used} of {group.tools}"
            rows.append((_title(group, history), used, group.uses, last_use, f"{group.context_tokens:,}"))
    if rows:
        print("\nUsed\n" if history.conversations else "")
        print_table(("From", "Tools used", "Uses", "Last use", "Tokens"), rows)
    most_used = [f"{tool.id} ({tool.uses})" for tool in history.tools[:FIRST_FEW] if tool.uses]
    if most_used:
        print()
        print_prose(f"Most used: {', '.join(most_used)}.")


def _print_skipped(history: HistoryReport) -> None:
    print("\nNeeded and skipped\n")
    missed = [miss for miss in history.missed if miss.source == "judge"]
    never_used = [tool.id for tool in history.tools if tool.state == "skipped"]
    if missed:
        _print_misses(missed)
    if never_used:
        print_prose(f"Needed, and never used: {_first_few(never_used)}.")
    if not missed and not never_used:
        print_prose("The judge has found no prompt that called for a tool which then went unused.")


def _print_candidates(candidates: Sequence[Miss]) -> None:
    if candidates:
        print("\nCandidates, which no judge has seen\n")
        _print_misses(candidates)
        calls = count(min(len(candidates), MAX_CALLS), "model call")
        print_prose(f"These are local ranking's guesses. {command('history --judge')} checks them, with {calls}.")


def _print_misses(missed: Sequence[Miss]) -> None:
    rows = ((f"{miss.at:%Y-%m-%d}", miss.tool, clip(miss.excerpt, EXCERPT_CHARS)) for miss in missed[:LATEST_MISSES])
    print_table(("When", "Tool", "Prompt"), rows)
    if len(missed) > LATEST_MISSES:
        often = ", ".join(f"{tool} ({times})" for tool, times in Counter(m.tool for m in missed).most_common(FIRST_FEW))
        print_prose(f"And {len(missed) - LATEST_MISSES} earlier, which --json lists. Most often: {often}.")


def _print_never_needed(history: HistoryReport) -> None:
    groups = sorted((group for group in history.groups if group.disable), key=lambda group: -group.never_needed_tokens)
    if groups:
        print(f"\nNever needed: {sum(g.never_needed_tokens for g in groups):,} tokens. Spotter removes nothing.\n")
        rows = ((_title(g, history), len(g.never_needed), f"{g.never_needed_tokens:,}", g.disable) for g in groups)
        print_table(("From", "Tools", "Tokens", "To turn them off"), rows)
        for group in groups:
            if group.kind in ("skills", "agents"):
                print_prose(f"In {_title(group, history)}: {_first_few(group.never_needed)}.")
        if history.prompts < FEW_PROMPTS:
            print_prose(f"This rests on only {count(history.prompts, 'prompt')}.")
        if history.project:
            print_prose("Other projects may need these: --everywhere tells.")
    elif history.skipped:
        print("\nNothing is offered for turning off while a transcript cannot be read.")
    if history.trim_tokens:
        print()
        print_prose(
            f"With `trim = true` in config.toml, Claude Code lists unused skills by their first few words, and Spotter "
            f"names them when they are needed. That saves about {history.trim_tokens:,} tokens of every request."
        )


def _first_few(ids: Sequence[str]) -> str:
    more = f", and {len(ids) - NAMED} more, which --json lists" if len(ids) > NAMED else ""
    return ", ".join(ids[:NAMED]) + more


def _title(group: GroupUsage, history: HistoryReport) -> str:
    title = f"{group.kind} {group.name}"
    if group.kind in ("skills", "agents"):
        title = short_path(group.name)
    if any(other.host != group.host for other in history.groups):
        return f"{group.host}: {title}"
    return title
