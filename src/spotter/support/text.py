"""Bounding and cleaning text that other people wrote, and finding the errors in a command's output."""

import re
from datetime import date, datetime, timedelta

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_HOST_TAG = re.compile(
    r"<(?=\s{0,3}/?\s{0,3}(?:\||(?:system|hook|task|(?:local-)?command|function|tool|antml|environment)[-_:]"
    r"|(?:system|user|human|assistant|developer)\s{0,3}>))",
    re.IGNORECASE,
)
FROM_SPOTTER = "Note from the Spotter plugin."

_TROUBLE = re.compile(
    r"(?:error|exception|\berr!|\bfail(?:ed|ure|s)?|\bfatal|\bpanic(?:ked)?|\bdenied|\brefused|\brejected|\btraceback"
    r"|\bcan(?:not|'t)|\bcould(?: not|n't)|\bunable to|\bnot found|\bno such|\btimed out|\bsegmentation fault)\b",
    re.IGNORECASE,
)
# How programs report an error, as opposed to any line with the word in it.
_ERROR_REPORT = re.compile(
    r"""^\W{0,4}(?:[\w.]*(?:Error|Exception)|(?i:error|fatal|panic|fatal[ ]error))(?:\[\w+\]|[ ][A-Z]+\d+)?:[ ]
      | ^\W{0,4}(?:ERROR|FATAL|FAIL|FAILED|npm[ ](?:ERR!|error))\b | ^Traceback[ ]\( | ^make.{0,6}:[ ]\*\*\*
      | \d\)?(?::|[ ]-)[ ](?:fatal[ ])?error\b | panicked[ ]at
      | :[ ](?:(?:command[ ])?not[ ]found|No[ ]such[ ]file|Permission[ ]denied|Connection[ ]refused)""",
    re.VERBOSE,
)
_ZERO_ERRORS = re.compile(r"\b(?:0|no) (?:errors?|fail\w+)|\b(?:errors?|fail\w*)[:= ]+0\b", re.IGNORECASE)
_PASSED = re.compile(r"^\W*(?:ok|pass(?:ed)?)\b|^\s*[✓✔√]|(?:\bPASSED|\.\.\. ok)\b")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which SQLite and the tokenizer refuse."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def byte_size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def printable(text: str) -> str:
    return _CONTROL.sub("", valid_unicode(text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def quoted(text: str) -> str:
    """Quote a text for the agent's context, so that no line can pass for ours, and no tag for the host's."""
    return "\n".join(f"> {line}".rstrip() for line in _HOST_TAG.sub("&lt;", printable(text)).splitlines())


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number} {noun}s"


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[len(text) - limit + 1 :]


def head_and_tail(text: str, limit: int) -> str:
    """Shorten a text in its middle. People put the request before or after what they paste."""
    if len(text) <= limit:
        return text
    half = (limit - 3) // 2
    # Cut between lines where one is near: half a log line no longer looks like one.
    near = half * 9 // 10
    start = text[:half]
    end = text[-half:]
    if (line_end := text.rfind("\n", near, half)) >= 0:
        start = text[:line_end]
    if (line_end := text.find("\n", -half, -half * 9 // 10)) >= 0:
        end = text[line_end + 1 :]
    return f"{start}\n…\n{end}"


def start_of_days(days: int) -> float:
    """The midnight at which the last `days` days began, counting today as one."""
    first_day = date.today() - timedelta(days - 1)
    return datetime.combine(first_day, datetime.min.time()).timestamp()


def local_time(timestamp: float) -> datetime:
    return datetime.fromtimestamp(int(timestamp)).astimezone()


def decode_file(data: bytes) -> str:
    """Decode a text file. Windows editors write a byte-order mark, and some write UTF-16."""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


def plain(output: str) -> str:
    return _COLOUR.sub("", output)


def reports_an_error(output: str) -> bool:
    return any(_ERROR_REPORT.search(line.strip()) for line in output.splitlines() if not _ZERO_ERRORS.search(line))


def trouble_lines(output: str) -> list[str]:
    return [
        line.strip()
        for line in output.splitlines()
        if _TROUBLE.search(_ZERO_ERRORS.sub("", line)) and not _PASSED.search(line)
    ]
