"""Fits the three need classifiers. Their examples of a need are all model-written."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from corpus import EXAMPLES, everyday_prompts, sections
from spotter.authoring.cases import read_cases
from spotter.model import Tool
from spotter.rank.embedding import DIMENSIONS, Floats, embed_all
from spotter.rank.lexical import sentences
from spotter.rank.needs import NEEDS, SENTENCE_CHARS, WHOLE_CHARS, Reader, classify, cues_in
from spotter.rank.profiles import profile
from spotter.rank.request import own_words, read

CUE_SCALE = 0.5
CLEAR_NEED = 0.9


def fit_needs(
    unrelated_tools: Sequence[Tool],
    unlabelled_tools: Sequence[Tool],
    prompts: Sequence[str],
    real_replies: Sequence[str],
) -> dict[str, Floats]:
    """`prompts` are real ones on which no tool was called, and `real_replies` came before them."""
    files = [sections(need) for need in NEEDS]
    replies = sections("replies")
    other_requests = [case.prompt for case in read_cases(EXAMPLES / "cases" / "casual.jsonl").cases]
    everyday = [prompt for prompts in everyday_prompts().values() for prompt in prompts]
    no_need = [prompt for file in files for prompt in file["near misses"]] + everyday + other_requests[::2]
    other_tools = [_described(line) for file in files for line in file["other tools"]]
    other_tools += [profile(tool).summary for tool in unrelated_tools]
    serving = [[*map(_described, file["tools"])] for file in files]
    first_guess = _fit("tool", [other_tools, *serving], 30)
    # Repeated, so that the many real descriptions below do not drown them.
    serving = [examples * 3 for examples in serving]
    other_tools += _of_servers_with_no_need(first_guess, unlabelled_tools)
    no_need = [read(prompt).words for prompt in no_need]
    requests = [[read(prompt).words for prompt in file["requests"]] for file in files]
    typed = [words for prompt in prompts if len(words := read(prompt).words) <= WHOLE_CHARS]
    answered = [part[:SENTENCE_CHARS] for reply in real_replies for part in sentences(own_words(reply))]
    cued = [part for part in dict.fromkeys(answered) if cues_in(part, "reply").any()]
    return {
        "request": _fit_with_real("request", [no_need, *requests], typed),
        "reply": _fit_with_real("reply", [replies["fine"], *(replies[need] for need in NEEDS)], cued),
        "tool": _fit("tool", [other_tools, *serving], 30),
    }


def _fit_with_real(reader: Reader, classes: list[list[str]], real: list[str]) -> Floats:
    """Real texts join the examples of no need. Some did have a need, so the clear cases of one are left out."""
    first_guess = _fit(reader, classes, 10)
    found = classify(first_guess, embed_all(real), np.array([cues_in(text, reader) for text in real]))
    ordinary = [text for text, row in zip(real, found, strict=True) if row.max() < CLEAR_NEED]
    return _fit(reader, [classes[0] + ordinary, *classes[1:]], 10)


def _of_servers_with_no_need(classifier: Floats, tools: Sequence[Tool]) -> list[str]:
    """Real descriptions are far more varied than ours, and nearly all of them serve none of the needs."""
    texts = [profile(tool).summary for tool in tools]
    if not texts:
        return []
    serves = classify(classifier, embed_all(texts), np.array([cues_in(text, "tool") for text in texts]))
    suspects = {tool.server for tool, row in zip(tools, serves, strict=True) if row.max() > 0.7}
    return [text for tool, text in zip(tools, texts, strict=True) if tool.server not in suspects]


def _described(line: str) -> str:
    name, _, description = line.partition(": ")
    return profile(Tool(name, "skill", name, description)).summary


def _fit(reader: Reader, classes: list[list[str]], freedom: float) -> Floats:
    texts = [text for examples in classes for text in examples]
    labels = [label for label, examples in enumerate(classes) for _ in examples]
    features = np.hstack([embed_all(texts), CUE_SCALE * np.array([cues_in(text, reader) for text in texts])])
    model = LogisticRegression(C=freedom, max_iter=2000).fit(features, labels)
    matrix: Floats = np.column_stack([model.coef_, model.intercept_]).astype(np.float32)
    matrix[:, DIMENSIONS:-1] *= CUE_SCALE
    return matrix
