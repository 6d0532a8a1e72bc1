"""Ranks one catalog against a request: names, routines, needs and similarity, joined."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from spotter.model import NO_GUIDANCE, Guidance, ProjectRule, Request, Tool
from spotter.rank import gate, needs, rules
from spotter.rank.embedder import Floats
from spotter.rank.experience import NO_EXPERIENCE, Experience, Gist, Precedents
from spotter.rank.guided import Guided
from spotter.rank.language import only_talks_about
from spotter.rank.leads import Basis, Lead, Leads, Preference
from spotter.rank.learned import Learned
from spotter.rank.lexical import terms
from spotter.rank.naming import is_discussed
from spotter.rank.reading import Reading, own_words, read
from spotter.rank.signals import Evidence, Signals
from spotter.rank.weights import Weights, shipped_weights

SHORTLIST = 40
REPLY_SHORTLIST = 20
BY_SCORE_ALONE = 30
RELATED_SIMILARITY = 0.33
HABIT_SCORE = 0.3
GIST_TERMS = 40

Eligible = Callable[[Tool], bool]


@dataclass(frozen=True)
class Match:
    tool: Tool
    score: float
    """From 0 to 1; advice is given from 0.5."""
    row: int
    similarity: float
    bm25: float
    basis: Basis
    """What earned it this score."""
    subject: str
    serves_a_need: bool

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
    barred: Tool | None = None
    """It would have been sure, but is not eligible."""
    others: Callable[[], list[Tool]] = list
    """The eligible tools outside the shortlist, best first. Only a judge needs them."""
    gist: Gist = field(default_factory=Gist)
    precedents: Precedents | None = None
    quietened: Tool | None = None
    """It would have been sure, but it went unwanted on prompts like this one."""
    rules: list[ProjectRule] = field(default_factory=list)
    """The project's, the best fit first."""

    @property
    def tools(self) -> list[Tool]:
        return [match.tool for match in self.shortlist]


