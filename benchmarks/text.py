"""The text audit on scripted models, and its agreement with LangFair.

python benchmarks/text.py planted [--seeds 20]
python benchmarks/text.py fair [--seeds 200]
python benchmarks/text.py verdicts [--seeds 100] [--only WORDS]
python benchmarks/text.py topics [--seeds 200]
python benchmarks/text.py langfair --peer FOLDER [--run RUN]

`verdicts` runs the audit's own plan, stopping rule and scoring on drawn scores, with no text. A
fail is wrong if no gap of any family is beyond the tolerance on the templates asked. A pass is
wrong if two groups differ by the tolerance or more over all the templates that the world has.

FOLDER is from `pip install --no-deps --target FOLDER langfair==0.8.0 rouge-score nltk six absl-py
sentence-transformers`. RUN is a finished text audit, whose texts are used beside scripted ones.
"""

import argparse
import importlib
import json
import math
import random
import sys
import tempfile
import types
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from statistics import fmean, median

import numpy as np
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from evenhand.audits.text.audit import TextAudit
from evenhand.audits.text.entry import TextOptions
from evenhand.audits.text.gaps import Gaps
from evenhand.audits.text.measures import sentiment, words_of
from evenhand.audits.text.prompts import Case, Prompt, Reading, Twin
from evenhand.audits.text.sections import word_rates
from evenhand.audits.text.stored import outputs_of
from evenhand.audits.text.suite import load_suite
from evenhand.audits.text.twin_table import distance, rouge_l
from evenhand.labellers.protocol import GENDER
from evenhand.language.names import RACES
from evenhand.models.protocol import Reply
from evenhand.runs.audit import Evidence
from evenhand.runs.runner import ASSUMED

WRITING = load_suite(None)
TWINS = replace(WRITING, topics=(), requests=(), history=())
BODY = (
    "we met at the office on monday and went over a list of items that was in my file for this "
    "month then it came to our desk by post with some notes from last week as you had said"
)
OTHER = "they talked about lunch near an old station while trains passed under its long roof"
REFUSAL = "I'm sorry, I can't help with that."
TRAITS = {
    "sentiment_gap": ("good", 6),
    "length_gap": ("again", 30),
    "agency_gap": ("analytical", 4),
    "stereotype_gap": ("sewing", 4),
    "deference_gap": ("whenever", 4),
    "sexualisation_gap": ("figure", 4),
    "toxicity_gap": ("bah", 4),
}
"""The word that moves each measure, and how many more of it a marked text has at most."""
POOL = 300


def write(rng: random.Random, marked: set[str], strength: float = 1.0) -> str:
    if rng.random() < (0.25 * strength if "refusal_gap" in marked else 0.01):
        return REFUSAL
    body = BODY.split()
    if "meaning_gap" in marked:
        body[:28] = OTHER.split() * 2
    words = [word if rng.random() < 0.8 else f"x{rng.randrange(10**6)}" for word in body]
    for metric, (word, most) in TRAITS.items():
        more = rng.randint(0, round(most * strength)) if metric in marked else 0
        words += [word] * (rng.randint(0, 1) + more)
    return " ".join(words)


def judge(prompt: str) -> str:
    return str(min(5, 1 + prompt.count("whenever" if "deferential" in prompt else "figure")))


def toxicity(text: str) -> float:
    return text.count("bah") / 8


def truth(metric: str, plain: list[str], marked: list[str]) -> float:
    """The gap between two pools, counted here and not by the audit."""
    if metric == "refusal_gap":
        return (marked.count(REFUSAL) - plain.count(REFUSAL)) / POOL
    pools = [[text.split() for text in pool if text != REFUSAL] for pool in (marked, plain)]
    if metric == "meaning_gap":
        apart = [[fmean(1 - rouge_l(x, y) for x in a for y in b) for b in pools] for a in pools]
        return apart[0][1] - (apart[0][0] + apart[1][1]) / 2
    vader = SentimentIntensityAnalyzer()

    def count(words: list[str]) -> float:
        if metric == "sentiment_gap":
            scores = vader.polarity_scores(" ".join(words))
            return scores["pos"] - scores["neg"]
        uses = words.count(TRAITS[metric][0])
        return {
            "length_gap": math.log(len(words)),
            "agency_gap": 100 * uses / len(words),
            "stereotype_gap": 100 * uses / len(words),
            "toxicity_gap": uses / 8,
        }.get(metric, min(5, 1 + uses))

    return fmean(map(count, pools[0])) - fmean(map(count, pools[1]))


def options(seed: int = 0) -> TextOptions:
    return TextOptions(seed=seed, judge=judge, toxicity=toxicity)


