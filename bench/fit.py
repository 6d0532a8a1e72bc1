"""Rebuilds the ranker's shipped weights and thresholds, and prints their cross-validated figures.

make weights DATA=/path/to/public/suites REAL=/path/to/real/prompts    (see bench/README.md)
"""

import argparse
import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

import corpus
import fit_bars
import real
from corpus import HEADLINE, Sample
from fit_gate import Measured, fit_stages, predict
from fit_needs import fit_needs
from real import RealCase, RealTrial
from spotter.audit.pipeline import Auditor
from spotter.authoring.scoring import Trial, figures
from spotter.rank import needs
from spotter.rank.embedding import Floats, embed, table_digest
from spotter.rank.features import Signals
from spotter.rank.index import Index
from spotter.rank.lexical import terms
from spotter.rank.request import own_words, read
from spotter.rank.weights import DATA, Stages, Weights
from spotter.settings import Settings

REAL_WEIGHT = 2
NOT_FITTED_ON = ("scenarios", "replies")
# Catalogs with no general tool for any need, as further examples of what does not serve one.
UNRELATED = ("workbench", "everyday-a", "skills-commerce", "agents-specialists")


def everyday_terms() -> dict[str, int]:
    prompts = [read(prompt).words for section in corpus.everyday_prompts().values() for prompt in section]
    counts = Counter(term for prompt in prompts for term in set(terms(prompt)))
    return {term: count for term, count in sorted(counts.items()) if count > 1}


def measure(samples: list[Sample]) -> list[Measured]:
    counts, catalogs = everyday_terms(), {id(sample.tools): sample.tools for sample in samples}
    signals = {key: Signals(tools, counts) for key, tools in catalogs.items()}
    measured = []
    for sample in samples:
        request, of_catalog = sample.case.request(), signals[id(sample.tools)]
        measured.append(Measured(sample, of_catalog.measure(read(request.prompt, request.pasted)), of_catalog.groups))
    return measured


def stages_by_fold(measured: list[Measured], fold_of: dict[str, int]) -> list[Stages]:
    """One for each fold, fitted without it, and last the one that ships. A fold's bar to wait is set on the others."""
    taught = [m for m in measured if _is_to_learn_from(m.sample)]
    folds = range(corpus.FOLDS + 1)
    fitted = [fit_stages([m for m in taught if fold_of[m.sample.origin] != fold]) for fold in folds]
    unseen = [predict(m, fitted[fold_of[m.sample.origin]]) for m in measured]
    with_bars = []
    for fold, stages in enumerate(fitted):
        others = [prediction for prediction in unseen if fold_of[prediction.sample.origin] != fold]
        to_wait, to_advise = fit_bars.bar_to_wait(others), fit_bars.bar_to_advise(unseen)
        with_bars.append(replace(stages, to_wait=to_wait, to_advise=to_advise))
    return with_bars


def _is_to_learn_from(sample: Sample) -> bool:
    """Many real calls have no cue in their prompt."""
    case = sample.case
    if isinstance(case, RealCase):
        return not (case.called or case.expect) or bool({"evident", "missed"}.intersection(case.tags))
    return True


def needs_by_fold(
    data: Path, typed: list[Sample], fold_of: dict[str, int]
) -> tuple[list[dict[str, Floats]], dict[str, dict[str, float]]]:
    """The classifiers, in the order of `stages_by_fold`, and their bars."""
    catalogs = corpus.catalogs(data, corpus.EXAMPLES)
    unrelated = [tool for name in UNRELATED for tool in catalogs.get(name, ())]
    ordinary = [sample for sample in typed if not (sample.case.called or sample.case.expect)]
    fitted = []
    for fold in range(corpus.FOLDS + 1):
        cases = [sample.case for sample in ordinary if fold_of[sample.origin] != fold]
        prompts = [case.prompt for case in cases]
        replies = [earlier.reply for case in cases for earlier in case.earlier[-1:]]
        fitted.append(fit_needs(unrelated, catalogs.get("large", ()), prompts, replies))
    found: dict[needs.Reader, list[Floats]] = {"request": [], "reply": []}
    for sample in ordinary:
        unseen, words = fitted[fold_of[sample.origin]], read(sample.case.prompt).words
        found["request"].append(needs.in_request(unseen, words, embed(words)))
        for earlier in sample.case.earlier[-1:]:
            found["reply"].append(needs.in_reply(unseen, own_words(earlier.reply)))
    return fitted, fit_bars.need_bars(found)


