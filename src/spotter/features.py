"""Runs the features for one hook, and gathers what they say. One feature's failure does not stop the others."""

import importlib
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING

from anyio import to_thread

from spotter.audit import controls
from spotter.audit.hooks import AuditHooks, forget_withdrawn
from spotter.audit.rule_hints import turn_back_first_call
from spotter.conversation import Conversation, PendingReply
from spotter.events import Receipt, Reply, ToolFailed, ToolRequested, ToolsCalled
from spotter.handoff.bloat import notice_bloat
from spotter.hook import Hook
from spotter.model import Period
from spotter.project import Project
from spotter.standing import capture
from spotter.standing.hooks import of_accepted_plan, remind
from spotter.store import mutes, notices, retention
from spotter.store.standing import Instruction
from spotter.support.errors import Failures
from spotter.upkeep import Upkeep, start_risk_check, welcome

if TYPE_CHECKING:
    from spotter.handoff.hooks import HandoffHooks
    from spotter.notes.hooks import NoteHooks


class Features:
    def __init__(self, failures: Failures) -> None:
        self._failures = failures
        self.upkeep = Upkeep(failures)
        self._audit = AuditHooks()

    def prepare(self, project: Project) -> None:
        """Start the background work that a project's first prompt needs."""
        self.upkeep.prepare(project)
        project.tasks.start(self._audit.prepare, project)
        if project.settings.shows_notes:
            self._notes.prepare(project)

    async def add_replies(self, hook: Hook, pending: PendingReply) -> None:
        """Add each feature's reply to `pending`, and then the queued notices that the user has not yet seen."""
        if isinstance(hook.event, ToolRequested):  # Any other feature's words would turn the call back, too.
            with self._failures.reporting("a look at the project's rules"):
                await hook.look_up_pause()
                pending.add(turn_back_first_call(hook, hook.event))
            return
        await self._run(hook, pending)
        command_results = pending.reply.notices if hook.own_command else ()
        with self._failures.reporting("a notice"):
            if command_results and hook.is_late:
                hook.tell_once(f"command at {hook.event.received_at}", "\n".join(command_results))
            queued = _untold_notices(hook)
            # A command's result comes last, because it may undo an earlier command whose result was queued.
            pending.reply = queued + pending.reply if command_results else pending.reply + queued
        pending.add(self.untold_failures(hook.conversation))

    def untold_failures(self, conversation: Conversation) -> Reply:
        reply = Reply()
        for text in self._failures.untold():
            if not conversation.is_pending(text):
                reply += Reply(notices=(text,), receipts=(Receipt(text, partial(self._failures.mark_told, text)),))
        return reply

    def forget(self, hook: Hook, withdrawn: Period) -> None:
        """Forget a part of the conversation that the user took back. What was said in it may be said again."""
        mutes.add_withdrawal(hook.db, hook.event.conversation, withdrawn)
        notices.release_claims(hook.db, hook.event.conversation, withdrawn)
        forget_withdrawn(hook, withdrawn)
        capture.forget_withdrawn(hook, withdrawn)

    async def _run(self, hook: Hook, pending: PendingReply) -> None:
        """Run the features. Commands go first, so that a mute counts at once, then the audit, so that its hint fits."""
        step = self._failures.reporting
        question = None
        inherited: list[Instruction] = []
        with step("its housekeeping"):
            await self.upkeep.handle(hook)
        if hook.own_command and not hook.host.has(hook.own_command.name):
            pending.add(hook.command_result(hook.host.why_missing(hook.own_command.name)))
            return
        with step("a command"):
            pending.add(controls.carry_out_command(hook))
            pending.add(await _answer_report_command(hook))
        with step("an audit"):
            await hook.look_up_pause()
        if hook.host.has("keep"):
            with step("a look for standing instructions"):
                question = capture.question_for_judge(hook)
        with step("an audit"), ExitStack() as on_failure:
            if question:
                on_failure.callback(question.settle, None)  # Later prompts' questions wait until this one is settled.
            pending.add(await self._audit.handle(hook, question))
            on_failure.pop_all()
        with step("its greeting"):
            pending.add(welcome(hook))
        if hook.settings.shows_notes:
            with step("a look at your notes"):
                pending.add(await self._notes.handle(hook, hook.budget.after(pending.reply.context)))
        if hook.settings.handoff or (hook.settings.handoff is None and hook.settings.mode == "advise"):
            with step("a look at the conversation's size"):
                notice_bloat(hook)
        if hook.host.has("handoff") and _may_need_archive(hook):
            with step("a step of the handoff"):
                briefing, inherited = await self._handoff.handle(hook, hook.budget.after(pending.reply.context))
                pending.add(briefing)
        if hook.host.has("keep"):
            with step("your standing instructions"):
                inherited = await of_accepted_plan(hook) or inherited
                pending.add(remind(hook, hook.budget.after(pending.reply.context), inherited))
        if hook.settings.codex_risk_check and not isinstance(hook.event, ToolsCalled | ToolFailed):
            hook.project.tasks.start(self._check_risks, hook)

    async def _check_risks(self, hook: Hook) -> None:
        with self._failures.reporting("a risk check"):
            await self._audit.wait_until_done(hook)
            start_risk_check(hook)

    @cached_property
    def _notes(self) -> "NoteHooks":
        from spotter.notes.hooks import NoteHooks

        return NoteHooks()

    @cached_property
    def _handoff(self) -> "HandoffHooks":
        from spotter.handoff.hooks import HandoffHooks

        return HandoffHooks()


def _may_need_archive(hook: Hook) -> bool:
    """Whether the handoff feature must run. By default it does not, until the user first hands a conversation over."""
    if hook.settings.handoff is not None:
        return hook.settings.handoff
    is_asked_for = hook.own_command is not None and hook.own_command.name == "handoff"
    return is_asked_for or (hook.project.home / retention.ARCHIVE).exists()


async def _answer_report_command(hook: Hook) -> Reply:
    if not hook.own_command or hook.own_command.name not in ("status", "why", "wrong", "history", "report", "notes"):
        return Reply()
    # The module is imported in a thread: few conversations need it, and other hooks must not wait for the import.
    await to_thread.run_sync(importlib.import_module, "spotter.in_conversation")
    from spotter import in_conversation

    return await in_conversation.answer(hook, hook.own_command)


def _untold_notices(hook: Hook) -> Reply:
    reply = Reply()
    for notice in notices.untold(hook.db, hook.event.conversation, hook.host.hooks.is_headless()):
        if not hook.conversation.is_pending(notice.topic):
            receipt = Receipt(notice.topic, partial(notices.mark_told, hook.db, notice))
            reply += Reply(notices=(notice.text,), receipts=(receipt,))
    return reply
