"""Runs before the audit: adds its question to the audit's call, and acts on the answer."""

import uuid
from functools import partial

from spotter.events import PromptSubmitted, Reply, TurnEnded
from spotter.features.standing import cues
from spotter.features.standing.keeping import Keeper
from spotter.features.standing.sentences import own_sentences
from spotter.features.standing.state import StandingState
from spotter.hook import Feature, Hook, Rider
from spotter.hosts import prompts
from spotter.model import StandingAnswer, StandingQuestion
from spotter.support.budget import Budget

MAX_SENTENCES = 16


class Listening(Feature):
    async def handle(self, hook: Hook, budget: Budget) -> Reply:
        match event := hook.event:
            case PromptSubmitted() if prompts.is_request(event.prompt) and not hook.is_paused:
                _ask_about_prompt(hook)
            case TurnEnded() if not hook.is_paused:
                _ask_about_reply(hook)
        return Reply()


def _ask_about_prompt(hook: Hook) -> None:
    request = hook.typed.request
    if hook.project.typed_command(request) or prompts.own_command(request):
        return
    kept = _texts(hook)
    if not kept and not hook.settings.standing:
        return
    may_hide_a_paste = len(request) > cues.TYPED_CHARS and not hook.host.marks_pastes
    sentences = own_sentences(hook.typed) if hook.settings.standing and not may_hide_a_paste else []
    if len(sentences) > MAX_SENTENCES:
        sentences = sentences[: MAX_SENTENCES // 2] + sentences[-MAX_SENTENCES // 2 :]
    if kept or sentences:
        question = StandingQuestion(kept, tuple(sentences))
        hook.rider = Rider(question, partial(_settle_prompt, hook, question))


def _settle_prompt(hook: Hook, question: StandingQuestion, answer: StandingAnswer | None) -> None:
    if answer is None:
        new = cues.instructions_in(hook.typed) if hook.settings.standing else ()
        answer = StandingAnswer(new, cues.withdrawn_by(hook.typed, question.kept))
    keeper = Keeper(hook)
    news = keeper.drop(answer.withdrawn)
    for text in answer.new:
        news += keeper.keep(text, was_asked_for=False)
    if news:
        hook.tell_once(f"standing {uuid.uuid4()}", "\n".join(f"Spotter: {line}" for line in news))


def _ask_about_reply(hook: Hook) -> None:
    state = hook.conversation.state(StandingState)

    def settle(answer: StandingAnswer | None) -> None:
        if answer and hook.settings.mode == "advise":
            state.broken += answer.broken

    if kept := _texts(hook):
        hook.rider = Rider(StandingQuestion(kept), settle)


def _texts(hook: Hook) -> tuple[str, ...]:
    """Those that a judge may see."""
    return tuple(instruction.text for instruction in Keeper(hook).kept() if not instruction.is_private)
