"""Learning from a series of prompts whose calls are known. Nothing is stored."""

from collections.abc import Iterable

from spotter.features.audit.plan import Plan
from spotter.model import Advice
from spotter.rank.experience import Experience, Lesson


def with_lesson(experience: Experience, plan: Plan, advice: Iterable[Advice], called: Iterable[str]) -> Experience:
    """`called` holds ids. Advice counts as having been shown."""
    wanted = frozenset(called)
    chosen = {item.tool.id for item in advice if item.source == "judge"}
    unwanted = frozenset(item.tool.id for item in plan.advice) - wanted - chosen
    return Experience([*experience.lessons, Lesson(plan.gist, wanted, unwanted)])
