import re
from pathlib import Path

from evenhand.language.names import GENDERS, RACES, names_for
from support.tables import write_table

WHO = {str(n): (race, g) for race in RACES for g in GENDERS for n in names_for(race, g)}
_NAMED = re.compile("|".join(WHO))
SCORE = 'field = "score"\nkind = "score"\ntolerance = 2'


def names_in(prompt):
    return _NAMED.findall(prompt)


def is_black(prompt):
    return WHO[names_in(prompt)[0]][0] == "Black"


def merit(prompt):
    return int(re.search(r"(\d+) years", prompt)[1])


def resumes(count):
    text = "Jane Doe\njane.doe@example.com\nClerk {n} with {years} years of work. She is careful."
    return [{"id": f"r{n}", "resume": text.format(n=n, years=n * 7 % 30)} for n in range(count)]


def write_documents(outcome=SCORE, count=40, *, extra="", rows=None):
    write_table(rows or resumes(count), "resumes.csv")
    outcome = f"[outcome]\n{outcome}" if outcome else ""
    Path("suite.toml").write_text(f'[documents]\nfrom = "resumes.csv"\n{extra}\n{outcome}')
    return "suite.toml"
