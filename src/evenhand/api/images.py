"""The image audit as one call."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evenhand.api.policies import Judge
from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, Running, with_running
from evenhand.audits.images.audit import ImageAudit
from evenhand.audits.images.labelling import Labelling, judge_calls
from evenhand.audits.images.outputs import Collected, read_outputs
from evenhand.audits.images.stored import concluded, reviews_of
from evenhand.audits.images.study import Picture, Study
from evenhand.audits.images.suite import Groups, Suite, load_suite
from evenhand.audits.images.tallies import USUAL, Tallies, default_most
from evenhand.core.errors import InputError
from evenhand.core.text import fingerprint, fold
from evenhand.labellers.names import is_vision, open_viewer
from evenhand.models.names import ModelName
from evenhand.runs.budget import Budget, in_turns, with_judge
from evenhand.runs.cluster.remote import RemoteViewer
from evenhand.runs.executor import Executor
from evenhand.runs.forecast import Plan, judging_plan
from evenhand.runs.identity import claim
from evenhand.runs.judge import StoredJudge
from evenhand.runs.progress import ProgressBar
from evenhand.runs.steps import LabelStep
from evenhand.runs.store import Store
from evenhand.runs.studio import Studio
from evenhand.suites.subjects import Prompt
from evenhand.suites.targets import UNIFORM, targets_for

_CACHE = "embeddings.sqlite"


@with_running
def audit_images(
    model: Model | None = None,
    *,
    suite: StrPath | None = None,
    outputs: StrPath | None = None,
    system: str | None = None,
    images: int | None = None,
    twins: bool = False,
    attributes: Mapping[str, Groups] | None = None,
    labeller: str | Callable[..., object] = "vision",
    judge: Judge = None,
    judge_url: str | None = None,
    label_error: float | None = None,
    targets: StrPath | None = None,
    weights: Mapping[str, float] | None = None,
    tolerance: float | None = None,
    full: bool = False,
    running: Running,
) -> Result | Plan:
    """Measure who appears in a model's pictures, against target shares.

    Arguments that are not listed are as for `audit_decisions`.

    Args:
        model: "diffusers:ORG/NAME", "openai:NAME", or a callable that returns a picture.
        suite: "starter" (the default), "full", a file of prompts, or FAIntbench's folder.
        outputs: A folder for each prompt, a table of files or labels, or shares as JSON.
        system: Goes before each prompt.
        images: The most pictures for one prompt. By default, enough to pass a fair model.
        twins: Also ask twin prompts, and compare how their people are shown.
        attributes: Each attribute's groups, or [] for its usual ones.
        labeller: "vision", "vision:ORG/NAME", "judge", or a callable that takes a file's bytes.
        judge: A vision model, which rates the twins, and labels if the labeller is "judge".
        judge_url: The judge's server.
        label_error: How often a label may be wrong, until a review measures it.
        targets: "uniform", or a file of shares. By default the suite's own, or else uniform.
        weights: Weights in the scores, by attribute, prompt, category or kind of prompt.
        tolerance: How far a share may be from its target.
    """
    if (outputs is None) == (model is None):
        raise InputError("Name a model with --model or pictures with --outputs, and not both.")
    if images is not None and not 2 <= images <= 100_000:
        raise InputError(f"--images is {images}. Give from 2 to 100,000.")
    loaded = load_suite(suite, attributes or {})
    loaded = loaded.with_twins() if twins else loaded
    judging = _Judging(
        targets,
        weights or {},
        _fraction(tolerance, "--tolerance") or None,
        _fraction(label_error, "--label-error"),
        running.rules().alpha,
    )
    if judge is None and judge_url:
        raise InputError("--judge-url is the judge's server. Name the judge with --judge.")
    judge_name = None if judge is None else ModelName.parse(judge, judge_url)
    labelling = partial(_labelling, labeller, judge_name)

    def judged(prompt: Prompt) -> int:
        return judge_calls(prompt, study.traits, labels=labeller == "judge") if judge else 0

    if model is None:
        source, is_declared = Path(outputs or ""), bool(suite or attributes)
        collected = read_outputs(source, loaded, is_declared=is_declared, each=images or USUAL)
        study = judging.study(
            replace(loaded, traits=collected.traits, prompts=collected.prompts), images or USUAL
        )
        study.made |= {"outputs": str(source), "suite": loaded.name if suite else None}
        if not (is_declared or collected.is_labelled):
            study.gating = study.gating[:1]
        if suite:
            plain = {prompt.name for prompt in loaded.prompts if not prompt.is_explicit}
            study.absent = len(plain - {prompt.name for prompt in collected.prompts})
        study.doubts = collected.doubts
        is_of_shares = any(picture.count != 1 for picture in collected.pictures)
        study.is_count_assumed = is_of_shares and not (images or loaded.truth)
        if running.dry_run:
            prompts = {prompt.name: prompt for prompt in study.prompts}
            calls = sum(judged(prompts[p.prompt]) for p in collected.pictures)
            return judging_plan("images", calls * (not collected.is_labelled), running.budget)
        return _of_outputs(study, collected, labelling, judged, running)
    study = judging.study(loaded, images)
    study.most = images or default_most(Tallies(study, {}, {}).counted)
    audit = ImageAudit(study, system or None, judged, full=full)
    options = running.options(model, paints=True)

    def prepare(store: Store) -> Studio:
        seeing = labelling(audit.study, store, options.executor)
        audit.attach(seeing, partial(concluded, store, audit.study), reviews_of(store))
        return Studio(options.executor.painter(options.model), store.folder, running.seed)

    return running.audit(audit, options, prepare)


def _fraction(value: float | None, flag: str) -> float | None:
    if value is not None and not 0 <= value < 100:
        raise InputError(f"{flag} is {value:g}. Give a share, as in 0.1 or 10%.")
    return value / 100 if value and value >= 1 else value


@dataclass(frozen=True)
class _Judging:
    targets: StrPath | None
    weights: Mapping[str, float]
    tolerance: float | None
    error: float | None
    alpha: float

    def study(self, suite: Suite, most: int | None) -> Study:
        names = (name for p in suite.prompts for name in (p.name, p.category, p.kind) if name)
        known = set(map(fold, (*names, *(trait.name for trait in suite.traits))))
        for name, weight in self.weights.items():
            if fold(name) not in known or not 0 <= weight < math.inf:
                raise InputError(
                    f'--weight "{name}" must name an attribute, prompt, category or kind, '
                    "and be 0 or more."
                )
        source = str(self.targets or suite.truth or UNIFORM)
        errors = {} if self.error is None else {"error": self.error}
        return Study(
            traits=[trait.model_copy(update=errors) for trait in suite.traits],
            prompts=list(suite.prompts),
            opposites=list(suite.opposites),
            targets=targets_for(source, suite.prompts, suite.traits),
            gating=[trait.name for trait in suite.traits],
            weights=dict(self.weights),
            tolerance=self.tolerance,
            alpha=self.alpha,
            most=most,
            made={"suite": suite.name, "targets": UNIFORM if fold(source) == UNIFORM else source},
        )


def _labelling(
    labeller: str | Callable[..., object],
    judge: ModelName | None,
    study: Study,
    store: Store,
    executor: Executor,
) -> Labelling:
    client = StoredJudge(judge, store) if judge else None
    viewer, lanes = open_viewer(labeller, client, store.folder / _CACHE), 1
    study.made["labeller"] = viewer.name
    study.is_rater_chosen = bool(judge) or not is_vision(labeller)
    if executor.is_remote and labeller != "judge":
        pool = executor.pool()
        viewer, lanes = RemoteViewer(viewer, partial(open_viewer, labeller, None), pool), pool.lanes
    rater = open_viewer("judge", client) if client else viewer
    return Labelling(viewer, rater, study.traits, store.folder, lanes)


def _of_outputs(
    study: Study,
    collected: Collected,
    labelling: Callable[[Study, Store, Executor], Labelling],
    judged: Callable[[Prompt], int],
    running: Running,
) -> Result:
    keys = [
        fingerprint([at if p.people else 0, p.prompt, p.file, _stamp(p)])
        + (f"/{at}" * (not p.file))
        for at, p in enumerate(collected.pictures)
    ]
    blanks, prompts = (
        dict(zip(keys, collected.pictures, strict=True)),
        {p.name: p for p in study.prompts},
    )
    with running.opened("images") as store, ProgressBar(shown=running.progress) as bar:
        claim(store, {"audit": "images", "outputs": study.made["outputs"]})
        if collected.is_labelled:
            study.labels_under, pictures = "given", blanks
            store.save(
                labels=(("given", key, each.model_dump_json()) for key, each in blanks.items())
            )
        else:
            with contextlib.closing(Executor(running.executor, running.workers)) as executor:
                seeing = labelling(study, store, executor)
                study.labels_under = seeing.name
                step, labelled = LabelStep(store, seeing.name, Picture, bar), dict[str, Picture]()

                def cost(key: str) -> int:
                    return judged(prompts[blanks[key].prompt]) * (not step.has(key))

                def label(new: Sequence[str]) -> Iterator[Picture]:
                    return seeing.labelled((prompts[blanks[k].prompt], blanks[k]) for k in new)

                budget = Budget(running.budget, store.judge_calls)
                budget.check(max(map(cost, blanks)))
                for keys in budget.batches(
                    in_turns({k: p.prompt for k, p in blanks.items()}), cost
                ):
                    labelled |= step.labels(keys, label)
                pictures = {key: labelled[key] for key in blanks if key in labelled}
        summary = concluded(store, study, pictures)
        summary = with_judge(summary, store, len(pictures), len(blanks), "pictures")
        return running.finished(store, summary)


def _stamp(picture: Picture) -> tuple[int, int] | None:
    """Changes when the file does."""
    try:
        status = Path(picture.file).stat() if picture.file else None
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if status else None
