"""Asks the judge, in the audit's own call, which instructions a prompt sets or withdraws and which a reply breaks."""

import uuid
from functools import partial

from spotter import prompts
from spotter.events import PromptEntered, TurnEnded
from spotter.hook import Hook
from spotter.model import ExtraQuestion, Period, StandingAnswer, StandingQuestion
from spotter.standing import withdrawal
from spotter.standing.instructions import OpenQuestion, StandingInstructions, StandingState
from spotter.standing.sentences import own_sentences
from spotter.support.text import one_line

MAX_SENTENCES = 16
MAX_TYPED_CHARS = 1000
"""A prompt longer than this is taken to be mostly pasted, if the host does not mark pastes."""


def question_for_judge(hook: Hook) -> ExtraQuestion | None:
    match event := hook.event:
        case PromptEntered() if prompts.is_request(event.prompt) and not hook.is_private:
            return _about_prompt(hook)
        case TurnEnded() if not hook.is_private:
            return _about_reply(hook)
    return None


def _about_prompt(hook: Hook) -> ExtraQuestion | None:
    request = hook.typed.request
    if hook.project.typed_command(request) or prompts.own_command(request):
        return None
    state = hook.conversation.state(StandingState)
    # A prompt may withdraw what the one before it said, while the verdict on that one is still to come.
    still_open = [sentence for earlier in state.open_questions for sentence in earlier.sentences]
    kept = tuple(dict.fromkeys([*_texts_for_judge(hook), *state.undecided, *still_open]))
    sentences = state.undecided | dict.fromkeys(_candidate_sentences(hook), hook.event.received_at)
    if not kept and not sentences:
        return None
    state.undecided = {}
    question = OpenQuestion(hook, sentences)
    state.open_questions.append(question)
    return ExtraQuestion(StandingQuestion(kept, tuple(sentences)), partial(_settle, question))


def forget_withdrawn(hook: Hook, period: Period) -> None:
    """Drop the instructions captured from prompts that the user took back, and those still awaiting a verdict."""

    def is_withdrawn(typed_at: float) -> bool:
        return typed_at > 0 and period.since <= typed_at <= period.until

    state = hook.conversation.state(StandingState)
    for sentences in (state.undecided, *(question.sentences for question in state.open_questions)):
        for sentence in [sentence for sentence, typed_at in sentences.items() if is_withdrawn(typed_at)]:
            del sentences[sentence]
    for question in state.open_questions:
        if is_withdrawn(question.hook.event.received_at):
            question.is_withdrawn = True
    standing = StandingInstructions(hook)
    _tell(hook, standing.drop([old.text for old in standing.kept() if is_withdrawn(old.typed_at)]))
    state.needs_repeating = True  # The last reminder may have been rewound along with those prompts.


def _candidate_sentences(hook: Hook) -> tuple[str, ...]:
    may_hide_a_paste = len(hook.typed.request) > MAX_TYPED_CHARS and not hook.host.hooks.marks_pastes
    if not hook.settings.captures_instructions or may_hide_a_paste or not hook.project.judge():
        return ()
    sentences = own_sentences(hook.typed)
    if len(sentences) > MAX_SENTENCES:
        sentences = sentences[: MAX_SENTENCES // 2] + sentences[-MAX_SENTENCES // 2 :]
    return tuple(sentences)


def _settle(question: OpenQuestion, answer: StandingAnswer | None) -> None:
    """Record the judge's answer. Answers arrive in any order, but are applied in the order of their prompts."""
    if question.is_settled:
        return
    question.is_settled = True
    question.answer = answer
    open_questions = question.hook.conversation.state(StandingState).open_questions
    while open_questions and open_questions[0].is_settled:
        _apply(open_questions.popleft())


def _apply(question: OpenQuestion) -> None:
    hook = question.hook
    state = hook.conversation.state(StandingState)
    earlier = [text for text, typed_at in question.sentences.items() if typed_at < hook.event.received_at]
    answer = question.answer
    if question.is_withdrawn:
        answer = None
        withdrawn: tuple[str, ...] = ()
    elif answer:
        withdrawn = answer.withdrawn
    else:
        withdrawn = withdrawal.withdrawn_by(hook.typed, [*_texts_for_judge(hook), *earlier])
    standing = StandingInstructions(hook)
    news = standing.drop([text for text in withdrawn if text not in question.kept_since])
    for text in withdrawn:
        state.undecided.pop(text, None)
        if text in earlier:
            del question.sentences[text]
    if answer is None:
        undecided = list((state.undecided | question.sentences).items())
        state.undecided = dict(undecided[-MAX_SENTENCES // 2 :])
    for text in answer.new if answer else ():
        if text in question.sentences:
            news += standing.keep(text, was_asked_for=False, typed_at=question.sentences[text])
            state.needs_repeating |= text in earlier  # The earlier prompt may have been compacted away since.
    _tell(hook, news)


def _tell(hook: Hook, news: list[str]) -> None:
    if news:
        hook.tell_once(f"standing {uuid.uuid4()}", "\n".join(f"Spotter: {line}" for line in news))


def _about_reply(hook: Hook) -> ExtraQuestion | None:
    state = hook.conversation.state(StandingState)

    def settle(answer: StandingAnswer | None) -> None:
        if answer and hook.settings.mode == "advise":
            state.broken += answer.broken
            for text in answer.broken:
                hook.tell_under_reply(f"The reply may have broken your instruction “{one_line(text)}”")

    if kept := _texts_for_judge(hook):
        return ExtraQuestion(StandingQuestion(kept), settle)
    return None


def _texts_for_judge(hook: Hook) -> tuple[str, ...]:
    return tuple(instruction.text for instruction in StandingInstructions(hook).kept() if not instruction.is_private)
