"""What each event of a conversation means for the audit."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import anyio
from anyio import to_thread

from spotter.audit import tracking
from spotter.audit.delivery import Delivery
from spotter.audit.judging import (
    finish_locally,
    get_verdict,
    get_verdict_as_if_awaited,
    get_verdict_if_still_of_use,
    wait_for_verdict,
)
from spotter.audit.latest_prompt import (
    LatestPrompt,
    follow_queued_prompt,
    reopen_for_late_verdict,
    wait_for_late_verdict,
)
from spotter.audit.learning import Learner
from spotter.audit.limits import JudgeLimits
from spotter.audit.pipeline import (
    PROMPT_CHARS,
    Auditor,
    Outcome,
    Skipped,
    is_follow_up,
    milliseconds_since,
    request_of,
)
from spotter.audit.reasons import Reason
from spotter.audit.records import AuditRecord
from spotter.audit.rule_hints import hint_for_rules, rules_of_call
from spotter.audit.tracking import SubAgentTasks
from spotter.events import (
    AgentRequested,
    AgentStarted,
    ContextReset,
    PromptSubmitted,
    Reply,
    ToolsCalled,
    TurnEnded,
)
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.hosts.prompts import separate
from spotter.model import ExtraQuestion, Request, Tool, ids_of
from spotter.project import Project
from spotter.rank.history import NO_EXPERIENCE, Experience
from spotter.store import audits, findings, turns
from spotter.store.turns import Turn
from spotter.support.tasks import HOST_FIRST_SECONDS, Task
from spotter.support.text import head_and_tail

INDEX_SECONDS = 2.5
QUICKLY_INDEXED_TOOLS = 600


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
        latest = hook.conversation.state(LatestPrompt)
        match event := hook.event:
            case PromptSubmitted() if prompts.is_machine_text(event.prompt):
                tracking.reopen(hook)
                latest.may_reopen &= latest.awaits_sub_agents  # Or the user may have pressed Esc.
                latest.awaits_sub_agents = False
            case PromptSubmitted():
                sub_agents.clear()
                return await self._on_prompt(hook, event, extra)
            case ToolsCalled():
                return await _on_tools(hook, event) + _follow_rules(hook, event)
            case TurnEnded(agents_running=True):
                latest.awaits_sub_agents = True
            case TurnEnded():
                reply = await self._on_turn_end(hook, head_and_tail(event.reply, PROMPT_CHARS), extra)
                hook.project.tasks.start(self._learner(hook.project).read_lessons, after=HOST_FIRST_SECONDS)
                return reply
            case AgentRequested():
                sub_agents.post(event)
            case AgentStarted():
                agent_type = event.agent_type or sub_agents.take_unpaired(event.agent) or ""
                sub_agents.types[event.agent] = agent_type or sub_agents.types.get(event.agent, "")
                if task := event.task or sub_agents.claim(event):
                    return await _advise_sub_agent(hook, agent_type, task, used=set())
            case ContextReset():
                with hook.db.transaction():
                    findings.forget_context(hook.db, event.conversation, event.agent)
                    turns.forget_loaded(hook.db, event.conversation, event.agent)
        return Reply()

    async def wait_for_judge(self, hook: Hook) -> None:
        """Wait for this hook's call to the judge, if any. Call it once, after `handle`."""
        if judging := self._judging.pop(hook, None):
            await judging.wait()

    def lines_under_reply(self, hook: Hook) -> list[str]:
        """What the user is told of a reply's audit, once that is over."""
        turn = tracking.latest(hook)
        if isinstance(hook.event, TurnEnded) and turn and turn.ended_at:
            return Delivery(hook).lines_under_reply(turn)
        return []

    async def _on_prompt(self, hook: Hook, event: PromptSubmitted, extra: ExtraQuestion | None) -> Reply:
        tasks = hook.project.tasks
        learner = self._learner(hook.project)
        request = await _request_of_prompt(hook, extra)
        outcome = await _rank(hook, request, await learner.experience())
        used = tracking.used_by_prompt(hook, event)
        limits = JudgeLimits.of(hook)
        would_wait = limits is not None and limits.should_wait(outcome, used)
        waits = would_wait and hook.settings.mode == "advise"

        previous = tracking.latest(hook)
        with hook.db.transaction():  # A single one, since the prompt waits for the disk at each.
            turn = tracking.begin(hook, used)
            record = AuditRecord.start(hook, turn, request, outcome, limits, waits)
        latest = LatestPrompt(
            turn.id,
            head_and_tail(hook.typed.in_full, PROMPT_CHARS),
            verdict_due=anyio.current_time() + hook.settings.wait_seconds,
            is_queued=hook.host.announces_queued_prompts and tracking.share_a_key(previous, turn),
            may_reopen=not prompts.is_withdrawal(request.prompt),
        )
        hook.conversation.set_state(latest)
        if not hook.is_paused and not prompts.own_command(request.prompt):
            tasks.start(learner.keep, turn, request.prompt, outcome.ranking.gist, after=HOST_FIRST_SECONDS)

        if not record.asks_judge:
            finish_locally(record, extra)
        elif waits:
            self._judging[hook] = tasks.start(get_verdict, record, extra)
            await wait_for_verdict(record, self._judging[hook])
        elif would_wait:
            self._judging[hook] = tasks.start(get_verdict_as_if_awaited, record, extra)
        else:
            record.add_local_advice()
            self._judging[hook] = tasks.start(get_verdict_if_still_of_use, record, extra, after=HOST_FIRST_SECONDS)
            if hook.settings.mode == "advise" and limits and limits.is_worth_a_wait():
                latest.judging = self._judging[hook]
        if prompts.own_command(request.prompt):  # A finding about the last reply waits for a real request.
            return Reply()
        return Delivery(hook).show_held(turn, "user_input", "turn_end")

    async def _on_turn_end(self, hook: Hook, reply: str, extra: ExtraQuestion | None) -> Reply:
        tasks = hook.project.tasks
        follow_queued_prompt(hook)
        await wait_for_late_verdict(hook)
        if hook.conversation.state(LatestPrompt).is_queued:  # This is the reply to an earlier one.
            return Reply()
        turn = tracking.in_progress(hook)
        if turn is None:
            return Reply()
        if turn.ended_at is not None:  # The agent has answered again, after an amendment.
            tracking.close(hook, turn)
            return Reply()
        turn = _with_attached_skills(hook, turn)
        latest = hook.conversation.state(LatestPrompt)
        request = Request("", reply, ids_of(turn.used), standing=extra.question if extra else None)
        if latest.turn == turn.id:
            request = replace(request, prompt=latest.text, calls=tuple(latest.calls))
            reopening = reopen_for_late_verdict(hook, turn, latest)
            if reopening.context:
                return reopening
        turns.end(hook.db, turn, tracking.leaves_something_open(turn, request.prompt, reply))
        if latest.was_reopened or not _may_amend(hook, turn):
            tracking.close(hook, turn)
            self._judging[hook] = tasks.start(_audit_reply, hook, turn, request, extra, False, after=HOST_FIRST_SECONDS)
            return Reply()

        delivery = Delivery(hook)
        delivery.drop_held(turn, "user_input", "tool_choice")
        self._judging[hook] = tasks.start(_audit_reply, hook, turn, request, extra, True)
        with hook.wait_at_most(hook.settings.judge_timeout + INDEX_SECONDS):
            await self._judging[hook].wait()
        amendment = delivery.show(turn, delivery.held(turn, "turn_end"), "amend")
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
    if not event.agent:
        follow_queued_prompt(hook)
        hook.conversation.state(LatestPrompt).note_calls(event.actions)
        await wait_for_late_verdict(hook)
    delivery = Delivery(hook)
    used = tracking.labels_of(hook, event.calls)
    if event.agent and used and (parent := turns.latest(hook.db, event.conversation)):
        delivery.note_use(parent, used)
    if turn := tracking.in_progress(hook):
        if delivery.held(turn):
            turn = _with_attached_skills(hook, turn)
        turn = tracking.note_own_use(hook, turn, used)
        delivery.note_other_choice(turn, just_used_a_tool=bool(used))
        return delivery.show_held(turn, "tool_choice", "user_input")
    agent_type = hook.conversation.state(SubAgentTasks).take_unpaired(event.agent)
    if agent_type and (task := await to_thread.run_sync(hook.host.agent_task, event)):
        return await _advise_sub_agent(hook, agent_type, task, used)
    if event.agent and used:  # Its task is not known, but a rule must know what it has in use.
        tracking.note_own_use(hook, tracking.start(hook), used)
    return Reply()


