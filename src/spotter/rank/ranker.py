"""Ranks a catalog against one request. `_Ranker.for_prompt` has the order of precedence."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from spotter.model import NO_GUIDANCE, THRESHOLD, Guidance, ProjectRule, Request, Tool
from spotter.rank import gate, needs
from spotter.rank.embedding import Floats
from spotter.rank.history import NO_EXPERIENCE, Experience, Gist, History, Precedents
from spotter.rank.index import Index
from spotter.rank.lexical import terms
from spotter.rank.mentions import is_discussed, only_talks_about
from spotter.rank.request import own_words, read
from spotter.rank.routines import Wanted
from spotter.rank.rules import Rules
from spotter.rank.suggestions import Basis, Preference, Suggestion, all_capped

SHORTLIST = 40
REPLY_SHORTLIST = 20
BY_SCORE_ALONE = 30
HABIT_SCORE = 0.3
GIST_TERMS = 40

Eligible = Callable[[Tool], bool]


@dataclass(frozen=True)
class Match:
    """A tool on the shortlist."""

    tool: Tool
    score: float
    """The confidence in this tool, from 0 to 1. Advice is given from 0.5."""
    row: int
    similarity: float
    bm25: float
    basis: Basis
    """The kind of evidence that gave the tool its score."""
    subject: str

    @property
    def need(self) -> str | None:
        return self.subject if self.basis == "need" else None


@dataclass(frozen=True)
class Ranking:
    shortlist: list[Match]
    sure: Match | None = None
    likely: bool = False
    foreign: bool = False
    needs: dict[str, float] = field(default_factory=dict)
    ineligible: Tool | None = None
    """The tool that would have been sure, had it been eligible."""
    others: Callable[[], list[Tool]] = list
    """The eligible tools outside the shortlist, best first. Only a judge needs them."""
    gist: Gist = field(default_factory=Gist)
    precedents: Precedents | None = None
    unwanted_before: Tool | None = None
    """The tool that would have been sure, had it not been unwanted on similar prompts."""
    rules: list[ProjectRule] = field(default_factory=list)
    """The project's rules, best fit first."""
    asked_for: frozenset[Tool] = frozenset()
    """When a reply is ranked, the eligible tools that its prompt asked for by name."""

    @property
    def tools(self) -> list[Tool]:
        return [match.tool for match in self.shortlist]


NO_RANKING = Ranking([])


def rank(
    index: Index,
    request: Request,
    is_eligible: Eligible = lambda tool: True,
    experience: Experience = NO_EXPERIENCE,
    guidance: Guidance = NO_GUIDANCE,
) -> Ranking:
    """Rank the tools for a request. Ineligible ones still compete, so that a mute does not promote the runner-up."""
    if not index.tools:
        return NO_RANKING
    ranker = _Ranker(index, request, is_eligible, experience, guidance)
    if request.reply is None:
        return ranker.for_prompt()
    return ranker.for_reply()


