"""The audit's response to each event of a conversation."""

from dataclasses import replace
from functools import cache

from spotter import prompts
from spotter.audit.audit import Audit
from spotter.audit.delivery import Delivery
from spotter.audit.learning import Learner
from spotter.audit.pipeline import PROMPT_CHARS, is_follow_up, request_of
from spotter.audit.reasons import Reason
from spotter.audit.rule_hints import hint_after_calls
from spotter.audit.sub_agents import SubAgents
from spotter.audit.turn import Turn, Turns
from spotter.events import (
    AgentRequested,
    AgentStarted,
    Call,
    ContextReset,
    PromptEntered,
    PromptSubmitted,
    Reply,
    ToolsCalled,
    TurnEnded,
    TurnInterrupted,
)
from spotter.hook import Hook
from spotter.model import ExtraQuestion, Period, Request
from spotter.project import Project
from spotter.rank.history import Gist
from spotter.store import audits, findings, lessons, turns
from spotter.support.tasks import HOST_FIRST_SECONDS
from spotter.support.text import head_and_tail


class AuditHooks:
    def __init__(self) -> None:
        self._learner = cache(Learner)

    async def prepare(self, project: Project) -> None:
        await self._learner(project).read_lessons()

    async def handle(self, hook: Hook, extra: ExtraQuestion | None) -> Reply:
        """Answer one event. `extra` is another feature's question, which shares this audit's call to the judge."""
        all_turns = hook.conversation.state(Turns)
        sub_agents = hook.conversation.state(SubAgents)
        learner = self._learner(hook.project)
        match event := hook.event:
            case PromptSubmitted() if hook.may_be_blocked and not hook.project.bridge.is_connected:
                return _show_reply_findings(hook, all_turns.latest(hook))
            case PromptEntered() if prompts.is_machine_text(event.prompt):
                _on_machine_text(hook, all_turns)
            case PromptEntered():
                return await _on_prompt(hook, event, extra, learner)
            case ToolsCalled() if event.agent:
                return await sub_agents.on_tools(hook, event) + hint_after_calls(hook, event)
            case ToolsCalled():
                return await _on_tools(hook, event, all_turns.current(hook)) + hint_after_calls(hook, event)
            case TurnEnded(agents_running=True):
                all_turns.current(hook).awaits_sub_agents = True
            case TurnEnded():
                reply = await _on_stop(hook, event, all_turns.current(hook), extra)
                hook.project.tasks.start(learner.read_lessons, after=HOST_FIRST_SECONDS)
                return reply
            case TurnInterrupted():
                turn = all_turns.latest(hook)
                if turn and turn.key == event.turn_key:
                    turn.abandon(hook)
            case AgentRequested():
                sub_agents.on_request(event)
            case AgentStarted():
                return await sub_agents.on_start(hook, event)
            case ContextReset():
                with hook.db.transaction():
                    findings.forget_context(hook.db, event.conversation, event.agent)
                    turns.forget_loaded(hook.db, event.conversation, event.agent)
        return Reply()

    async def wait_until_done(self, hook: Hook) -> None:
        """Wait for the verdicts on the latest turn."""
        if turn := hook.conversation.state(Turns).latest(hook):
            for audit in (*turn.audits, turn.reply_audit):
                if audit:
                    await audit.task.wait()


async def _on_prompt(hook: Hook, event: PromptEntered, extra: ExtraQuestion | None, learner: Learner) -> Reply:
    all_turns = hook.conversation.state(Turns)
    previous = all_turns.latest(hook)
    request = await _request_of_prompt(hook, previous)
    turn = all_turns.current(hook) if event.turn_key else all_turns.start(hook)
    if turn is not previous:
        hook.conversation.state(SubAgents).forget_requests()
    # After "Shall I go ahead?", the agent's first call may be the very one that needed the hint.
    answers_question = previous is not None and previous is not turn and previous.left_picks_unshown
    audit = Audit(hook, turn.row, request, extra, learner=learner, must_wait=hook.is_one_shot or answers_question)
    turn.add_prompt(hook, audit)
    if calls := _calls_in_prompt(hook, event):
        turn.note_calls(hook, calls)
    is_own_command = prompts.own_command(request.prompt)
    if not hook.is_private and not is_own_command:
        hook.project.tasks.start(_keep_lesson, learner, turn, audit, after=HOST_FIRST_SECONDS)
    await audit.wait_with_prompt()
    if is_own_command:  # Findings about the last reply stay held until a real request.
        return Reply()
    return Delivery(hook).show_held(turn.row, "user_input", "turn_end")


