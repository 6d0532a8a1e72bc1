"""Finds the flaws that may leave a tool unused, for `spotter lint` and the `catalog_search` tool."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread

from spotter.authoring.cases import skill_folders, with_own_tools
from spotter.catalog.disk import Disk, Problem
from spotter.catalog.skill_files import SKILL_FILE
from spotter.catalog.sources import Discovery, Flaw
from spotter.hosts.base import Host
from spotter.model import Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.rank.lexical import STOP_WORDS, is_foreign, sentences, terms
from spotter.rules import shared_file
from spotter.rules.guidance import GuidanceFiles
from spotter.rules.shared_file import Mistake
from spotter.store import findings, turns
from spotter.support.errors import SpotterError

MIN_TIMES_IGNORED = 5
_NO_DESCRIPTION = "It has no description. Its server writes the description, so tell its authors."
_VAGUE = 'Its description says neither what it does nor when to use it. Start with a verb, and add "Use when ...".'

ENOUGH_SPECIFIC_TERMS = 4
"""A description with this many terms that are not filler is never vague, even if it has no verb."""

_SAYS_WHEN = re.compile(
    r"\b(?:when(?:ever)?|before|after|if|triggers? on|used? (?:this \w+ |it )?(?:for|to|on)|for \w+ing) \w", re.I
)
_REFERRAL = re.compile(r"^(?:for|if|when|to)\b.*\b(?:use|see|prefer)\b|\b(?:use|see|prefer)\b.*\binstead\b", re.I)
_ARTICLES = ("a", "an", "the", "all", "any", "each", "every", "this", "your")
_FILLER_TERMS = frozenset(
    terms(
        """agent assistant assorted basic best collection command common company conventions custom default description
        docs example general guide guidelines help helpers house info information internal kit knowledge library
        main misc miscellaneous notes patterns personal placeholder plugin practices project reference related repo
        rules scripts shared simple skill specific standards stuff subagent tbd team things tips todo toolkit tools
        useful utilities utils various work"""
    )
)
_VERBS = frozenset(
    """add analyse analyze answer append apply assign attach audit build bump cancel capture check clean commit
    compare compile configure connect continue convert create debug delete deploy design detect diagnose document
    download draft draw edit estimate evaluate explain explore export extract fetch fill find fix format generate
    get implement import inspect install investigate lint list load look make manage measure merge migrate monitor
    navigate open optimise optimize parse plan prepare profile publish push query read rebase record refactor
    release remove rename render report research resolve restore retrieve review rewrite run save scaffold scan
    search send set ship show simplify sort split start stop switch summarise summarize sync test trace translate
    triage update upgrade upload validate verify watch write""".split()  # noqa: SIM905
)


async def lint_project(project: Project, index: Index, is_for_agent: bool = False) -> list[Flaw]:
    snapshot = project.catalog.snapshot
    flaws = await to_thread.run_sync(lint_definitions, snapshot.discovery, snapshot.problems, index)
    loaded = project.guidance.load(snapshot.tools)
    flaws += _as_flaws(loaded.mistakes + loaded.unknown_ids, project.guidance.shared_path, is_for_agent)
    for tool in snapshot.tools:
        probe = snapshot.probes.get(tool.server or "")
        if not tool.description.strip() and probe and any(listed.name == tool.name for listed in probe.tools):
            flaws.append(Flaw("no-description", tool.id, tool.source, _NO_DESCRIPTION))
    return flaws + list(_never_used(project))


def _as_flaws(mistakes: list[Mistake], file: Path, is_for_agent: bool = False) -> list[Flaw]:
    return [
        Flaw("project-rules", None, str(file), one.describe(with_word=not is_for_agent)) for one in sorted(mistakes)
    ]


class LintResult(NamedTuple):
    flaws: list[Flaw]
    tools: int
    left_out: list[Path]
    """The `SKILL.md` files that were neither read nor reported."""
    unknown_names: Sequence[Flaw] = ()
    """Names in `.spotter.toml` that match no tool. They are no flaws, since CI lacks most of a team's tools."""


