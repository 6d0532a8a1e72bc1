"""What each event of a conversation means for the audit."""

from dataclasses import dataclass, replace
from functools import cache

from spotter.events import (
    AgentRequested,
    AgentStarted,
    Call,
    ContextReset,
    PromptSubmitted,
    Reply,
    ToolsCalled,
    TurnEnded,
)
from spotter.features.audit import account, turn_keeping
from spotter.features.audit.delivery import Delivery, Reopened
from spotter.features.audit.learning import Learner
from spotter.features.audit.plan import PROMPT_CHARS, is_follow_up, request_of
from spotter.features.audit.running import AuditRun
from spotter.features.audit.subagents import TaskBoard
from spotter.hook import Feature, Hook
from spotter.hosts import prompts
from spotter.hosts.wrappers import separate
from spotter.model import Request
from spotter.project import Project
from spotter.store import audits, findings, turns
from spotter.store.turns import Turn
from spotter.support.budget import Budget
from spotter.support.text import head_and_tail


@dataclass
class LatestPrompt:
    turn: int = 0
    text: str = ""


class Audit(Feature):
    def __init__(self) -> None:
        self._learner = cache(Learner)

    async def prepare(self, project: Project) -> None:
        await self._learner(project).read_lessons()
        judge, snapshot = project.judge(), project.catalog.snapshot
        if judge and (snapshot.tools or snapshot.discovery.servers) and not project.is_paused:
            await judge.prepare()

    async def handle(self, hook: Hook, budget: Budget) -> Reply:
        """A hint is short and comes early, so it always fits the budget."""
        return _explain_if_asked(hook) + await self._follow(hook)

    async def _follow(self, hook: Hook) -> Reply:
        tasks = hook.conversation.state(TaskBoard)
        match event := hook.event:
            case PromptSubmitted() if prompts.is_machine_text(event.prompt):
                _continue_turn(hook)
            case PromptSubmitted():
                tasks.clear()
                return await _on_prompt(hook, event, self._learner(hook.project))
            case ToolsCalled():
                return await _on_tools(hook, event.calls)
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


def _explain_if_asked(hook: Hook) -> Reply:
    command = hook.own_command
    if command and command.name == "why" and not command.argument:
        return Reply.for_both(account.of_previous_prompt(hook.db, hook.event.conversation))
    return Reply()


async def _on_prompt(hook: Hook, event: PromptSubmitted, learner: Learner) -> Reply:
    request = request_of(hook.typed)
    if is_follow_up(request):
        request = replace(request, earlier=hook.unpaused_exchanges)
    previous = turn_keeping.latest(hook)
    left_open = previous is not None and bool(previous.left_open or findings.pending(hook.db, previous))
    run = AuditRun(hook, request)
    await run.rank(left_open=left_open, experience=await learner.experience())
    with hook.db.transaction():  # A single one, since the prompt waits for the disk at each.
        turn = _begin_turn(hook, event)
        run.record(turn)
    run.ask_judge()
    latest = hook.conversation.state(LatestPrompt)
    latest.turn, latest.text = turn.id, head_and_tail(hook.typed.in_full, PROMPT_CHARS)
    if not hook.is_paused and not prompts.own_command(request.prompt):
        hook.deferred.append(lambda: learner.keep(turn, request.prompt, run.gist))
    hook.deferred.append(run.wait_to_end)
    found = await run.wait_for_findings()
    delivery = Delivery(hook)
    with hook.db.transaction():
        return delivery.show(turn, found + delivery.held(turn, "turn_end"))


async def _on_tools(hook: Hook, calls: tuple[Call, ...]) -> Reply:
    """A verdict that missed the prompt arrives here."""
    event, delivery = hook.event, Delivery(hook)
    labels = turn_keeping.labels_of(hook, calls)
    with hook.db.transaction():
        if event.agent and labels and (parent := turns.latest(hook.db, event.conversation)):
            delivery.note_use(parent, labels)
        if turn := turn_keeping.in_progress(hook):
            turn = delivery.note_use(turn, labels)
            delivery.note_other_choice(turn, just_used_a_tool=bool(labels))
            return delivery.show(turn, delivery.held(turn, "tool_choice", "user_input"))
    agent_type = hook.conversation.state(TaskBoard).take_unpaired(event.agent)
    if agent_type and (task := hook.host.agent_task(event)):
        return await _advise_sub_agent(hook, agent_type, task, labels)
    return Reply()


