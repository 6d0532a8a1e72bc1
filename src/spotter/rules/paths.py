"""A rule's path patterns: those of `.gitignore`, with braces."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from pydantic_core import SchemaError, SchemaValidator, core_schema

MAX_EXPANDED = 100


class _Pattern(NamedTuple):
    regex: SchemaValidator
    includes: bool
    """False for a pattern that starts with `!`."""


def covers(patterns: tuple[str, ...], path: str) -> bool:
    """Whether the patterns cover a path from the repository's root. The last one that matches decides."""
    for pattern in reversed(compiled(patterns)):
        if pattern.regex.isinstance_python(path):
            return pattern.includes
    return False


@lru_cache(maxsize=200)
def compiled(patterns: tuple[str, ...]) -> list[_Pattern]:
    """Compile a rule's patterns, or raise a `ValueError` that gives the remedy."""
    import bracex

    expand = partial(bracex.expand, keep_escapes=True, limit=MAX_EXPANDED)
    try:
        expanded = [choice for pattern in patterns for choice in expand(pattern)]
        if len(expanded) > MAX_EXPANDED:
            raise bracex.ExpansionLimitException
        return list(_compile(expanded))
    except bracex.ExpansionLimitException:
        raise ValueError(f"Keep its paths to {MAX_EXPANDED}, counting each choice in braces.") from None
    except (ValueError, SchemaError):
        raise ValueError("Write each path as in .gitignore.") from None


def _compile(patterns: list[str]) -> Iterator[_Pattern]:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    for pattern in patterns:
        regex, includes = GitIgnoreSpecPattern.pattern_to_regex(pattern)
        if regex:
            # Python's `re` backtracks, for minutes on `*a*a*a*a*b`. Pydantic's engine takes linear time.
            schema = core_schema.str_schema(pattern=regex, regex_engine="rust-regex")
            yield _Pattern(SchemaValidator(schema), bool(includes))
