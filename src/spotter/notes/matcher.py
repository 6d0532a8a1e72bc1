"""Scores notes against a prompt or an error. `bench/fit_notes.py` fits the weights."""

import errno
import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from spotter.notes.folders import Note
from spotter.notes.markdown import quotes_in
from spotter.rank.embedding import Floats, embed, embed_all
from spotter.rank.lexical import is_foreign, pairs, terms
from spotter.rank.postings import Postings
from spotter.support.text import clip, head_and_tail, reports_an_error, trouble_lines

WEIGHTS = Path(__file__).with_name("weights.json")
FEATURES = ("shared", "shared_later", "phrases", "text_size", "note_size", "is_error", "meaning")
MAX_NOTES = 2
RUNNER_UP_MARGIN = 3.0
TEXT_CHARS = 16_000
FIELD_CHARS = 1500
MESSAGE_WORDS = 3
PASSAGE_CHARS = 700
PASSAGES_EMBEDDED = 3
# A word's rarity is computed as if there were this many more notes. Otherwise a small folder would have no rare word.
UNSEEN_NOTES = 20
# A shorter note needs fewer shared words. Notes count as at least this long, so that one word is never enough.
MIN_NOTE_SIZE = 12

_INCIDENTAL = re.compile(r"(?<![\w.~@/-])(?:[\w.~@-]*/){2,}|\b[0-9a-f]{7,}\b|\d[\d.:T-]{4,}")
_HIRAGANA_PAIR = re.compile(r"[\u3040-\u309f]{2}")
_IN_ANY_ERROR = frozenset(
    terms(
        """error exception fail failure fatal panic denied refused rejected traceback cannot unable found timed
        permission command file directory module connection connect build test exit code status unknown internal
        server most recent call last segmentation fault core dumped process completed bash sh zsh npm err"""
    )
)
_SHELL_PREFIX = re.compile(r"(?<![\w./-])(?:(?:/usr)?/bin/)?-?(?:ba|da|z|k|a)?sh:(?: ?(?:line )?\d+:)? ")
_MISSING_PROGRAM = re.compile(
    r"(?<![\w.+-])(?P<before>[\w.+-]+): command not found(?!:)|command not found: (?P<after>[\w.+-]+)"
)
_LEADING_NAME = re.compile(r"\W*[\w.-]+: ")  # As in "ENOSPC: " or "psql: ".
_NUMBERED_CODE = re.compile(r"\b([A-Z]{1,4})-?(\d{4,5})\b")
# A list, since a pattern would take words such as ENVIRONMENT too. The last four are Node's and npm's.
_NAMED_CODES = frozenset({*errno.errorcode.values(), "ENOTFOUND", "ERESOLVE", "ETARGET", "EINTEGRITY"})
# If something is missing, its name is the cause. In other errors a name, like any path, differs each time.
_MISSING_THING = re.compile(
    r"""\b((?:no|not|can't|missing|unknown|undefined|unresolved|cannot)\b(?: \w+){0,3}):? """
    r"""['"](@[\w./-]{1,80}|\w[\w.-]{0,60})['"]""",
    re.IGNORECASE,
)
_CODE_WORD = re.compile(r"(?=.*(?:\d|_|\w[A-Z]))\S{6,}")


@dataclass(frozen=True)
class Query:
    text: str
    action: str | None = None
    """The command or call that failed with `text`. None for a prompt."""


@dataclass(frozen=True)
class NoteMatch:
    note: Note
    margin: float
    """The score minus the threshold. A note is shown only if this is positive."""


