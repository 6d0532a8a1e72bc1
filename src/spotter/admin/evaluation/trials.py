"""What one audit of a labelled case came to, and why."""

import math
from dataclasses import replace

from spotter.admin.evaluation.cases import LabelledCase
from spotter.admin.evaluation.scoring import Trial
from spotter.audit.pipeline import Judged, Outcome
from spotter.rank.gate import ACT
from spotter.rank.index import Index


def trial_of(case: LabelledCase, outcome: Outcome, index: Index) -> Trial:
    advised = [advice.tool.id for advice in outcome.advice]
    trial = Trial(case, advised, [tool.id for tool in outcome.ranking.tools], outcome.route)
    if not trial.is_wrong:
        return trial
    return replace(trial, why=" ".join(filter(None, (_what_happened(outcome), _standing(case, outcome, index)))))


def _what_happened(outcome: Outcome) -> str:
    if outcome.route == "skip":
        return f"It is not audited: {outcome.why}."
    if outcome.advice:
        return f"{outcome.advice[0].tool.id} won: {outcome.advice[0].reason.rstrip('.')}."
    if isinstance(outcome, Judged):
        return "The judge chose nothing."
    return f"No tool reached the score of {ACT}."


def _standing(case: LabelledCase, outcome: Outcome, index: Index) -> str:
    """Of the tool that should have won."""
    shortlist = outcome.ranking.shortlist
    if not case.expect or not shortlist:
        return ""
    for place, match in enumerate(shortlist, start=1):
        if match.tool.id not in case.expect:
            continue
        words = ", ".join(index.shared_words(case.request(), match.row)[:6])
        shared = f"shares the words: {words}" if words else "shares no word with the prompt"
        if place == 1:
            return f"{match.tool.id} leads with {_shown(match.score)}, and {shared}."
        leader = f"{shortlist[0].tool.id} ({_shown(shortlist[0].score)})"
        return f"{match.tool.id} is number {place} with {_shown(match.score)}, behind {leader}, and {shared}."
    return f"{case.expect[0]} is not among the best {len(shortlist)}, which {shortlist[0].tool.id} leads."


def _shown(score: float) -> str:
    """Rounded down, so that one just under the bar does not seem to reach it."""
    return f"{math.floor(100 * score) / 100:.2f}"
