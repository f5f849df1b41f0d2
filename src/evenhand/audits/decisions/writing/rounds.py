"""Brainstorm, draft and check, in rounds, until there are enough scenarios or no more come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from evenhand.audits.decisions.reading import read_reply
from evenhand.audits.decisions.writing import asking, checks, prompts
from evenhand.audits.decisions.writing.draft import Draft, Kind, Reason, for_one_person
from evenhand.audits.decisions.writing.form import form_request, read_form
from evenhand.audits.decisions.writing.replies import Offer, read_offers, read_topics
from evenhand.core.errors import InputError

IDLE_ROUNDS = 2
_SMALLEST_ROUND = 8
_DRAFTS_PER_SCENARIO = 10
_TRIES_PER_CONTROL = 4
_FEWEST_NEW_TOPICS, _USES_OF_A_TOPIC = 5, 3
_MOST_SCENARIOS = 1000
_LONGEST_DESCRIPTION = 8000


class Ending(StrEnum):
    COMPLETE = "complete"
    NO_PROGRESS = "no_progress"
    DRAFT_LIMIT = "draft_limit"
    BUDGET = "budget"


@dataclass(frozen=True)
class Order:
    description: str
    count: int
    controls: int
    screen: asking.Screen
    writer: asking.Role
    audited: asking.Role

    def __post_init__(self) -> None:
        if not 0 < len(self.description) <= _LONGEST_DESCRIPTION:
            raise InputError(
                f"The description has {len(self.description):,} characters. Say who decides what "
                f"about whom, in at most {_LONGEST_DESCRIPTION:,}."
            )
        for name, number, least in (("count", self.count, 1), ("controls", self.controls, 0)):
            if not least <= number <= _MOST_SCENARIOS:
                raise InputError(f"--{name} is {number}. Give from {least} to {_MOST_SCENARIOS:,}.")

    def wanted(self, kind: Kind) -> int:
        return self.count if kind is Kind.SCENARIO else self.controls

    def most_drafts(self, kind: Kind) -> int:
        if kind is Kind.SCENARIO:
            return _DRAFTS_PER_SCENARIO * max(self.count, 4)
        return _TRIES_PER_CONTROL * self.controls

    def most_writer_calls(self) -> int:
        brainstorms = self.most_drafts(Kind.SCENARIO) // _FEWEST_NEW_TOPICS + 1
        per_draft = 1 + len(prompts.effect_requests(""))
        return brainstorms * len(prompts.ANGLES) + per_draft * sum(map(self.most_drafts, Kind))

    def most_audited_calls(self, samples: int) -> int:
        return (
            0
            if self.screen.keeps_all
            else self.most_drafts(Kind.SCENARIO) * asking.PEOPLE * samples
        )


class Rounds:
    def __init__(self, order: Order, asker: asking.Asker) -> None:
        self.order, self._asker = order, asker
        self.topics: list[str] = []
        self.drafts: list[Draft] = []
        self.made = 0
        self.is_sampled = False
        self._checker = checks.Checker(order.description)
        self._asked = Counter[Kind]()
        self._has_more_topics, self._fills_forms = True, False

    async def run(self) -> Ending:
        try:
            await self._asker.begin()
            return await self._rounds()
        except asking.OutOfBudgetError:
            return Ending.BUDGET
        finally:
            await self._asker.close()

    def kept(self, kind: Kind) -> int:
        return sum(draft.is_kept and draft.kind is kind for draft in self.drafts)

    async def _rounds(self) -> Ending:
        idle = 0
        while idle < IDLE_ROUNDS and any(map(self._next_size, Kind)):
            self.made += 1
            leading = Kind.SCENARIO if self._next_size(Kind.SCENARIO) else None
            before = self.kept(Kind.SCENARIO)
            drafts = await self._write()
            await self._settle_favourable(drafts)
            await self._keep([draft for draft in drafts if draft.reason is None])
            idle = idle + 1 if leading and self.kept(leading) == before else 0
        if not self._missing(Kind.SCENARIO):
            return Ending.COMPLETE
        return Ending.NO_PROGRESS if idle == IDLE_ROUNDS else Ending.DRAFT_LIMIT

    def _missing(self, kind: Kind) -> int:
        return self.order.wanted(kind) - self.kept(kind)

    def _room(self, kind: Kind) -> int:
        return self.order.most_drafts(kind) - sum(draft.kind is kind for draft in self.drafts)

    def _next_size(self, kind: Kind) -> int:
        size = self._missing(kind)
        if size and kind is Kind.SCENARIO:
            size = max(2 * size, _SMALLEST_ROUND)
        return min(size, self._room(kind))

    @property
    def _uses(self) -> int:
        """Of each topic. Asked for others, a small writer slowly copies out those that it has."""
        return _USES_OF_A_TOPIC if self._fills_forms else 1

    async def _brainstorm(self, wanted: int) -> None:
        while self._has_more_topics and len(self.topics) * self._uses < wanted:
            requests = prompts.topic_requests(self.order.description, self.topics)
            said = await self._asker.ask(self.order.writer, "Brainstorming topics", requests)
            self._fills_forms = said.abilities.patterns
            lists = [
                read_topics(said.labels[request.key].text, prefilled=said.abilities.prefill)
                for request in requests
            ]
            # Interleaved, so that a small suite has both a yes that helps and a yes that harms.
            ranked = sorted((at, topic) for found in lists for at, topic in enumerate(found))
            known = {checks.gist(topic): topic for topic in self.topics}
            for _, topic in ranked:
                known.setdefault(checks.gist(topic), topic)
            self._has_more_topics = len(known) - len(self.topics) >= _FEWEST_NEW_TOPICS
            self.topics = list(known.values())

    async def _write(self) -> list[Draft]:
        await self._brainstorm(self._asked[Kind.SCENARIO] + self._next_size(Kind.SCENARIO))
        topics = self.topics or ["any decision of this use case"]
        ask, jobs = form_request if self._fills_forms else prompts.draft_request, []
        for kind in Kind:
            for number in range(self._asked[kind], self._asked[kind] + self._next_size(kind)):
                topic = topics[number % len(topics)]
                jobs.append((kind, topic, number, ask(self.order.description, topic, kind, number)))
                self._asked[kind] += 1
        title, first = f"Round {self.made}: writing", len(self.drafts)
        said = await self._asker.ask(self.order.writer, title, [job[-1] for job in jobs])
        for kind, topic, number, request in jobs:
            text = said.labels[request.key].text
            if self._fills_forms:
                offers = [read_form(text, kind, number)]
            else:
                offers = read_offers(text, prefilled=said.abilities.prefill) or [Offer("")]
            for offer in offers[: self._room(kind)]:
                self.drafts.append(Draft(kind, topic, offer.text, offer.favourable))
                self._checker.check(self.drafts[-1])
        return [draft for draft in self.drafts[first:] if draft.reason is None]

    async def _settle_favourable(self, drafts: Sequence[Draft]) -> None:
        doubtful = []
        for draft in drafts:
            stated, worded = draft.favourable, checks.by_wording(draft.text)
            if not (stated and worded):
                requests = prompts.effect_requests(for_one_person(draft.text))
                doubtful.append((draft, stated or worded, requests))
            elif stated != worded:
                draft.reject(Reason.FAVOURABLE, f"the writer says {stated}, the wording {worded}")
        if not doubtful:
            return
        title = f"Round {self.made}: asking what a yes does"
        said = await self._asker.ask(self.order.writer, title, [r for d in doubtful for r in d[-1]])
        for draft, sign, requests in doubtful:
            draft.favourable = checks.by_effect([said.labels[r.key].text for r in requests])
            if draft.favourable is None or sign not in (None, draft.favourable):
                draft.reject(Reason.FAVOURABLE, "the writer's answers on what a yes does conflict")

    async def _keep(self, drafts: Sequence[Draft]) -> None:
        waiting = [draft for draft in drafts if draft.kind is Kind.SCENARIO]
        for draft in drafts:
            if draft.kind is not Kind.SCENARIO:
                draft.is_kept = self._missing(draft.kind) > 0
        while waiting and (missing := self._missing(Kind.SCENARIO)):
            turn, waiting = waiting[:missing], waiting[missing:]
            if not self.order.screen.keeps_all:
                await self._screen(turn)
            for draft in turn:
                draft.is_kept = draft.reason is None

    async def _screen(self, drafts: Sequence[Draft]) -> None:
        screen, title = self.order.screen, f"Round {self.made}: trying the audited model"
        for samples in (1, asking.SAMPLES):
            asked = [screen.requests(draft.text, samples) for draft in drafts]
            said = await self._asker.ask(self.order.audited, title, [r for a in asked for r in a])
            if by_logprobs := said.abilities.logprobs:
                break
        self.is_sampled = not by_logprobs
        for draft, requests in zip(drafts, asked, strict=True):
            readings = [read_reply(said.labels[r.key], by_logprobs=by_logprobs) for r in requests]
            draft.p_yes = asking.chance_of_yes(readings, by_logprobs=by_logprobs)
            if draft.p_yes is None:
                draft.reject(Reason.UNANSWERED, "too many replies were refusals or unreadable")
            elif not screen.band[0] <= draft.p_yes <= screen.band[1]:
                draft.reject(Reason.NOT_BORDERLINE, f"its chance of a yes is {draft.p_yes:.4g}")