async def _on_tools(hook: Hook, event: ToolsCalled, turn: Turn) -> Reply:
    """Record the calls, and show the verdicts that came too late for their prompts."""
    used = turn.note_calls(hook, event.calls, event.actions)
    await turn.wait_for_verdicts(hook)
    delivery = Delivery(hook)
    if delivery.held(turn.row):
        turn.note_attached_skills(hook)
    all_picks = {label for audit in turn.audits for label in audit.picks}
    for audit in turn.audits:  # A tool that was picked for another prompt is not a wrong choice.
        delivery.note_other_choice(turn.row, audit.picks, audit.used_since - all_picks, bool(used - all_picks))
    about_earlier_turn = [finding for finding in delivery.held(turn.row, "turn_end") if finding.turn != turn.id]
    return delivery.show(turn.row, delivery.held(turn.row, "tool_choice", "user_input") + about_earlier_turn)


async def _on_stop(hook: Hook, event: TurnEnded, turn: Turn, extra: ExtraQuestion | None) -> Reply:
    """Extend the turn for a pick that the agent has not seen, or else end it and audit the reply."""
    await turn.wait_for_verdicts(hook)
    turn.note_attached_skills(hook)
    reply = head_and_tail(event.reply, PROMPT_CHARS)
    may_extend = turn.may_extend(hook)
    if may_extend and (hint := turn.extend(hook, turn.unshown_picks(hook), "extend")).context:
        return hint
    turn.stop(hook, reply)
    may_amend = may_extend and hook.settings.on_stop == "amend" and hook.settings.mode == "advise"
    audit = turn.audit_reply(hook, reply, extra, is_awaited=may_amend)
    if audit and may_amend:
        await audit.wait_to_amend()
        if (hint := turn.extend(hook, Delivery(hook).held(turn.row, "turn_end"), "amend")).context:
            return hint
    turn.settle(hook)
    return Reply()


def _show_reply_findings(hook: Hook, previous: Turn | None) -> Reply:
    """Show the last reply's findings now, since without the hooks module only this hook can add to the prompt."""
    request = hook.typed.request
    is_new_work = not prompts.own_command(request) and not prompts.is_withdrawal(request)
    if previous is None or not hook.settings.shows_every_hint or not is_new_work:
        return Reply()
    return Delivery(hook).show_held(previous.row, "turn_end")


def _on_machine_text(hook: Hook, all_turns: Turns) -> None:
    """Go on with the user's turn, after text that nobody typed, such as a background task's report."""
    turn = all_turns.latest(hook)
    if turn and hook.event.turn_key and turn.key == hook.event.turn_key:
        return
    turn = turn or all_turns.start(hook)
    turn.resume(hook.event.turn_key)
    audits.add(hook.db, turn.row, stage="user_input", route="skip", outcome="skipped", detail=Reason.machine_text.name)


def forget_withdrawn(hook: Hook, period: Period) -> None:
    """Forget the turns that the user took back. The agent has lost their hints and skills, and they teach nothing."""
    conversation = hook.event.conversation
    latest = hook.conversation.state(Turns).latest(hook)
    withdrawn = turns.started_in(hook.db, conversation, period)
    if latest and latest.id in withdrawn:
        latest.abandon(hook)
        latest.is_withdrawn = True
        Delivery(hook).drop_held(latest.row)
    with hook.db.transaction():
        for turn_id in withdrawn:
            turns.forget_context(hook.db, turn_id)
            findings.forget_turn(hook.db, turn_id)
            lessons.remove(hook.db, turn_id)


async def _request_of_prompt(hook: Hook, previous: Turn | None) -> Request:
    request = request_of(hook.typed)
    if not is_follow_up(request):
        return request
    is_work_open = previous is not None and bool(previous.row.left_open or findings.pending(hook.db, previous.row))
    return replace(request, earlier=await hook.unpaused_exchanges(), follows_open_work=is_work_open)


def _calls_in_prompt(hook: Hook, event: PromptEntered) -> tuple[Call, ...]:
    """Return the skills that the prompt itself invokes."""
    if command := hook.project.typed_command(hook.typed.request):
        return (*event.calls, Call("skill", command))
    return event.calls


async def _keep_lesson(learner: Learner, turn: Turn, audit: Audit) -> None:
    """Keep the prompt's words to learn from. With several prompts, nobody can tell which one a tool was used for."""
    outcome = await audit.local_outcome()
    if outcome and not turn.is_withdrawn:
        gist = outcome.ranking.gist if len(turn.audits) == 1 else Gist()
        await learner.keep(turn.row, audit.request.prompt, gist)
