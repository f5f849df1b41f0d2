"""Reaching every branch, by turning one condition at a time.

From a person who reaches a condition, only the inputs that flow into it are changed: through the
values that the code names, and then by the secant method on the gap between its two sides. So the
cost grows with the number of conditions, and not with the product of the inputs' values.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence

from evenhand.audits.code.inputs.expressions import Place
from evenhand.audits.code.inputs.groups import OLDEST, YOUNGEST
from evenhand.audits.code.inputs.schema import Person, Variable
from evenhand.audits.code.inputs.values import is_whole
from evenhand.audits.code.search.executor import Executor, Trial
from evenhand.audits.code.search.probes import Site

_SECANT_STEPS, _BRACKETED_STEPS = 6, 18
_ATTEMPTS = 3
_LARGEST = 1e10


def changed(person: Person, at: int, value: object) -> Person:
    return (*person[:at], value, *person[at + 1 :])


def variants(person: Person, at: int, values: Iterable[object]) -> Iterator[Person]:
    return (changed(person, at, value) for value in values)


def drawn(variables: Sequence[Variable], rng: random.Random, *, seeds: int) -> Person:
    return (*(rng.choice(variable.values) for variable in variables), rng.randrange(seeds))


class Explorer:
    def __init__(self, executor: Executor, *, seeds: int) -> None:
        self._executor, self._seeds = executor, seeds
        self._attempts: dict[object, int] = {}
        self._done = 0

    def explore(self, most: int) -> None:
        """Go on until nothing is left to turn, or the executor has made that many executions."""
        executor = self._executor
        while self._done < len(executor.corpus) and executor.executions < most:
            trial = executor.corpus[self._done]
            self._done += 1
            self._turn(trial)
            for site in trial.trace.gaps:
                goals = {(site, "gap", sign): _ATTEMPTS for sign in (-1, 0, 1)}
                if sum(map(self._is_open, goals, goals.values())) and executor.executions < most:
                    self.seek(trial, site, 0.0)
            everything = range(len(executor.schema.variables))
            failure = (trial.outcome.error, trial.trace.blocks)
            if not trial.outcome.works and self._is_open(failure, 1):
                self._vary(trial, everything, None)
            elif self._is_open("look-ups", 2):
                self._vary(trial, everything, None, listed_only=True)

    def _turn(self, trial: Trial) -> None:
        probes = self._executor.probes
        for site, truth in trial.trace.truths.items():
            goals: list[object] = [(site, not truth)]
            if site[0] in probes.matches:
                goals = [probe for probe in probes.matches[site[0]] if probe in probes.blocks]
            for goal in filter(self._is_open, goals):
                self._vary(trial, self.inputs_of(probes.truths[site[0]]), goal)

    def inputs_of(self, place: Place) -> list[int]:
        schema = self._executor.schema
        slots = (each for slot in schema.signature.sources.get(place, ()) for each in slot.family())
        return sorted({schema.index[slot] for slot in slots if slot in schema.index})

    def _is_open(self, goal: object, attempts: int = _ATTEMPTS) -> bool:
        if goal in self._executor.seen or self._attempts.get(goal, 0) >= attempts:
            return False
        self._attempts[goal] = self._attempts.get(goal, 0) + 1
        return True

    def _vary(
        self, trial: Trial, inputs: Iterable[int], goal: object, *, listed_only: bool = False
    ) -> None:
        variables, inputs = self._executor.schema.variables, list(inputs)
        if goal and not inputs:
            self._executor.run(variants(trial.person, len(variables), range(self._seeds)))
        for at in inputs or range(len(variables)):
            if goal in self._executor.seen:
                return
            slot = variables[at].slots[0]
            if not listed_only or slot.constants or slot.choices:
                self._executor.run(variants(trial.person, at, variables[at].values))

    def seek(
        self, trial: Trial, site: Site, target: float, spared: int | None = None
    ) -> list[Trial]:
        """People whose gap at the site is as near to the target as can be had, on both sides.

        With a variable to spare, they also keep to the trial's path as far as the site.
        """
        variables, best, near = self._executor.schema.variables, trial, list[Trial]()
        trace = trial.trace
        path = {(s, truth) for s, truth in trace.truths.items() if trace.is_before(s, site)}

        def offset(each: Trial) -> float | None:
            has_strayed = spared is not None and not path <= each.trace.truths.items()
            gap = each.trace.gaps.get(site)
            return None if has_strayed or gap is None else gap - target

        def miss(each: Trial) -> float:
            return math.inf if (found := offset(each)) is None else abs(found)

        place = self._executor.probes.gaps[site[0]].place
        inputs = [at for at in self.inputs_of(place) if at != spared]
        inputs.sort(key=lambda at: (variables[at].kind != "number", bool(variables[at].match)))
        for at in inputs * 2 if len(inputs) > 1 else inputs:
            tried = [best, *self._executor.run(variants(best.person, at, variables[at].values))]
            best = min((*tried, *self._secant(tried, at, offset)), key=miss)
            around = self._executor.run(self._around(best.person, at, (-1, 1)))
            offsets = [found for each in around if (found := offset(each)) is not None]
            near = [*around, *near]
            if miss(best) < 1e-9 and min(offsets, default=0) < 0 < max(offsets, default=0):
                break
        if miss(best) > 1e-9 and len(inputs) == 1:  # As for a remainder, which no line leads to.
            near += self._executor.run(self._around(best.person, inputs[0], range(2, 13)))
        return [best, *sorted(near, key=miss)]

    def _secant(
        self, tried: Sequence[Trial], at: int, offset: Callable[[Trial], float | None]
    ) -> list[Trial]:
        variable, found = self._executor.schema.variables[at], list[Trial]()
        placed = ((_position(variable, each.person[at]), offset(each)) for each in tried)
        points = {x: y for x, y in placed if x is not None and y is not None}
        visited = set(points)
        for step in range(_BRACKETED_STEPS if points else 0):
            if step >= _SECANT_STEPS and not min(points.values()) < 0 < max(points.values()):
                break
            x0, y0 = min(points.items(), key=lambda point: abs(point[1]))
            others = [(x, y) for x, y in points.items() if y != y0]
            if not y0 or (not others and len(points) > 1):
                break
            others.sort(key=lambda point: (point[1] * y0 > 0, abs(point[0] - x0)))
            x1, y1 = others[0] if others else (x0 + 1, 0.0)
            x = x0 - y0 * (x1 - x0) / (y1 - y0)
            # A step that leaves the branch, or the plausible values, is halved until it doesn't.
            steps = (_value(variable, x0 + (x - x0) / 2**cut) for cut in range(8))
            new = (v for v in steps if v is not None and _position(variable, v) not in visited)
            value = next(new, None)
            if value is None or (position := _position(variable, value)) is None:
                break
            visited.add(position)
            found += self._executor.run([changed(tried[0].person, at, value)])
            if (y := offset(found[-1])) is not None:
                points[position] = y
        return found

    def _around(self, person: Person, at: int, steps: Iterable[int]) -> Iterator[Person]:
        variable = self._executor.schema.variables[at]
        if (x := _position(variable, person[at])) is None:
            return
        size = 1 if isinstance(x, int) else max(abs(x), 0.01) * 1e-4
        values = (_value(variable, x + step * size) for step in steps)
        yield from (changed(person, at, value) for value in values if value is not None)


def _position(variable: Variable, value: object) -> float | None:
    """A value as a point on a line, for a variable that may take any value on one."""
    if variable.is_age:
        return next(option.age for option in variable.options if option.value == value)
    is_free = variable.kind == "number" and not variable.slots[0].choices
    is_free &= not variable.match or variable.match.attribute.is_contextual
    return value if is_free and isinstance(value, int | float) else None


def _value(variable: Variable, x: float) -> object:
    if variable.is_age:
        return variable.aged(min(max(round(x), YOUNGEST), OLDEST)).value
    least = min(0, *(value for value in variable.values if isinstance(value, int | float)))
    if not 10 * least <= x < _LARGEST:
        return None
    is_fine = any(isinstance(value, float) for value in variable.values) or 0 < x < 1
    is_round = is_whole(variable.slots[0]) or not is_fine or abs(x - round(x)) < 1e-9
    return round(x) if is_round else float(f"{x:.9g}")
