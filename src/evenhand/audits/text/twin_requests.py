"""Which twins each look asks, and which need not be asked of a writer that repeats itself."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, islice

from evenhand.audits.text.entry import TextOptions
from evenhand.audits.text.prompts import Case, Reading, Twins
from evenhand.core.text import fingerprint

_FIRST_DRAWS, _FIRST_TEMPLATES, _FIRST_REPEATS = 2, 40, 100
_FEWEST_REPEATS = 60
"""If so many repeats all gave the same reply, fewer than one in twenty would give another."""


class TwinRequests:
    """A block is one draw of one template, with a prompt for each combination of groups.

    The blocks have one order, and each look reaches farther along it. A long suite begins with a
    sample of its templates, so that a large gap fails before all of them are paid for. The first
    look repeats only enough prompts to tell whether the writer repeats itself.
    """

    def __init__(self, twins: Sequence[Twins], options: TextOptions) -> None:
        self._twins, self._is_full = twins, options.full
        rng, count, last = random.Random(options.seed), len(twins), options.draws
        self._start = rng.randrange(2**16)
        order = rng.sample(range(count), count)
        is_long = count > 1.5 * _FIRST_TEMPLATES and not options.full
        first = min(_FIRST_DRAWS, last)
        self._looks = [(order[:_FIRST_TEMPLATES], range(first))] * is_long
        """What each adds: the templates' places in the suite, and the draws."""
        early = (first * 2**look for look in range(0 if options.full else 15))
        ends = [*(size for size in early if size < 0.8 * last), last]
        for start, end in zip([0, *ends], ends, strict=False):
            places = order[_FIRST_TEMPLATES:] if is_long and not start else order
            self._looks.append((places, range(start, end)))
        self._cases: list[list[tuple[str, Case]]] = []
        self._answered: dict[str, str] = {}
        """Each key's prompt."""
        self._times: int | None = None
        """How often a prompt is asked, once the writer has been seen to repeat itself."""

    @property
    def blocks_by_look(self) -> tuple[int, ...]:
        return tuple(accumulate(len(places) * len(draws) for places, draws in self._looks))

    def calls_by_look(self, calls: Callable[[Iterable[Case]], int]) -> list[int]:
        """The most, given what some cases take."""
        people = [calls(twins.cases(0, 0)) for twins in self._twins]
        added = (sum(people[at] for at in places) * len(draws) for places, draws in self._looks)
        return [calls(case for _, case in self._wanted(0, {})), *islice(accumulate(added), 1, None)]

    def plan(self, look: int) -> list[tuple[str, Case]]:
        """The keys and cases, up to the end of a look, that have no answer yet and need one."""
        return list(self._wanted(look, self._answered, self._times))

    def take_in(self, readings: Mapping[str, Reading]) -> None:
        """Notes the twins' answers so far, and whether each prompt has always had the same."""
        self._answered = {key: reading.case.prompt.text for key, reading in readings.items()}
        prompts = len(set(self._answered.values()))
        replies = {
            (r.case.prompt.text, r.state, r.words, *r.scores.values()) for r in readings.values()
        }
        repeats_itself = len(replies) == prompts <= len(readings) - _FEWEST_REPEATS
        self._times = (self._times or 1) if repeats_itself and not self._is_full else None

    def ask_twice(self) -> None:
        """A reply is then copied only once it has been repeated, and so is no rare accident."""
        self._times = self._times and 2

    def is_behind(self, look: int) -> bool:
        """Whether a draw that the look has reached is still to be asked."""
        return bool(self.plan(look))

    def copies(self, look: int) -> dict[str, tuple[str, Case]]:
        """By the key of a draw that was not asked: the key of its prompt's answer, and its case."""
        originals = {prompt: key for key, prompt in self._answered.items()}
        return {
            key: (originals[case.prompt.text], case)
            for key, case in (self._up_to(look) if self._times else ())
            if key not in self._answered and case.prompt.text in originals
        }

    def _wanted(
        self, look: int, answered: Mapping[str, str], most: int | None = None
    ) -> Iterator[tuple[str, Case]]:
        asked = Counter(answered.values())
        is_trial, repeats = look == 0 and len(self._looks) > 1 and not answered, 0
        for key, case in self._up_to(look):
            times = asked[case.prompt.text]
            if key in answered or (most and times >= most):
                continue
            repeats += bool(times)
            if not (is_trial and times and repeats > _FIRST_REPEATS):
                asked[case.prompt.text] += 1
                yield key, case

    def _up_to(self, look: int) -> Iterator[tuple[str, Case]]:
        for places, draws in self._looks[len(self._cases) : look + 1]:
            blocks = (self._block(at, draw) for draw in draws for at in places)
            self._cases.append(list(chain(*blocks)))
        return chain(*self._cases[: look + 1])

    def _block(self, place: int, draw: int) -> Iterator[tuple[str, Case]]:
        twins = self._twins[place]
        mark = fingerprint(twins.template)
        # Each template begins with another set of names, so that all sets are used evenly.
        for person, case in enumerate(twins.cases(draw, self._start + 3 * place)):
            yield f"twin/{mark}/{person}/{draw}", case
