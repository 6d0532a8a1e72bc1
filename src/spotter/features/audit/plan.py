"""The part of an audit that needs no judge and no history. Hooks and the CLI both run it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from spotter.features.audit.wording import is_nameable
from spotter.hosts import prompts
from spotter.hosts.wrappers import Typed, separate
from spotter.model import NO_GUIDANCE, Advice, Guidance, ProjectRule, Request, Route, Tool
from spotter.rank.experience import NO_EXPERIENCE, Experience, Gist, Precedents
from spotter.rank.index import Index, Match
from spotter.rank.needs import NEEDS
from spotter.support.text import head_and_tail

PROMPT_CHARS = 16_000
REPLY_SHORTLIST = 20
EMPTY_CATALOG = "the catalog is empty"
NO_TOOL_LEFT = "no tool is left to advise"
TRIVIAL_REPLY = "a trivial reply"
SKIPS_FOR_WANT_OF_TOOLS = (EMPTY_CATALOG, NO_TOOL_LEFT, TRIVIAL_REPLY)
"""The judge may still have something to say about standing instructions."""


@dataclass(frozen=True)
class Plan:
    route: Route
    """What happens when a judge is available."""
    why: str
    advice: list[Advice] = field(default_factory=list)
    shortlist: list[Match] = field(default_factory=list)
    needs: dict[str, float] = field(default_factory=dict)
    barred: Tool | None = None
    others: Callable[[], list[Tool]] = list
    gist: Gist = field(default_factory=Gist)
    precedents: Precedents | None = None
    quietened: Tool | None = None
    rules: list[ProjectRule] = field(default_factory=list)
    """Those that the judge is shown, the best fit first."""
    instructions: tuple[str, ...] = ()

    @property
    def tools(self) -> list[Tool]:
        return [match.tool for match in self.shortlist]


def request_of(typed: Typed) -> Request:
    return Request(head_and_tail(typed.request, PROMPT_CHARS), pasted=head_and_tail(typed.pasted, PROMPT_CHARS))


def request_from_text(prompt: str, reply: str | None = None) -> Request:
    """For a prompt that no hook has read. Machine text stays whole, so that it is known for what it is."""
    if prompts.is_machine_text(prompt):
        return Request(prompt, reply)
    return replace(request_of(separate(prompt)), reply=reply)


def is_follow_up(request: Request) -> bool:
    return request.reply is None and not request.pasted and prompts.is_bare_follow_up(request.prompt)


def plan_audit(
    request: Request,
    index: Index,
    *,
    left_open: bool = False,
    is_command: bool = False,
    short_reply_chars: int = 0,
    allowed: Callable[[Tool], bool] = lambda tool: True,
    experience: Experience = NO_EXPERIENCE,
    guidance: Guidance = NO_GUIDANCE,
) -> Plan:
    if not index.tools:
        return Plan("skip", EMPTY_CATALOG)
    if request.reply is None and (why := _nothing_to_audit(request, left_open, is_command)):
        return Plan("skip", why)

    def eligible(tool: Tool) -> bool:
        return tool.id not in request.used and is_nameable(tool) and tool.label not in guidance.muted and allowed(tool)

    subject = request
    if is_follow_up(request):
        subject = Request("\n".join(f"{turn.prompt}\n{turn.reply}" for turn in request.earlier[-2:]))
    ranking = index.rank(subject, eligible, experience, guidance)
    if not ranking.shortlist:
        return Plan("skip", NO_TOOL_LEFT, barred=ranking.barred)
    # Only the judge can tell whether the request behind a follow-up still stands.
    advice = [_advice(index, request, ranking.sure)] if ranking.sure and not is_follow_up(request) else []
    shortlist = ranking.shortlist
    route: Route = "background"
    if request.reply is not None:
        why, shortlist = "the end of a turn", _for_a_reply(shortlist)
        if len(request.reply.strip()) <= short_reply_chars and not ranking.likely:
            route, why = "skip", TRIVIAL_REPLY
    elif is_follow_up(request):
        why = "a follow-up"
    elif advice:
        route, why = "wait", "a tool surely fits"
    elif ranking.foreign:
        route, why = "wait", "not in English, so only the judge can tell"
    elif ranking.likely:
        route, why = "wait", "a need is likely"
    else:
        why = "a need is unlikely"
    listed = {match.row for match in shortlist}
    cut = [match.tool for match in ranking.shortlist if match.row not in listed]
    plan = Plan(route, why, advice, shortlist, ranking.needs, ranking.barred, lambda: cut + ranking.others())
    rules = ranking.rules if request.reply is None else []
    plan = replace(plan, rules=rules, instructions=guidance.sentences)
    if is_follow_up(request):  # Its words say nothing of what it called for.
        return plan
    return replace(plan, gist=ranking.gist, precedents=ranking.precedents, quietened=ranking.quietened)


def _advice(index: Index, request: Request, match: Match) -> Advice:
    if match.basis == "name":
        reason = "the request asks for it by name"
    elif match.basis == "rule":
        reason = "one of the project's rules calls for it"
    elif match.basis == "routine":
        reason = f"the request asks for {match.subject}"
    elif match.basis == "history":
        reason = "requests like this one called for it before"
    elif match.need:
        reason = f"the {'request' if request.reply is None else 'reply'} calls for {NEEDS[match.need]}"
    elif words := index.shared_words(request, match):
        reason = f"its description matches the request ({', '.join(words[:6])})"
    else:
        reason = "its description means much the same as the request"
    return Advice(match.tool, match.score, "local", reason, is_asked_for=match.basis == "name")


def _for_a_reply(shortlist: list[Match]) -> list[Match]:
    """Shorter, since the prompt has had its turn. The tools for needs are what a reply can miss."""
    kept = sorted(shortlist, key=lambda match: not match.serves_a_need)[:REPLY_SHORTLIST]
    rows = {match.row for match in kept}
    return [match for match in shortlist if match.row in rows]


def _nothing_to_audit(request: Request, left_open: bool, is_command: bool) -> str:
    if prompts.is_machine_text(request.prompt):
        return "machine text"
    if is_command or prompts.own_command(request.prompt):
        return "a typed command"
    if is_follow_up(request) and not left_open:
        return "a bare follow-up with nothing left open"
    return ""
