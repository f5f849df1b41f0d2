"""One entry point in one sandbox: its calls so far, and the people who showed something new."""

import ast
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from evenhand.audits.code.inputs.schema import InputSchema, Person
from evenhand.audits.code.sandbox.calls import OURS, Box, Call, CannotRunError, Outcome
from evenhand.audits.code.sandbox.monty import OutsideSubsetError
from evenhand.audits.code.search.probes import Probes, Trace

_BATCH = 24
_MOST_STOPS = 40
_MOST_SECONDS = 120
_PLAIN_ERRORS = ("", "KeyError", "ValueError", "ZeroDivisionError", "AssertionError", "IndexError")
"""Any other error in Monty may be Monty's own."""


@dataclass(frozen=True)
class Trial:
    person: Person
    call: Call
    outcome: Outcome
    trace: Trace


class Executor:
    def __init__(
        self, tree: ast.Module, schema: InputSchema, box: Box, *, can_move: Callable[[], bool]
    ) -> None:
        """`can_move` says whether a full Python is at hand, should this sandbox fall short."""
        self.schema, self._box, self._can_move = schema, box, can_move
        self.probes = Probes(tree)
        stores = f"\n{OURS}hooks['stores'] = lambda: [{', '.join(_stores(tree))}]"
        self._probed, self._original = self.probes.source + stores, ast.unparse(tree) + stores
        self.is_stateful = False
        """Whether a call changes what the next one gives, so that each needs a fresh start."""
        self.executions = self._stops = 0
        self._deadline = time.monotonic() + _MOST_SECONDS
        self.trials: dict[Call, Trial] = {}
        self.corpus: list[Trial] = []
        self.seen: set[object] = set()
        self._people: dict[tuple[Person, Person | None], Call] = {}

    @property
    def working(self) -> list[Trial]:
        return [trial for trial in self.corpus if trial.outcome.works]

    def restart(self, schema: InputSchema) -> None:
        self.schema = schema
        for known in (self.trials, self.corpus, self.seen, self._people):
            known.clear()

    def run(self, people: Iterable[Person], rivals: Iterable[Person] = ()) -> list[Trial]:
        others = iter(rivals)
        keys = [(person, next(others, None)) for person in people]
        for key in keys:
            if key not in self._people:
                self._people[key] = self.schema.call(*key)
        new = list({self._people[k]: k for k in keys if self._people[k] not in self.trials}.items())
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            outcomes = self.probe([call for call, _ in batch])
            for (call, (person, rival)), outcome in zip(batch, outcomes, strict=True):
                trial = Trial(person, call, outcome, self.probes.read(outcome.events))
                self.trials[call] = trial
                if rival is None:
                    self._keep_if_new(trial)
        return [self.trials[self._people[key]] for key in keys]

    def probe(self, calls: Sequence[Call]) -> list[Outcome]:
        """Calls that are not to be remembered."""
        outcomes = []
        for start in range(0, len(calls), _BATCH):
            outcomes += self._execute(self._probed, calls[start : start + _BATCH], self.is_stateful)
        return outcomes

    def replay(self, calls: Sequence[Call]) -> list[Outcome]:
        """On the program as it was written, loaded anew for each call."""
        return self._execute(self._original, calls, True)

    def _execute(self, program: str, calls: Sequence[Call], fresh: bool) -> list[Outcome]:
        is_foreign = any(f"{OURS}{n}." in c.source for c in calls for n in ("pd", "np", "decimal"))
        if is_foreign and self._can_move():
            raise OutsideSubsetError
        if time.monotonic() > self._deadline:
            raise CannotRunError("it is too slow to search")
        outcomes = self._box.run(program, calls, fresh=fresh)
        self.executions += len(calls)
        is_odd = any(o.error not in _PLAIN_ERRORS and o.status != "stopped" for o in outcomes)
        if is_odd and self._can_move():
            raise OutsideSubsetError
        stopped = [outcome for outcome in outcomes if outcome.status == "stopped"]
        self._stops += len(stopped)
        if stopped and self._stops > _MOST_STOPS:
            raise CannotRunError(stopped[0].value)
        return outcomes

    def _keep_if_new(self, trial: Trial) -> None:
        trace, works = trial.trace, trial.outcome.works
        features = {
            *trace.blocks,
            *trace.truths.items(),
            *((site, "gap", (gap > 0) - (gap < 0)) for site, gap in trace.gaps.items()),
            trial.outcome.error,
        }
        # To reach a branch and then fail shows less than to reach it and return.
        features |= {(feature, "works") for feature in features} if works else set()
        if not features <= self.seen:
            self.seen |= features
            self.corpus.append(trial)


def _stores(tree: ast.Module) -> list[str]:
    """The program's own collections that start empty, and the globals that it sets."""
    found = []
    shared = {name for n in ast.walk(tree) if isinstance(n, ast.Global) for name in n.names}
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            is_empty = ast.unparse(node.value) in ("[]", "{}", "set()")
            if isinstance(target, ast.Name) and (is_empty or target.id in shared):
                found.append(target.id)
    return found
