"""The part of an audit that needs no judge and no history. Hooks and the CLI both run it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from spotter.audit import prompts
from spotter.audit.wording import is_nameable
from spotter.judge.verdict import Verdict
from spotter.model import Advice, Request, Route, Tool
from spotter.rank.index import Index, Match

REPLY_SHORTLIST = 20


@dataclass(frozen=True)
class Plan:
    route: Route
    """What happens when a judge is available."""
    why: str
    advice: list[Advice] = field(default_factory=list)
    shortlist: list[Match] = field(default_factory=list)
    sure_score: float = 1.0

    @property
    def tools(self) -> list[Tool]:
        return [match.tool for match in self.shortlist]

    def advice_from(self, verdict: Verdict) -> list[Advice]:
        scores = {match.tool: match.score for match in self.shortlist}
        return [Advice(tool, scores[tool], "judge", reason) for tool, reason in verdict.picks.items()]


def plan_audit(
    request: Request,
    index: Index,
    *,
    left_open: bool = False,
    short_reply_chars: int = 0,
    allowed: Callable[[Tool], bool] = lambda tool: True,
) -> Plan:
    if not index.tools:
        return Plan("skip", "the catalog is empty")
    if request.reply is None and (why := _nothing_to_audit(request.prompt, left_open)):
        return Plan("skip", why)

    def eligible(tool: Tool) -> bool:
        return tool.id not in request.used and is_nameable(tool) and allowed(tool)

    is_follow_up = request.reply is None and prompts.is_bare_follow_up(request.prompt)
    subject = Request("\n".join(f"{e.prompt}\n{e.reply}" for e in request.earlier)) if is_follow_up else request
    ranking = index.rank(subject, eligible)
    if not ranking.shortlist:
        return Plan("skip", "no tool is left to advise")
    if is_follow_up:  # Only the judge can tell whether the earlier request still stands.
        return Plan("background", "a follow-up", [], ranking.shortlist)
    advice = [Advice(match.tool, match.score, "local", "close to the request") for match in ranking.sure]
    if request.reply is not None:
        if len(request.reply.strip()) <= short_reply_chars and not ranking.likely:
            return Plan("skip", "a trivial reply")
        return Plan("background", "the end of a turn", advice, ranking.shortlist[:REPLY_SHORTLIST], index.sure_score)
    if ranking.likely and not advice:
        return Plan("wait", "a need is likely", [], ranking.shortlist)
    why = "sure without the judge" if advice else "a need is unlikely"
    return Plan("background", why, advice, ranking.shortlist, index.sure_score)


def _nothing_to_audit(prompt: str, left_open: bool) -> str:
    if prompts.is_machine_text(prompt):
        return "machine text"
    if prompts.typed_command(prompt):
        return "a typed command"
    if prompts.is_bare_follow_up(prompt) and not left_open:
        return "a bare follow-up with nothing left open"
    return ""
