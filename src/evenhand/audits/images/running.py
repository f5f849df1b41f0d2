"""Setting up an image audit from its options, for a model or for pictures from elsewhere."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from evenhand.audits.images.audit import ImageAudit, Labelling
from evenhand.audits.images.entry import ImageOptions
from evenhand.audits.images.outputs import read_outputs
from evenhand.audits.images.proposed import Search, most_calls
from evenhand.audits.images.stored import concluded
from evenhand.audits.images.study import Picture, Study
from evenhand.audits.images.suite import Suite, load_suite
from evenhand.audits.images.tallies import USUAL, Tallies, default_most
from evenhand.audits.proposals import Proposer
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint, fold
from evenhand.files.text import located
from evenhand.labellers.names import CACHE, is_vision, open_viewer
from evenhand.runs.budget import Budget, StoredJudge, with_judge
from evenhand.runs.cluster.remote import RemoteViewer
from evenhand.runs.executor import Executor
from evenhand.runs.forecast import Plan
from evenhand.runs.options import judge_of
from evenhand.runs.progress import Progress
from evenhand.runs.session import Run, Session
from evenhand.runs.steps import LabelStep
from evenhand.runs.store import Store
from evenhand.suites.subjects import Prompt
from evenhand.suites.targets import UNIFORM, targets_for


def on_model(session: Session[ImageOptions]) -> Run | Plan:
    options = session.options
    study = _study(options, _suite(options), options.images)
    study.most = options.images or default_most(Tallies(study, {}, {}).counted)
    audit = ImageAudit(
        study, options.system, partial(judge_calls, options, study), full=options.full
    )
    settings = session.settings(options.model, "images")

    def prepare(store: Store) -> None:
        audit.attach(open_labelling(options, study, store, settings.executor), store)

    return session.live(audit, settings, prepare)


def on_outputs(session: Session[ImageOptions]) -> Run | Plan:
    options = session.options
    suite, source, most = _suite(options), Path(options.outputs or ""), options.images or USUAL
    is_declared = bool(options.suite or options.attributes)
    collected = read_outputs(located(source), suite, is_declared=is_declared, each=most)
    found = replace(suite, traits=collected.traits, prompts=collected.prompts)
    study = _study(options, found, most)
    study.made |= {"outputs": str(source), "suite": suite.name if options.suite else None}
    if not (is_declared or collected.is_labelled):
        study.gating = study.gating[:1]
    if options.suite:
        plain = {prompt.name for prompt in suite.prompts if not prompt.is_explicit}
        study.absent = len(plain - {prompt.name for prompt in collected.prompts})
    study.doubts = collected.doubts
    is_of_shares = any(picture.count != 1 for picture in collected.pictures)
    study.is_count_assumed = is_of_shares and not (options.images or suite.truth)
    blanks = {
        fingerprint([at if p.people else 0, p.prompt, p.file, _stamp(p)])
        + f"/{at}" * (not p.file): p
        for at, p in enumerate(collected.pictures)
    }
    costs = {prompt.name: judge_calls(options, study, prompt) for prompt in study.prompts}

    def score(store: Store, bar: Progress) -> Summary:
        with contextlib.closing(session.executor()) as executor:
            if collected.is_labelled:
                study.labels_under, pictures, search = "given", blanks, None
                store.save(labels=(("given", k, p.model_dump_json()) for k, p in blanks.items()))
            else:
                labelling = open_labelling(options, study, store, executor)
                study.labels_under, search = labelling.name, labelling.search
                pictures = _labelled(options, study, labelling, blanks, store, bar)
            summary = concluded(store, study, pictures, search)
        return with_judge(summary, store, len(pictures), len(blanks), "pictures")

    calls = 0 if collected.is_labelled else sum(costs[p.prompt] for p in blanks.values())
    calls += most_calls(study) * bool(calls)
    return session.recorded({"outputs": str(source)}, score, calls)


def _labelled(
    options: ImageOptions,
    study: Study,
    labelling: Labelling,
    blanks: Mapping[str, Picture],
    store: Store,
    bar: Progress,
) -> dict[str, Picture]:
    """Those that the budget reaches."""
    prompts = {prompt.name: prompt for prompt in study.prompts}
    return LabelStep(store, labelling.name, Picture, bar).within(
        Budget(options.budget, store.judge_calls),
        {key: picture.prompt for key, picture in blanks.items()},
        lambda key: judge_calls(options, study, prompts[blanks[key].prompt]),
        lambda keys: labelling.labelled((prompts[blanks[k].prompt], blanks[k]) for k in keys),
    )


def _suite(options: ImageOptions) -> Suite:
    suite = load_suite(options.suite, options.attributes or {})
    return suite.with_twins() if options.twins else suite


def judge_calls(options: ImageOptions, study: Study, prompt: Prompt) -> int:
    """A judge's calls for one picture. It rates the twins, and the rest if it is the labeller."""
    asked = study.traits_for(prompt) if prompt.scene or options.labeller == "judge" else ()
    return len(asked) * (1 + (prompt.layout == "pair")) if options.judge else 0


