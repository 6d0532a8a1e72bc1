"""Finds the commands that a shell line runs. The parsing is good enough for hints, but is not a security check."""

import re
import shlex
from dataclasses import dataclass, field

LINE_CHARS = 4000

_SEPARATORS = "&|;()\n`"
_HERE_DOCUMENT = re.compile(
    r"""(?<!<)<<-?[ \t]*\\?["']?(?P<end>\w+)["']?(?P<rest>[^\n]*\n).*?(?:^[ \t]*(?P=end)[ \t]*$|\Z)""",
    re.DOTALL | re.MULTILINE,
)
_COMMENT = re.compile(r"""(?P<quoted>'[^']*'|"(?:[^"\\]|\\.)*")|(?<!\S)#[^\n]*""", re.DOTALL)
_BETWEEN_STREAMS = re.compile(r"\d?[<>]&[\d-]|(?<!\S)[\d&](?=>)")
_ASSIGNMENT = re.compile(r"\w+=")
_WRAPPERS = frozenset("sudo env time timeout nice nohup command exec xargs do then else elif if while ! {".split())  # noqa: SIM905
_WRAPPER_OPTIONS_WITH_A_VALUE = ("-u", "-g", "-I")
_DURATION = re.compile(r"[\d.]+[smhd]?")
_RUNS_A_LINE = re.compile(r"-[a-z]{0,5}c")
_SHELLS = ("sh", "bash", "zsh")

_PROGRAM = re.compile(r"[\w.+-]{1,40}")
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]{0,23}")
# The first argument of any other program, such as `echo`, may be a secret.
_PROGRAMS_WITH_SUBCOMMANDS = frozenset(
    """apt aws az brew bun bundle cargo composer deno docker dotnet flutter gcloud gh git glab go gradle gradlew helm
    just kubectl make mix mvn npm npx pip pnpm podman poetry rails swift systemctl terraform uv uvx yarn""".split()  # noqa: SIM905
)


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    """The program, without its folder, and its arguments."""
    redirected: list[str] = field(default_factory=list)
    """The files that the command reads or writes through `<` and `>`."""


def commands_in(line: str) -> list[Command]:
    """List a line's commands in order, without wrappers such as `sudo`. Quoted text and here-documents are skipped."""
    found = []
    for command in _split(line):
        command.words = words = _without_wrappers(command.words)
        if words:
            words[0] = words[0].rpartition("/")[2]
        if len(words) > 2 and words[0] in _SHELLS and _RUNS_A_LINE.fullmatch(words[1]):
            found += commands_in(words[2])
        elif words or command.redirected:
            found.append(command)
    return found


def outline(line: str) -> str:
    """A line's programs and their subcommands, such as `git commit; pytest`. Other arguments may be passwords."""
    names = []
    for command in commands_in(line):
        if not command.words or not _PROGRAM.fullmatch(command.words[0]):
            continue
        program, *arguments = command.words
        if program in _PROGRAMS_WITH_SUBCOMMANDS and arguments and _SUBCOMMAND.fullmatch(arguments[0]):
            names.append(f"{program} {arguments[0]}")
        else:
            names.append(program)
    return "; ".join(dict.fromkeys(names))


def _without_wrappers(words: list[str]) -> list[str]:
    start = 0
    while start < len(words):
        word = words[start]
        is_wrappers_argument = start > 0 and (word.startswith("-") or _DURATION.fullmatch(word))
        if not (word in _WRAPPERS or _ASSIGNMENT.match(word) or is_wrappers_argument):
            break
        if word in ("-v", "-V") and words[start - 1] == "command":  # `command -v` only looks the program up.
            return []
        start += 2 if word in _WRAPPER_OPTIONS_WITH_A_VALUE else 1
    return words[start:]


def _split(line: str) -> list[Command]:
    line = _HERE_DOCUMENT.sub(r"\g<rest>", line[: 25 * LINE_CHARS])[:LINE_CHARS]
    line = _COMMENT.sub(r"\g<quoted>", line.replace("\\\n", ""))
    lexer = shlex.shlex(_BETWEEN_STREAMS.sub(" ", line), posix=True, punctuation_chars=_SEPARATORS + "<>")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    commands = [Command()]
    is_redirected = False
    try:
        for word in lexer:
            if word and not word.strip("<>"):
                is_redirected = True
            elif word and not word.strip(_SEPARATORS + "<>"):
                commands.append(Command())
            elif is_redirected:
                commands[-1].redirected.append(word)
                is_redirected = False
            else:
                commands[-1].words.append(word)
    except ValueError:  # A quote was left open, as when the line was cut. Keep the commands before it.
        pass
    return commands
