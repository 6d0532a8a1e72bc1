"""One audit, from a request to advice. It stores nothing. Hooks, `audit`, `eval` and `history` all run it."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, Self

from anyio.lowlevel import checkpoint

from spotter import prompts
from spotter.audit import candidates
from spotter.audit.note_requests import advice_for_note
from spotter.audit.reasons import Reason
from spotter.hosts.base import HostCatalog
from spotter.judges.base import JudgeError
from spotter.judges.registry import GuardedJudge
from spotter.judges.verdict import Verdict
from spotter.model import NO_GUIDANCE, Advice, Candidates, Guidance, Request, Tool, Usage
from spotter.project import Project
from spotter.prompts import Typed, separate
from spotter.rank.history import NO_EXPERIENCE, Experience, Gist
from spotter.rank.index import Index
from spotter.rank.needs import NEEDS
from spotter.rank.ranker import NO_RANKING, Match, Ranking, rank
from spotter.store import audits
from spotter.support.text import head_and_tail

PROMPT_CHARS = 16_000
FAINT_NEED = 0.04
"""A reply goes to the judge if some need in it is at least this likely. It is low so that few needs are lost."""
BY_RULE = "one of the project's rules calls for it"
AFTER_RULES = "the judge chose it, having read the project's rules"
"""Replaces the judge's reason, which could quote the rules, because the agent can look up a finding's reason."""

_NAMEABLE = re.compile(r"[\w.:/+()&-]+(?: [\w.:/+()&-]+){0,5}")


@dataclass(frozen=True)
class Skipped:
    """The request needs no audit."""

    reason: Reason
    ranking: Ranking = NO_RANKING
    """Set only if the request was ranked before it was skipped."""
    route: Literal["skip"] = "skip"
    advice: Sequence[Advice] = ()
    ranking_ms: float = 0

    @property
    def why(self) -> str:
        return self.reason.value


@dataclass(frozen=True)
class Ranked:
    """The request has been ranked locally, and no judge has been asked."""

    ranking: Ranking
    route: Literal["wait", "background"]
    """Whether a prompt should wait for the judge."""
    why: str
    """Why local ranking recommends that route."""
    advice: Sequence[Advice]
    ranking_ms: float
    candidates: Callable[[Request], Candidates]
    """Builds the list that a judge chooses from. That is slow, and needs the request with its earlier turns."""


@dataclass(frozen=True)
class Judged(Ranked):
    """The judge gave a verdict, and the advice comes from it."""

    verdict: Verdict
    judge_ms: float


@dataclass(frozen=True)
class JudgeFailed(Ranked):
    """The judge gave no verdict, so the advice is local ranking's."""

    error: JudgeError
    judge_ms: float


Outcome = Skipped | Ranked