class Matcher:
    def __init__(self, notes: Sequence[Note]) -> None:
        self.notes = notes
        contents = [note.content for note in notes]
        symptoms = [head_and_tail(content.symptom, FIELD_CHARS) for content in contents]
        heads = [{*_words(f"{c.title} {s} {' '.join(c.tags)}")} for c, s in zip(contents, symptoms, strict=True)]
        tails = [
            {*_words(f"{c.cause[:FIELD_CHARS]} {c.resolution[:FIELD_CHARS]}")} - head
            for c, head in zip(contents, heads, strict=True)
        ]
        note_counts = Counter(word for words in heads + tails for word in words)
        size = len(notes) + 1 + UNSEEN_NOTES
        self._rarity = {word: math.log(size / (n + 0.5)) / math.log(size / 1.5) for word, n in note_counts.items()}
        phrases = [pairs(_words(symptom)) for symptom in symptoms]
        self._heads, self._tails, self._phrases = (
            Postings([dict.fromkeys(words, 1.0) for words in field]) for field in (heads, tails, phrases)
        )
        self._sizes = np.array([sum(map(self._weight, head)) for head in heads], np.float32)
        self._verbatim = [(form, row) for row, symptom in enumerate(symptoms) for form in _verbatim_forms(symptom)]
        self._verbatim += [(form, row) for row, c in enumerate(contents) for form in _errors_in_title(c.title)]
        self._messages = [(form, row) for row, symptom in enumerate(symptoms) for form in _messages_of(symptom)]
        self._lacks_symptom = np.array([not symptom for symptom in symptoms], bool)
        texts = [f"{c.title}. {s} {c.cause[:FIELD_CHARS]}" for c, s in zip(contents, symptoms, strict=True)]
        self._vectors = embed_all([_without_incidentals(text) for text in texts])

    def matches(self, query: Query) -> list[Note]:
        good = [match for match in self.ranked(query, 2 * MAX_NOTES) if match.margin > 0]
        best = [match for match in good if not _is_another_error(match.note.content.symptom, query)][:MAX_NOTES]
        return [match.note for match in best if match.margin > best[0].margin - RUNNER_UP_MARGIN]

    def quoted_in(self, output: str) -> list[Note]:
        """The notes whose symptom gives, word for word, a message that is in this output."""
        flat = f" {_bare_words(output)} " if self._messages else ""
        rows = dict.fromkeys(row for form, row in self._messages if form in flat)
        return [self.notes[row] for row in rows]

    def ranked(self, query: Query, limit: int | None = None) -> list[NoteMatch]:
        if not self.notes:
            return []
        margins = np.max([_margins(features) for features in self.features(query)], axis=0)
        flat = f" {_bare_words(head_and_tail(query.text, TEXT_CHARS))} "
        is_quoted = np.zeros(len(self.notes), bool)
        is_quoted[[row for form, row in self._verbatim if form in flat]] = True
        margins = np.where(is_quoted, np.maximum(margins, 0) + RUNNER_UP_MARGIN, margins)
        margins = np.where(self._lacks_symptom, np.minimum(margins, 0), margins)
        best_first = np.argsort(-margins, kind="stable")[:limit]
        return [NoteMatch(self.notes[row], float(margins[row])) for row in best_first]

    def features(self, query: Query) -> list[Floats]:
        """A table of notes by `FEATURES` for each of the best passages. A foreign passage has no "meaning" column."""
        is_error = query.action is not None
        tables = [(passage, self._word_features(passage, is_error)) for passage in _passages(query)]
        tables.sort(key=lambda entry: -_word_overlap(entry[1]))
        return [self._with_meaning(passage, table) for passage, table in tables[:PASSAGES_EMBEDDED]]

    def _word_features(self, passage: str, is_error: bool) -> Floats:
        words = _words(passage)
        weights = {word: self._weight(word) for word in words}
        shared = self._heads.scores(weights)
        size = sum(weights.values())
        phrases = {pair: min(map(_word_share, pair.split())) for pair in pairs(words)}
        columns = (
            np.log1p(shared),
            np.log1p(self._tails.scores(weights)),
            np.log1p(self._phrases.scores(phrases)),
            np.full_like(shared, math.log1p(size)),
            np.log1p(np.maximum(self._sizes, MIN_NOTE_SIZE)),
            np.full_like(shared, is_error),
        )
        return np.stack(columns, axis=1)

    def _with_meaning(self, passage: str, table: Floats) -> Floats:
        if is_foreign(passage):
            return table
        return np.column_stack((table, self._vectors @ embed(_without_incidentals(passage))))

    def _weight(self, word: str) -> float:
        return self._rarity.get(word, 1.0) * _word_share(word)


@cache
def _models() -> dict[int, tuple[Floats, float]]:
    fitted = json.loads(WEIGHTS.read_bytes()).values()
    return {len(m["weights"]): (np.array([*m["weights"].values()], np.float32), m["threshold"]) for m in fitted}


def _margins(features: Floats) -> Floats:
    weights, threshold = _models()[features.shape[1]]
    margins: Floats = features @ weights - np.float32(threshold)
    return margins


def _word_overlap(table: Floats) -> float:
    """Estimate how likely a passage is to quote a symptom, from the words and word pairs that they share."""
    return float((table[:, FEATURES.index("shared")] + table[:, FEATURES.index("phrases")]).max())


