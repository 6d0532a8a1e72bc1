"""Kinds of prompt that can be told from their text alone."""

import os
import re

_MACHINE = re.compile(r"\s*<(?:task-notification|hook_prompt|teammate-message|local-command-\w+|command-name)[\s>]")
_COMMAND = re.compile(r"\s*/([^\s/]+)(?:\s|$)")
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
    return bool(_MACHINE.match(prompt))


def is_own_command(prompt: str) -> bool:
    return prompt.lstrip().startswith(("/spotter:", "$spotter:"))


def typed_command(prompt: str) -> str | None:
    match = _COMMAND.match(prompt)
    # "/tmp is full" starts with a path.
    return match[1] if match and not os.path.exists(f"/{match[1]}") else None  # noqa: PTH110 - never raises


def is_bare_follow_up(prompt: str) -> bool:
    """Such as "ok" or "go on": it means something only in the light of earlier turns."""
    return len(prompt) < 60 and _ASSENT.issuperset(re.findall(r"[\w']+", prompt.lower()))


def is_request(prompt: str) -> bool:
    """The user's own words to the agent, which mean something by themselves."""
    return not (is_machine_text(prompt) or is_own_command(prompt) or is_bare_follow_up(prompt))


def is_withdrawal(prompt: str) -> bool:
    return bool(_WITHDRAWAL.match(prompt[:200]))


def handoff_command(prompt: str) -> tuple[str, str] | None:
    match = re.fullmatch(r"\s*([/$]spotter:handoff)(?:\s+(.*?))?\s*", prompt, re.DOTALL)
    return (match[1], " ".join((match[2] or "").split())) if match else None