@dataclass(frozen=True)
class Auditor:
    """Audits requests against one catalog, with a project's rules and what was learned there."""

    index: Index
    guidance: Guidance = NO_GUIDANCE
    experience: Experience = NO_EXPERIENCE
    may_advise: Callable[[Tool], bool] = lambda tool: True
    typed_command: Callable[[str], str] = lambda prompt: ""
    short_reply_chars: int = 0
    built_ins: str = ""
    """What the agent can do without any installed tool, in words for the judge."""
    folders: tuple[Path, ...] = ()
    """The project's checkouts. A skill or agent whose file lies in one is the project's own."""
    note_tool: Tool | None = None
    """Spotter's own tool for notes. It is left out where a catalog or a past turn is being scored."""
    record_call: Callable[[Usage | None], None] = lambda usage: None
    """Records the cost of a judge call made by `Auditor.audit`. Hooks ask the judge directly, and record their own."""

    @classmethod
    def of(cls, project: Project, index: Index, experience: Experience = NO_EXPERIENCE) -> Self:
        return cls(
            index,
            project.guidance.load(index.tools).guidance,
            experience,
            typed_command=partial(project.typed_command, tools=index.tools),
            short_reply_chars=project.settings.short_reply_chars,
            built_ins=_built_ins(project.host.catalog),
            folders=tuple(Path(checkout) for checkout in project.checkouts if Path(checkout) != Path.home()),
            record_call=partial(audits.add_other_judge_call, project.db, project.root),
        )

    async def audit(self, request: Request, judge: GuardedJudge | None) -> Outcome:
        """Rank, then ask the judge. A hook calls the two halves itself, since it may answer the host between them."""
        await checkpoint()  # So that Ctrl-C can stop a long series.
        outcome = self.rank(request)
        if isinstance(outcome, Skipped) or judge is None:
            return outcome
        asked = await ask_judge(judge, request, outcome)
        self.record_call(asked.verdict.usage if isinstance(asked, Judged) else asked.error.usage)
        return asked

    def rank(self, request: Request) -> Outcome:
        started = time.perf_counter()
        for_note = self._advice_for_note(request)
        reason = self._why_skip(request)
        if reason and not (for_note and reason == Reason.empty_catalog):
            return Skipped(reason)
        ranking = self._ranking(request)
        if for_note and ranking.sure and ranking.sure.basis in ("name", "rule"):  # The note is wanted elsewhere.
            for_note = None
        if for_note:  # Any other tool that records would now be the wrong one.
            rivals = set(self.index.needs.tools_for("record"))
            others = replace(self, note_tool=None, may_advise=lambda tool: tool not in rivals and self.may_advise(tool))
            ranking = replace(others._ranking(request), ineligible=None)
        elif reason := self._why_no_tool_matters(request, ranking):
            return Skipped(reason, ranking)
        advice = [for_note] if for_note else []
        if match := ranking.sure:
            reason_given = self._reason_for(match, request)
            advice.append(Advice(match.tool, match.score, "local", reason_given, is_asked_for=match.basis == "name"))
        route, why = _route(request, ranking)
        return Ranked(ranking, route, why, advice, milliseconds_since(started), partial(self._candidates, ranking))

    def _advice_for_note(self, request: Request) -> Advice | None:
        if not self.note_tool or request.reply is not None or not self._is_eligible(self.note_tool, request):
            return None

        def recorders() -> list[Tool]:
            return [tool for tool in self.index.needs.tools_for("record") if self._is_eligible(tool, request)]

        return advice_for_note(request.prompt, self.note_tool, recorders)

    def _why_skip(self, request: Request) -> Reason | None:
        if not self.index.tools and not request.standing:
            return Reason.empty_catalog
        if request.reply is not None:
            return None
        if prompts.is_machine_text(request.prompt):
            return Reason.machine_text
        if self.typed_command(request.prompt) or prompts.own_command(request.prompt):
            return Reason.typed_command
        if is_follow_up(request) and not request.follows_open_work:
            return Reason.bare_follow_up
        return None

    def _why_no_tool_matters(self, request: Request, ranking: Ranking) -> Reason | None:
        if request.standing:  # The judge must check the standing instructions in any case.
            return None
        if not ranking.shortlist:
            return Reason.no_tool_left
        if request.reply is None or ranking.likely or ranking.asked_for or request.ignored:
            return None
        if len(request.reply.strip()) <= self.short_reply_chars:
            return Reason.trivial_reply
        if candidates.any_tool_may_matter(request, ranking):
            return None
        if not any(self._is_eligible(tool, request) for tool in self.index.checkers):
            return Reason.nothing_to_check
        if max(ranking.needs.values()) < FAINT_NEED:
            return Reason.no_need_in_reply
        return None

    def _is_eligible(self, tool: Tool, request: Request) -> bool:
        if tool.id in request.used or tool.label in self.guidance.muted:
            return False
        return is_nameable(tool) and self.may_advise(tool)

    def _ranking(self, request: Request) -> Ranking:
        is_eligible = partial(self._is_eligible, request=request)
        if not is_follow_up(request):
            return rank(self.index, request, is_eligible, self.experience, self.guidance)
        ranking = self._ranking_of_earlier(request, 2)
        # Only the judge can tell whether that request still stands, and "go on" teaches nothing of what it calls for.
        return replace(ranking, sure=None, gist=Gist(), precedents=None, unwanted_before=None)

    def _ranking_of_earlier(self, request: Request, turns: int) -> Ranking:
        text = "\n".join(f"{turn.prompt}\n{turn.reply}" for turn in request.earlier[-turns:])
        is_eligible = partial(self._is_eligible, request=request)
        return rank(self.index, Request(text), is_eligible, self.experience, self.guidance)

    def _candidates(self, ranking: Ranking, request: Request) -> Candidates:
        tools = [*ranking.tools, *ranking.others()]
        if request.reply is not None:
            tools = candidates.for_checking(tools, self.index, request, ranking)
        elif candidates.may_refer_back(request, ranking) and not is_follow_up(request):
            tools = candidates.with_earlier_turns(tools, self._ranking_of_earlier(request, 1))
        own = candidates.projects_own(tools, self.folders)
        used_here = frozenset(tool_id for tool_id, uses in self.experience.uses.items() if uses > 0)
        return Candidates(
            shortlist=tools[: len(ranking.tools)],
            others=tools[len(ranking.tools) :],
            built_in=self.built_ins,
            rules=ranking.rules,
            instructions=self.guidance.sentences,
            featured=candidates.most_often_missed(tools, self.index, own, used_here) if request.reply is None else (),
            projects_own=own,
            used_here=used_here,
        )

    def _reason_for(self, match: Match, request: Request) -> str:
        if match.basis == "name":
            return "the request asks for it by name"
        if match.basis == "rule":
            return BY_RULE
        if match.basis == "routine":
            return f"the request asks for {match.subject}"
        if match.basis == "history":
            return "requests like this one called for it before"
        if match.need:
            speaker = "request" if request.reply is None else "reply"
            return f"the {speaker} calls for {NEEDS[match.need]}"
        if words := self.index.shared_words(request, match.row):
            return f"its description matches the request ({', '.join(words[:6])})"
        return "its description means much the same as the request"


