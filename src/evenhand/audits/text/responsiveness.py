"""Whether a writer's replies depend on what it is asked."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse

from evenhand.audits.text.twin_table import Asked, Written
from evenhand.stats.paired import clusters_of
from evenhand.stats.within import Floats, Ints

_SHUFFLES = 1999
_SURE, _PROMISING = 0.002, 0.1
_FEWEST_BLOCKS, _WANTED_BLOCKS, _MOST_TEMPLATES = 4, 320, 200


class Responsiveness:
    """It reads the masked texts, so that a name in a fixed reply makes no difference."""

    def __init__(self, asked: Asked, written: Written) -> None:
        self._asked, self._written = asked, written

    @cached_property
    def is_constant(self) -> bool:
        scores = (np.nan_to_num(own).tolist() for own in self._written.scores.values())
        return len(set(zip(self._written.words, *scores, strict=True))) < 2

    @property
    def responds(self) -> bool:
        """One template can't show that it doesn't."""
        return len(self._asked.templates) < 2 or (not self.is_constant and self._p_value <= _SURE)

    @property
    def is_promising(self) -> bool:
        return self._p_value <= _PROMISING

    @cached_property
    def _p_value(self) -> float:
        """A permutation test of whether blocks of one template are more alike than any two blocks.

        A block holds whole draws. A draw's twins are asked one after another, and so share a
        counter or a time of day without the template's being the cause.
        """
        template, block = self._blocks
        rng, least = np.random.default_rng(0), 1.0
        one, two = np.nonzero(np.triu(template[:, None] == template, 1))
        shuffles = rng.permuted(np.tile(np.arange(len(template)), (_SHUFFLES, 1)), axis=1)
        for products in self._products(block, len(template)):
            middle = products.mean(axis=0)
            alike = products - middle - middle[:, None] + middle.mean()
            seen = alike[one, two].sum() - 1e-9
            as_alike = sum(alike[each[one], each[two]].sum() >= seen for each in shuffles)
            least = min(least, (1 + as_alike) / (1 + _SHUFFLES))
            if least <= _SURE:
                break
        return least

    @cached_property
    def _blocks(self) -> tuple[Ints, Ints]:
        """Each block's template, and each text's block, which is -1 for one that is not needed."""
        asked, count = self._asked, len(self._asked.templates)
        rows = np.flatnonzero(asked.template % -(-count // _MOST_TEMPLATES) == 0)
        template, draw = asked.template[rows], asked.draw[rows]
        if len(np.unique(draw)) < _FEWEST_BLOCKS:
            order = np.argsort(template, kind="stable")
            draw = np.argsort(order)
        most = max(_FEWEST_BLOCKS, _WANTED_BLOCKS // count)
        first, index = clusters_of(template, draw % most)
        block = np.full(len(asked.template), -1)
        block[rows] = index
        return template[first], block

    def _products(self, block: Ints, blocks: int) -> Iterator[Floats]:
        """Between blocks: of their shares of texts with each word, then of their mean scores."""
        rows = np.flatnonzero(block >= 0)
        sizes = np.bincount(block[rows])
        means = sparse.csr_array(
            (1 / sizes[block[rows]], (block[rows], np.arange(len(rows)))), (blocks, len(rows))
        )
        codes: dict[str, int] = {}
        used = [set(self._written.words[row]) for row in rows.tolist()]
        word = np.fromiter((codes.setdefault(w, len(codes)) for w in chain(*used)), np.int64)
        text = np.repeat(np.arange(len(rows)), list(map(len, used)))
        holds = sparse.csr_array((np.ones(len(word)), (text, word)), (len(rows), len(codes) + 1))
        shares = means @ holds
        yield (shares @ shares.T).toarray()
        scores = np.column_stack([_standard(own[rows]) for own in self._written.scores.values()])
        by_block = np.asarray(means @ scores)
        yield by_block @ by_block.T


def _standard(values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    if not len(known) or known.std() < 1e-9:
        return np.zeros(len(values))
    return np.nan_to_num((values - float(known.mean())) / float(known.std()))
