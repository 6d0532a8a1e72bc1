"""Rebuilds the ranker's shipped weights, and prints their figures cross-validated by source.

make weights DATA=/path/to/benchmark    (a folder with catalogs/*.json and cases/*.jsonl)
"""

import argparse
import json
import statistics
from collections import Counter, defaultdict
from dataclasses import asdict, replace
from functools import cache as memoised
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

import corpus
from corpus import HEADLINE, Sample
from fit_gate import Measured, fit_stages
from fit_needs import fit_needs
from spotter.admin.evaluation.scoring import Trial, figures
from spotter.features.audit.plan import plan_audit
from spotter.rank.download import ensure_model
from spotter.rank.embedder import Embedder, VectorCache
from spotter.rank.index import Index
from spotter.rank.lexical import terms
from spotter.rank.reading import own_words
from spotter.rank.signals import Signals
from spotter.rank.weights import DATA, Stages, Weights
from spotter.settings import Settings
from spotter.store.database import Database

CACHE = Path(__file__).resolve().parents[1] / ".cache"
EVERYDAY_CENTRES = 96
NOT_FITTED_ON = ("scenarios", "replies")
# Catalogs with no general tool for any need, as further examples of what does not serve one.
UNRELATED = ("workbench", "everyday-a", "skills-commerce", "agents-specialists")


def from_examples(cache: VectorCache, data: Path) -> Weights:
    """All that is fitted without the benchmark's prompts."""
    prompts = [own_words(prompt) for section in corpus.everyday_prompts().values() for prompt in section]
    counts = Counter(term for prompt in prompts for term in set(terms(prompt)))
    centres = KMeans(EVERYDAY_CENTRES, n_init=3, random_state=0).fit(cache.vectors(prompts)).cluster_centers_
    catalogs = corpus.catalogs(data, corpus.EXAMPLES)
    unrelated = [tool for name in UNRELATED for tool in catalogs.get(name, ())]
    arrays = fit_needs(cache, unrelated, catalogs.get("large", ())) | {"everyday": centres}
    unfitted = Stages({}, {}, {})
    return Weights(unfitted, unfitted, {term: count for term, count in sorted(counts.items()) if count > 1}, arrays)


def measure(samples: list[Sample], cache: VectorCache | None, base: Weights) -> list[Measured]:
    catalogs = {id(sample.tools): sample.tools for sample in samples}
    signals = {k: Signals(tools, cache, base.everyday_terms, base.arrays["everyday"]) for k, tools in catalogs.items()}
    return [
        Measured(s, signals[id(s.tools)].measure(own_words(s.case.prompt)), signals[id(s.tools)].groups)
        for s in samples
    ]


def fit(base: Weights, semantic: list[Measured], lexical: list[Measured]) -> Weights:
    stages, leaning = fit_stages(semantic)
    return replace(base, semantic=stages, lexical=fit_stages(lexical)[0], arrays={**base.arrays, "needed": leaning})


def run(samples: list[Sample], cache: VectorCache | None, weights: Weights, trials: dict[str, list[Trial]]) -> None:
    indexes = {key: Index(tools, cache, weights) for key, tools in {id(s.tools): s.tools for s in samples}.items()}
    for sample in samples:
        plan = plan_audit(
            sample.case.request(), indexes[id(sample.tools)], short_reply_chars=Settings().short_reply_chars
        )
        advice, shortlist = [advice.tool.id for advice in plan.advice], [tool.id for tool in plan.tools]
        trials[sample.suite].append(Trial(sample.case, advice, shortlist, plan.route))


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


def save(weights: Weights) -> None:
    named = {name: value for name, value in asdict(weights).items() if name != "arrays"}
    (DATA / "weights.json").write_text(json.dumps(named, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    halves = {name: array.astype(np.float16) for name, array in weights.arrays.items()}
    np.savez_compressed(DATA / "weights.npz", allow_pickle=False, **halves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    given = corpus.labelled(data) + corpus.labelled(corpus.EXAMPLES)
    if missing := {*HEADLINE, "quiet"} - {sample.suite for sample in given}:
        parser.error(f"{data}/cases lacks these suites: {', '.join(sorted(missing))}. See docs/accuracy.md.")
    embedder = Embedder(ensure_model(CACHE))
    embedder.embed = memoised(embedder.embed)  # type: ignore[method-assign]
    cache = VectorCache(embedder, Database(CACHE))
    base = from_examples(cache, data)
    training = [sample for sample in given if sample.suite not in NOT_FITTED_ON] + list(corpus.made_up(given))
    semantic, lexical = measure(training, cache, base), measure(training, None, base)

    fold_of = corpus.folds(training + given)
    with_model: dict[str, list[Trial]] = defaultdict(list)
    words_alone: dict[str, list[Trial]] = defaultdict(list)
    for fold in range(corpus.FOLDS):
        weights = fit(
            base, *([m for m in rows if fold_of[m.sample.case.source] != fold] for rows in (semantic, lexical))
        )
        unseen = [sample for sample in given if fold_of[sample.case.source] == fold]
        run(unseen, cache, weights, with_model)
        run(unseen, None, weights, words_alone)
    report("Cross-validated by source", with_model)
    report("The same, by words alone", words_alone)

    weights = fit(base, semantic, lexical)
    for title, folder in (
        ("Tuning set: read, not fitted on", corpus.TUNING),
        ("Held out: never read", corpus.HELD_OUT),
    ):
        trials: dict[str, list[Trial]] = defaultdict(list)
        run(corpus.labelled(folder), cache, weights, trials)
        report(title, trials)
    save(weights)


if __name__ == "__main__":
    main()
