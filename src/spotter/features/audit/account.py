"""What really happened to a prompt, for `/spotter:why`. It is fixed wording around ids, like a hint."""

from spotter.features.audit.pacing import BACKING_OFF, BUDGET_SPENT
from spotter.store import audits, findings
from spotter.store.audits import Audit
from spotter.store.database import Database
from spotter.store.findings import Finding

JUDGE_SAID_NO = "the judge said no"
WENT_UNWANTED = "it went unwanted on earlier prompts like this one"
TOO_LATE = "the turn was over before the judge could answer"
HOST_LEFT = "the conversation ended"
JUDGE_DECLINED = "the judge declined to answer"
JUDGE_BUSY = "the judge had yet to answer earlier calls"
MACHINE_TEXT = "machine text"
OWN_COMMAND = "one of Spotter's commands"
WITHOUT_VERDICT = (TOO_LATE, HOST_LEFT, JUDGE_DECLINED, JUDGE_BUSY, BACKING_OFF, BUDGET_SPENT)

_FATES: dict[findings.DeliveryState, str] = {
    "shown": "it was suggested",
    "queued": "it is waiting to be shown",
    "withheld": "the hold-out withheld it",
    "observed": 'mode = "observe" shows no hints',
    "dropped": "it was not shown, as the turn ended or the job was done before it could be",
}


def of_previous_prompt(db: Database, conversation: str) -> str:
    audit_id = audits.latest_of_prompt(db, conversation, other_than=(MACHINE_TEXT, OWN_COMMAND))
    if audit_id is None:
        return "No earlier prompt of this conversation was audited."
    audit, found, unsaid = audits.get(db, audit_id), findings.of_audit(db, audit_id), audits.unsaid(db, audit_id)
    sentences = [_fate_of(finding) for finding in found]
    chosen = {finding.tool for finding in found}
    sentences += [f"{tool} was not suggested: {reason}." for tool, reason in unsaid.items() if tool not in chosen]
    if why := _why_no_verdict(audit):
        sentences.append(why)
    elif not sentences and audit.judge:
        sentences.append("Local ranking was sure of no tool, and the judge said no.")
    elif not sentences:
        sentences.append("Local ranking was sure of no tool, and there is no judge.")
    return "On the previous prompt: " + " ".join(sentences)


def _fate_of(finding: Finding) -> str:
    chooser = "The judge" if finding.source == "judge" else "Local ranking"
    return f"{chooser} chose {finding.tool}, and {_FATES[finding.delivery]} (finding {finding.id})."


def _why_no_verdict(audit: Audit) -> str:
    if audit.route == "skip":
        return f"It was not audited: {audit.detail}."
    if audit.outcome == "pending":
        return "The judge has not answered yet."
    if audit.outcome == "failed":
        return f"The judge failed ({audit.detail})."
    if audit.detail in WITHOUT_VERDICT:
        return f"There was no verdict: {audit.detail}."
    return ""
