"""Looks for regular expressions that backtrack. Run it after writing one: `.venv/bin/python bench/patterns.py`.

For each repeat in each pattern, it builds texts that reach the repeat, go round it many times and then fail to match.
It lists the patterns that take long on such a text. One that is listed must be rewritten, or see only short texts.
"""

import ast
import dataclasses
import importlib
import inspect
import pkgutil
import random
import re
import signal
import string
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from re import _compiler, _parser  # type: ignore[attr-defined]
from types import ModuleType
from typing import Any

import spotter

assert sys.platform != "win32", "It needs an alarm signal to stop a search."

TEXT_CHARS = 16_000
SLOW_SECONDS = {400: 0.01, TEXT_CHARS: 0.1}
"""By the length of the text."""
GIVE_UP_SECONDS = 1
TEXTS_PER_REPEAT = 6
REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT, _parser.POSSESSIVE_REPEAT)
rng = random.Random(1)
Search = tuple[re.Pattern[str], str]


def all_searches() -> list[Search]:
    """Every pattern, with each method that the source calls on it. Where that cannot be told, `findall`."""
    found: set[Search] = set()
    for name in [module.name for module in pkgutil.walk_packages(spotter.__path__, "spotter.")]:
        if not name.endswith("__main__"):
            found.update(searches_in(importlib.import_module(name)))
    return sorted(found, key=lambda search: (search[0].pattern, search[1]))


def searches_in(module: ModuleType) -> Iterator[Search]:
    methods: dict[str, set[str]] = {}
    for call in ast.walk(ast.parse(inspect.getsource(module))):
        match call:
            case ast.Call(func=ast.Attribute(ast.Name("re"), method), args=[ast.Constant(str() as text), *_]):
                if method != "compile":
                    yield re.compile(text), method
            case ast.Call(func=ast.Attribute(ast.Name(name), method)):
                methods.setdefault(name, set()).add(method)
    for name, value in vars(module).items():
        if (
            hasattr(value, "cache_info") and not inspect.signature(value).parameters
        ):  # It may load patterns from a file.
            yield from ((pattern, "findall") for pattern in patterns_in(value()))
        for pattern in patterns_in(value):
            yield from ((pattern, method) for method in methods.get(name, set()) & set(dir(pattern)) or ["findall"])


def patterns_in(value: object) -> Iterator[re.Pattern[str]]:
    if isinstance(value, re.Pattern) and isinstance(value.pattern, str):
        yield value
    elif isinstance(value, dict) and "__name__" not in value:
        yield from patterns_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from patterns_in(item)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from patterns_in([getattr(value, field.name) for field in dataclasses.fields(value)])


def parts(operation: object, argument: Any) -> Any:
    if operation == _parser.BRANCH:
        return argument[1]
    if operation in (*REPEATS, _parser.SUBPATTERN, _parser.ASSERT, _parser.ASSERT_NOT):
        return [argument[-1]]
    return [argument] if operation == _parser.ATOMIC_GROUP else []


def example(nodes: Any) -> str:
    text = ""
    for operation, argument in nodes:
        if operation == _parser.LITERAL:
            text += chr(argument)
        elif operation in (_parser.IN, _parser.ANY, _parser.NOT_LITERAL):
            one_character = _compiler.compile(_parser.SubPattern(_parser.State(), [(operation, argument)]))
            text += rng.choice(one_character.findall("a_- \n" * 20 + string.printable) or ["é"])
        elif operation in REPEATS:
            text += "".join(example(argument[2]) for _ in range(max(argument[0], rng.randrange(2))))
        elif operation not in (_parser.ASSERT, _parser.ASSERT_NOT) and (choices := parts(operation, argument)):
            text += example(rng.choice(choices))
    return text


def hard_texts(nodes: Any, before: str = "") -> Iterator[str]:
    for position, (operation, argument) in enumerate(nodes):
        if operation in REPEATS and argument[1] > 1:
            for _ in range(TEXTS_PER_REPEAT):
                lead, body = before + example(nodes[:position]), example(argument[2]) or " "
                yield (lead + body * TEXT_CHARS)[:TEXT_CHARS]
                yield ((lead + body) * TEXT_CHARS)[:TEXT_CHARS]
        for part in parts(operation, argument):
            yield from hard_texts(part, before + example(nodes[:position]))


def seconds_for(search: Callable[[str], object], text: str) -> float:
    started = time.perf_counter()
    signal.alarm(GIVE_UP_SECONDS)
    with suppress(KeyboardInterrupt):
        search(text)
    signal.alarm(0)
    return time.perf_counter() - started


def main() -> None:
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    searches = all_searches()
    for pattern, method in searches:
        search = getattr(pattern, method if method in ("match", "fullmatch") else "findall")
        texts = list(hard_texts(_parser.parse(pattern.pattern, pattern.flags)))
        for length, limit in SLOW_SECONDS.items():
            cut_texts = (text[:length] + "\0 x" for text in texts)
            if slow := next((text for text in cut_texts if seconds_for(search, text) > limit), None):
                print(f"At {length:,} characters: {method} of {pattern.pattern[:90]!r} on {slow[:30]!r}")
                break
    print(f"{len(searches)} searches were tried.")


if __name__ == "__main__":
    main()
