"""What each event of a conversation means for the audit."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import anyio
from anyio import to_thread

from spotter.audit import explain, turn_keeping
from spotter.audit.delivery import Delivery
from spotter.audit.learning import Learner
from spotter.audit.limits import JudgeLimits
from spotter.audit.pipeline import (
    PROMPT_CHARS,
    Auditor,
    Judged,
    Outcome,
    Ranked,
    Skipped,
    ask_judge,
    is_follow_up,
    milliseconds_since,
    request_of,
)
from spotter.audit.reasons import Reason
from spotter.audit.records import AuditRecord
from spotter.audit.subagents import TaskBoard
from spotter.events import AgentRequested, AgentStarted, ContextReset, PromptSubmitted, Reply, ToolsCalled, TurnEnded
from spotter.hook import Feature, Hook
from spotter.hosts import prompts
from spotter.hosts.wrappers import separate
from spotter.model import Request, Tool, ids_of
from spotter.project import Project
from spotter.rank.experience import NO_EXPERIENCE, Experience
from spotter.store import audits, findings, turns
from spotter.store.turns import Turn
from spotter.support.budget import Budget
from spotter.support.tasks import HOST_FIRST_SECONDS, Task, is_running
from spotter.support.text import head_and_tail

INDEX_SECONDS = 2.5
QUICKLY_INDEXED_TOOLS = 600
IN_USE_TURNS = 3
# A run that ends with this reply has gone by then, and no call is spent on a verdict that nobody would read.
REPLY_DELAY_SECONDS = 0.4


@dataclass
class LatestPrompt:
    turn: int = 0
    text: str = ""


class Audit(Feature):
    def __init__(self) -> None:
        self._learner = cache(Learner)

    async def prepare(self, project: Project) -> None:
        await self._learner(project).read_lessons()
        judge = project.judge()
        snapshot = project.catalog.snapshot
        if judge and (snapshot.tools or snapshot.discovery.servers) and not project.is_paused:
            await judge.prepare()

    async def handle(self, hook: Hook, budget: Budget) -> Reply:
        """A hint is short and comes early, so it always fits the budget."""
        return explain.answer_why(hook) + await self._follow(hook)

    async def _follow(self, hook: Hook) -> Reply:
        tasks = hook.conversation.state(TaskBoard)
        match event := hook.event:
            case PromptSubmitted() if prompts.is_machine_text(event.prompt):
                turn_keeping.reopen(hook)
            case PromptSubmitted():
                tasks.clear()
                return await self._on_prompt(hook, event)
            case ToolsCalled():
                return await _on_tools(hook, event)
            case TurnEnded() if not event.agents_running:
                hook.deferred.append(self._learner(hook.project).read_lessons)
                return await _on_turn_end(hook, head_and_tail(event.reply, PROMPT_CHARS))
            case AgentRequested():
                tasks.post(event)
            case AgentStarted():
                agent_type = event.agent_type or tasks.take_unpaired(event.agent) or ""
                if task := event.task or tasks.claim(event):
                    return await _advise_sub_agent(hook, agent_type, task, used=set())
            case ContextReset():
                findings.forget_context(hook.db, event.conversation, event.agent)
        return Reply()

    async def _on_prompt(self, hook: Hook, event: PromptSubmitted) -> Reply:
        learner = self._learner(hook.project)
        request = _request_of_prompt(hook)
        outcome = await _rank(hook, request, await learner.experience())
        used = turn_keeping.used_by_prompt(hook, event)
        limits = JudgeLimits.of(hook)
        judge_decides = limits is not None and limits.should_wait(outcome, used)
        waits = judge_decides and hook.settings.mode == "advise"

        turn_keeping.close_previous(hook)
        with hook.db.transaction():  # A single one, since the prompt waits for the disk at each.
            turn = turn_keeping.begin(hook, used)
            record = AuditRecord.start(hook, turn, request, outcome, limits, waits)
        latest = hook.conversation.state(LatestPrompt)
        latest.turn = turn.id
        latest.text = head_and_tail(hook.typed.in_full, PROMPT_CHARS)
        if not hook.is_paused and not prompts.own_command(request.prompt):
            hook.deferred.append(lambda: learner.keep(turn, request.prompt, outcome.ranking.gist))

        judging = _start_judge(record, outcome, limits, is_awaited=judge_decides)
        if not judging or not judge_decides:
            record.add_local_advice()
        elif waits:
            await _wait_for_verdict(record, judging)
        else:  # No prompt waits while Spotter only observes, so the verdict counts as having come with it.
            hook.deferred.append(lambda: Delivery(hook).show(turn, "user_input"))
        return Delivery(hook).show(turn, "user_input", "turn_end")


def _request_of_prompt(hook: Hook) -> Request:
    request = replace(request_of(hook.typed), standing=hook.rider.question if hook.rider else None)
    if is_follow_up(request):
        return replace(request, earlier=hook.unpaused_exchanges, follows_open_work=turn_keeping.is_work_open(hook))
    return request


async def _on_tools(hook: Hook, event: ToolsCalled) -> Reply:
    """A verdict that missed the prompt is shown here."""
    delivery = Delivery(hook)
    used = turn_keeping.labels_of(hook, event.calls)
    if event.agent and used and (parent := turns.latest(hook.db, event.conversation)):
        delivery.note_use(parent, used)
    if turn := turn_keeping.in_progress(hook):
        turn = delivery.note_use(turn, used)
        delivery.note_other_choice(turn, just_used_a_tool=bool(used))
        return delivery.show(turn, "tool_choice", "user_input")
    agent_type = hook.conversation.state(TaskBoard).take_unpaired(event.agent)
    if agent_type and (task := await to_thread.run_sync(hook.host.agent_task, event)):
        return await _advise_sub_agent(hook, agent_type, task, used)
    return Reply()


async def _advise_sub_agent(hook: Hook, agent_type: str, task: str, used: set[str]) -> Reply:
    """From local ranking alone."""
    with hook.db.transaction():
        turn = turns.add_used(hook.db, turn_keeping.start(hook), used)
    request = request_of(separate(task))
    outcome = await _rank(hook, request, can_call=hook.host.callable_by(agent_type, hook.tools))
    AuditRecord.start(hook, turn, request, outcome, limits=None).add_local_advice()
    return Delivery(hook).show(turn, "user_input")


async def _on_turn_end(hook: Hook, reply: str) -> Reply:
    turn = turn_keeping.in_progress(hook)
    if turn is None:
        return Reply()
    if turn.ended_at is not None:  # The agent has answered again, after an amendment.
        turn_keeping.close(hook, turn)
        return Reply()
    latest = hook.conversation.state(LatestPrompt)
    prompt = latest.text if latest.turn == turn.id else ""
    turns.end(hook.db, turn, turn_keeping.leaves_something_open(turn, prompt, reply))
    if not _may_amend(hook, turn):
        turn_keeping.close(hook, turn)
        hook.deferred.append(lambda: _audit_reply(hook, turn, prompt, reply, is_awaited=False))
        return Reply()

    delivery = Delivery(hook)
    delivery.drop_held(turn, "user_input", "tool_choice")
    if judging := await _audit_reply(hook, turn, prompt, reply, is_awaited=True):
        with hook.wait_at_most(hook.settings.judge_timeout + 1):
            await judging.wait()
    amendment = delivery.show(turn, "turn_end", amending=True)
    if not amendment.context:
        turn_keeping.close(hook, turn)
    return amendment


async def _audit_reply(hook: Hook, turn: Turn, prompt: str, reply: str, is_awaited: bool) -> Task | None:
    exchanges = hook.unpaused_exchanges
    if not prompt and exchanges:  # This worker started in the middle of the turn.
        prompt = exchanges[-1].prompt
    standing = hook.rider.question if hook.rider else None
    request = Request(prompt, reply, ids_of(turn.used), exchanges[:-1], standing=standing)
    outcome = await _rank(hook, request)
    limits = JudgeLimits.of(hook)
    record = AuditRecord.start(hook, turn, request, outcome, limits)
    judging = _start_judge(record, outcome, limits, is_awaited)
    if not judging:
        record.add_local_advice()
    return judging


def _may_amend(hook: Hook, turn: Turn) -> bool:
    """Once in a turn, even if a background task reopens it."""
    if hook.settings.on_stop != "amend" or hook.settings.mode != "advise":
        return False
    shown = [finding for finding in findings.in_context(hook.db, turn, 1) if finding.stage == "turn_end"]
    return not any(audits.turn_of(hook.db, finding.audit) == turn.id for finding in shown)


async def _rank(
    hook: Hook,
    request: Request,
    experience: Experience = NO_EXPERIENCE,
    can_call: Callable[[Tool], bool] = lambda tool: True,
) -> Outcome:
    """The pipeline's first half, after the reasons to skip it that only a conversation has."""
    started = time.perf_counter()
    project = hook.project
    if prompts.own_command(request.prompt) or project.typed_command(request.prompt) == "why":  # Without our prefix.
        return Skipped(Reason.own_command)
    if hook.is_paused:
        return Skipped(Reason.paused)
    await _wait_for_index(hook)
    if project.index is None:
        return Skipped(Reason.indexing)
    auditor = Auditor.of(project, project.index, experience)
    auditor = replace(auditor, may_advise=lambda tool: hook.may_advise(tool) and can_call(tool))
    return replace(auditor.rank(request), ranking_ms=milliseconds_since(started))