def _with_attached_skills(hook: Hook, turn: Turn) -> Turn:
    if attached := tracking.labels_of(hook, hook.host.skills_attached(hook.event)):
        return tracking.note_own_use(hook, turn, attached)
    return turn


def _follow_rules(hook: Hook, event: ToolsCalled) -> Reply:
    rules = rules_of_call(hook, event)
    if not rules:
        return Reply()
    turn = tracking.latest(hook) or tracking.start(hook)
    if not event.agent:
        return hint_for_rules(hook, turn, rules, lambda tool: True)
    agent_type = hook.conversation.state(SubAgentTasks).types.get(event.agent, "")
    is_granted = hook.host.callable_by(agent_type, hook.tools)

    def can_call(tool: Tool) -> bool:
        may_be_this_agent = tool.kind == "skill" and not hook.host.stays_in_context(tool)
        return is_granted(tool) and not may_be_this_agent

    return hint_for_rules(hook, turn, rules, can_call)


async def _advise_sub_agent(hook: Hook, agent_type: str, task: str, used: set[str]) -> Reply:
    """Audit a sub-agent's task, by local ranking alone."""
    with hook.db.transaction():
        turn = turns.add_used(hook.db, tracking.start(hook), used)
    request = request_of(separate(task))
    outcome = await _rank(hook, request, can_call=hook.host.callable_by(agent_type, hook.tools))
    AuditRecord.start(hook, turn, request, outcome, limits=None).add_local_advice()
    return Delivery(hook).show_held(turn, "user_input")


async def _audit_reply(hook: Hook, turn: Turn, request: Request, extra: ExtraQuestion | None, is_awaited: bool) -> None:
    exchanges = await hook.unpaused_exchanges()
    request = replace(request, earlier=exchanges[:-1])
    if not request.prompt and exchanges:  # This worker started in the middle of the turn.
        request = replace(request, prompt=exchanges[-1].prompt)
    outcome = await _rank(hook, request)
    record = AuditRecord.start(hook, turn, request, outcome, JudgeLimits.of(hook))
    if not record.asks_judge:
        finish_locally(record, extra)
    elif is_awaited:
        await get_verdict(record, extra)
    else:
        await get_verdict_if_still_of_use(record, extra)


def _may_amend(hook: Hook, turn: Turn) -> bool:
    """Whether this reply may be amended. That happens once in a turn, even if a background task reopens it."""
    if hook.settings.on_stop != "amend" or hook.settings.mode != "advise" or hook.host.is_one_shot():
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

    def may_advise(tool: Tool) -> bool:
        return hook.may_advise(tool) and can_call(tool) and tool.label not in hook.loaded_skills

    auditor = replace(Auditor.of(project, project.index, experience), may_advise=may_advise)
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
