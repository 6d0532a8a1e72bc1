"""Whether a description is only a label, which says neither what its tool does nor when to use it."""

import re

from spotter.rank.lexical import STOP_WORDS, is_foreign, terms
from spotter.rank.profiles import sentences

ENOUGH_SUBJECTS = 4
"""So many telling words describe a tool well enough, even with no verb."""

_SAYS_WHEN = re.compile(
    r"\b(?:when(?:ever)?|before|after|if|triggers? on|used? (?:this \w+ |it )?(?:for|to|on)|for \w+ing) \w", re.I
)
_ARTICLES = ("a", "an", "the", "all", "any", "each", "every", "this", "your")
_EMPTY = frozenset(
    terms(
        """agent assistant assorted basic best collection command common company conventions custom default description
        docs example general guide guidelines help helpers house info information internal kit knowledge library
        main misc miscellaneous notes patterns personal placeholder plugin practices project reference related repo
        rules scripts shared simple skill specific standards stuff subagent tbd team things tips todo toolkit tools
        useful utilities utils various work"""
    )
)
_VERBS = frozenset(
    """add analyse analyze answer append apply assign attach audit build bump cancel capture check clean commit
    compare compile configure connect continue convert create debug delete deploy design detect diagnose document
    download draft draw edit estimate evaluate explain explore export extract fetch fill find fix format generate
    get implement import inspect install investigate lint list load look make manage measure merge migrate monitor
    navigate open optimise optimize parse plan prepare profile publish push query read rebase record refactor
    release remove rename render report research resolve restore retrieve review rewrite run save scaffold scan
    search send set ship show simplify sort split start stop switch summarise summarize sync test trace translate
    triage update upgrade upload validate verify watch write""".split()  # noqa: SIM905
)


def is_vague(description: str) -> bool:
    """It reads English only, and errs towards silence."""
    subjects = set(terms(description)) - _EMPTY
    if is_foreign(description) or len(subjects) >= ENOUGH_SUBJECTS:
        return False
    if not subjects:
        return True
    says_what = any(map(_opens_with_a_verb, sentences(description)))
    return not says_what and not _SAYS_WHEN.search(description)


def _opens_with_a_verb(sentence: str) -> bool:
    words = [word for word in re.findall(r"\w+", sentence.lower()) if not word.endswith("ly") or word in _VERBS]
    if len(words) < 2:
        return False
    first, second = words[:2]
    if first in STOP_WORDS or _EMPTY.intersection(terms(first)):
        return False
    if first in _VERBS or first.removesuffix("s") in _VERBS or second in _ARTICLES:
        return True
    takes_an_object = second not in STOP_WORDS and not _EMPTY.intersection(terms(second))
    return first.endswith("s") and takes_an_object
