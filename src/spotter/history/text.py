"""The history as text, for `spotter history` and `/spotter:history`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from spotter.audit.trim import NEW_DAYS
from spotter.command_line import program
from spotter.history.scan import MAX_CALLS
from spotter.history.summary import NEW_PROMPTS, GroupUsage, HistoryReport, Miss
from spotter.support.files import short_path
from spotter.support.layout import as_table, wrapped
from spotter.support.text import clip, count, one_line

MAX_TOP_TOOLS = 5
FEW_PROMPTS = 100
MAX_STEPS = 3
MAX_IDS = 20
LATEST_MISSES = 10
EXCERPT_CHARS = 70


class Options(NamedTuple):
    """What the reader types to get each of the history's options. A shell and a conversation differ."""

    judge: str
    everywhere: str
    json: str


def history_text(history: HistoryReport, options: Options) -> str:
    lines = list(_opening(history, options))
    if history.groups:
        lines += _usage(history)
    if history.groups and history.conversations:
        lines += _skipped(history, options)
        lines += _candidates(history, options)
        lines += _never_needed(history, options)
        lines += _too_new(history, options)
        lines += _what_to_do(history, options)
    return "\n".join(lines)


def _opening(history: HistoryReport, options: Options) -> Iterator[str]:
    place = short_path(history.project) if history.project else "all projects"
    totals = f"{count(history.conversations, 'conversation')}, {count(history.prompts, 'prompt')}"
    yield wrapped(f"The last {count(history.days, 'day')} in {place}: {totals}.")
    if first := history.first_prompt_at:
        days = (date.today() - first.date()).days + 1
        yield wrapped(f"The transcripts go back to {first:%Y-%m-%d}, so this covers {count(days, 'day')}.")
    else:
        yield wrapped(f"No transcript was found, so nothing is known of use. Try {options.everywhere}, or more days.")
    if not history.groups:
        yield "No skills, agents or MCP servers are installed here."


def _usage(history: HistoryReport) -> Iterator[str]:
    total = sum(group.context_tokens for group in history.groups)
    tools = count(len(history.tools), "tool")
    if history.project and len({group.host for group in history.groups}) == 1:
        yield wrapped(f"With {tools}, every conversation starts with an estimated {total:,} more tokens.")
    else:
        yield wrapped(f"{tools}. Tokens are an estimate of what each adds to every conversation that has it.")
    rows = []
    for group in history.groups:
        if group.tools_used or group.uses or not history.conversations:
            last_use = f"{group.last_used:%Y-%m-%d}" if group.last_used else "-"
            used = f"{group.tools_used} of {group.tools}"
            rows.append((_title(group, history), used, group.uses, last_use, f"{group.context_tokens:,}"))
    if rows:
        yield "\nUsed\n" if history.conversations else ""
        yield as_table(("From", "Tools used", "Uses", "Last use", "Tokens"), rows)
    if most_used := [f"{tool.id} ({tool.uses})" for tool in history.tools[:MAX_TOP_TOOLS] if tool.uses]:
        yield "\n" + wrapped(f"Most used: {', '.join(most_used)}.")


def _skipped(history: HistoryReport, options: Options) -> Iterator[str]:
    yield "\nNeeded and skipped\n"
    missed = [miss for miss in history.missed if miss.source == "judge"]
    never_used = [tool.id for tool in history.tools if tool.state == "skipped"]
    if missed:
        yield from _misses(missed, options)
    if never_used:
        yield wrapped(f"Needed, and never used: {_id_list(never_used, options)}.")
    if not missed and not never_used:
        yield wrapped("The judge has found no prompt that called for a tool which then went unused.")


def _candidates(history: HistoryReport, options: Options) -> Iterator[str]:
    if candidates := [miss for miss in history.missed if miss.source == "local"]:
        yield "\nCandidates, which no judge has seen\n"
        yield from _misses(candidates, options)
        yield wrapped("These are local ranking's guesses, and many will be wrong.")


