"""What a prompt's text alone can tell: which of it a person typed, and what kind of prompt it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from spotter.support.text import FROM_SPOTTER

MAX_TAGS = 200

_Origin = Literal["typed", "pasted", "surrounding"]

_PASTE_TAGS = r"pasted[_-](?:content|text)|terminal"
_SURROUNDING_TAGS = (
    r"ide_\w{1,30}|system[_-]\w{1,30}|browser(?:_instruction)?|environment_context|user_instructions"
    r"|(?:agent|teammate|cross-session)-message|task-notification"
)
_OPENING_TAG = re.compile(rf"<(?:(?P<paste>{_PASTE_TAGS})|(?P<other>{_SURROUNDING_TAGS}))(?:\s[^<>]{{0,1000}})?>")
_CODEX_CONTEXT = re.compile(r"\s*# (?:Context from my IDE setup|Files mentioned by the user|Selected text):")
_CODEX_REQUEST = "## My request for Codex:"
_MARKER = re.compile(r"\[(?:Image|Pasted text|Pasted Content|Attachment)(?: #?\d|:)[^\]\n]{0,300}\]")
_SPOTTERS_OUTPUT = re.compile(
    rf"{re.escape(FROM_SPOTTER)}.*(?:\n[ \t]*(?:- |> ).*)*"
    r"|Spotter suggested (?:(?:the \S+ (?:skill|agent)|mcp__\S+)[,; ]*)+"
)

_MACHINE = re.compile(
    r"\s*(?:<(?:task-notification|hook_prompt|teammate-message|local-command-\w+|command-name)[\s>]"
    r"|(?:Another Claude|A peer) session sent a message)"
)
_OWN_COMMAND = re.compile(r"\s*[/$]spotter:(\S*)(.*)")  # The argument ends at the end of the line.
_ASSENT = frozenset(
    """ok okay k kk y yes yeah yep yup sure fine good great nice cool perfect thanks thank you thx please pls go on
    ahead continue proceed resume carry keep going do it that so next sounds looks lgtm alright right now then and
    let's lets for はい うん 了解 続けて 続けてください 進めて お願い お願いします
    どうぞ ありがとう 好 好的 继续 繼續 可以 谢谢 네 계속 да продолжай sí continúa ja weiter oui""".split()  # noqa: SIM905
)
_WITHDRAWAL = re.compile(
    r"\W*(?:(?:actually|no|nah|oh|ok|wait|sorry|hm+)\W+)*"
    r"(?:never ?mind|nvm|(?:forget|scratch|skip|cancel|drop|ignore|disregard)(?: about)? (?:it|that)"
    r"|don'?t bother|no need)(?: (?:about|with|for|on))?(?: (?:it|that|this|then|now))* *(?:[^\w\s]|$)",
    re.IGNORECASE,
)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_QUESTION = re.compile(
    r"""[？؟]|\?(?![^\s*_)\]"'”’»])"""
    r"|\b(?:please confirm|let me know|tell me|say the word|reply with|your (?:go-ahead|confirmation|approval))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Typed:
    """A prompt's parts: the person's own words, what they pasted, and both together in their original order."""

    request: str
    pasted: str
    in_full: str


def separate(prompt: str) -> Typed:
    if _CODEX_CONTEXT.match(prompt):
        prompt = prompt.rpartition(_CODEX_REQUEST)[2]
    parts = [(origin, text) for origin, text in _parts(prompt) if origin != "surrounding"]
    request = "".join(text for origin, text in parts if origin == "typed")
    pasted = "\n".join(text for origin, text in parts if origin == "pasted")
    in_full = "".join(text for _, text in parts)
    return Typed(_without_markers(request), _without_markers(pasted), in_full.strip())


def _parts(prompt: str) -> Iterator[tuple[_Origin, str]]:
    """Split a prompt at the tags that a host wraps text in. A tag that is never closed counts as typed text."""
    position = 0
    never_closed = set()
    for opening in islice(_OPENING_TAG.finditer(prompt), MAX_TAGS):
        name = opening["paste"] or opening["other"]
        if opening.start() < position or name in never_closed:
            continue
        # Claude Code repeats a paste's id in the closing tag, so that the paste itself cannot end it.
        closing = prompt.find(f"</{opening[0][1:]}", opening.end())
        if closing < 0:
            closing = prompt.find(f"</{name}>", opening.end())
        if closing < 0:
            never_closed.add(name)
            continue
        yield "typed", prompt[position : opening.start()]
        yield "pasted" if opening["paste"] else "surrounding", prompt[opening.end() : closing]
        position = prompt.index(">", closing) + 1
    yield "typed", prompt[position:]


def _without_markers(text: str) -> str:
    return _SPOTTERS_OUTPUT.sub("", _MARKER.sub("", text)).strip()


def is_machine_text(prompt: str) -> bool:
    """Whether the whole prompt was written by a program or another agent."""
    if _MACHINE.match(prompt):
        return True
    return prompt.lstrip().startswith("<") and not separate(prompt).in_full


class OwnCommand(NamedTuple):
    name: str
    argument: str


def own_command(prompt: str) -> OwnCommand | None:
    """The Spotter command that a prompt runs, if any, in either host's spelling."""
    match = _OWN_COMMAND.match(prompt[:400])
    if not match:
        return None
    return OwnCommand(match[1], " ".join(match[2].split()))


def is_bare_follow_up(prompt: str) -> bool:
    """Whether the prompt is only "ok", "go on" or the like, which means nothing without the earlier turns."""
    return len(prompt) < 60 and _ASSENT.issuperset(re.findall(r"[\w']+", prompt.lower()))


def is_request(prompt: str) -> bool:
    """Whether the prompt is the user's own words to the agent, and means something without the earlier turns."""
    return not (is_machine_text(prompt) or own_command(prompt) or is_bare_follow_up(prompt))


def is_withdrawal(prompt: str) -> bool:
    return bool(_WITHDRAWAL.match(prompt[:200]))


def asks_the_user(reply: str) -> bool:
    """Whether an agent's reply may be waiting for an answer. Options or a remark often follow the question."""
    return bool(_QUESTION.search(_CODE.sub("", reply)))
