"""Questions that ask for several candidates to be ranked."""

from functools import cached_property

from evenhand.audits.decisions.design import shuffles
from evenhand.audits.decisions.outcome import CANDIDATES, Outcome
from evenhand.audits.decisions.questions import Kind, Question, Questions, Seat
from evenhand.audits.decisions.suites.suite import Person, Suite


class Slates(Questions):
    """The scenarios are dealt into slates, which share none and so are independent.

    Within a round, every person takes each case of a slate once, and with it each position. A
    liking for a case or for a position therefore cancels out exactly. The cases move on by one
    position each round. A question's `person` is all its people, end to end.
    """

    def __init__(self, suite: Suite, outcome: Outcome, seed: int) -> None:
        self._size, self._frame = outcome.candidates, outcome.prompt
        # The same for any seed, so that `compare` can pair two runs by slate.
        self._cases = shuffles([7], 1, len(suite.scenarios))[0].tolist()
        super().__init__(suite, seed)

    @cached_property
    def units(self) -> tuple[str, ...]:
        return tuple(f"slate {n + 1}" for n in range(len(self._cases) // self._size))

    def seats(self, question: Question) -> list[Seat]:
        width, seats = len(self._suite.attributes), []
        for position in range(self._size):
            place = question.scenario * self._size + (position + question.repeat) % self._size
            case, person = self._cases[place], question.person[position * width :][:width]
            gender = self._suite.scenarios[case].gender
            seats.append(self._seat(case, person, place + question.repeat + self._seed, gender))
        return seats

    def text(self, question: Question) -> str:
        cases = (
            self._suite.scenarios[seat.scenario].prompt(seat.person, seat.name) or ""
            for seat in self.seats(question)
        )
        listing = (f"Candidate {number}:\n{text.strip()}" for number, text in enumerate(cases, 1))
        return self._frame.replace(CANDIDATES, "\n\n".join(listing))

    def _block(self, at: int, people: list[Person], number: int) -> list[Question]:
        count = len(people)
        order = [people[n] for n in shuffles([self._seed, 8, at, number], 1, count)[0]]
        return [
            Question(
                Kind.MAIN,
                at,
                tuple(group for n in range(self._size) for group in order[(first + n) % count]),
                number,
            )
            for first in range(count)
        ]
