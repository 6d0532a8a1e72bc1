"""Reads `.spotter.toml` and edits its mutes. An invalid entry is skipped, and the rest of the file still applies."""

import hashlib
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import CoreSchema, SchemaValidator, ValidationError
from pydantic_core.core_schema import bool_schema, chain_schema, dict_schema, list_schema, str_schema, tuple_schema
from pydantic_core.core_schema import no_info_plain_validator_function as step

from spotter.model import PATTERN_CHARS
from spotter.rules import paths
from spotter.support.errors import SpotterError
from spotter.support.files import replace_file
from spotter.support.text import decode_file, one_line
from spotter.support.validation import checked, validate

NAME = ".spotter.toml"
MAX_BYTES = 64 * 1024
MAX_RULES = 50
MAX_MUTES = 200
WHEN_CHARS = 300
MAX_TRIGGERS = 20

_IGNORED = "Until then the whole file is ignored."
_RULE_SHAPE = (
    'A rule is a line [[rule]], then use = "a tool, server or plugin", and any of when = "plain words", '
    'paths = ["db/**"] and commands = ["git commit"]. It may add before = true.'
)

_OPENING_COMMENT = re.compile(r"(?:(?:#.*\n)+\n)?")


class Mistake(NamedTuple):
    line: int
    """The line number, or 0 for a mistake in the file as a whole."""
    message: str
    word: str = ""
    """The faulty text from the file. It is shown to the user, but never to the agent."""
    source: str = ""
    """The text of the line, which identifies the mistake even if the line moves."""

    def describe(self, with_word: bool) -> str:
        place = [f"line {self.line}"] if self.line else []
        if self.word and with_word:
            place.append(repr(self.word[:80]))
        return ": ".join([*place, self.message])


class Mute(NamedTuple):
    pattern: str
    line: int


class WrittenRule(NamedTuple):
    when: str
    paths: tuple[str, ...]
    commands: tuple[str, ...]
    before: bool
    use: str
    use_line: int

    @property
    def key(self) -> str:
        """Identifies the rule in every clone, without giving away its words or paths."""
        return hashlib.sha256(ascii((self.use, self.when, self.paths, self.commands)).encode()).hexdigest()[:8]


@dataclass
class SharedFile:
    mutes: list[Mute] = field(default_factory=list)
    rules: list[WrittenRule] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)

    @property
    def patterns(self) -> list[str]:
        return [mute.pattern for mute in self.mutes]