def _misses(missed: Sequence[Miss], options: Options) -> Iterator[str]:
    rows = ((f"{miss.at:%Y-%m-%d}", miss.tool, clip(miss.excerpt, EXCERPT_CHARS)) for miss in missed[:LATEST_MISSES])
    yield as_table(("When", "Tool", "Prompt"), rows)
    if len(missed) > LATEST_MISSES:
        most_missed = Counter(miss.tool for miss in missed).most_common(MAX_TOP_TOOLS)
        often = ", ".join(f"{tool} ({times})" for tool, times in most_missed)
        yield wrapped(f"And {len(missed) - LATEST_MISSES} earlier, which {options.json} lists. Most often: {often}.")


def _never_needed(history: HistoryReport, options: Options) -> Iterator[str]:
    if groups := _removable(history):
        yield f"\nNever needed: {sum(g.never_needed_tokens for g in groups):,} tokens. Spotter removes nothing.\n"
        rows = ((_title(g, history), len(g.never_needed), f"{g.never_needed_tokens:,}", g.disable) for g in groups)
        yield as_table(("From", "Tools", "Tokens", "To turn them off"), rows)
        for group in groups:
            if group.kind in ("skills", "agents"):
                yield wrapped(f"In {_title(group, history)}: {_id_list(group.never_needed, options)}.")
        if history.prompts < FEW_PROMPTS:
            yield f"This rests on only {count(history.prompts, 'prompt')}."
        if history.project:
            yield wrapped(f"Other projects may need these: {options.everywhere} tells.")
    elif history.skipped:
        yield "\nNothing is offered for turning off while a transcript cannot be read."


def _removable(history: HistoryReport) -> list[GroupUsage]:
    return sorted((group for group in history.groups if group.disable), key=lambda group: -group.never_needed_tokens)


def _too_new(history: HistoryReport, options: Options) -> Iterator[str]:
    if ids := [tool.id for tool in history.tools if tool.state == "too_new"]:
        yield "\nUnused, but too new to tell\n"
        yield wrapped(f"{_id_list(ids, options)}.")
        yield wrapped(
            f"A tool is never needed only once it has been there for {NEW_DAYS} days and {NEW_PROMPTS} prompts."
        )


def _what_to_do(history: HistoryReport, options: Options) -> Iterator[str]:
    steps = list(_steps(history, options))[:MAX_STEPS]
    yield "\nWhat to do\n" if steps else "\nThere is nothing to do for now."
    for number, (advice, to_run) in enumerate(steps, start=1):
        yield wrapped(f"{number}. {advice}:")
        yield f"   {one_line(to_run)}"


def _steps(history: HistoryReport, options: Options) -> Iterator[tuple[str, str]]:
    """Each thing worth doing, with its command, the most useful first."""
    turn_off = [
        (
            f"Turn off what was never needed of {_title(g, history)}, for {g.never_needed_tokens:,} tokens",
            str(g.disable),
        )
        for g in _removable(history)
    ]
    yield from turn_off[:1]
    if candidates := sum(miss.source == "local" for miss in history.missed):
        yield f"Check the candidates, with {count(min(candidates, MAX_CALLS), 'model call')}", options.judge
    if history.trim_tokens:
        advice = f"List unused skills by their first few words, for {history.trim_tokens:,} tokens of every request"
        yield advice, f"{program()} config set trim true"
    if any(miss.source == "judge" for miss in history.missed):
        yield "Check the descriptions of the tools that were skipped", f"{program()} lint"
    yield from turn_off[1:]


def _id_list(ids: Sequence[str], options: Options) -> str:
    more = f", and {len(ids) - MAX_IDS} more, which {options.json} lists" if len(ids) > MAX_IDS else ""
    return ", ".join(ids[:MAX_IDS]) + more


def _title(group: GroupUsage, history: HistoryReport) -> str:
    title = f"{group.kind} {group.name}"
    if group.kind in ("skills", "agents"):
        title = short_path(group.name)
    if any(other.host != group.host for other in history.groups):
        return f"{group.host}: {title}"
    return title