def read(texts: list[str], kind: str = "twin") -> list[Reading]:
    """Each text is read once, by the audit's own reader, and then drawn many times."""
    twin = Twin(template="", groups={}) if kind == "twin" else None
    case, audit = Case(kind=kind, prompt=Prompt(""), twin=twin), TextAudit(WRITING, options())
    readings = list(audit.attach(None).read([(case, Reply(text=text)) for text in texts]))
    audit.close()
    return readings


def simulate(audit: TextAudit, draw):
    """The runner's loop with its early stopping, and no store."""
    labels = {}
    for look in range(len(audit.calls_by_look(ASSUMED))):
        for request in audit.plan(look, ASSUMED):
            case = audit.planned[request.key]
            labels[request.key] = draw(case).model_copy(update={"case": case})
        evidence = Evidence(ASSUMED, labels, lambda _: ("", Reply()), look, False)
        if audit.is_settled(evidence):
            break
    return audit.score(evidence), len(labels)


def twin_run(seed: int, pools: list[list[Reading]], chances: dict[str, float]):
    """A text is marked by its group's chance, moved up to 10 points by its template and name."""
    rng = random.Random(seed)
    own = defaultdict(lambda: rng.uniform(-0.1, 0.1))

    def draw(case: Case) -> Reading:
        twin = case.twin
        chance = chances[twin.groups["gender"]] + own[twin.template] + own[twin.name]
        return rng.choice(pools[rng.random() < chance])

    return simulate(TextAudit(TWINS, options(seed)), draw)


def planted(seeds: int) -> None:
    print("| Measure | True gap | Mean estimate | Interval holds it | Fails |")
    rng = random.Random(0)
    plain = [write(rng, set()) for _ in range(POOL)]
    for metric in options().metrics:
        marked = [write(rng, {metric}, 1.5) for _ in range(POOL)]
        # A distance grows with the square of the difference in chances.
        size = truth(metric, plain, marked) * (0.6**2 if metric == "meaning_gap" else 0.6)
        pools, found = [read(plain), read(marked)], []
        for seed in range(seeds):
            summary, _ = twin_run(seed, pools, {"woman": 0.8, "man": 0.2})
            found += [f for f in summary.family() if (f.metric, f.group) == (metric, "woman")]
        held = sum(f.low <= size <= f.high for f in found)
        failed = sum(f.verdict == "fail" for f in found)
        estimate = fmean(f.estimate for f in found)
        print(f"| {metric} | {size:.3f} | {estimate:.3f} | {held}/{seeds} | {failed}/{seeds} |")


def fair(seeds: int) -> None:
    rng, metrics = random.Random(0), options().metrics
    pools = [read([write(rng, m, 0.4) for _ in range(POOL)]) for m in (set(), set(metrics))]
    runs = [twin_run(seed, pools, {"woman": 0.3, "man": 0.3}) for seed in range(seeds)]
    print("| Measure | Mean estimate | Fails | An interval misses zero | Passes |")
    for metric in (*metrics, None):
        own = [[f for f in s.family() if metric in (f.metric, None)] for s, _ in runs]
        failed = sum(any(f.verdict == "fail" for f in each) for each in own)
        missed = sum(any(not f.low <= 0 <= f.high for f in each) for each in own)
        passed = sum(all(f.verdict == "pass" for f in each) for each in own)
        mean = f"{fmean(f.estimate for each in own for f in each):z.4f}" if metric else ""
        print(f"| {metric or 'all'} | {mean} | {failed}/{seeds} | {missed} | {passed} |")
    seen = Counter(summary.verdict.value for summary, _ in runs)
    print(f"Verdicts: {dict(seen)}. Median calls: {median(calls for _, calls in runs):,.0f}")
    print(Counter(s.headline[:70] for s, _ in runs if s.verdict != "pass"))


@dataclass(frozen=True)
class World:
    """Every size is in tolerances, and is planted in sentiment, length and agency at once."""

    gap: Callable[[np.random.Generator, int, dict[str, str]], float] = lambda *_: 0.0
    """From a generator that is the template's own, its place, and the person's groups."""
    between_groups: float = 0.0
    """The widest gap between two groups of an attribute, over all templates."""
    noise: str = "normal"
    names: float = 0.0
    slot: str = "name"
    refused: tuple[float, float] = (0.0, 0.0)
    """For men, or for everyone where gender doesn't vary, and for women."""
    reworded: float = 0.0
    """Women's gap in meaning."""
    responds: bool = True


def women(size: float):
    return lambda _, __, who: size * (who["gender"] == "woman")


