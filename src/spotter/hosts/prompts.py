"""Kinds of prompt that can be told from their text alone."""

import re
from typing import NamedTuple

from spotter.hosts.wrappers import separate

_MACHINE = re.compile(
    r"\s*(?:<(?:task-notification|hook_prompt|teammate-message|local-command-\w+|command-name)[\s>]"
    r"|(?:Another Claude|A peer) session sent a message)"
)
_OWN_COMMAND = re.compile(r"\s*[/$]spotter:(\S*)(.*)")  # Its argument ends with the line.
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


def is_machine_text(prompt: str) -> bool:
    """Nobody typed any of it."""
    if _MACHINE.match(prompt):
        return True
    return prompt.lstrip().startswith("<") and not separate(prompt).in_full


class OwnCommand(NamedTuple):
    name: str
    argument: str


def own_command(prompt: str) -> OwnCommand | None:
    """Either host's spelling counts on both."""
    match = _OWN_COMMAND.match(prompt[:400])
    if not match:
        return None
    return OwnCommand(match[1], " ".join(match[2].split()))


def is_bare_follow_up(prompt: str) -> bool:
    """Such as "ok" or "go on": it means something only in the light of earlier turns."""
    return len(prompt) < 60 and _ASSENT.issuperset(re.findall(r"[\w']+", prompt.lower()))


def is_request(prompt: str) -> bool:
    """The user's own words to the agent, which mean something by themselves."""
    return not (is_machine_text(prompt) or own_command(prompt) or is_bare_follow_up(prompt))


def is_withdrawal(prompt: str) -> bool:
    return bool(_WITHDRAWAL.match(prompt[:200]))