class Index:
    def __init__(self, tools: tuple[Tool, ...], weights: Weights | None = None) -> None:
        self.tools = tools
        self._weights = weights or shipped_weights()
        self._signals = Signals(tools, self._weights.everyday_terms)
        self._rows = {tool.id: row for row, tool in enumerate(tools)}
        self._leads = Leads(tools, self._signals, self._weights)

    def rank(
        self,
        request: Request,
        eligible: Eligible = lambda tool: True,
        experience: Experience = NO_EXPERIENCE,
        guidance: Guidance = NO_GUIDANCE,
    ) -> Ranking:
        """Tools that are not eligible still compete, so that muting one does not promote its runner-up."""
        if not self.tools:
            return Ranking([])
        reading = read(request.prompt, request.pasted)
        compared = reading
        if request.reply is not None:
            compared = replace(reading, words=f"{reading.words}\n{own_words(request.reply)}")
        evidence = self._signals.measure(compared, experience.familiar_terms)
        estimate = gate.estimate(evidence, self._signals.groups, self._weights)
        found = self._needs_in(request, reading.words, evidence)
        gist = Gist.of(terms(reading.words)[:GIST_TERMS])
        learned = Learned(experience, self.tools, self._rows, gist.vector)
        guided = Guided(guidance, self.tools, self._rule_fits(guidance, request, reading, evidence))
        preference = Preference(estimate.fits, learned.habit + guided.stance)
        leads = self._all_leads(request, reading, evidence, estimate, found, preference)
        if request.reply is None:
            leads = learned.applied_to(leads)
        leads = guided.applied_to([self._checked(lead, request, reading) for lead in leads], reading)
        strongest = max(leads, key=lambda lead: lead.sure)
        leads = [lead for lead in leads if eligible(self.tools[lead.row])]

        order = estimate.order.tolist()
        rows = self._shortlist_rows(order, [lead.row for lead in leads] + learned.most_used(), eligible)
        scores = np.minimum(np.maximum(estimate.scores, HABIT_SCORE * learned.habit), gate.UNSURE)
        leads += [Lead(row, "description", float(scores[row]), 0) for row in rows]
        shortlist = best = self._matches(leads, evidence)
        if request.reply is not None:
            shortlist, cut = _for_a_reply(shortlist)
        else:
            cut = []
        listed = {match.row for match in shortlist + cut}

        def others() -> list[Tool]:
            return [match.tool for match in cut] + list(
                filter(eligible, (self.tools[row] for row in order if row not in listed))
            )

        is_barred = strongest.sure >= gate.ACT and not eligible(self.tools[strongest.row])
        is_sure = strongest.sure >= gate.ACT and not is_barred
        return Ranking(
            shortlist,
            sure=best[0] if is_sure else None,
            likely=any(lead.likely >= gate.ACT for lead in leads),
            foreign=bool(evidence.of_text["foreign"]),
            needs=dict(zip(needs.NEEDS, found.tolist(), strict=True)),
            barred=self.tools[strongest.row] if is_barred and request.reply is None else None,
            others=others,
            gist=gist,
            precedents=learned.precedents,
            quietened=next((self.tools[lead.row] for lead in leads if lead.is_quietened), None),
            rules=guided.rules_by_fit() if request.reply is None else [],
        )

    def search(self, query: str) -> list[Tool]:
        """The tools that have anything in common with the query, best first."""
        if not self.tools:
            return []
        evidence = self._signals.measure(read(query))
        related = (evidence.per_tool["words"] > 0) | (evidence.per_tool["clause"] > RELATED_SIMILARITY)
        order = gate.estimate(evidence, self._signals.groups, self._weights).order.tolist()
        return [self.tools[row] for row in order if related[row] or query.lower() in self.tools[row].id.lower()]

    def twins(self) -> list[tuple[Tool, Tool]]:
        return [(self.tools[one], self.tools[other]) for one, other in self._signals.twins()]

    def shared_words(self, request: Request, match: Match) -> list[str]:
        return self._signals.shared_words(read(request.prompt, request.pasted).words, match.row)

    def _rule_fits(
        self, guidance: Guidance, request: Request, reading: Reading, evidence: Evidence
    ) -> dict[ProjectRule, float]:
        every_rule = (*guidance.rules, *guidance.sole)
        if request.reply is not None:  # The prompt has had its rules.
            return dict.fromkeys(every_rule, 0)
        everyday_terms = self._weights.everyday_terms
        fits = {rule: rules.fit(rule.when, reading, evidence.vector, everyday_terms) for rule in every_rule}
        return fits | {rule: rules.SURE_FIT for rule in guidance.sole if rules.is_ordered(rule.when, reading)}

    def _needs_in(self, request: Request, text: str, evidence: Evidence) -> Floats:
        if evidence.of_text["foreign"]:
            return np.zeros(len(needs.NEEDS), np.float32)
        if request.reply is None:
            return needs.in_request(self._weights.classifiers, text, evidence.vector)
        return needs.in_reply(self._weights.classifiers, own_words(request.reply))

    def _all_leads(
        self,
        request: Request,
        reading: Reading,
        evidence: Evidence,
        estimate: gate.Estimate,
        found: Floats,
        preference: Preference,
    ) -> list[Lead]:
        leader = int(estimate.order[0])
        similarity = evidence.per_tool["clause"]
        if request.reply is not None:
            # A reply resembles the tools of its own topic, which is no sign that one was missed.
            by_need = self._leads.of_needs(found, "reply", similarity, request.used, preference)
            return [*by_need, Lead(leader, "description", min(float(estimate.scores[leader]), gate.UNSURE), 0)]
        by_need = self._leads.of_needs(found, "request", similarity, request.used, preference)
        by_description = Lead(leader, "description", float(estimate.scores[leader]), estimate.likely)
        return self._leads.for_request(reading, preference, by_need, by_description)

    def _checked(self, lead: Lead, request: Request, reading: Reading) -> Lead:
        tool = self.tools[lead.row]
        if lead.basis == "name":
            return lead
        if lead.row in self._leads.reserve:  # The judge may know what a bare name is for.
            return replace(lead.doubted(), likely=0 if tool.description else lead.likely)
        if lead.sure >= gate.ACT and (is_discussed(tool, reading) or only_talks_about(own_words(request.prompt), tool)):
            return lead.doubted()
        return lead

    def _matches(self, leads: list[Lead], evidence: Evidence) -> list[Match]:
        """Each tool once, with its strongest lead."""
        for_needs = {lead.row for lead in leads if lead.basis == "need"}
        strongest: dict[int, Lead] = {}
        for lead in sorted(leads, key=lambda lead: -lead.sure):
            strongest.setdefault(lead.row, lead)
        matches = []
        for row, lead in strongest.items():
            similarity = float(evidence.per_tool["summary"][row])
            bm25 = float(np.expm1(evidence.per_tool["words"][row]))
            matches.append(
                Match(self.tools[row], lead.sure, row, similarity, bm25, lead.basis, lead.subject, row in for_needs)
            )
        return matches[:SHORTLIST]

    def _shortlist_rows(self, order: list[int], led: list[int], eligible: Eligible) -> list[int]:
        """The best by score, those with a lead, one of every other server, and then more by score."""
        by_score = list(islice((row for row in order if eligible(self.tools[row])), SHORTLIST))
        chosen = dict.fromkeys(by_score[:BY_SCORE_ALONE] + led)
        servers = {None, *(self.tools[row].server for row in chosen)}
        for row in order:
            if len(chosen) >= SHORTLIST:
                break
            if (tool := self.tools[row]).server not in servers and eligible(tool):
                servers.add(tool.server)
                chosen[row] = None
        return list(chosen | dict.fromkeys(by_score))[:SHORTLIST]


def _for_a_reply(shortlist: list[Match]) -> tuple[list[Match], list[Match]]:
    """A shorter list, as the prompt has had its turn, and the rest. The tools for needs are what a reply can miss."""
    kept = sorted(shortlist, key=lambda match: not match.serves_a_need)[:REPLY_SHORTLIST]
    return [match for match in shortlist if match in kept], [match for match in shortlist if match not in kept]
