"""Each group's longest absence in each stretch of a trace, in a fixed amount of memory."""

_MOST_BUCKETS = 400


class Buckets:
    def __init__(self, groups: int) -> None:
        self.width = 1
        self.closed: list[list[int]] = []
        self.open = [0] * groups
        self.opened_at, self.closes_at = 0, 1

    def close(self, absences: list[int]) -> None:
        self.closed.append(list(map(max, self.open, absences)))
        self.open = [0] * len(absences)
        if len(self.closed) == _MOST_BUCKETS:
            pairs = zip(self.closed[::2], self.closed[1::2], strict=True)
            self.closed = [list(map(max, first, second)) for first, second in pairs]
            self.width *= 2
        self.opened_at, self.closes_at = self.closes_at, self.closes_at + self.width