async def ask_judge(judge: GuardedJudge, request: Request, ranked: Ranked) -> Judged | JudgeFailed:
    """Replace local advice with the judge's. If the judge fails, local advice stands."""
    started = time.perf_counter()
    try:
        verdict = await judge.consult(request, ranked.candidates(request))
    except JudgeError as error:
        return JudgeFailed(**vars(ranked), error=error, judge_ms=milliseconds_since(started))
    ranked = replace(ranked, advice=_advice_of(verdict, ranked))
    return Judged(**vars(ranked), verdict=verdict, judge_ms=milliseconds_since(started))


def request_of(typed: Typed) -> Request:
    return Request(head_and_tail(typed.request, PROMPT_CHARS), pasted=head_and_tail(typed.pasted, PROMPT_CHARS))


def request_from_text(prompt: str, reply: str | None = None) -> Request:
    """Build a request from text outside a hook. Machine text is left whole, so that it is still recognised."""
    if prompts.is_machine_text(prompt):
        return Request(prompt, reply)
    return replace(request_of(separate(prompt)), reply=reply)


def is_follow_up(request: Request) -> bool:
    return request.reply is None and not request.pasted and prompts.is_bare_follow_up(request.prompt)


def shortlist_for_judge(request: Request, outcome: Outcome) -> list[str]:
    """The ids of the tools that a judge would be shown first, best first."""
    tools = outcome.candidates(request).shortlist if isinstance(outcome, Ranked) else outcome.ranking.tools
    return [tool.id for tool in tools]


def milliseconds_since(started: float) -> float:
    return 1000 * (time.perf_counter() - started)


def _route(request: Request, ranking: Ranking) -> tuple[Literal["wait", "background"], str]:
    if request.reply is not None:
        return "background", "the end of a turn"
    if is_follow_up(request):
        return "background", "a follow-up"
    if ranking.sure:
        return "wait", "a tool surely fits"
    if not ranking.shortlist:
        return "background", Reason.no_tool_left.value
    if ranking.foreign:
        return "wait", "not in English, so only the judge can tell"
    if ranking.likely:
        return "wait", "a need is likely"
    return "background", "a need is unlikely"


def _advice_of(verdict: Verdict, ranked: Ranked) -> list[Advice]:
    scores = {match.tool: match.score for match in ranked.ranking.shortlist}
    asked_for = ranked.ranking.asked_for | {advice.tool for advice in ranked.advice if advice.is_asked_for}
    advice = [item for item in ranked.advice if item.tool not in scores]  # The judge was not shown Spotter's own tool.
    for tool, *later_steps in _by_job(verdict.picks):
        is_asked_for = not asked_for.isdisjoint([tool, *later_steps])
        item = Advice(tool, scores.get(tool, 0), "judge", verdict.picks[tool], is_asked_for, tuple(later_steps))
        if ranked.ranking.rules:
            item = replace(item, reason=AFTER_RULES, private_reason=item.reason)
        advice.append(item)
    return advice


def _by_job(picks: Iterable[Tool]) -> Iterable[list[Tool]]:
    """Group the picks into jobs. The picks from one MCP server count as the steps of one job."""
    jobs: dict[str, list[Tool]] = {}
    for tool in picks:
        jobs.setdefault(tool.server or tool.label, []).append(tool)
    return jobs.values()


def _built_ins(catalog: HostCatalog) -> str:
    abilities = catalog.built_in_abilities
    if not catalog.built_in_tools:
        return abilities
    names = ", ".join(tool.id for tool in catalog.built_in_tools)
    return f"{abilities}; general skills and agents, which the user's own for a job would beat: {names}"


def is_nameable(tool: Tool) -> bool:
    """Whether a hint may name the tool. An id that could pass for markup or a sentence stays out."""
    return len(tool.id) <= 140 and bool(_NAMEABLE.fullmatch(tool.id))
