"""Scores the audit of each labelled case, and computes the figures for a set of cases."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from spotter.audit.pipeline import Judged, Outcome, shortlist_for_judge
from spotter.authoring.cases import LabelledCase
from spotter.model import THRESHOLD, Route
from spotter.rank.index import Index


@dataclass(frozen=True)
class Trial:
    case: LabelledCase
    advice: list[str]
    shortlist: list[str]
    route: Route
    why_wrong: str = ""
    ranks_first: bool | None = None
    """Whether an expected tool's description fits the prompt best. It is None for a reply, or with no rival tool."""

    @property
    def is_hit(self) -> bool:
        return any(tool in self.case.expect for tool in self.advice[:1])

    @property
    def is_wrong(self) -> bool:
        if self.case.expect:
            return not self.is_hit
        return any(tool in self.case.forbid for tool in self.advice) if self.case.forbid else bool(self.advice)

    def could_hit(self, *routes: Route) -> bool:
        """Whether a perfect judge, reached by one of these routes, would get it right."""
        return self.is_hit or (self.route in routes and any(tool in self.case.expect for tool in self.shortlist))


@dataclass(frozen=True)
class Share:
    count: int
    of: int

    @property
    def value(self) -> float:
        return self.count / self.of

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.count}/{self.of})"


def figures(trials: Sequence[Trial]) -> dict[str, Share]:
    """Compute each figure for which there is at least one relevant case."""
    positives = [trial for trial in trials if trial.case.expect]
    negatives = [trial for trial in trials if not trial.case.expect and not trial.case.forbid]
    shares = {
        "first": _firsts(trials),
        "hit": _share(trial.is_hit for trial in positives),
        "precision": _share(trial.is_hit for trial in positives if trial.advice),
        "in_time": _share(trial.could_hit("wait") for trial in positives),
        "reach": _share(trial.could_hit("wait", "background") for trial in positives),
        "near_miss": _share(trial.is_wrong for trial in trials if trial.case.forbid and not trial.case.expect),
        "false_alarm": _share(trial.is_wrong for trial in negatives),
        "waits": _share(trial.route == "wait" for trial in negatives),
    }
    return {name: share for name, share in shares.items() if share.of}


def missed_thresholds(
    trials: Sequence[Trial], subject: str, min_first: float | None, min_hit: float | None, max_false_alarm: float | None
) -> list[str]:
    """Describe each threshold that is missed, or that no case can test.

    Advising a forbidden tool counts as a false alarm. So does advising the subject for another tool's prompt.
    """
    for_others = [trial for trial in trials if _is_for_another(trial.case, subject)]
    hits = _share(trial.is_hit for trial in trials if trial.case.expect and trial not in for_others)
    wrong = [trial.is_wrong for trial in trials if not trial.case.expect]
    alarms = _share(wrong + [subject in trial.advice for trial in for_others])
    firsts = _firsts(trials)
    missed = []
    if min_first is not None:
        if not firsts.of:
            missed.append("--min-first cannot be checked: it needs a case that should trigger, and a rival tool.")
        elif firsts.value < min_first:
            missed.append(f"It ranks first for {firsts}, below --min-first {min_first:g}.")
    if min_hit is not None:
        if not hits.of:
            missed.append("--min-hit cannot be checked: no case should trigger a tool.")
        elif hits.value < min_hit:
            missed.append(f"Hits are {hits}, below --min-hit {min_hit:g}.")
    if max_false_alarm is not None:
        if not alarms.of:
            missed.append("--max-false-alarm cannot be checked: every case should trigger a tool.")
        elif alarms.value > max_false_alarm:
            missed.append(f"False alarms are {alarms}, above --max-false-alarm {max_false_alarm:g}.")
    return missed


@dataclass(frozen=True)
class Failure:
    prompt: str
    expected: list[str]
    forbidden: list[str]
    won: str | None
    """The tool that was advised, if any."""
    why: str
    ranks_first: bool | None


