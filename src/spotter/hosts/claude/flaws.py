"""What Claude Code's skill listing does to descriptions. The limits were measured on version 2.1.358."""

from collections.abc import Iterator, Mapping, Sequence

from spotter.catalog.sources import Flaw
from spotter.hosts.claude.definitions import Skill

DESCRIPTION_CHARS = 1536
LISTING_CHARS = 30_000
SMALL_LISTING_CHARS = 8000
BUILT_IN_CHARS = 6000


def description_flaws(skills: Sequence[Skill], overrides: Mapping[str, object]) -> Iterator[Flaw]:
    for skill in skills:
        tool = skill.tool
        if not skill.is_described:
            message = "It has no description, so the model sees only its first line. Add one to the front matter."
            yield Flaw("no-description", tool.id, tool.source, message)
        if len(tool.description) > DESCRIPTION_CHARS:
            message = f"The host cuts its description at {DESCRIPTION_CHARS} characters. Shorten it, triggers first."
            yield Flaw("cut", tool.id, tool.source, message)
        if overrides.get(tool.id) == "name-only":
            message = "skillOverrides shows the model only its name. Remove that override from the settings."
            yield Flaw("dropped", tool.id, tool.source, message)


def listing_flaws(skills: Sequence[Skill]) -> Iterator[Flaw]:
    sizes = {s.tool: len(s.tool.id) + 5 + min(len(s.tool.description), DESCRIPTION_CHARS) for s in skills}
    total = BUILT_IN_CHARS + sum(sizes.values())
    if total > SMALL_LISTING_CHARS:
        longest = max(sizes, key=lambda tool: sizes[tool])
        models = "any model" if total > LISTING_CHARS else "a model with a 200K context"
        budget = LISTING_CHARS if total > LISTING_CHARS else SMALL_LISTING_CHARS
        message = (
            f"The skill listing needs about {total} characters, and {models} gets at most {budget}, so descriptions "
            "are dropped. Shorten them (this is the longest), or raise SLASH_COMMAND_TOOL_CHAR_BUDGET."
        )
        yield Flaw("dropped", None, longest.source, message)
