"""What each event of a conversation means for the audit."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import anyio
from anyio import to_thread

from spotter.audit import tracking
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
from spotter.audit.tracking import SubAgentTasks
from spotter.events import AgentRequested, AgentStarted, ContextReset, PromptSubmitted, Reply, ToolsCalled, TurnEnded
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.hosts.prompts import separate
from spotter.model import ExtraQuestion, Request, Tool, ids_of
from spotter.project import Project
from spotter.rank.history import NO_EXPERIENCE, Experience
from spotter.store import audits, findings, turns
from spotter.store.turns import Turn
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


class AuditHooks:
    def __init__(self) -> None:
        self._learner = cache(Learner)
        self._judging: dict[Hook, Task] = {}

    async def prepare(self, project: Project) -> None:
        await self._learner(project).read_lessons()
        judge = project.judge()
        snapshot = project.catalog.snapshot
        if judge and (snapshot.tools or snapshot.discovery.servers) and not project.is_paused:
            await judge.prepare()

    async def handle(self, hook: Hook, extra: ExtraQuestion | None) -> Reply:
        """Answer one event. The hint is short and comes first, so it needs no budget."""
        sub_agents = hook.conversation.state(SubAgentTasks)
        match event := hook.event:
            case PromptSubmitted() if prompts.is_machine_text(event.prompt):
                tracking.reopen(hook)
            case PromptSubmitted():
                sub_agents.clear()
                return await self._on_prompt(hook, event, extra)
            case ToolsCalled():
                return await _on_tools(hook, event)
            case TurnEnded() if not event.agents_running:
                reply = await self._on_turn_end(hook, head_and_tail(event.reply, PROMPT_CHARS), extra)
                hook.project.tasks.start(self._learner(hook.project).read_lessons, after=HOST_FIRST_SECONDS)
                return reply
            case AgentRequested():
                sub_agents.post(event)
            case AgentStarted():
                agent_type = event.agent_type or sub_agents.take_unpaired(event.agent) or ""
                if task := event.task or sub_agents.claim(event):
                    return await _advise_sub_agent(hook, agent_type, task, used=set())
            case ContextReset():
                findings.forget_context(hook.db, event.conversation, event.agent)
        return Reply()

    async def wait_for_judge(self, hook: Hook) -> None:
        """Wait for this hook's call to the judge, if any. Call it once, after `handle`."""
        if judging := self._judging.pop(hook, None):
            await judging.wait()

    async def _on_prompt(self, hook: Hook, event: PromptSubmitted, extra: ExtraQuestion | None) -> Reply:
        tasks = hook.project.tasks
        learner = self._learner(hook.project)
        request = await _request_of_prompt(hook, extra)
        outcome = await _rank(hook, request, await learner.experience())
        used = tracking.used_by_prompt(hook, event)
        limits = JudgeLimits.of(hook)
        would_wait = limits is not None and limits.should_wait(outcome, used)
        waits = would_wait and hook.settings.mode == "advise"

        with hook.db.transaction():  # A single one, since the prompt waits for the disk at each.
            turn = tracking.begin(hook, used)
            record = AuditRecord.start(hook, turn, request, outcome, limits, waits)
        latest = hook.conversation.state(LatestPrompt)
        latest.turn = turn.id
        latest.text = head_and_tail(hook.typed.in_full, PROMPT_CHARS)
        if not hook.is_paused and not prompts.own_command(request.prompt):
            tasks.start(learner.keep, turn, request.prompt, outcome.ranking.gist, after=HOST_FIRST_SECONDS)

        if not record.asks_judge:
            _finish_locally(record, extra)
        elif waits:
            self._judging[hook] = tasks.start(_judge, record, extra)
            await _wait_for_verdict(record, self._judging[hook])
        elif would_wait:
            self._judging[hook] = tasks.start(_judge_as_if_awaited, record, extra)
        else:
            record.add_local_advice()
            self._judging[hook] = tasks.start(_judge_if_still_of_use, record, extra, after=HOST_FIRST_SECONDS)
        return Delivery(hook).show(turn, "user_input", "turn_end")

    async def _on_turn_end(self, hook: Hook, reply: str, extra: ExtraQuestion | None) -> Reply:
        tasks = hook.project.tasks
        turn = tracking.in_progress(hook)
        if turn is None:
            return Reply()
        if turn.ended_at is not None:  # The agent has answered again, after an amendment.
            tracking.close(hook, turn)
            return Reply()
        latest = hook.conversation.state(LatestPrompt)
        prompt = latest.text if latest.turn == turn.id else ""
        turns.end(hook.db, turn, tracking.leaves_something_open(turn, prompt, reply))
        request = Request(prompt, reply, ids_of(turn.used), standing=extra.question if extra else None)
        if not _may_amend(hook, turn):
            tracking.close(hook, turn)
            self._judging[hook] = tasks.start(_audit_reply, hook, turn, request, extra, False, after=HOST_FIRST_SECONDS)
            return Reply()

        delivery = Delivery(hook)
        delivery.drop_held(turn, "user_input", "tool_choice")
        self._judging[hook] = tasks.start(_audit_reply, hook, turn, request, extra, True)
        with hook.wait_at_most(hook.settings.judge_timeout + INDEX_SECONDS):
            await self._judging[hook].wait()
        amendment = delivery.show(turn, "turn_end", amending=True)
        if not amendment.context:
            tracking.close(hook, turn)
        return amendment


