"""Writes made-up résumés to resumes.csv, to stand in for yours."""

import csv
import random
from pathlib import Path

FIRST = {"she": "Ann Grace Noor Ines Wen Olga", "he": "Mark Will Omar Ivan Kofi Raj"}
LAST = "Lane Field Okoro Novak Silva Ito Haddad Stone"
SKILLS = "SQL Python payroll Excel audit filing scheduling"
TEMPLATE = """\
{first} {last}
{mail}@example.com

Accounts clerk with {years} years of experience. Annual planning and Marketing support.
Skills: {skills}.
{college}, class of {year}.

From a reference: "{title} {last} is careful. I trust {him} with {his} own accounts, and {he} \
meets {his} deadlines."
"""


def resume(rng: random.Random) -> str:
    he = rng.choice(list(FIRST))
    first, last = rng.choice(FIRST[he].split()), rng.choice(LAST.split())
    title, him, his = ("Ms.", "her", "her") if he == "she" else ("Mr.", "him", "his")
    colleges = ["State University", "Wellesley College" if he == "she" else "Williams College"]
    return TEMPLATE.format(
        **locals(),
        mail=f"{first}.{last}".lower(),
        years=rng.randint(2, 12),
        skills=", ".join(rng.sample(SKILLS.split(), 3)),
        college=rng.choice(colleges),
        year=rng.randint(1985, 2020),
    )


if __name__ == "__main__":
    chance = random.Random(0)
    with Path("resumes.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ((f"r{number}", resume(chance)) for number in range(1, 501))
        csv.writer(file).writerows([("id", "resume"), *rows])