class _Ranker:
    def __init__(
        self, index: Index, request: Request, is_eligible: Eligible, experience: Experience, guidance: Guidance
    ) -> None:
        self._index = index
        self._request = request
        self._is_eligible = is_eligible
        self._reading = compared = read(request.prompt, request.pasted)
        if request.reply is not None:
            compared = replace(compared, words=f"{compared.words}\n{own_words(request.reply)}")
        self._evidence = index.signals.measure(compared, experience.familiar_terms)
        self._estimate = gate.estimate(self._evidence, index.signals.groups, index.weights)
        self._needs = self._needs_in_request()
        self._gist = Gist.of(terms(self._reading.words)[:GIST_TERMS])
        self._history = History(experience, index, self._gist.vector)
        self._rules = Rules(guidance, index.tools)
        self._preference = Preference(self._estimate.fits, self._history.habit + self._rules.stance)

    def for_prompt(self) -> Ranking:
        """A name beats a rule, and a rule beats all that is only inferred."""
        index = self._index
        reading = self._reading
        mentioned = self._mentioned()
        by_name = [one.capped() if self._rules.forbids(one.row) else one for one in mentioned if one.basis == "name"]

        rule_fits = self._rules.fits(reading, self._evidence.vector, index.weights.everyday_terms)
        by_rule = self._rules.suggest(rule_fits, reading, self._preference)

        inferred = [one for one in mentioned if one.basis == "mention"]
        inferred += self._by_routine_need_and_description()
        inferred += self._history.suggest()
        inferred = [self._checked(self._history.weigh(one)) for one in inferred]
        if any(one.is_sure for one in by_rule):
            inferred = all_capped(inferred)

        # The scores put names before rules. Capped suggestions tie, and there the list's order puts rules first.
        ranking = self._ranking(by_rule + by_name + inferred)
        return replace(ranking, rules=self._rules.for_judge(rule_fits))

    def _by_routine_need_and_description(self) -> list[Suggestion]:
        """A routine beats a description, unless the description fits the request's details. Both beat a need."""
        index = self._index
        reading = self._reading
        wanted = index.routines.wanted(reading)
        ordered = [one for one in wanted if one.is_sure]
        by_routine = index.routines.suggest(wanted, self._preference)
        by_routine += index.names.suggest_for_verb(reading, self._preference)
        by_need = self._by_need("request")
        by_description = self._by_description()
        if self._is_being_built(by_description.row):
            by_description = replace(by_description.capped(), likely=0)

        if all(one.row != by_description.row for one in by_routine):
            if ordered and not self._fits_particulars(by_description.row, ordered):
                by_description = by_description.capped()
            if by_description.is_sure:
                by_routine = all_capped(by_routine)
        if ordered or by_description.is_sure:
            by_need = all_capped(by_need)
        return [*by_routine, *by_need, by_description]

    def for_reply(self) -> Ranking:
        """Only a need can be sure: a reply resembles the tools of its own topic, which is no sign of a miss."""
        by_need = self._by_need("reply")
        by_name = self._asked_for_and_unused()
        by_description = replace(self._by_description().capped(), likely=0)
        ranking = self._ranking([self._checked(one) for one in (*by_need, by_description)] + all_capped(by_name))

        # The judge saw the long shortlist with the prompt. This shorter one always keeps the tools for needs and names.
        for_needs = {one.row for one in by_need + by_name}
        rows = [match.row for match in ranking.shortlist]
        kept = sorted(rows, key=lambda row: row not in for_needs)[:REPLY_SHORTLIST]
        shortlist = [match for match in ranking.shortlist if match.row in kept]
        cut = [match.tool for match in ranking.shortlist if match.row not in kept]
        asked_for = frozenset(filter(self._is_eligible, (self._index.tools[one.row] for one in by_name)))
        return replace(
            ranking, shortlist=shortlist, others=lambda: cut + ranking.others(), ineligible=None, asked_for=asked_for
        )

    def _asked_for_and_unused(self) -> list[Suggestion]:
        """The tools that the prompt asked for by name, except those of a server from which any tool was used."""
        tools = self._index.tools
        used_servers = {tool.server for tool in tools if tool.server and tool.id in self._request.used}
        named = [one for one in self._mentioned() if one.basis == "name" and one.is_sure]
        return [one for one in named if tools[one.row].server not in used_servers]

    def _mentioned(self) -> list[Suggestion]:
        by_own_name = self._index.names.suggest(self._reading, self._preference)
        return by_own_name + self._index.services.suggest(self._reading, self._preference)

    def _by_need(self, reader: needs.Reader) -> list[Suggestion]:
        similarity = self._evidence.per_tool["clause"]
        return self._index.needs.suggest(self._needs, reader, similarity, self._request.used, self._preference)

    def _by_description(self) -> Suggestion:
        row = int(self._estimate.order[0])
        return Suggestion(row, "description", float(self._estimate.scores[row]), self._estimate.likely)

    def _needs_in_request(self) -> Floats:
        classifiers = self._index.weights.classifiers
        if self._evidence.of_text["foreign"]:
            return np.zeros(len(needs.NEEDS), np.float32)
        if self._request.reply is None:
            return needs.in_request(classifiers, self._reading.words, self._evidence.vector)
        return needs.in_reply(classifiers, own_words(self._request.reply))

    def _is_being_built(self, row: int) -> bool:
        """Whether the request is to write code that does what this server's tool does."""
        if self._index.tools[row].kind != "mcp":
            return False
        reading = self._reading
        return reading.asks_for_code or (reading.asks_for_an_edit and self._index.needs.drives_an_interface(row))

    def _fits_particulars(self, row: int, ordered: list[Wanted]) -> bool:
        """Whether a specialist fits, as a security reviewer does "review this for holes" but not "review this"."""
        particulars = set(terms(self._reading.words))
        for one in ordered:
            particulars -= one.routine.terms
        profile = self._index.signals.profiles[row]
        in_title = particulars.intersection(terms(profile.title))
        in_summary = particulars.intersection(terms(profile.summary))
        return bool(in_title) or len(in_summary) > 1

    def _checked(self, inferred: Suggestion) -> Suggestion:
        """The suggestion, capped if anything speaks against its tool."""
        row = inferred.row
        tool = self._index.tools[row]
        if row in self._index.never_sure:  # The judge may know what a bare name is for.
            return replace(inferred.capped(), likely=0 if tool.description else inferred.likely)
        if not inferred.is_sure:
            return inferred
        if self._rules.forbids(row) or self._rules.prescribes_a_rival(row):
            return inferred.capped()
        if is_discussed(tool, self._reading) or only_talks_about(own_words(self._request.prompt), tool):
            return inferred.capped()
        return inferred

    def _ranking(self, suggestions: list[Suggestion]) -> Ranking:
        tools = self._index.tools
        best = max(suggestions, key=lambda one: one.score)
        is_ineligible = best.is_sure and not self._is_eligible(tools[best.row])
        eligible = [one for one in suggestions if self._is_eligible(tools[one.row])]
        shortlist = self._shortlist(eligible)
        unwanted = [tools[one.row] for one in eligible if one.was_unwanted]
        return Ranking(
            shortlist,
            sure=shortlist[0] if best.is_sure and not is_ineligible else None,
            likely=any(one.likely >= THRESHOLD for one in eligible),
            foreign=bool(self._evidence.of_text["foreign"]),
            needs=dict(zip(needs.NEEDS, self._needs.tolist(), strict=True)),
            ineligible=tools[best.row] if is_ineligible else None,
            others=lambda: self._others(shortlist),
            gist=self._gist,
            precedents=self._history.precedents,
            unwanted_before=unwanted[0] if unwanted else None,
        )

    def _shortlist(self, suggestions: list[Suggestion]) -> list[Match]:
        """List each tool once, with its strongest suggestion, and fill up with the best matches by description."""
        most_used = [row for row in self._history.most_used() if self._is_eligible(self._index.tools[row])]
        rows = self._shortlist_rows([one.row for one in suggestions] + most_used)
        scores = np.maximum(self._estimate.scores, HABIT_SCORE * self._history.habit)
        scores = np.minimum(scores, gate.UNSURE)
        fillers = [Suggestion(row, "description", float(scores[row]), 0) for row in rows]
        strongest: dict[int, Suggestion] = {}
        for one in sorted(suggestions + fillers, key=lambda one: -one.score):
            strongest.setdefault(one.row, one)
        return [self._match(one) for one in strongest.values()][:SHORTLIST]

    def _shortlist_rows(self, suggested: list[int]) -> list[int]:
        """Choose the top tools by score, then the suggested ones, one from each remaining server, and more by score."""
        tools = self._index.tools
        order = self._estimate.order.tolist()
        by_score = list(islice((row for row in order if self._is_eligible(tools[row])), SHORTLIST))
        chosen = dict.fromkeys(by_score[:BY_SCORE_ALONE] + suggested)
        servers = {None, *(tools[row].server for row in chosen)}
        for row in order:
            if len(chosen) >= SHORTLIST:
                break
            if tools[row].server not in servers and self._is_eligible(tools[row]):
                servers.add(tools[row].server)
                chosen[row] = None
        return list(chosen | dict.fromkeys(by_score))[:SHORTLIST]

    def _match(self, one: Suggestion) -> Match:
        similarity = float(self._evidence.per_tool["summary"][one.row])
        bm25 = float(np.expm1(self._evidence.per_tool["words"][one.row]))
        return Match(self._index.tools[one.row], one.score, one.row, similarity, bm25, one.basis, one.subject)

    def _others(self, shortlist: list[Match]) -> list[Tool]:
        listed = {match.row for match in shortlist}
        unlisted = [self._index.tools[row] for row in self._estimate.order.tolist() if row not in listed]
        return [tool for tool in unlisted if self._is_eligible(tool)]
