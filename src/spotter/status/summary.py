"""How Spotter is doing in one project, for `spotter status`, `/spotter:status` and the `status` tool."""

import time
from datetime import datetime

from pydantic import BaseModel

from spotter.audit import controls
from spotter.audit.limits import standing_down_text
from spotter.audit.reasons import is_without_verdict
from spotter.catalog import health
from spotter.command_line import command
from spotter.hosts.base import OPTIONAL_FEATURES
from spotter.judges.base import IN_HOST_CREDENTIAL, JudgeError
from spotter.model import Way
from spotter.project import Project
from spotter.status.diagnostics import REMEDIES
from spotter.store import audits, presence, tallies
from spotter.store.presence import LiveConversation
from spotter.store.retention import DAY
from spotter.store.tallies import JudgeCost, Percentiles
from spotter.support.files import short_path, version
from spotter.support.layout import as_fields
from spotter.support.text import count, local_time, one_line, start_of_days

MAX_SOURCE_PROBLEMS = 10
WAYS: dict[Way, str] = {
    "host": "asked inside the host",
    "process": "asked through a waiting process",
    "process-per-call": "asked through a new process each time",
    "http": "asked over HTTP",
}


class Status(BaseModel):
    version: str
    project: str
    mode: str
    notes: bool
    handoff: bool
    """Whether every conversation is archived, and every `/clear` carried over."""
    handoff_command: bool
    standing: bool
    paused: list[str]
    muted: list[str]
    judge: str
    judge_way: Way | None
    """How the judge was reached for its latest answer in this project."""
    credential: str | None
    judge_calls_today: int
    judge_budget: int
    judge_cost: JudgeCost
    """Today's, in all projects. Unlike the budget, it also counts the calls that no hook made."""
    judge_cost_30_days: JudgeCost
    ranking: str
    ranking_ms: Percentiles | None
    judge_ms: Percentiles | None
    tools: int
    oldest_server_list: datetime | None
    live_conversations: list[LiveConversation]
    not_on_this_host: list[str]
    problems: list[str]


async def status_of(project: Project) -> Status:
    db = project.db
    host = project.host
    settings = project.settings
    snapshot = await project.catalog.update()
    in_force = project.controls()
    sources = health.sources(snapshot, settings.no_probe)
    recent = audits.since(db, time.time() - DAY, None)
    credential, judge_problems = await judge_state(project)
    failing = [f"{source.name}: {source.detail}" for source in sources if source.has_problem]
    if len(failing) > MAX_SOURCE_PROBLEMS:
        failing[MAX_SOURCE_PROBLEMS:] = [f"{len(failing) - MAX_SOURCE_PROBLEMS} more: run {command('db list')}."]
    listed = [source.listed_at for source in sources if source.listed_at]
    judge = project.judge()
    own_problems = list(project.load_settings().problems)
    shared = project.guidance.load(snapshot.tools)
    muted = [controls.describe(control) for control in in_force if control.action == "mute"]
    if shared.guidance.muted:
        muted.append(f"{count(len(shared.guidance.muted), 'tool')} by {project.guidance.shared_path.name}")
    if shared.mistakes:
        mistakes = count(len(shared.mistakes), "mistake")
        own_problems.append(f"{project.guidance.shared_path} has {mistakes}. {command('lint')} says where.")
    if db.is_locked_out():
        own_problems.append(f"Another program has locked {db.path}, so audits are skipped. Close it, or wait.")
    return Status(
        version=version(),
        project=project.root,
        mode=settings.mode,
        notes=settings.shows_notes,
        handoff=bool(settings.handoff) and host.has("handoff"),
        handoff_command=settings.handoff is not False and host.has("handoff"),
        standing=settings.captures_instructions and judge is not None and host.has("keep"),
        not_on_this_host=[OPTIONAL_FEATURES[feature] for feature in host.lacks],
        paused=[controls.describe(control) for control in in_force if control.action == "pause"],
        muted=muted,
        judge=judge.name if judge else "none",
        judge_way=audits.latest_way(db, project.root, judge.name) if judge else None,
        credential=credential,
        judge_calls_today=audits.judge_calls_today(db),
        judge_budget=settings.judge_budget,
        judge_cost=tallies.judge_cost(db, start_of_days(1), None),
        judge_cost_30_days=tallies.judge_cost(db, start_of_days(30), None),
        ranking="semantic",
        ranking_ms=Percentiles.of([audit.local_ms for audit in recent if audit.route != "skip"]),
        judge_ms=Percentiles.of([a.judge_ms for a in recent if a.judge_ms and a.outcome != "failed"]),
        tools=len(snapshot.tools),
        oldest_server_list=local_time(min(listed)) if listed else None,
        live_conversations=presence.live_conversations(db.home),
        problems=[*own_problems, *judge_problems, *failing],
    )