async def _advise_sub_agent(hook: Hook, agent_type: str, task: str, used: set[str]) -> Reply:
    turn = turns.add_used(hook.db, turn_keeping.start(hook), used)
    run = AuditRun(hook, request_of(separate(task)))
    await run.rank(allowed=hook.host.callable_by(agent_type, hook.tools))
    run.record(turn)
    found = await run.wait_for_findings()
    with hook.db.transaction():
        return Delivery(hook).show(turn, found)


async def _on_turn_end(hook: Hook, reply: str) -> Reply:
    with hook.db.transaction():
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
            hook.deferred.append(lambda: _audit_reply_later(hook, turn, prompt, reply))
            return Reply()
        delivery = Delivery(hook)
        delivery.expire(delivery.held(turn, "user_input", "tool_choice"))
    return await _amend(hook, turn, await _audit_reply(hook, turn, prompt, reply, is_awaited=True))


async def _audit_reply(hook: Hook, turn: Turn, prompt: str, reply: str, is_awaited: bool = False) -> AuditRun:
    exchanges = hook.unpaused_exchanges
    if not prompt and exchanges:  # This worker started in the middle of the turn.
        prompt = exchanges[-1].prompt
    used = frozenset(label.partition(":")[2] for label in turn.used)
    run = AuditRun(hook, Request(prompt, reply, used, exchanges[:-1]), is_awaited)
    await run.rank()
    run.record(turn)
    run.ask_judge()
    return run


async def _audit_reply_later(hook: Hook, turn: Turn, prompt: str, reply: str) -> None:
    run = await _audit_reply(hook, turn, prompt, reply)
    await run.wait_to_end()


def _continue_turn(hook: Hook) -> None:
    """Text that nobody typed, such as a background task's report, goes on with the user's turn."""
    turn = turn_keeping.latest(hook) or turn_keeping.start(hook)
    if turn.ended_at is not None:
        hook.conversation.state(Reopened).turn = turn.id
    turns.reopen(hook.db, turn, hook.event.turn_key)
    audits.add(hook.db, turn, stage="user_input", route="skip", outcome="skipped", detail=account.MACHINE_TEXT)


def _begin_turn(hook: Hook, event: PromptSubmitted) -> Turn:
    delivery, calls = Delivery(hook), event.calls
    if command := hook.project.typed_command(hook.typed.request):
        calls = (*calls, Call("skill", command))
    if previous := turn_keeping.latest(hook):
        delivery.close(previous, "unknown")
    turn = turn_keeping.start(hook)
    if prompts.is_withdrawal(hook.typed.request):
        delivery.expire(delivery.held(turn))
    if labels := turn_keeping.labels_of(hook, calls):
        turn = delivery.note_use(turn, labels)
    return turn


def _may_amend(hook: Hook, turn: Turn) -> bool:
    """Once in a turn, even if a background task reopens it."""
    if hook.settings.on_stop != "amend" or hook.settings.mode != "advise":
        return False
    shown = [finding for finding in findings.in_context(hook.db, turn, 1) if finding.stage == "turn_end"]
    return not any(audits.turn_of(hook.db, finding.audit) == turn.id for finding in shown)


async def _amend(hook: Hook, turn: Turn, run: AuditRun) -> Reply:
    hook.deferred.append(run.wait_to_end)
    await run.wait_for_findings()
    delivery = Delivery(hook)
    with hook.db.transaction():
        reply = delivery.show(turn, delivery.held(turn, "turn_end"), amending=True)
        if not reply.context:
            turn_keeping.close(hook, turn)
    return reply