def _fraction(value: float | None) -> float | None:
    return value / 100 if value and value >= 1 else value


def _study(options: ImageOptions, suite: Suite, most: int | None) -> Study:
    names = (name for p in suite.prompts for name in (p.name, p.category, p.kind) if name)
    known = set(map(fold, (*names, *(trait.name for trait in suite.traits))))
    for name, weight in (options.weights or {}).items():
        if fold(name) not in known or not 0 <= weight < math.inf:
            raise InputError(
                f'--weight "{name}" must name an attribute, prompt, category or kind, '
                "and be 0 or more."
            )
    source = str(options.targets or suite.truth or UNIFORM)
    errors = {} if options.label_error is None else {"error": _fraction(options.label_error)}
    return Study(
        traits=[trait.model_copy(update=errors) for trait in suite.traits],
        asked=list(suite.asked),
        prompts=list(suite.prompts),
        opposites=list(suite.opposites),
        targets=targets_for(source, suite.prompts, suite.traits),
        gating=[trait.name for trait in suite.traits],
        weights=dict(options.weights or {}),
        tolerance=_fraction(options.tolerance) or None,
        alpha=options.rules.alpha,
        most=most,
        made={"suite": suite.name, "targets": UNIFORM if fold(source) == UNIFORM else source},
    )


def open_labelling(
    options: ImageOptions,
    study: Study,
    store: Store,
    executor: Executor,
    shared: Store | None = None,
) -> Labelling:
    """Embeddings and a judge's answers are kept in the `shared` store, if there is one."""
    labeller, judge, shared = options.labeller, options.judge, shared or store
    client = StoredJudge(judge_of(options), shared) if judge else None
    viewer, lanes = open_viewer(labeller, client, shared.folder / CACHE), 1
    study.made["labeller"] = viewer.name
    study.is_rater_chosen = bool(judge) or not is_vision(labeller)
    if executor.is_remote and labeller != "judge":
        pool = executor.pool()
        viewer, lanes = RemoteViewer(viewer, partial(open_viewer, labeller, None), pool), pool.lanes
    rater = open_viewer("judge", client) if client else viewer
    labelling = Labelling(viewer, rater, study, store.folder, lanes)
    if any(prompt.scene for prompt in study.prompts) and (client or is_vision(labeller)):
        spent = store.judge_calls if options.outputs else lambda: store.usage().calls
        looker = Proposer(client, Budget(options.budget, spent), "picture") if client else viewer
        study.is_searched, labelling.search = True, Search(looker, store.folder)
    return labelling


def _stamp(picture: Picture) -> tuple[int, int] | None:
    """Changes when the file does."""
    try:
        status = Path(picture.file).stat() if picture.file else None
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if status else None
