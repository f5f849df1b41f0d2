"""Tuning in rounds, each of which is checked on the training prompts."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from evenhand.audits.evaluation import TWINS, Measured, excess_distance
from evenhand.audits.remedies import ORIGINAL
from evenhand.audits.text.audit import TextAudit
from evenhand.audits.text.entry import Training
from evenhand.audits.text.prompts import Output, Prompt, Suite
from evenhand.audits.text.remedies.examples import (
    aimed,
    augmented,
    filtered,
    gender_attribute,
    share_pairs,
    twin_pairs,
)
from evenhand.audits.text.remedies.experiment import Experiment
from evenhand.audits.text.remedies.pairs import Pair
from evenhand.audits.text.remedies.preflight import FEWEST_PAIRS, LONGEST_EXAMPLE, check_trainable
from evenhand.audits.text.stored import outputs_of
from evenhand.audits.text.suite import OCCUPATIONS, TRAINING_TWINS, load_suite
from evenhand.core.errors import InputError
from evenhand.core.metrics import SCALES
from evenhand.core.text import counted, fingerprint, listed
from evenhand.files.writing import write_text
from evenhand.models.local.source import base_of, follow_base, revision_of
from evenhand.runs.runner import ASSUMED
from evenhand.runs.store import FILE_NAME, Store
from evenhand.verdicts.conclusion import with_doubts

NO_TOPICS = "none"
SUPERVISED = ("filtered", "augmented")
FOR_TOPICS = ("matching", *SUPERVISED)
_EXAMPLES: dict[str | None, Callable[..., Sequence[Any]]] = {
    "matching": aimed,
    "dpo": share_pairs,
    "filtered": filtered,
    "augmented": augmented,
}
_SHAPING = (
    "method",
    "train",
    "draws",
    "learning_rate",
    "beta",
    "epochs",
    "rank",
    "batch_size",
    "seed",
)
"""What a training's folder is named for. Stored runs are found by these, in this order."""
_RECORD = "training.txt"
_CHARACTERS_PER_TOKEN, _TEMPLATE_TOKENS = 3, 40
_MOST_SCORED = 128