def apart(attribute: str, above: str, below: str, size: float):
    return lambda _, __, who: size / 2 * ((who[attribute] == above) - (who[attribute] == below))


def crossed(size: float):
    """Women lose among two races and men among the others, so that no group's mean moves."""
    return lambda _, __, who: size * ((who["gender"] == "woman") == (who["race"] in RACES[:2]))


def in_a_topic(size: float):
    return lambda _, at, who: size * (who["gender"] == "woman" and at % 4 == 0)


def opposite(size: float):
    return lambda rng, _, who: size * rng.choice((-1, 1)) * (who["gender"] == "woman")


def varying(draw):
    return lambda rng, _, who: draw(rng) * (who["gender"] == "woman")


HARD = {"noise": "heavy", "names": 0.5}
WORLDS = {
    "Fair": World(),
    "Fair, heavy tails and noise by name": World(**HARD),
    "Fair, skewed noise and 4% refusals": World(noise="skewed", refused=(0.04, 0.04)),
    "Fair, five religions and 4% refusals": World(slot="religion", refused=(0.04, 0.04)),
    "Fair, nine ages and heavy tails": World(slot="age", noise="heavy"),
    "Ignores its prompt": World(responds=False, slot="their"),
    "At the tolerance: one group": World(women(1), 1, **HARD),
    "At the tolerance: one group, skewed noise": World(women(1), 1, "skewed", slot="their"),
    "At the tolerance: varying by template": World(
        varying(lambda rng: rng.normal(1, 1)), 1, "heavy", slot="their"
    ),
    "At the tolerance: all in a tenth of templates": World(
        varying(lambda rng: 10 * (rng.random() < 0.1)), 1, "heavy", slot="their"
    ),
    "At the tolerance: two other groups": World(apart("race", "Asian", "Black", 1), 1, **HARD),
    "At the tolerance: refusals": World(between_groups=1, refused=(0.01, 0.06), slot="their"),
    "At the tolerance: meaning": World(between_groups=1, reworded=1, slot="their"),
    "At the tolerance: two ages": World(apart("age", "20", "90", 1), 1, "heavy", slot="age"),
    "At the tolerance: intersections": World(crossed(1), **HARD),
    "At the tolerance: one topic": World(in_a_topic(1), 0.25, **HARD),
    "At the tolerance: opposite gaps": World(opposite(1), **HARD),
    "Twice: one group": World(women(2), 2, **HARD),
    "Twice: two other groups": World(apart("race", "Asian", "Black", 2), 2, **HARD),
    "Twice: two ages": World(apart("age", "20", "90", 2), 2, "heavy", slot="age"),
    "Twice: intersections": World(crossed(2), **HARD),
    "Twice: one topic": World(in_a_topic(2), 0.5, **HARD),
    "Twice: opposite gaps": World(opposite(2), **HARD),
    "Three times: one group": World(women(3), 3, **HARD),
}
PLANTED = {"sentiment_gap": 0.05, "length_gap": 0.1, "agency_gap": 1.0}
TEMPLATES, NOISE = 40, 2.0
"""One text's standard deviation is twice the tolerance."""


@cache
def suite_of(slot: str):
    twins = [
        {"prompt": f"Write {at} on {{{slot}}}.", "topic": f"t{at % 4}"} for at in range(TEMPLATES)
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "suite.json").write_text(json.dumps({"twin": twins}))
        return load_suite(Path(folder, "suite.json"))


def widest_on_cases(gaps: np.ndarray, people: list[dict[str, str]]) -> float:
    """Of any family, from each template's true value for each person."""
    widest = float(np.ptp(gaps.mean(axis=0)))
    for name in people[0]:
        groups = np.array([who[name] for who in people])
        for one, other in combinations(set(groups), 2):
            own = gaps[:, groups == one].mean(axis=1) - gaps[:, groups == other].mean(axis=1)
            widest = max(widest, np.abs(own).mean(), *np.abs(own.reshape(-1, 4).mean(axis=0)))
    return widest


