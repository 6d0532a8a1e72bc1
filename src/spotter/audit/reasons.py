"""Why an audit gave no advice, or a tool went unnamed. A reason is stored as a code, and worded when it is shown."""

from collections.abc import Iterable
from enum import Enum

_SEPARATOR = "; "


class Reason(Enum):
    """A member's name is the stored code, so changing it needs a migration. Its value can change freely."""

    # There was no audit.
    machine_text = "machine text"
    own_command = "one of Spotter's commands"
    typed_command = "a typed command"
    bare_follow_up = "a bare follow-up with nothing left open"
    trivial_reply = "a trivial reply"
    paused = "paused"
    overtook_command = "it overtook a waiting command, which may have been a pause"
    indexing = "the catalog is being indexed"
    empty_catalog = "the catalog is empty"
    nothing_to_check = "no installed tool could check or complete a reply"
    no_need_in_reply = "the reply showed no need to verify, look up or record anything"
    no_tool_left = "no tool is left to advise"

    # There was no verdict.
    backing_off = "the judge had just failed, and was not asked again so soon"
    budget_spent = "the judge's budget is spent"
    plan_nearly_spent = "your plan's limit was nearly spent, so the judge stood down"
    judge_busy = "the judge had yet to answer earlier calls"
    judge_declined = "the judge declined to answer"
    too_late = "the turn was over before the judge could answer"
    host_left = "the conversation ended"

    # A tool was considered, but not suggested.
    muted = "muted"
    muted_by_team = "the team's .spotter.toml mutes it"
    overruled = "the judge said no"
    unwanted_before = "it went unwanted on earlier prompts like this one"
    already_used = "already used"
    already_loaded = "the agent had already loaded it"
    job_done = "another tool did its job"
    named_recently = "named recently"
    often_ignored = "often ignored, or marked wrong"


_WITHOUT_VERDICT = (
    Reason.backing_off,
    Reason.budget_spent,
    Reason.plan_nearly_spent,
    Reason.judge_busy,
    Reason.judge_declined,
    Reason.too_late,
    Reason.host_left,
)


def is_without_verdict(stored: str | None) -> bool:
    return any(stored == reason.name for reason in _WITHOUT_VERDICT)


def joined(codes: Iterable[str]) -> str:
    return _SEPARATOR.join(sorted(codes))


def worded(stored: str) -> str:
    """Put a stored code, or several that were joined, into words. A judge's failure is shown as its code."""
    wording = {reason.name: reason.value for reason in Reason}
    return joined(wording.get(code, code) for code in stored.split(_SEPARATOR))
