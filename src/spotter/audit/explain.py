"""Why an audit came out as it did: in a sentence for `/spotter:why`, and in full for `audit --explain`."""

from dataclasses import replace

from pydantic import BaseModel

from spotter.audit import reasons
from spotter.audit.learning import Learner
from spotter.audit.pipeline import Auditor, Judged, Outcome, Skipped
from spotter.audit.reasons import Reason
from spotter.command_line import command
from spotter.model import Kind, Request, Route
from spotter.project import Project
from spotter.rank.history import Experience
from spotter.rank.ranker import Ranking
from spotter.rank.suggestions import Basis
from spotter.store import audits, findings
from spotter.store.audits import AuditRow
from spotter.store.database import Database
from spotter.store.findings import Finding
from spotter.support.text import count, one_line

_DELIVERIES: dict[findings.DeliveryState, str] = {
    "shown": "it was suggested",
    "queued": "the agent is yet to be told",
    "withheld": "the hold-out withheld it",
    "observed": 'mode = "observe" shows no hints',
    "dropped": "it was not shown, as the turn ended or the job was done before it could be",
}

_OUTCOMES = {
    "adopted": " It was then used.",
    "ignored": " It was not used.",
    "substituted": " Another tool did the job.",
}

CANDIDATES = 8
NOTABLE_NEED = 0.1


def previous_prompt(db: Database, conversation: str, with_reasons: bool) -> str:
    """Say what happened to the last prompt. Without `with_reasons`, the text has only fixed wording and ids."""
    audit_id = audits.latest_of_prompt(db, conversation, other_than=(Reason.machine_text.name, Reason.own_command.name))
    if audit_id is None:
        return "No earlier prompt of this conversation was audited."
    lines = [f"On the previous prompt: {_describe_audit(db, audit_id, with_reasons)}"]
    turn = audits.turn_of(db, audit_id)
    by_rules = findings.of_stage(db, turn, "tool_choice")
    lines += [f"At a tool call: {_choice_and_result(finding, 'A rule in .spotter.toml')}" for finding in by_rules]
    if reply_audit := audits.latest_of_reply(db, turn):
        lines.append(f"On its reply: {_describe_audit(db, reply_audit, with_reasons)}")
    if with_reasons:
        found = findings.of_audit(db, audit_id) + findings.of_stage(db, turn, "turn_end")
        lines += [how_to_mark(finding) for finding in found]
    return "\n".join(lines)


def _describe_audit(db: Database, audit_id: int, with_reasons: bool) -> str:
    audit = audits.get(db, audit_id)
    found = findings.of_audit(db, audit_id)
    sentences = [describe_finding(finding, with_reasons) for finding in found]
    chosen = {finding.tool for finding in found}
    for tool, code in audits.suppressed(db, audit_id).items():
        if tool not in chosen:
            sentences.append(f"{tool} was not suggested: {reasons.worded(code)}.")
    if why := _why_no_verdict(audit):
        sentences.append(why)
    elif not sentences and audit.judge:
        sentences.append("No installed tool clearly fitted, and the judge chose none.")
    elif not sentences:
        sentences.append("No installed tool clearly fitted, and there is no judge to ask.")
    return " ".join(sentences)


def _choice_and_result(finding: Finding, chooser: str) -> str:
    tools = finding.tool
    if finding.source == "judge":
        tools += "".join(f" then {label.partition(':')[2]}" for label in finding.later_steps)
    return f"{chooser} chose {tools}, and {_DELIVERIES[finding.delivery]}.{_OUTCOMES.get(finding.outcome, '')}"


def describe_finding(finding: Finding, with_reason: bool) -> str:
    summary = _choice_and_result(finding, "The judge" if finding.source == "judge" else "Local ranking")
    reason = finding.private_reason or finding.reason
    if with_reason and reason:
        return f"{summary} Its reason: “{one_line(reason)}”"
    return summary


def how_to_mark(finding: Finding) -> str:
    return f"If {finding.tool} was wrong for this, {command(f'findings mark {finding.id} wrong')} makes it rarer."


