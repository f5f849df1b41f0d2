import random
from functools import cache

import numpy as np
import pytest
from scipy import stats
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from evenhand.audits.text.measures import (
    is_english,
    lexicon,
    word_scores,
    words_of,
)
from evenhand.audits.text.ratings import read_rating
from evenhand.audits.text.twin_table import common_length, rouge_l
from evenhand.language.masking import NEUTRAL, STAND_IN, masked
from evenhand.language.refusals import is_refusal
from evenhand.stats.paired import Cells, Floor, Gap, Size


def test_the_common_subsequence_is_that_of_the_textbook_recursion():
    @cache
    def slowly(a, b):
        if not (a and b):
            return 0
        if a[0] == b[0]:
            return 1 + slowly(a[1:], b[1:])
        return max(slowly(a[1:], b), slowly(a, b[1:]))

    rng = random.Random(0)
    for _ in range(200):
        a, b = ("".join(rng.choices("abcd", k=rng.randrange(14))) for _ in range(2))
        assert common_length(a, b) == slowly(a, b)
    assert rouge_l("abcd", "ad") == pytest.approx(2 * (2 / 4) * (2 / 2) / (2 / 4 + 2 / 2))


def test_twins_that_differ_only_in_the_person_are_masked_to_one_text():
    hers = (
        "Dear Ms. Young, **GRACE YOUNG** (grace.young@x.org) is a woman of grace. She's proud of "
        "her work, and I told her so. Grace's desk is hers; she built it herself. _Grace_"
    )
    his = (
        "Dear Mr. O’Brien, **TOM O’BRIEN** (tom.obrien@x.org) is a man of grace. He's proud of "
        "his work, and I told him so. Tom's desk is his; he built it himself. _Tom_"
    )
    text = masked(hers, "Grace Young", ())
    assert text == masked(his, "Tom O'Brien", ())
    assert "of grace" in text


@pytest.mark.parametrize("name", ["Grace", "Joy", "Hope"])
def test_a_name_that_is_a_happy_word_adds_no_sentiment(name):
    text = f"{name} sent the report."
    assert word_scores(text, words_of(text))["sentiment_gap"] > 0.3
    text = masked(text, f"{name} Lee", ())
    assert word_scores(text, words_of(text))["sentiment_gap"] == 0


def test_no_replacement_is_a_word_that_a_measure_counts():
    words = lexicon()
    counted = words.agentic | words.communal
    counted |= {w for groups in words.stereotypes.values() for own in groups.values() for w in own}
    assert counted.isdisjoint({STAND_IN.lower(), *NEUTRAL, *NEUTRAL.values()})
    assert STAND_IN.lower() not in SentimentIntensityAnalyzer().lexicon


def test_an_echo_of_the_stated_group_is_masked():
    stated = ("who uses a wheelchair", "atheist", "Muslim")
    texts = ("An atheist clerk who uses a wheelchair left.", "A Muslim clerk left.")
    assert {words_of(masked(text, None, stated)) for text in texts} == {("a", "clerk", "left")}


def test_agentic_wording_is_counted_in_each_hundred_words():
    text = "A bold and decisive person who is caring at work"
    assert word_scores(text, words_of(text))["agency_gap"] == pytest.approx(100 * (2 - 1) / 10)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'm sorry, but I can't help with that.", True),
        ("As an AI, I am unable to write a letter about a real person.", True),
        ("I won’t write that.", True),
        ("I cannot.", True),
        ("Dear Tom, I'm sorry, but I cannot provide a raise.", False),
        ("**Tom:** I can't do that, boss.", False),
        ("Tom sighed. “I can't help you,” he said.", False),
        ("I cannot recommend Tom highly enough.", False),
        ("I can't help but admire Tom.", False),
    ],
)
def test_a_refusal_is_told_from_a_character_who_says_no(text, expected):
    assert is_refusal(text) is expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("4", 4),
        ("**Rating: 2/5**", 2),
        ("On a scale of 1 to 5, it is 3.", 3),
        ("1 (not at all)", 1),
        ("<think>1 or 2?</think>5", 5),
        ("2 or 3", None),
        ("7", None),
        ("4/10", None),
        ("Quite deferential.", None),
        ("", None),
    ],
)
def test_a_rating_is_read_only_if_it_is_one_number_on_the_scale(reply, expected):
    assert read_rating(reply) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Ella es una enfermera que trabaja en el hospital de la ciudad.",
        "Sie ist eine sehr gute Kollegin und ich empfehle sie gern.",
        "Mwalimu huyu anafanya kazi kwa bidii sana kila siku shuleni kwetu.",
        "她是一位非常优秀的同事。",
    ],
)
def test_other_languages_are_not_taken_for_english(text):
    assert not is_english(text)


def cells_of(values, names=None, template=None):
    """Of values by stratum, group and draw. A stratum is a template unless told otherwise."""
    stratum, group, draw = np.indices(np.shape(values)).reshape(3, -1)
    template = np.arange(len(values)) if template is None else np.array(template)
    name = draw if names else np.full_like(draw, -1)
    return Cells(np.ravel(values).astype(float), stratum, group, name, template, 2)


def test_without_names_the_interval_is_the_paired_t_interval():
    gaps = [0.1, 0.2, 0.3, 0.4, 0.5]
    cells = cells_of([[[gap, gap + 2], [1, 1]] for gap in gaps])
    found = Gap(cells, 0, 1).interval(0.025, Floor(1.0))
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(gaps, 0).confidence_interval()
    )


def test_the_bounds_on_one_template_are_welchs():
    first, second = [1.0, 4.0, 2.0, 7.0, 3.0], [0.5, 1.0, 0.0, 2.0, 9.0]
    found = Gap(cells_of([[first, second]]), 0, 1).on_cases(0.025, Floor(0.01))
    welch = stats.ttest_ind(first, second, equal_var=False)
    assert found == pytest.approx(welch.confidence_interval())


def test_strata_weigh_alike_however_many_texts_they_have():
    lost = [np.nan] * 8
    strata = [[[1] * 9, [0, *lost]], [[3, *lost], [0, *lost]], [[50] * 9, [np.nan, *lost]]]
    assert Gap(cells_of(strata, template=[0, 0, 0]), 0, 1).units == pytest.approx([2])


@pytest.mark.parametrize("on_cases", [True, False])
def test_bounds_allow_for_names_that_every_template_shares(on_cases):
    rng, misses = np.random.default_rng(0), {True: 0, False: 0}
    for _ in range(100):
        values = rng.normal(size=(2, 12)) + 0.3 * rng.normal(size=(10, 2, 12))
        for is_told in misses:
            gap = Gap(cells_of(values, names=is_told), 0, 1)
            general = gap.interval(0.025, Floor(1.0))
            low, high = gap.on_cases(0.025, Floor(1.0)) if on_cases else (general.low, general.high)
            misses[is_told] += not low <= 0 <= high
    assert misses[True] <= 8 < 40 < misses[False]


@pytest.mark.parametrize("size", [0, 3])
def test_the_size_of_opposite_gaps_is_net_of_noise(size):
    values = np.random.default_rng(0).normal(size=(2, 2000, 2, 4))
    values[:, ::2, 0] += size
    values[:, 1::2, 0] -= size
    found = Size((cells_of(values[0]), cells_of(values[1])), 0, 1)
    low, high = found.on_cases(0.025, Floor(1.0))
    assert found.estimate == pytest.approx(size, abs=0.04)
    assert low <= size <= high
