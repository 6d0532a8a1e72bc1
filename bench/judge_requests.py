"""How large the judge's requests are on real turns, and whether they show the tool that was needed.

Each person's catalog is filled up to 250 tools from a public one. No model is asked.
"""

import argparse
import json
import random
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import cast

import anyio

import corpus
import real
from spotter.audit.pipeline import Auditor, Ranked, ask_judge
from spotter.catalog.exchange import read_catalog
from spotter.judges.base import Answer, Judge, Question
from spotter.judges.registry import GuardedJudge
from spotter.judges.verdict import Verdict, consult
from spotter.model import Candidates, Request, StandingQuestion, Tool
from spotter.prompts import separate
from spotter.rank.index import Index
from spotter.settings import Settings
from spotter.standing.sentences import own_sentences

TOOLS = 250


class Recorder:
    """A judge that keeps its question, and chooses nothing."""

    async def consult(self, request: Request, candidates: Candidates) -> Verdict:
        return await consult(cast(Judge, self), request, candidates)

    async def ask(self, question: Question) -> Answer:
        self.question = question
        return Answer('{"tools": []}', "http")


def question_for(auditor: Auditor, request: Request) -> Question | None:
    outcome = auditor.rank(request)
    if not isinstance(outcome, Ranked):
        return None
    recorder = Recorder()
    anyio.run(ask_judge, cast(GuardedJudge, recorder), request, outcome)
    return recorder.question


def wire_bytes(question: Question | None) -> int:
    if question is None:
        return 0
    return len(json.dumps([question.instructions, question.document, question.schema], ensure_ascii=False).encode())


def filled_up(own: corpus.Catalog, public: corpus.Catalog) -> corpus.Catalog:
    """Add whole servers and single skills, so that the catalog has the shape of a real one."""
    groups: dict[str, list[Tool]] = {}
    for tool in public:
        groups.setdefault(tool.server or tool.id, []).append(tool)
    taken = {tool.server or tool.id for tool in own}
    extra = [tools for name, tools in groups.items() if name not in taken]
    random.Random(len(own)).shuffle(extra)
    return (*own, *(tool for tools in extra for tool in tools))[: max(TOOLS, len(own))]


def how_shown(question: Question | None, tools: list[Tool]) -> str:
    """The best way in which a question shows any of these tools."""
    if question is None:
        return "not judged"
    document = json.loads(question.document)
    described = {tool_id: text for tool_id, _, text in document["tools"]}
    if any(described.get(tool.id) or (tool.id in described and not tool.description) for tool in tools):
        return "described"
    if any(tool.id in described or tool.id in document["other_tools"] for tool in tools):
        return "by id"
    wildcards = [name[:-1] for name in (*document["other_tools"], *document.get("servers", ())) if name.endswith("*")]
    if any(tool.id.startswith(start) or tool.label.startswith(start) for tool in tools for start in wildcards):
        return "by its server or plugin"
    return "out of reach"


def real_turns(data: Path, folder: Path) -> Iterator[tuple[real.RealCase, Auditor]]:
    public = read_catalog(data / "catalogs" / "large.json")
    for own, samples in groupby(real.load(folder, 1), lambda sample: sample.tools):
        auditor = Auditor(Index(filled_up(own, public)), short_reply_chars=Settings().short_reply_chars)
        for sample in samples:
            assert isinstance(sample.case, real.RealCase)
            yield sample.case, auditor


def about_prompt(case: real.RealCase) -> Request:
    sentences = tuple(own_sentences(separate(case.prompt)))[:16]
    return replace(case.request(), standing=StandingQuestion(sentences=sentences) if sentences else None)


def on_real_turns(data: Path, folder: Path) -> None:
    prompts, replies, shown = [], [], Counter[str]()
    for case, auditor in real_turns(data, folder):
        request = about_prompt(case)
        question = question_for(auditor, request)
        if case.expect:
            shown[how_shown(question, [tool for tool in auditor.index.tools if tool.id in case.expect])] += 1
        if case.is_ordinary and request.earlier:  # A case holds the reply to the prompt before it.
            *earlier, last = request.earlier
            prompts.append(wire_bytes(question))
            replies.append(wire_bytes(question_for(auditor, Request(last.prompt, last.reply, earlier=tuple(earlier)))))
    for name, sizes in (("prompts", prompts), ("replies", replies)):
        judged = [size for size in sizes if size]
        print(f"{name}: {len(judged)} of {len(sizes)} judged, at {statistics.mean(judged) / 1000:.1f} KB")
    print(f"a turn: {(sum(prompts) + sum(replies)) / len(prompts) / 1000:.1f} KB")
    print(f"the tool that was needed: {dict(shown.most_common())}")


def on_written_replies(folder: Path) -> None:
    shown = Counter[str]()
    samples = [sample for sample in corpus.labelled(folder) if sample.case.reply and sample.case.expect]
    auditor = Auditor(Index(samples[0].tools), short_reply_chars=Settings().short_reply_chars)
    for sample in samples:
        needed = [tool for tool in sample.tools if tool.id in sample.case.expect]
        shown[how_shown(question_for(auditor, sample.case.request()), needed)] += 1
    print(f"replies in {folder.name} that missed a tool: {dict(shown.most_common())}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("real", type=Path)
    arguments = parser.parse_args()
    on_real_turns(arguments.data, arguments.real)
    on_written_replies(corpus.TUNING)
    on_written_replies(corpus.HELD_OUT)
