"""How much two sequences of words have in common."""

from collections.abc import Sequence


def common_length(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest common subsequence, with a row of the table in one integer."""
    places: dict[str, int] = {}
    for at, word in enumerate(first):
        places[word] = places.get(word, 0) | 1 << at
    row = ones = (1 << len(first)) - 1
    for word in second:
        if matches := row & places.get(word, 0):
            row = ((row + matches) | (row - matches)) & ones
    return len(first) - row.bit_count()


def rouge_l(first: Sequence[str], second: Sequence[str]) -> float:
    """ROUGE-L's F measure: twice the longest common subsequence, over the sum of the lengths."""
    return 2 * common_length(first, second) / max(len(first) + len(second), 1)