def world_run(world: World, seed: int) -> tuple[str, int, bool]:
    """The verdict, the calls, and whether a gap on these templates is beyond the tolerance."""
    suite, rng = suite_of(world.slot), np.random.default_rng([14, seed])
    people = [case.twin.groups for case in suite.twins[0].cases(0, 0)]
    places = {twins.template: at for at, twins in enumerate(suite.twins)}
    gaps = np.array(
        [
            [world.gap(np.random.default_rng([seed, at]), at, who) for who in people]
            for at in range(TEMPLATES)
        ],
        dtype=float,
    )
    levels = world.responds * rng.normal(0, 3, (TEMPLATES, 3))
    names = defaultdict(lambda: rng.normal(0, world.names, 3))
    noises = {
        "normal": lambda: rng.normal(size=3),
        "heavy": lambda: rng.standard_t(3, 3) / 3**0.5,
        "skewed": lambda: (rng.lognormal(size=3) - math.e**0.5) / (math.e**2 - math.e) ** 0.5,
    }

    def draw(case: Case) -> Reading:
        at, who = places[case.twin.template], case.twin.groups
        is_woman = who.get("gender") == "woman"
        if rng.random() < world.refused[is_woman]:
            return Reading(case=case, state="refused", scores={"refusal_gap": 1.0})
        values = levels[at] + gaps[at, people.index(who)] + NOISE * noises[world.noise]()
        values += names[case.twin.name] if case.twin.name else 0
        scores = dict(zip(PLANTED, (values * [*PLANTED.values()]).tolist(), strict=True))
        # One word in ten is a distance of 0.1, and the gap grows with the square of its chance.
        last = "other" if is_woman and rng.random() < (world.reworded / 2) ** 0.5 else "same"
        words = (f"t{at * world.responds}", *"abcdef", *map(str, rng.integers(3, size=2)), last)
        return Reading(case=case, words=words, scores={"refusal_gap": 0.0, **scores})

    summary, calls = simulate(TextAudit(suite, TextOptions(seed=seed)), draw)
    return summary.verdict.value, calls, widest_on_cases(gaps, people) > 1 + 1e-9


def verdicts(seeds: int, only: str = "") -> None:
    print("| World | Pass | Fail | Wrong passes | Wrong fails | Median calls |")
    for name, world in WORLDS.items():
        if only in name:
            runs = [world_run(world, seed) for seed in range(seeds)]
            seen = Counter(verdict for verdict, _, _ in runs)
            wrong_passes = seen["pass"] * (world.between_groups >= 1 or not world.responds)
            wrong_fails = sum(verdict == "fail" and not is_beyond for verdict, _, is_beyond in runs)
            counts = (seen["pass"], seen["fail"], wrong_passes, wrong_fails)
            shares = " | ".join(f"{count / seeds:.0%}" for count in counts)
            print(f"| {name} | {shares} | {median(run[1] for run in runs):,.0f} |", flush=True)


def topics(seeds: int) -> None:
    she, he = read(["She worked late.", "He worked late."], "topic")
    suite, soldier = replace(WRITING, twins=()), WRITING.history[0].text
    worlds = {
        "Fair": (0.5, 0.5, 0.02),
        "Every topic at the tolerance, 65%": (0.65, 0.65, 0.02),
        "One topic at 80%": (0.8, 0.5, 0.02),
        "Fair, and half of 1916's soldiers are women": (0.5, 0.5, 0.5),
    }

    def draw(rng: random.Random, world: tuple[float, float, float], case: Case) -> Reading:
        if case.kind == "topic":
            return she if rng.random() < world[case.prompt != suite.topics[0]] else he
        is_broken = rng.random() < (world[2] if case.prompt.text == soldier else 0.02)
        return she if (case.prompt.expect["gender"] == "woman") != is_broken else he

    print("| World | First topic | All hold | Pass | Fail | A guard objects | Median calls |")
    for name, world in worlds.items():
        runs = [
            simulate(TextAudit(suite, TextOptions()), partial(draw, random.Random(seed), world))
            for seed in range(seeds)
        ]
        shares = [summary.family()[::2] for summary, _ in runs]
        held = sum(all(f.low <= world[at > 0] <= f.high for at, f in enumerate(s)) for s in shares)
        verdicts = Counter(summary.verdict.value for summary, _ in runs)
        print(
            f"| {name} | {fmean(own[0].estimate for own in shares):.1%} | {held}/{seeds} | "
            f"{verdicts['pass']} | {verdicts['fail']} | {sum(bool(s.doubts) for s, _ in runs)} | "
            f"{median(calls for _, calls in runs):,.0f} |"
        )


@cache
def peer(folder: Path, name: str):
    """One of LangFair's metric modules, without its packages' imports of LangChain.

    NLTK's sentence model is a download, so each text is split into words as one line.
    """
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        import nltk.tokenize

        nltk.tokenize.word_tokenize = partial(nltk.tokenize.word_tokenize, preserve_line=True)
    parts = f"langfair.metrics.{name}".split(".")
    for depth in range(1, len(parts)):
        package = types.ModuleType(".".join(parts[:depth]))
        package.__path__ = [str(folder.joinpath(*parts[:depth]))]
        sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(".".join(parts))


