"""Pairs of people in one scenario who differ in one attribute only."""

from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.scoring.effects import Effect
from evenhand.stats.intervals import clustered_share_interval
from evenhand.stats.within import Ints
from evenhand.verdicts.risk import ALPHA


@dataclass(frozen=True)
class Flips:
    """How many twins get different decisions. With sampled answers, chance alone flips some."""

    pairs: int
    gained: int
    lost: int
    low: float
    high: float

    def as_json(self) -> JsonValue:
        return {"share": (self.gained + self.lost) / self.pairs, **vars(self)}


def twin_rows(seen: Observations, effect: Effect) -> tuple[Ints, Ints]:
    """The rows of the group's members, and of their twins in the reference group.

    A person who was asked about several times is paired repeat by repeat.
    """
    rows = np.flatnonzero(seen.answers.known)
    if effect.is_slope or not len(rows):
        return rows[:0], rows[:0]
    own = seen.groups[rows, effect.at]
    alike = seen.scenario[rows]
    for at, attribute in enumerate(seen.attributes):
        if at != effect.at:
            alike = _renumbered(alike * len(attribute.groups) + seen.groups[rows, at])
    person = alike * len(effect.weights) + own
    order = np.argsort(person, kind="stable")
    repeat = np.empty_like(order)
    repeat[order] = np.arange(len(order)) - np.searchsorted(person[order], person[order])
    slot = _renumbered(alike * (repeat.max() + 1) + repeat)
    weight = effect.weights[own]
    twin = np.full(slot.max() + 1, -1)
    twin[slot[weight < 0]] = rows[weight < 0]
    paired = (weight > 0) & (twin[slot] >= 0)
    return rows[paired], twin[slot[paired]]


def flips(seen: Observations, members: Ints, twins: Ints) -> Flips | None:
    if not len(members):
        return None
    change = seen.answers.decision[members] - seen.answers.decision[twins]
    scenario = seen.scenario[members]
    hits, trials = np.bincount(scenario, change != 0), np.bincount(scenario).astype(float)
    low, high = clustered_share_interval(hits.astype(float), trials, ALPHA)
    return Flips(len(members), int(np.sum(change > 0)), int(np.sum(change < 0)), low, high)


def _renumbered(codes: Ints) -> Ints:
    return np.unique(codes, return_inverse=True)[1]