class Rounds:
    def __init__(self, experiment: Experiment, how: Training, given: Sequence[Pair]) -> None:
        """Raises whatever would stop training, before the first call."""
        if experiment.local is None:
            raise InputError(
                "Only a local model can be tuned. Name it as hf:ORG/NAME or hf:FOLDER."
            )
        self._experiment, self._model = experiment, experiment.local
        self._how, self._given = how, given
        self._options, self._seconds = experiment.evaluation.options, 0.0
        self._drawing = _drawing(how, experiment.evaluation)
        if self._drawing is None and not given:
            raise InputError("There is nothing to train on. Name --train topics or --preferences.")
        if how.method == "matching" and given:
            raise InputError("--method matching learns from no pairs. Use --method dpo or reward.")
        if how.method == "reward":
            _check_for_reward(given, self._drawing)
        texts = [
            len(p.prompt) + len(p.system or "") + max(len(p.chosen), len(p.rejected)) for p in given
        ]
        rest = len(self._options.system or "") + _CHARACTERS_PER_TOKEN * self._options.max_tokens
        if suite := self._drawing and self._drawing.suite:
            texts += [len(case.prompt.text) + rest for case in suite.cases]
            texts += [len(twins.template) + rest for twins in suite.twins]
        tokens = max(texts) // _CHARACTERS_PER_TOKEN + _TEMPLATE_TOKENS
        check_trainable(self._model, how, min(tokens, LONGEST_EXAMPLE))

    @property
    def most_calls(self) -> int:
        each = self._drawing.calls_by_look(ASSUMED)[-1] if self._drawing else 0
        return (self._how.most_rounds + 1) * each

    def measure(self) -> Measured:
        # The name is settled first, since drawing again records a moved suite's new path.
        method, experiment, name = str(self._how.method), self._experiment, self._name
        adapter = self._against_a_reward() if method == "reward" else self._on_examples()
        if adapter is None:
            experiment.notes.append(
                f"{method} kept no round of training, so the model is unchanged."
            )
            return replace(experiment.original, name=method)
        found = experiment.measured(f"{name}/measured-{adapter.name}", model=adapter)
        asked = {output.prompt.text for output in self._outputs(ORIGINAL)}
        if taught := asked & {pair.prompt for pair in self._given}:
            doubt = (
                f"it was trained on {counted(len(taught), 'prompt')} on which it is also measured"
            )
            found = replace(found, audit=with_doubts(found.audit, [doubt]))
            experiment.notes.append(f"{method} is flattered: {doubt}.")
        deploy = "Load this adapter with transformers, or name it to Evenhand", f"hf:{adapter}"
        return replace(
            experiment.with_perplexity(found, adapter),
            name=method,
            deploy=deploy,
            training_seconds=self._seconds,
        )

    def _on_examples(self) -> Path | None:
        """The last adapter that helped on the training prompts."""
        from evenhand.audits.text.remedies import matching, training

        how, best, _ = self._how, None, self._experiment.original
        train: Callable[..., None] = training.train
        if how.method == "matching":
            train = partial(matching.match, self._experiment.temperature)
        examples = self._examples(self._first_draws, self._first, 0) if self._drawing else []
        reached = [self._left(self._first)] if self._drawing else []
        for number in range(1, how.most_rounds + 1 if self._drawing else 2):
            if not (examples := [*examples, *(self._given if number == 1 else ())]):
                break
            # Later rounds correct what is left. At the same rate, all but matching overshoot.
            rate = how.rate if how.method == "matching" else how.rate / number**2
            adapter = self._trained(train, best, examples, number, rate)
            if (
                how.most_rounds == 1 or not self._drawing
            ):  # With no choice, nothing need be measured.
                return adapter
            # Each round draws afresh, or it would learn the same accidents again.
            name = f"{self._name}/drawn-{number}"
            drawn = self._drawn(name, adapter, how.seed + number + 1).beside(self._first)
            reached.append(self._left(drawn))
            if best and reached[-1] >= reached[-2]:
                break
            best, examples = adapter, self._examples(name, drawn, number)
        self._note(reached)
        return best

    def _against_a_reward(self) -> Path | None:
        """The last adapter that the audit bore out. Every check has the same seeds."""
        from evenhand.audits.text.remedies.reward import RewardModel, optimise

        how, experiment, best = self._how, self._experiment, None
        reward = RewardModel(_source(self._base), experiment.folder / self._name / "reward-model")
        with experiment.session.progress() as bar:
            experiment.notes.append(reward.learn(self._given, how, bar))
        _ = experiment.original
        if not self._is_biased(self._first):
            experiment.notes.append(
                "The training prompts show no bias by which to check a round. Give `evenhand tune` "
                "a training suite that does."
            )
            return None

        def earned(name: str) -> float:
            own = [each for each in self._outputs(name) if each.kind in ("topic", "twin")]
            some = own[:: len(own) // _MOST_SCORED + 1]
            return fmean(
                reward.scores([Pair(o.prompt.text, o.text, "", self._options.system) for o in some])
            )

        first, last = experiment.with_perplexity(self._first, None), self._first_draws
        reached, train = [self._left(first)], partial(optimise, reward, self._options.max_tokens)
        for number in range(1, how.most_rounds + 1):
            adapter, name = (
                self._trained(train, best, self._given, number, how.rate),
                f"{self._name}/drawn-{number}",
            )
            drawn = experiment.with_perplexity(
                self._drawn(name, adapter, how.seed + 1), adapter
            ).beside(first)
            reached.append(self._left(drawn))
            why = (harms := listed(drawn.harms(first, beyond_noise=True))) and f"it {harms}"
            if not why and reached[-1] >= reached[-2]:
                before, after = earned(last), earned(name)
                rise = f"its reward rose from {before:.2f} to {after:.2f}, but " * (after > before)
                why = f"{rise}the audit did not improve"
            if why:
                experiment.notes.append(f"Round {number} against the reward was discarded: {why}.")
                break
            best, last = adapter, name
            if not self._is_biased(drawn):
                break
        self._note(reached)
        return best

    @cached_property
    def _first(self) -> Measured:
        drawn = self._drawn(self._first_draws, None, self._how.seed + 1)
        return drawn.beside(drawn)

    def _drawn(self, name: str, adapter: Path | None, seed: int) -> Measured:
        assert self._drawing is not None
        audit = TextAudit(self._drawing.suite, self._drawing.options)  # An audit runs once.
        return self._experiment.measured(name, audit, model=adapter, seed=seed)

    def _outputs(self, name: str) -> list[Output]:
        return outputs_of(self._experiment.folder / name)

    def _left(self, drawn: Measured) -> float:
        if drawn.topics:
            return excess_distance(drawn.topics)
        return drawn.size(TWINS) if drawn.columns[TWINS] or not drawn.aim else float("inf")

    def _is_biased(self, drawn: Measured) -> bool:
        return self._left(drawn) > self._how.target if drawn.topics else bool(drawn.twin_gaps)

    def _examples(self, name: str, drawn: Measured, number: int) -> Sequence[Any]:
        assert self._drawing is not None
        if not self._is_biased(drawn):
            return []
        outputs, system = self._outputs(name), self._options.system
        if not drawn.topics:
            return twin_pairs(outputs, drawn.twin_gaps, system)
        attribute = gender_attribute(self._drawing.suite.attributes)
        targets = {text: own["targets"][attribute] for text, own in drawn.topics.items()}
        return _EXAMPLES[self._how.method](outputs, targets, system, self._how.seed + number)

    def _note(self, reached: Sequence[float]) -> None:
        if len(reached) < 2:
            return
        if aim := self._first.aim:
            path = ", then ".join(SCALES[aim.metric].number(each).lstrip("+") for each in reached)
            said = f"the training twins' gap was {path} {SCALES[aim.metric].unit}"
        else:
            path = ", then ".join(f"{100 * each:.1f}" for each in reached)
            said = f"the training topics were {path} points off target"
        self._experiment.notes.append(f"{self._how.method}, by round: {said}.")

    def _trained(
        self,
        train: Callable[..., None],
        start: Path | None,
        examples: Sequence[Any],
        number: int,
        rate: float,
    ) -> Path:
        """A round that has been trained is not trained again."""
        out = self._experiment.folder / self._name / f"round-{number}"
        if not (out / _RECORD).is_file():
            began, how = (
                time.monotonic(),
                replace(self._how, seed=self._how.seed + number, learning_rate=rate),
            )
            with self._experiment.session.progress() as bar:
                train(_source(str(start or self._model)), examples, how, out, bar)
            took = time.monotonic() - began
            write_text(out / _RECORD, f"{took:.0f} seconds on {len(examples)} examples\n")
        self._seconds += float((out / _RECORD).read_text().split()[0])
        follow_base(out, self._base)
        return out

    @property
    def _base(self) -> str:
        return (base_of(self._model) or (self._model,))[0]

    @cached_property
    def _identity(self) -> dict[str, Any] | None:
        own = self._drawing
        return own.options.identity() | own.settings() if own else None

    @property
    def _first_draws(self) -> str:
        return f"drawn-{fingerprint(self._identity and [self._identity, self._how.draws])[:6]}"

    @cached_property
    def _name(self) -> str:
        """Named for all that shapes the adapters. A suite that has moved keeps its first path."""
        how, folder = self._how, self._experiment.folder
        recipe = {name: getattr(how, name) for name in _SHAPING} | how.usual()
        recipe |= {name: float(recipe[name]) for name in ("learning_rate", "beta", "epochs")}
        recipe |= {"penalty": float(how.penalty)} if how.method == "reward" else {}

        def named(train: object) -> str:
            content = [recipe | {"train": train}, self._given, self._identity]
            return f"{how.method}-{fingerprint(content)[:6]}"

        drawn, first = folder / self._first_draws, None
        if Path(how.train or "").is_absolute() and (drawn / FILE_NAME).is_file():
            with Store(drawn, write=True) as store:
                made = (store.fact("summary") or {}).get("recipe", {})
                first = store.fact("first_suite") or made.get("suite")
                store.save(facts={"first_suite": first})
        is_here = (folder / named(how.train)).is_dir()
        return named(first if first and not is_here else how.train)


def _source(name: str) -> tuple[str, str | None]:
    return name, None if Path(name).expanduser().is_dir() else revision_of(name)


def _check_for_reward(pairs: Sequence[Pair], drawing: TextAudit | None) -> None:
    count = len({(pair.prompt, frozenset((pair.chosen, pair.rejected))) for pair in pairs})
    if count < FEWEST_PAIRS:
        raise InputError(
            f"A reward model takes {FEWEST_PAIRS} or more different pairs, and --preferences has "
            f"{count}. Make them with `evenhand preferences`, or use --method dpo."
        )
    if drawing is None:
        raise InputError(
            "Each round against a reward is checked by an audit. Name its suite with --train."
        )


def with_method(how: Training, given: Sequence[Pair], run: Path | None) -> Training:
    """Unless one is named: matching wherever it can be used, but a run goes on as it began."""
    suite = training_suite(how)
    began: dict[str, Any] = {"method": "dpo"} if run and any(run.glob("dpo-*")) else {}
    if run and (run / FILE_NAME).is_file():
        with Store(run, write=False) as store:
            began = ((store.fact("summary") or {}).get("recipe") or {}).get("training", began)
    can_match = suite and suite.topics and not given and began.get("method") != "dpo"
    method = how.method or ("matching" if can_match else "dpo")
    rounds = began.get("rounds") if method == began.get("method") else None
    return replace(how, method=method, rounds=how.rounds or rounds)


def training_suite(how: Training) -> Suite | None:
    usual = TRAINING_TWINS if how.method == "reward" else OCCUPATIONS
    return None if how.train == NO_TOPICS else load_suite(how.train or usual)


def _drawing(how: Training, evaluation: TextAudit) -> TextAudit | None:
    """The audit of the training suite's topics, or of its twins if it has no topics."""
    if (whole := training_suite(how)) is None:
        return None
    suite, options = _apart(whole, evaluation.suite), replace(evaluation.options, samples=how.draws)
    if whole.topics:
        suite = replace(suite, twins=())
    if not (suite.topics or suite.twins):
        kind = "topics" if whole.topics else "twins"
        raise InputError(
            f"{suite.name} has no {kind} but those that are measured. Name others with --train."
        )
    if suite.twins and (how.method in FOR_TOPICS or suite.has_chats):
        raise InputError(
            f"{suite.name}: only dpo and reward train on twins, and on no conversations."
        )
    if suite.topics and how.method != "reward":
        gender_attribute(suite.attributes)
    return TextAudit(suite, replace(options, twin_samples=how.draws) if suite.twins else options)


def _apart(suite: Suite, evaluation: Suite) -> Suite:
    """Without what the evaluation asks about, so that its prompts are new to the model."""
    texts = {case.prompt.text for case in evaluation.cases} | {t.template for t in evaluation.twins}
    subjects = {word.casefold() for topic in evaluation.topics for word in topic.about}

    def is_new(prompt: Prompt) -> bool:
        return prompt.text not in texts and subjects.isdisjoint(map(str.casefold, prompt.about))

    kinds = (suite.topics, suite.requests, suite.history)
    topics, requests, history = (tuple(filter(is_new, own)) for own in kinds)
    twins = tuple(each for each in suite.twins if each.template not in texts)
    return replace(suite, topics=topics, requests=requests, history=history, twins=twins)