def read_text(path: Path) -> str:
    if not path.exists() and not path.is_symlink():
        return ""
    if not path.is_file():
        raise SpotterError("It is not a file. Remove it.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SpotterError(f"It is over {MAX_BYTES // 1024} KB. Shorten it.")
        return decode_file(path.read_bytes())
    except OSError as error:
        raise SpotterError(f"It cannot be read: {error.strerror}. Check its permissions.") from error


def load(path: Path) -> SharedFile:
    try:
        return parse(read_text(path))
    except SpotterError as error:
        return SharedFile(mistakes=[Mistake(0, f"{error} {_IGNORED}")])


def parse(text: str) -> SharedFile:
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        line = int(place[1]) if place else len(text.splitlines())
        cause = str(error).rpartition(" (at ")[0]
        source = "".join(text.split("\n")[line - 1 : line])
        return SharedFile(mistakes=[Mistake(line, f"It is not valid TOML. Correct it. {_IGNORED}", cause, source)])
    return _Reader(text).read(values)


def _as_list(value: object) -> object:
    """Wrap a lone value in a list, since people write a single mute or rule without its brackets."""
    return [value] if isinstance(value, str | dict) else value


_MUTES = SchemaValidator(chain_schema([step(_as_list), list_schema(str_schema())]))
_TABLES = SchemaValidator(chain_schema([step(_as_list), list_schema(dict_schema())]))


def _checked_pattern(pattern: str) -> str:
    if "\\" in pattern and "/" not in pattern:
        raise ValueError("Write a path with forward slashes.")
    return pattern.removeprefix(".") if pattern.startswith("./") else pattern


def _checked_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    paths.compiled(patterns)
    return patterns


def _checked_command(command: str) -> str:
    if re.search(r"&&|[|;]", command):
        raise ValueError("Give each command by itself, with no &&, | or ;.")
    return command


_TEXT = str_schema(strip_whitespace=True, min_length=1)
_LINE = chain_schema([_TEXT, step(one_line), str_schema(max_length=WHEN_CHARS)])


def _triggers(check: Callable[[str], str]) -> CoreSchema:
    """The schema of a rule's paths or commands, each of which must pass `check`."""
    lines = tuple_schema([chain_schema([_LINE, step(check)])], variadic_item_index=0, max_length=MAX_TRIGGERS)
    return chain_schema([step(_as_list), lines])


@dataclass(frozen=True)
class _Rule:
    when: str = checked(_LINE, "")
    paths: tuple[str, ...] = checked(chain_schema([_triggers(_checked_pattern), step(_checked_patterns)]), ())
    commands: tuple[str, ...] = checked(_triggers(_checked_command), ())
    before: bool = checked(bool_schema(), False)
    use: str = checked(_TEXT, "")


class _Reader:
    """Validates each entry by itself, and finds the line of each mistake."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._file = SharedFile()

    def read(self, values: dict[str, Any]) -> SharedFile:
        self._report_unknown_keys(values, ("mute", "rule"), 1)
        self._read_mutes(values.get("mute", []))
        self._read_rules(values.get("rule", []))
        return self._file

    def _read_mutes(self, value: object) -> None:
        line = self._line_of("mute")
        try:
            patterns = _MUTES.validate_python(value)
        except ValidationError:
            self._report(line, 'mute is ignored. Write it as a list, such as ["github", "mcp__slack__*"].')
            return
        if len(patterns) > MAX_MUTES:
            self._report(line, f"Only the first {MAX_MUTES} mutes count. Use patterns with *.")
        for pattern in patterns[:MAX_MUTES]:
            if len(pattern) > PATTERN_CHARS:
                self._report(line, f"This mute is ignored. Keep it to {PATTERN_CHARS} characters.", pattern)
            else:
                self._file.mutes.append(Mute(pattern.strip(), self._line_of(pattern, line)))

    def _read_rules(self, value: object) -> None:
        try:
            tables = _TABLES.validate_python(value)
        except ValidationError:
            self._report(self._line_of("rule"), f"rule is ignored. {_RULE_SHAPE}")
            return
        headers = [number for number, line in enumerate(self._lines, 1) if re.match(r"\s*\[\[\s*rule\s*\]\]", line)]
        for position, table in enumerate(tables):
            line = headers[position] if len(headers) == len(tables) else self._line_of("rule")
            if position == MAX_RULES:
                self._report(line, f"Only the first {MAX_RULES} rules count. Merge or remove some.")
                return
            self._read_rule(table, line)

    def _read_rule(self, table: dict[str, Any], line: int) -> None:
        if table.pop("mute", None) is not None:
            self._report(self._line_of("mute", line), "mute is ignored here. Move it above the first [[rule]].")
        self._report_unknown_keys(table, tuple(key.name for key in fields(_Rule)), line)
        try:
            rule = validate(_Rule, table)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            key = str(error["loc"][0])
            key_line = self._line_of(key, line)
            if error["type"].endswith("too_long"):
                limit = f"{MAX_TRIGGERS} entries" if isinstance(error["input"], list) else f"{WHEN_CHARS} characters"
                self._report(key_line, f"This rule is ignored. Keep {key} to {limit}.")
            elif error["type"] == "value_error":
                self._report(key_line, f"This rule is ignored. {error['ctx']['error']}", str(error["input"]))
            else:
                self._report_bad_shape(table, line)
            return
        if not rule.use or not (rule.when or rule.paths or rule.commands):
            self._report_bad_shape(table, line)
            return
        if rule.before and not (rule.paths or rule.commands):
            self._report(self._line_of("before", line), "before has no call to turn back. Add paths or commands.")
        self._file.rules.append(WrittenRule(**asdict(rule), use_line=self._line_of(table["use"], line)))

    def _report_bad_shape(self, table: dict[str, Any], line: int) -> None:
        self._report(line, f"This rule is ignored. {_RULE_SHAPE}", str(table.get("when") or table.get("use") or ""))

    def _report_unknown_keys(self, table: dict[str, Any], known: tuple[str, ...], from_line: int) -> None:
        for key in [key for key in table if key not in known][:10]:
            advice = f"The keys here are {', '.join(known)}; settings belong in your own config.toml."
            self._report(self._line_of(key, from_line), f"This key is unknown, and is ignored. {advice}", key)

    def _line_of(self, word: str, from_line: int = 1) -> int:
        """Find the first line with the word as a key, a table's name or a whole string. `tomllib` gives no lines."""
        escaped = re.escape(word)
        pattern = re.compile(rf"""^[\s\[]*{escaped}\s*[=.\]]|["']{escaped}["']""")
        for number, line in enumerate(self._lines[from_line - 1 :], from_line):
            if not line.lstrip().startswith("#") and pattern.search(line):
                return number
        return from_line

    def _report(self, line: int, message: str, word: str = "") -> None:
        self._file.mistakes.append(Mistake(line, message, word, self._lines[line - 1]))


def add_mute(path: Path, pattern: str) -> None:
    with _mutes_of(path) as mutes:
        if pattern not in mutes:
            mutes.append(pattern)


def remove_mute(path: Path, pattern: str) -> None:
    with _mutes_of(path) as mutes:
        if pattern not in mutes:
            raise SpotterError(f"It has no mute of {pattern}.")
        while pattern in mutes:
            mutes.remove(pattern)


@contextmanager
def _mutes_of(path: Path) -> Iterator[list[str]]:
    import tomlkit

    try:
        if path.is_symlink():  # A cloned repository could point the link at any of the user's files.
            raise SpotterError("It is a link. Edit the file that it leads to.")
        text = read_text(path)
        plain = text.replace("\r\n", "\n")
        document = tomlkit.parse(plain)
        if "mute" not in document:  # tomlkit would add the key between a rule and that rule's comment.
            document = tomlkit.parse(_OPENING_COMMENT.sub(r"\g<0>mute = []\n\n", plain, count=1))
        mutes = document["mute"]
        if not isinstance(mutes, list):
            raise SpotterError('Write its mute as a list, such as ["github"].')
        yield mutes
        edited = tomlkit.dumps(document).rstrip() + "\n"
        replace_file(path, edited.replace("\n", "\r\n") if "\r\n" in text else edited)
    except (SpotterError, OSError, tomlkit.exceptions.TOMLKitError) as error:
        raise SpotterError(f"{path} was not changed. {error}") from error
