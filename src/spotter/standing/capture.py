"""Asks the judge, in the audit's own call, which instructions a prompt sets or withdraws and which a reply breaks."""

import uuid
from functools import partial

from spotter.events import PromptSubmitted, TurnEnded
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.model import ExtraQuestion, StandingAnswer, StandingQuestion
from spotter.standing import withdrawal
from spotter.standing.instructions import OpenQuestion, StandingInstructions, StandingState
from spotter.standing.sentences import own_sentences

MAX_SENTENCES = 16
TYPED_CHARS = 1000
"""A longer prompt is mostly a pasted brief, even where the host does not mark it so."""


def question_for_judge(hook: Hook) -> ExtraQuestion | None:
    match event := hook.event:
        case PromptSubmitted() if prompts.is_request(event.prompt) and not hook.is_paused:
            return _about_prompt(hook)
        case TurnEnded() if not hook.is_paused:
            return _about_reply(hook)
    return None


def _about_prompt(hook: Hook) -> ExtraQuestion | None:
    request = hook.typed.request
    if hook.project.typed_command(request) or prompts.own_command(request):
        return None
    open_questions = hook.conversation.state(StandingState).open_questions
    # A prompt may withdraw what the one before it said, while the verdict on that one is still to come.
    undecided = [sentence for earlier in open_questions for sentence in earlier.sentences]
    kept = tuple(dict.fromkeys([*_visible_texts(hook), *undecided]))
    sentences = _candidate_sentences(hook)
    if not kept and not sentences:
        return None
    question = OpenQuestion(hook, sentences)
    open_questions.append(question)
    return ExtraQuestion(StandingQuestion(kept, sentences), partial(_settle, question))


def _candidate_sentences(hook: Hook) -> tuple[str, ...]:
    may_hide_a_paste = len(hook.typed.request) > TYPED_CHARS and not hook.host.marks_pastes
    if not hook.settings.captures_instructions or may_hide_a_paste or not hook.project.judge():
        return ()
    sentences = own_sentences(hook.typed)
    if len(sentences) > MAX_SENTENCES:
        sentences = sentences[: MAX_SENTENCES // 2] + sentences[-MAX_SENTENCES // 2 :]
    return tuple(sentences)


def _settle(question: OpenQuestion, answer: StandingAnswer | None) -> None:
    """Take a verdict's answer. They come in any order, and are applied in the order of their prompts."""
    if question.is_settled:
        return
    question.is_settled = True
    question.answer = answer
    open_questions = question.hook.conversation.state(StandingState).open_questions
    while open_questions and open_questions[0].is_settled:
        _apply(open_questions.popleft())


def _apply(question: OpenQuestion) -> None:
    hook = question.hook
    answer = question.answer or _answer_by_wording(hook)
    standing = StandingInstructions(hook)
    news = standing.drop([text for text in answer.withdrawn if text not in question.kept_since])
    if not question.was_cleared_since:
        for text in answer.new:
            news += standing.keep(text, was_asked_for=False)
    if news:
        hook.tell_once(f"standing {uuid.uuid4()}", "\n".join(f"Spotter: {line}" for line in news))


def _answer_by_wording(hook: Hook) -> StandingAnswer:
    return StandingAnswer(withdrawn=withdrawal.withdrawn_by(hook.typed, _visible_texts(hook)))


def _about_reply(hook: Hook) -> ExtraQuestion | None:
    state = hook.conversation.state(StandingState)

    def settle(answer: StandingAnswer | None) -> None:
        if answer and hook.settings.mode == "advise":
            state.broken += answer.broken

    if kept := _visible_texts(hook):
        return ExtraQuestion(StandingQuestion(kept), settle)
    return None


def _visible_texts(hook: Hook) -> tuple[str, ...]:
    """The kept instructions that a judge may see."""
    return tuple(instruction.text for instruction in StandingInstructions(hook).kept() if not instruction.is_private)
