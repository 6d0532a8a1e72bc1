"""Markdown front matter, read as leniently as the hosts read it."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from spotter.support.json_values import strings

MAX_NESTING = 20

# The base loader keeps every scalar a string, so `description: no` stays a word.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_OPENING = re.compile(r"---[^\S\n]*\n")
_PAIR = re.compile(r"^([A-Za-z_-]+):[ \t]+(\S[^\r\n]*)", re.MULTILINE)
_NEEDS_QUOTES = re.compile(r"[{}\[\]*&#!|>%@`]|: ")
_COMMENT_IN_DESCRIPTION = re.compile(r"^description:[ \t]+[^\s\"'|>][^\n]* #\S", re.MULTILINE)
_INDENT_TABS = re.compile(r"^\t+", re.MULTILINE)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class FrontMatter:
    fields: dict[str, Any]
    body: str
    problem: str = ""

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value.strip() if isinstance(value, str) and value not in ("null", "~") else ""

    def flag(self, key: str) -> bool:
        return self.text(key).lower() in ("true", "yes", "on", "1")

    def items(self, key: str) -> list[str]:
        """The words of a field, which may be a YAML list or a string with commas or spaces between them."""
        return [word for part in strings(self.fields.get(key)) for word in re.findall(r"[^\s,]+", part)]


def parse(text: str, closes_mid_line: bool = True) -> FrontMatter:
    opening = _OPENING.match(text)
    if not opening:
        if "\x00" in text[:8]:
            return FrontMatter({}, text, "is UTF-16, which the host cannot read. Save it as UTF-8.")
        if text.lstrip().startswith("---"):
            return FrontMatter({}, text, "has front matter that the host misses. Put --- alone on line 1.")
        return FrontMatter({}, text)
    # Claude Code stops at the next three dashes even in the middle of a line.
    block, closing, body = text[opening.end() :].partition("---" if closes_mid_line else "\n---")
    if not closing:
        return FrontMatter({}, text, "has front matter with no end. Close it with a line of ---.")
    fields, problem = load_yaml(block)
    if closes_mid_line and not problem and block and not block.endswith("\n"):
        problem = "has --- inside its front matter, where the host stops reading. Remove the dashes."
    if not problem and _COMMENT_IN_DESCRIPTION.search(block) and " #" not in str(fields.get("description")):
        problem = "has a # in its description, where the host stops reading. Put the description in quotes."
    return FrontMatter(fields, body, problem)


@lru_cache(maxsize=4096)
def load_yaml(block: str) -> tuple[dict[str, Any], str]:
    block = _UNPRINTABLE.sub("", block)
    repaired = _INDENT_TABS.sub(lambda tabs: "  " * len(tabs[0]), _PAIR.sub(_quote_value, block))
    line = 2
    for attempt in (block, repaired):
        try:
            if _too_deep(attempt):
                return {}, f"has front matter nested more than {MAX_NESTING} deep. Flatten it."
            fields = yaml.load(attempt, _LOADER)
        except yaml.YAMLError as error:
            if mark := getattr(error, "problem_mark", None):
                line = mark.line + 2
            continue
        if fields is None or isinstance(fields, dict):
            return fields or {}, ""
    return {}, f"line {line}: the front matter is not valid YAML, so it is ignored. Put long values in quotes."


def _quote_value(pair: re.Match[str]) -> str:
    key = pair[1]
    value = pair[2].rstrip()
    is_quoted = value[0] in "\"'" and value[-1] == value[0]
    if is_quoted or not _NEEDS_QUOTES.search(value):
        return pair[0]
    return f"{key}: {json.dumps(value, ensure_ascii=False)}"


def _too_deep(block: str) -> bool:
    """Whether the YAML nests too deeply to load, which would overflow the C stack."""
    depth = 0
    for event in yaml.parse(block, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            return True
    return False