async def judge_state(project: Project) -> tuple[str | None, list[str]]:
    """Return the kind of credential that the judge uses, and any problems that keep the judge from answering."""
    judge = project.judge()
    if judge is None:
        return None, []
    try:
        # A judge inside the host uses the host's login, which a shell cannot see and does not need.
        is_in_host = audits.latest_way(project.db, project.root, judge.name) == "host"
        credential = IN_HOST_CREDENTIAL if is_in_host else await judge.credential()
    except JudgeError as error:
        return None, [f"{error} Local ranking works alone."]
    problems = []
    recent = audits.since(project.db, time.time() - 3600, project.root)
    calls = [a for a in recent if a.judge == judge.name and a.outcome != "pending" and not is_without_verdict(a.detail)]
    if calls and calls[-1].outcome == "failed":
        failure = calls[-1].detail or ""
        cause = failure.replace("_", " ")
        problems.append(f"The judge's last call failed ({cause}), so local ranking works alone. {REMEDIES[failure]}")
    if audits.judge_calls_today(project.db) >= project.settings.judge_budget:
        problems.append("Today's judge budget is spent, so local ranking works alone. Raise judge_budget for more.")
    if until := judge.stands_down_until():
        problems.append(standing_down_text(until))
    return credential, problems


def status_text(now: Status) -> str:
    age = f", oldest server list from {now.oldest_server_list:%Y-%m-%d %H:%M}" if now.oldest_server_list else ""
    live = [f"{c.host} in {short_path(c.project)}" for c in now.live_conversations]
    judge = [now.judge]
    if now.judge_way:
        judge.append(WAYS[now.judge_way])
    if now.credential:
        judge.append(f"with {now.credential}")
    times = {"ranking": now.ranking_ms, "judge": now.judge_ms}
    on_request = "when you ask for it" if now.handoff_command else "off"
    fields = {
        "Project": now.project,
        "Catalog": f"{count(now.tools, 'tool')}{age}",
        "Judge": ", ".join(judge),
        "Budget": f"{now.judge_calls_today} of {now.judge_budget} calls used today",
        "Cost today": str(now.judge_cost),
        "Cost in 30 days": str(now.judge_cost_30_days),
        "Usual time": ", ".join(f"{name} {t.median:.0f} ms" for name, t in times.items() if t),
        "Open in": "; ".join(live) or "no conversations",
        "Notes": "on" if now.notes else "off",
        "Handoff": "at every /clear" if now.handoff else on_request,
        "Standing instructions": "captured from prompts" if now.standing else "only those that you keep",
        "Paused": "; ".join(now.paused),
        "Muted": "; ".join(now.muted),
    }
    if now.not_on_this_host:
        fields |= {"Handoff": "", "Standing instructions": "", "Not on this host": ", ".join(now.not_on_this_host)}
    problems = (f"Problem  {one_line(problem)}" for problem in now.problems)
    return "\n".join([f"Version {now.version}, in {now.mode} mode", as_fields(fields), *problems])