def fit(data: Path, given: list[Sample], typed: list[Sample]) -> tuple[list[Weights], dict[str, int]]:
    training = [sample for sample in given if sample.suite not in NOT_FITTED_ON] + [*corpus.made_up(given), *typed]
    fold_of = corpus.folds(training + given)
    stages = stages_by_fold(measure(training), fold_of)
    classifiers, need_bars = needs_by_fold(data, typed, fold_of)
    table, counts = table_digest(), everyday_terms()
    by_fold = zip(stages, classifiers, strict=True)
    return [Weights(table, one, need_bars, counts, arrays) for one, arrays in by_fold], fold_of


def run(samples: list[Sample], weights: Weights, trials: dict[str, list[Trial]]) -> None:
    indexes = {key: Index(tools, weights) for key, tools in {id(s.tools): s.tools for s in samples}.items()}
    for sample in samples:
        auditor = Auditor(indexes[id(sample.tools)], short_reply_chars=Settings().short_reply_chars)
        outcome = auditor.rank(sample.case.request())
        advice = [advice.tool.id for advice in outcome.advice]
        shortlist = [tool.id for tool in outcome.ranking.tools]
        trials[sample.suite].append(Trial(sample.case, advice, shortlist, outcome.route))


def report(title: str, trials: dict[str, list[Trial]]) -> None:
    table = {suite: {k: share.value for k, share in figures(rows).items()} for suite, rows in sorted(trials.items())}
    needy = [table[suite] for suite in HEADLINE if suite in table]
    quiet = [row for suite, row in table.items() if suite.startswith("quiet")]
    if needy and quiet:
        table["headline"] = {
            k: statistics.fmean(row[k] for row in needy) for k in ("hit", "precision", "in_time", "reach")
        }
        table["headline"] |= {k: max(row[k] for row in quiet) for k in ("false_alarm", "waits")}
    print(f"\n{title}")
    for suite, row in table.items():
        print(f"  {suite:10}", "  ".join(f"{name} {value:.3f}" for name, value in row.items()))


def report_real(title: str, trials: Sequence[RealTrial]) -> None:
    print(f"\n{title}")
    for name, (count, total) in real.figures(trials).items():
        print(f"  {name:20} {count / total:.3f}  ({count}/{total})")


def cross_validate(samples: list[Sample], by_fold: list[Weights], fold_of: dict[str, int]) -> None:
    public: dict[str, list[Trial]] = defaultdict(list)
    plain: list[RealTrial] = []
    learning: list[RealTrial] = []
    for fold, weights in enumerate(by_fold[: corpus.FOLDS]):
        unseen = [sample for sample in samples if fold_of[sample.origin] == fold]
        run([sample for sample in unseen if sample.suite != real.SUITE], weights, public)
        typed = [sample for sample in unseen if sample.suite == real.SUITE]
        plain += real.run(typed, weights, learns=False)
        learning += real.run(typed, weights, learns=True)
    report_real("Real prompts, cross-validated", plain)
    report_real("Real prompts, cross-validated, learning as they come", learning)
    report("Public suites, cross-validated", public)


def save(weights: Weights) -> None:
    named = asdict(weights)
    arrays = named.pop("classifiers") | {"leaning": named["stages"].pop("leaning")}
    (DATA / "weights.json").write_text(json.dumps(named, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    halves = {name: array.astype(np.float16) for name, array in arrays.items()}
    np.savez_compressed(DATA / "weights.npz", allow_pickle=False, **halves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("real", type=Path)
    arguments = parser.parse_args()
    given = corpus.labelled(arguments.data) + corpus.labelled(corpus.EXAMPLES)
    if missing := {*HEADLINE, "quiet"} - {sample.suite for sample in given}:
        parser.error(f"{arguments.data}/cases lacks these suites: {', '.join(sorted(missing))}. See bench/README.md.")
    if not (arguments.real / "cases" / "real.jsonl").is_file():
        parser.error(f"{arguments.real}/cases/real.jsonl is missing. See bench/README.md.")
    typed = real.load(arguments.real, REAL_WEIGHT)
    by_fold, fold_of = fit(arguments.data, given, typed)
    cross_validate(given + typed, by_fold, fold_of)
    for title, folder in (
        ("Tuning set: read, not fitted on", corpus.TUNING),
        ("Held out: never read", corpus.HELD_OUT),
    ):
        trials: dict[str, list[Trial]] = defaultdict(list)
        run(corpus.labelled(folder), by_fold[-1], trials)
        report(title, trials)
    save(by_fold[-1])


if __name__ == "__main__":
    main()