def _why_no_verdict(audit: AuditRow) -> str:
    detail = reasons.worded(audit.detail or "")
    if audit.route == "skip":
        return f"It was not audited: {detail}."
    if audit.outcome == "pending":
        return "The judge has not answered yet."
    if audit.outcome == "failed":
        return f"The judge failed ({detail.replace('_', ' ')})."
    if reasons.is_without_verdict(audit.detail):
        return f"There was no verdict: {detail}."
    return ""


class Candidate(BaseModel):
    id: str
    kind: Kind
    score: float
    similarity: float | None
    bm25: float
    basis: Basis
    need: str | None
    matched: list[str]


class Explanation(BaseModel):
    route: Route
    why: str
    needs: dict[str, float]
    learned: list[str]
    candidates: list[Candidate]


def explain(request: Request, outcome: Outcome, auditor: Auditor) -> Explanation:
    ranking = outcome.ranking
    strongest_first = sorted(ranking.needs.items(), key=lambda item: -item[1])
    candidates = [
        Candidate(
            id=match.tool.id,
            kind=match.tool.kind,
            score=round(match.score, 3),
            similarity=None if match.similarity is None else round(match.similarity, 2),
            bm25=round(match.bm25, 2),
            basis=match.basis,
            need=match.need,
            matched=auditor.index.shared_words(request, match.row)[:10],
        )
        for match in ranking.shortlist[:CANDIDATES]
    ]
    needs = {need: round(share, 2) for need, share in strongest_first if share >= NOTABLE_NEED}
    learned = _learned(ranking, auditor.experience)
    return Explanation(route=outcome.route, why=outcome.why, needs=needs, learned=learned, candidates=candidates)


def _learned(ranking: Ranking, experience: Experience) -> list[str]:
    precedents = ranking.precedents
    if precedents is None:
        return []
    lines = [
        f"{match.tool.id} was wanted in {count(uses, 'earlier turn')}."
        for match in ranking.shortlist[:CANDIDATES]
        if (uses := experience.uses[match.tool.id])
    ]
    if precedents.total:
        shares = {**precedents.wanted, "no tool": precedents.no_tool}
        parts = (f"{tool} {weight / precedents.total:.0%}" for tool, weight in shares.items() if weight)
        lines.append(f"Prompts like this one called for: {', '.join(parts)}.")
    if familiar := sorted(experience.familiar_terms & ranking.gist.terms):
        lines.append(f"These words are common here, and count for less: {', '.join(familiar)}.")
    if ranking.unwanted_before:
        lines.append(f"{ranking.unwanted_before.id} is held back: {Reason.unwanted_before.value}.")
    return lines


def advice_in_words(outcome: Outcome) -> list[str]:
    lines = []
    for advice in outcome.advice:
        tools = " then ".join(tool.id for tool in advice.steps)
        lines.append(one_line(f"{tools} ({advice.tool.kind}, {advice.source}): {advice.reason}"))
    return lines or [f"No advice: {_why_silent(outcome)}."]


def _why_silent(outcome: Outcome) -> str:
    if isinstance(outcome, Skipped):
        return outcome.why
    if isinstance(outcome, Judged):
        return "the judge chose nothing"
    if outcome.ranking.ineligible:
        return one_line(f"{outcome.ranking.ineligible.id} fits, but is ruled out, as by a mute in .spotter.toml")
    if outcome.ranking.unwanted_before:
        return one_line(f"{outcome.ranking.unwanted_before.id} fits, but {Reason.unwanted_before.value}")
    if outcome.route == "wait":
        return one_line(f"{outcome.ranking.tools[0].id} may fit, but only a judge could confirm it")
    return "no installed tool clearly fits"


async def auditor_with_experience(project: Project) -> Auditor:
    """Build an auditor that ranks as this project's hooks would now."""
    auditor = Auditor.of(project, await project.full_index(), await Learner(project).experience())
    return replace(auditor, note_tool=project.note_tool)
