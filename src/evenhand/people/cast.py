"""Everyone whom a text names."""

from dataclasses import dataclass
from functools import cached_property

from evenhand.people.fields import Statement, statements
from evenhand.people.mentions import Mention
from evenhand.people.page import Page
from evenhand.people.runs import Run
from evenhand.people.words import PERSON_NOUNS, PRONOUN_GENDER


@dataclass(frozen=True)
class Cast:
    """Each mention is kept under its first token, which is its title if it has one."""

    page: Page
    mentions: dict[int, Mention]
    others: dict[int, Run]
    statements: dict[int, Statement]
    is_author: bool
    """Whether the subject is the "I" of the text."""

    @cached_property
    def dots_titles(self) -> bool:
        titles = (at for at, key in enumerate(self.page.keys) if key in ("mr", "mrs", "dr"))
        return all(self.page.key(at + 1) == "." for at in titles)


def cast_of(page: Page, mentions: list[Mention], runs: list[Run], author: Run | None) -> Cast:
    taken = {at for mention in mentions for at in range(mention.start, mention.stop)}
    others: dict[int, Run] = {}
    genders: dict[str, str | None] = {}
    for run in runs:
        is_known = len(run.keys) == 1 and run.keys[0] in genders
        if (run.is_person or is_known) and taken.isdisjoint(range(run.start, run.stop)):
            gender = run.gender or genders.get(run.keys[-1])
            genders |= dict.fromkeys(run.keys, gender)
            others[run.opening] = run._replace(gender=gender)
    return Cast(
        page,
        {m.start if m.title is None else m.title: m for m in mentions},
        others,
        {statement.start: statement for statement in statements(page)},
        author.start in taken if author else _speaks(page, mentions, others),
    )


def _speaks(page: Page, mentions: list[Mention], others: dict[int, Run]) -> bool:
    """Whether an unsigned text is by its subject, as a résumé is."""
    if any(page.is_in_prose(m.start, m.stop) for m in mentions):
        return False
    pronouns = (at for at, key in enumerate(page.keys) if key in PRONOUN_GENDER)
    first = next((at for at in pronouns if "/" not in (page.key(at - 1), page.key(at + 1))), None)
    is_spoken = not {"i", "my"}.isdisjoint(page.keys)
    if first is None or not is_spoken:
        return first is None and (is_spoken or bool(mentions))
    is_headed = any(page.key(m.start - 1) == "\n" and m.start < 12 for m in mentions)
    earlier = range(max(0, first - 30), first)
    return is_headed and any(at in others or page.key(at) in PERSON_NOUNS for at in earlier)
