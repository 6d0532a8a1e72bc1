"""Learning from a series of prompts whose calls are known. Nothing is stored."""

from collections.abc import Iterable, Sequence

from spotter.features.audit.plan import Plan
from spotter.model import Advice, Tool
from spotter.rank.experience import Experience, Lesson


class Replay:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.experience = Experience()
        self._tools = tools

    def learn(self, plan: Plan, advice: Iterable[Advice], called: Sequence[str]) -> None:
        """`called` holds ids. Advice counts as having been shown."""
        wanted = {tool.label for tool in self._tools if tool.id in called}
        wanted |= {item.tool.label for item in advice if item.source == "judge"}
        unwanted = {item.tool.label for item in plan.advice} - wanted
        lesson = Lesson(plan.gist, frozenset(wanted), frozenset(unwanted))
        self.experience = Experience([*self.experience.lessons, lesson])