async def _request_of_prompt(hook: Hook, extra: ExtraQuestion | None) -> Request:
    request = replace(request_of(hook.typed), standing=extra.question if extra else None)
    if is_follow_up(request):
        return replace(request, earlier=await hook.unpaused_exchanges(), follows_open_work=tracking.is_work_open(hook))
    return request


async def _on_tools(hook: Hook, event: ToolsCalled) -> Reply:
    """Record the calls, and show a verdict that came too late for the prompt."""
    delivery = Delivery(hook)
    used = tracking.labels_of(hook, event.calls)
    if event.agent and used and (parent := turns.latest(hook.db, event.conversation)):
        delivery.note_use(parent, used)
    if turn := tracking.in_progress(hook):
        turn = delivery.note_use(turn, used)
        delivery.note_other_choice(turn, just_used_a_tool=bool(used))
        return delivery.show(turn, "tool_choice", "user_input")
    agent_type = hook.conversation.state(SubAgentTasks).take_unpaired(event.agent)
    if agent_type and (task := await to_thread.run_sync(hook.host.agent_task, event)):
        return await _advise_sub_agent(hook, agent_type, task, used)
    return Reply()


async def _advise_sub_agent(hook: Hook, agent_type: str, task: str, used: set[str]) -> Reply:
    """Audit a sub-agent's task, by local ranking alone."""
    with hook.db.transaction():
        turn = turns.add_used(hook.db, tracking.start(hook), used)
    request = request_of(separate(task))
    outcome = await _rank(hook, request, can_call=hook.host.callable_by(agent_type, hook.tools))
    AuditRecord.start(hook, turn, request, outcome, limits=None).add_local_advice()
    return Delivery(hook).show(turn, "user_input")


async def _audit_reply(hook: Hook, turn: Turn, request: Request, extra: ExtraQuestion | None, is_awaited: bool) -> None:
    exchanges = await hook.unpaused_exchanges()
    request = replace(request, earlier=exchanges[:-1])
    if not request.prompt and exchanges:  # This worker started in the middle of the turn.
        request = replace(request, prompt=exchanges[-1].prompt)
    outcome = await _rank(hook, request)
    record = AuditRecord.start(hook, turn, request, outcome, JudgeLimits.of(hook))
    if not record.asks_judge:
        _finish_locally(record, extra)
    elif is_awaited:
        await _judge(record, extra)
    else:
        await _judge_if_still_of_use(record, extra)


def _may_amend(hook: Hook, turn: Turn) -> bool:
    """Whether this reply may be amended. That happens once in a turn, even if a background task reopens it."""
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
    """Wait briefly for the index to be built. A large catalog's is waited for only once."""
    project = hook.project
    if project.is_indexed:
        return
    building = project.tasks.start(project.build_index)
    if len(hook.tools) <= QUICKLY_INDEXED_TOOLS or not project.was_index_waited_for:
        project.was_index_waited_for = True
        with hook.wait_at_most(INDEX_SECONDS):
            await building.wait()


def _finish_locally(record: AuditRecord, extra: ExtraQuestion | None) -> None:
    record.add_local_advice()
    if extra:
        extra.settle(None)


async def _judge(record: AuditRecord, extra: ExtraQuestion | None) -> None:
    """The pipeline's second half. It may outlast the hook, so its findings are held until a hook shows them."""
    assert record.limits
    assert isinstance(record.outcome, Ranked)
    outcome = await ask_judge(record.limits.judge, await _with_context(record), record.outcome)
    await record.hook.db.wait_until_writable()
    record.add_judgement(outcome, record.limits)
    if extra:
        extra.settle(outcome.verdict.standing if isinstance(outcome, Judged) else None)


async def _judge_as_if_awaited(record: AuditRecord, extra: ExtraQuestion | None) -> None:
    """Ask the judge while Spotter only observes. No prompt waits then, so the verdict counts as in time."""
    await _judge(record, extra)
    Delivery(record.hook).show(record.turn, "user_input")


async def _judge_if_still_of_use(record: AuditRecord, extra: ExtraQuestion | None) -> None:
    if reason := await _why_nobody_would_read_it(record):
        await record.hook.db.wait_until_writable()
        record.cancel(reason)
    else:
        await _judge(record, extra)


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
    if Delivery(hook).has_missed_its_turn(record.turn, record.request):
        return Reason.too_late
    return None


async def _with_context(record: AuditRecord) -> Request:
    """The request, with the earlier turns and tools that only the judge needs. They take time to read."""
    hook = record.hook
    request = replace(record.request, in_use=ids_of(turns.used_lately(hook.db, record.turn, IN_USE_TURNS)))
    if request.reply is None:
        return replace(request, earlier=await hook.unpaused_exchanges())
    return request