async def _wait_for_index(hook: Hook) -> None:
    """A large catalog is waited for only once. Until it is ready, it has its previous index or none."""
    project = hook.project
    if project.is_indexed:
        return
    building = project.tasks.start(project.build_index)
    if len(hook.tools) <= QUICKLY_INDEXED_TOOLS or not project.was_index_waited_for:
        project.was_index_waited_for = True
        with hook.wait_at_most(INDEX_SECONDS):
            await building.wait()


def _start_judge(record: AuditRecord, outcome: Outcome, limits: JudgeLimits | None, is_awaited: bool) -> Task | None:
    hook = record.hook
    if not (record.awaits_judge and limits and isinstance(outcome, Ranked)):
        if hook.rider:
            hook.rider.settle(None)
        return None
    delay = 0 if is_awaited else HOST_FIRST_SECONDS
    judging = hook.project.tasks.start(_judge, record, outcome, limits, is_awaited, after=delay)
    hook.deferred.append(judging.wait)
    return judging


async def _judge(record: AuditRecord, ranked: Ranked, limits: JudgeLimits, is_awaited: bool) -> None:
    """The pipeline's second half. It may outlast the hook, so its findings are held until a hook shows them."""
    hook = record.hook
    answer = None
    if not is_awaited and (reason := await _why_nobody_would_read_it(record)):
        await hook.db.wait_until_writable()
        record.cancel(reason)
    else:
        outcome = await ask_judge(limits.judge, _with_context(record), ranked)
        await hook.db.wait_until_writable()
        record.add_judgement(outcome, limits)
        if isinstance(outcome, Judged):
            answer = outcome.verdict.standing
    if hook.rider:
        hook.rider.settle(answer)


async def _wait_for_verdict(record: AuditRecord, judging: Task) -> None:
    hook = record.hook
    started = time.perf_counter()
    hook.make_time_for(hook.settings.wait_seconds)
    with hook.wait_at_most(hook.settings.wait_seconds):
        await judging.wait()
    record.add_wait(milliseconds_since(started))
    if is_running(judging):
        record.add_local_advice()


async def _why_nobody_would_read_it(record: AuditRecord) -> Reason | None:
    hook = record.hook
    if hook.settings.mode == "observe":  # There the report is the reader.
        return None
    closing = hook.project.tasks.closing
    if record.request.reply is not None:
        with anyio.move_on_after(REPLY_DELAY_SECONDS):
            await closing.wait()
    if closing.is_set():
        return Reason.host_left
    if Delivery(hook).is_too_late(record.turn, record.request):
        return Reason.too_late
    return None


def _with_context(record: AuditRecord) -> Request:
    """What only the judge needs is read here, off the path of a prompt that does not wait."""
    hook = record.hook
    request = replace(record.request, in_use=ids_of(turns.used_lately(hook.db, record.turn, IN_USE_TURNS)))
    if request.reply is None:
        return replace(request, earlier=hook.unpaused_exchanges)
    return request