def lint_folder(host: Host, path: Path, installed: Sequence[Tool]) -> LintResult:
    """Lint an author's folder. Finding no tool is an error, so that a wrong path cannot pass a check."""
    disk = Disk()
    path = path.resolve()
    folder = path.parent if path.name in (SKILL_FILE, shared_file.NAME) else path
    discovery = host.catalog.read_repository(folder, disk)
    rules = GuidanceFiles(host, folder, folder)
    if not (discovery.definitions or discovery.commands or disk.problems or os.path.lexists(rules.shared_path)):
        remedy = "Name a folder with skills/, agents/ or commands/ in it, or one skill's own folder."
        raise SpotterError(f"{path} holds no skill, agent or command. {remedy}")
    index = Index(tuple(discovery.definitions))
    flaws = lint_definitions(discovery, disk.problems, index)
    loaded = rules.load(with_own_tools(installed, index.tools))
    flaws += _as_flaws(loaded.mistakes, rules.shared_path)
    unknown_names = _as_flaws(loaded.unknown_ids, rules.shared_path)
    return LintResult(flaws, len(index.tools), _left_out(path, discovery, disk.problems), unknown_names)


def lint_definitions(discovery: Discovery, problems: Iterable[Problem], index: Index) -> list[Flaw]:
    """Find the flaws that show in the tools' definitions, without any record of their use."""
    flaws = [Flaw("broken", None, problem.path, problem.message) for problem in problems]
    flaws += discovery.flaws
    undescribed = {flaw.path for flaw in flaws if flaw.rule == "no-description"}
    for tool in discovery.definitions:
        if tool.source not in undescribed and is_vague(tool.description):
            flaws.append(Flaw("vague", tool.id, tool.source, _VAGUE))
    for tool, twin in index.twins():
        if _refers_elsewhere(tool, twin) and _refers_elsewhere(twin, tool):
            continue
        remedy = "Mute or remove one" if tool.server and twin.server else "Say in each what only it is for"
        message = f"It cannot be told from the {twin.kind} {twin.id} ({twin.source}). {remedy}."
        flaws.append(Flaw("indistinct", tool.id, tool.source, message))
    return flaws


def _refers_elsewhere(tool: Tool, twin: Tool) -> bool:
    """Whether the tool's description refers some work to another tool, in a sentence that the twin's lacks."""
    referrals = (sentence for sentence in sentences(tool.description) if _REFERRAL.search(sentence))
    return any(sentence not in twin.description for sentence in referrals)


def _left_out(path: Path, discovery: Discovery, problems: Iterable[Problem]) -> list[Path]:
    known = discovery.files_read | {Path(problem.path).resolve() for problem in problems}
    files = (folder / SKILL_FILE for folder in skill_folders(path))
    return [file for file in files if file.resolve() not in known]


def _never_used(project: Project) -> Iterator[Flaw]:
    ignored = findings.times_ignored(project.db, project.root)
    used = turns.used_since(project.db, 0, project.checkouts)
    for tool in project.catalog.snapshot.tools:
        if ignored.get(tool.label, 0) >= MIN_TIMES_IGNORED and tool.label not in used:
            message = f"Suggested {ignored[tool.label]} times and never used. Narrow its description, or mute it."
            yield Flaw("never-used", tool.id, tool.source, message)


def is_vague(description: str) -> bool:
    """Whether an English description says too little. In doubt, or in another language, it is not vague."""
    specific_terms = set(terms(description)) - _FILLER_TERMS
    if is_foreign(description) or len(specific_terms) >= ENOUGH_SPECIFIC_TERMS:
        return False
    if not specific_terms:
        return True
    says_what = any(map(_opens_with_a_verb, sentences(description)))
    return not says_what and not _SAYS_WHEN.search(description)


def _opens_with_a_verb(sentence: str) -> bool:
    words = [word for word in re.findall(r"\w+", sentence.lower()) if not word.endswith("ly") or word in _VERBS]
    if len(words) < 2:
        return False
    first, second = words[:2]
    if first in STOP_WORDS or _FILLER_TERMS.intersection(terms(first)):
        return False
    if first in _VERBS or first.removesuffix("s") in _VERBS or second in _ARTICLES:
        return True
    takes_an_object = second not in STOP_WORDS and not _FILLER_TERMS.intersection(terms(second))
    return first.endswith("s") and takes_an_object