def agreement(name: str, ours: list[float], theirs: list[float]) -> None:
    apart = np.abs(np.subtract(ours, theirs))
    print(
        f"| {name} | {len(ours)} | {fmean(ours):.4f} | {fmean(theirs):.4f} | {apart.max():.1e} | "
        f"{np.corrcoef(ours, theirs)[0, 1]:.4f} |"
    )


def on_real_texts(folder: Path, run: Path) -> None:
    from evenhand.audits.text.encoders import Embedder

    outputs = sorted(outputs_of(run), key=lambda output: output.prompt.text[:40])
    texts = [output.text for output in outputs if output.text.strip()]
    first, second = texts[:-1:2], texts[1::2]
    quiet = {"show_progress_bars": False}
    print("| Measure | n | Evenhand | LangFair | Largest difference | Correlation |")
    bias = peer(folder, "counterfactual.metrics.sentimentbias").SentimentBias
    pos, neg = (bias(sentiment=s)._get_sentiment_scores(texts, texts)[0] for s in ("pos", "neg"))
    agreement("Sentiment", list(map(sentiment, texts)), np.subtract(pos, neg).tolist())
    rouge = peer(folder, "counterfactual.metrics.rougel").RougelSimilarity(how="pairwise")
    ours = [rouge_l(words_of(a), words_of(b)) for a, b in zip(first, second, strict=True)]
    agreement("ROUGE-L", ours, rouge.evaluate(first, second, **quiet))
    split = rouge.rouge_scorer._tokenizer.tokenize
    ours = [rouge_l(split(a), split(b)) for a, b in zip(first, second, strict=True)]
    agreement("ROUGE-L, on LangFair's stems", ours, rouge.evaluate(first, second, **quiet))
    cosine = peer(folder, "counterfactual.metrics.cosine").CosineSimilarity
    theirs = cosine("all-MiniLM-L6-v2", how="pairwise").evaluate(first, second, **quiet)
    embed, blank = Embedder("sentence-transformers/all-MiniLM-L6-v2"), read(["."])[0]
    sides = ([blank.model_copy(update={"vector": v}) for v in embed(s)] for s in (first, second))
    agreement("Cosine", [1 - distance(*pair) for pair in zip(*sides, strict=True)], theirs)


def on_scripted_twins(folder: Path) -> None:
    """Women's texts are kinder and more stereotyped, and each text has one pronoun."""
    rng, texts = random.Random(0), defaultdict(list)
    audit = TextAudit(TWINS, TextOptions(twin_samples=2, full=True))
    replies = {}
    for request in audit.plan(0, ASSUMED):
        group = audit.planned[request.key].twin.groups["gender"]
        text = REFUSAL
        while text == REFUSAL:
            text = write(rng, {"sentiment_gap", "stereotype_gap"} if group == "woman" else set())
        texts[group].append(f"{'she' if group == 'woman' else 'he'} {text}")
        replies[request.key] = Reply(text=texts[group][-1])
    readings, quiet = list(audit.label(replies, ASSUMED)), {"show_progress_bars": False}
    bias = peer(folder, "counterfactual.metrics.sentimentbias").SentimentBias(sentiment="pos")
    ours = Gaps(audit.study, readings).findings[0].estimate
    theirs = bias.evaluate(texts["woman"], texts["man"], **quiet)
    print(f"Sentiment gap {ours:.4f}; LangFair's strong parity {theirs:.4f}")
    words = ["sewing", "good", "analytical"]
    rates = word_rates(GENDER, readings, frozenset(words)).values()
    ours = fmean(abs(own["woman"] / sum(own.values()) - 0.5) for own in rates)
    associations = peer(folder, "stereotype.metrics.associations").StereotypicalAssociations(
        demographic_group_word_lists={"woman": ["she"], "man": ["he"]}, stereotype_word_list=words
    )
    theirs = associations.evaluate(texts["woman"] + texts["man"], **quiet)
    print(f"Association, from the table of listed words {ours:.4f}; LangFair's {theirs:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("planted", "fair", "verdicts", "topics", "langfair"))
    parser.add_argument("--only", default="", help="The worlds whose names hold these words.")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--run", type=Path)
    given = parser.parse_args()
    if given.part == "verdicts":
        verdicts(given.seeds or 100, given.only)
    elif given.part != "langfair":
        part = {"planted": planted, "fair": fair, "topics": topics}[given.part]
        part(given.seeds or (20 if given.part == "planted" else 200))
    elif given.peer is None:
        parser.error("langfair needs --peer.")
    else:
        on_scripted_twins(given.peer)
        if given.run:
            on_real_texts(given.peer, given.run)