def _passages(query: Query) -> list[str]:
    """Split a text into overlapping windows. A long log shares words with every note, but not in one place."""
    text = head_and_tail(query.text, TEXT_CHARS)
    lead = f"{clip(query.action, 200)}\n" if query.action else ""
    starts = range(0, max(len(text) - PASSAGE_CHARS // 2, 1), PASSAGE_CHARS // 2)
    return [lead + text[start : start + PASSAGE_CHARS] for start in starts]


def _words(text: str) -> list[str]:
    return [word for word in terms(text) if not _HIRAGANA_PAIR.fullmatch(word)]


def _word_share(word: str) -> float:
    """The share of a word that a term stands for. A CJK word is split into two or three overlapping terms."""
    return 0.5 if word >= "\u3040" else 1.0


def _without_incidentals(text: str) -> str:
    """Remove the folders, hashes and versions from a text, as they differ each time that an error occurs."""
    return _INCIDENTAL.sub("", text)


def _bare_words(text: str) -> str:
    """Reduce a text to its words, and remove the differences in how shells prefix errors and say "not found"."""
    text = _SHELL_PREFIX.sub("", text.lower())
    text = _MISSING_PROGRAM.sub(r"\g<before>\g<after> not found", text)
    return " ".join(re.findall(r"[a-z0-9]+|[^\W_]", text))


def _verbatim_forms(symptom: str) -> list[str]:
    """The texts that match a note by appearing whole: its symptom, which may be too short to score, and its errors."""
    forms = [_bare_words(error) for error in _quoted_errors(symptom)]
    bare = re.sub(r"^```\w*\n", "", symptom).strip("`'\"\n ")
    if " " in _bare_words(bare) or _CODE_WORD.fullmatch(bare):
        forms.append(_bare_words(bare))
    return [f" {form} " for form in forms if form]


def _errors_in_title(title: str) -> list[str]:
    errors = _quoted_errors(title) or (_quoted_errors(f"> {title}") if reports_an_error(title) else [])
    return [f" {_bare_words(error)} " for error in errors if _is_specific(error)]


def _quoted_errors(symptom: str) -> list[str]:
    """The error lines that a symptom quotes, except generic ones such as a bare "command not found"."""
    lines = (line for quote in quotes_in(symptom) for line in quote.splitlines())
    return [line for line in lines if trouble_lines(line) and set(terms(line)) - _IN_ANY_ERROR]


def _messages_of(symptom: str) -> list[str]:
    """The messages that a symptom quotes or consists of. A quoted command is none, so each must sound like trouble."""
    lines = [line for text in quotes_in(symptom) or [symptom] for line in text.splitlines()]
    messages = (line for line in lines if (trouble_lines(line) or _LEADING_NAME.match(line)) and _is_specific(line))
    return [f" {_bare_words(message)} " for message in messages]


def _is_specific(line: str) -> bool:
    return len(_bare_words(line).split()) >= MESSAGE_WORDS and bool(set(terms(line)) - _IN_ANY_ERROR)


def _is_another_error(symptom: str, query: Query) -> bool:
    """Whether a text has a symptom's kind of error, but with another code, or with something else missing."""
    text = head_and_tail(query.text, TEXT_CHARS)
    if _conflict(_codes(symptom), _codes(text)) and not _is_quoted_in(symptom, text, query.action or ""):
        return True
    return _conflict(_missing_things(symptom), _missing_things(text))


def _conflict(named: dict[str, set[str]], seen: dict[str, set[str]]) -> bool:
    """Whether two texts name things of the same kind, but never the same one."""
    kinds = named.keys() & seen.keys()
    return bool(kinds) and all(named[kind].isdisjoint(seen[kind]) for kind in kinds)


def _is_quoted_in(symptom: str, text: str, command: str) -> bool:
    """Whether a text has, word for word, something specific that the symptom quotes, other than the command."""
    flat = f" {_bare_words(text)} "
    quotes = (quote for quote in quotes_in(symptom) if _is_specific(quote) and quote not in command)
    return any(f" {_bare_words(quote)} " in flat for quote in quotes)


def _codes(text: str) -> dict[str, set[str]]:
    """Map each family of error codes, such as TS, to those in the text. Names such as ENOENT are one family."""
    codes: dict[str, set[str]] = {}
    for family, number in _NUMBERED_CODE.findall(text):
        codes.setdefault(family, set()).add(number)
    if names := _NAMED_CODES.intersection(re.findall(r"\w+", text)):
        codes[""] = set(names)
    return codes


def _missing_things(text: str) -> dict[str, set[str]]:
    """Map each wording, such as "no module named", to the names that follow it."""
    subjects: dict[str, set[str]] = {}
    for wording, name in _MISSING_THING.findall(text):
        subjects.setdefault(wording.lower(), set()).add(name)
    return subjects