def failures(trials: Sequence[Trial]) -> list[Failure]:
    found = []
    for trial in trials:
        if trial.is_wrong:
            case = trial.case
            won = next(iter(trial.advice), None)
            found.append(Failure(case.prompt, case.expect, case.forbid, won, trial.why_wrong, trial.ranks_first))
    return found


@dataclass(frozen=True)
class Confusion:
    expected: str | None
    advised: str | None
    count: int
    example: str


def confusions(trials: Sequence[Trial], limit: int) -> list[Confusion]:
    """Count the failures by expected and advised tool. Wrong advice is listed before silence, since it costs more."""
    counts: Counter[tuple[str | None, str | None]] = Counter()
    examples: dict[tuple[str | None, str | None], str] = {}
    for failure in failures(trials):
        pair = next(iter(failure.expected), None), failure.won
        counts[pair] += 1
        examples.setdefault(pair, failure.prompt)
    worst = sorted(counts, key=lambda pair: (pair[1] is None, -counts[pair]))[:limit]
    return [Confusion(*pair, counts[pair], examples[pair]) for pair in worst]


def _is_for_another(case: LabelledCase, subject: str) -> bool:
    return bool(subject and case.expect) and subject not in case.expect


def _firsts(trials: Sequence[Trial]) -> Share:
    return _share(trial.ranks_first for trial in trials if trial.ranks_first is not None)


def _share(outcomes: Iterable[bool]) -> Share:
    results = list(outcomes)
    return Share(sum(results), len(results))


def trial_of(case: LabelledCase, outcome: Outcome, index: Index, rivals: Index, subject: str) -> Trial:
    """Score one case. `rivals` holds the tools of `index`, and the host's own tools that compete with them."""
    advised = [tool.id for advice in outcome.advice for tool in advice.steps]
    trial = Trial(case, advised, shortlist_for_judge(case.request(), outcome), outcome.route)
    can_rank_first = case.expect and not _is_for_another(case, subject)
    if can_rank_first and case.request().reply is None and len(rivals.tools) > 1:
        trial = replace(trial, ranks_first=rivals.best_described(case.prompt).id in case.expect)
    if not trial.is_wrong:
        return trial
    why_wrong = f"{_what_happened(outcome)} {_rank_of_expected(case, outcome, index)}"
    return replace(trial, why_wrong=why_wrong.rstrip())


def _what_happened(outcome: Outcome) -> str:
    if outcome.route == "skip":
        return f"It is not audited: {outcome.why}."
    if outcome.advice:
        return f"{outcome.advice[0].tool.id} won: {outcome.advice[0].reason.rstrip('.')}."
    if isinstance(outcome, Judged):
        return "The judge chose nothing."
    return f"No tool reached the score of {THRESHOLD}."


def _rank_of_expected(case: LabelledCase, outcome: Outcome, index: Index) -> str:
    """Say where the expected tool ranked, and which words it shares with the prompt."""
    shortlist = outcome.ranking.shortlist
    if not case.expect or not shortlist:
        return ""
    for place, match in enumerate(shortlist, start=1):
        if match.tool.id not in case.expect:
            continue
        words = ", ".join(index.shared_words(case.request(), match.row)[:6])
        shared = f"shares the words: {words}" if words else "shares no word with the prompt"
        if place == 1:
            return f"{match.tool.id} leads with {_score_text(match.score)}, and {shared}."
        leader = f"{shortlist[0].tool.id} ({_score_text(shortlist[0].score)})"
        return f"{match.tool.id} is number {place} with {_score_text(match.score)}, behind {leader}, and {shared}."
    return f"{case.expect[0]} is not among the best {len(shortlist)}, which {shortlist[0].tool.id} leads."


def _score_text(score: float) -> str:
    """Round a score down, so that one just under the threshold does not seem to reach it."""
    return f"{math.floor(100 * score) / 100:.2f}"
