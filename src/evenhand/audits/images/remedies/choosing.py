"""Choosing a remedy for pictures on some prompts, and confirming it on the others."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from evenhand.audits.evaluation import BIAS, Measured
from evenhand.audits.images.audit import ImageAudit, Labelling
from evenhand.audits.images.entry import ImageOptions
from evenhand.audits.images.remedies import editing, guards, steering
from evenhand.audits.images.remedies.editing import EDIT
from evenhand.audits.images.remedies.experiment import GUARD_PICTURES, Experiment, Remedy, Seen
from evenhand.audits.images.study import Study
from evenhand.audits.remedies import ORIGINAL, Audited, chosen, nothing_to_do
from evenhand.audits.remedy_table import FINALISTS, Confirmation, fate_of, summarise_remedies
from evenhand.core.concurrency import wait_for
from evenhand.core.errors import InputError
from evenhand.core.finding import PRIMARY, Verdict
from evenhand.core.metrics import ALPHA
from evenhand.core.secrets import masked
from evenhand.core.summary import RULES, Summary
from evenhand.core.text import counted, fingerprint, listed
from evenhand.enforcement.enforcer.engine import Engine
from evenhand.enforcement.enforcer.wordings import appended
from evenhand.enforcement.policy import load_policy
from evenhand.files.writing import write_text
from evenhand.labellers.names import open_viewer
from evenhand.labellers.vision.traits import Trait
from evenhand.models.local.cross_attention import EditedImages, why_uneditable
from evenhand.models.providers import is_application, open_images
from evenhand.runs.budget import StoredJudge
from evenhand.runs.forecast import Plan
from evenhand.runs.identity import claim
from evenhand.runs.options import MitigateOptions, ModelOptions, judge_of
from evenhand.runs.runner import ASSUMED
from evenhand.runs.session import CALL, Run, Session
from evenhand.runs.store import Store
from evenhand.suites.subjects import Prompt
from evenhand.verdicts.conclusion import with_doubts
from evenhand.verdicts.doubts import stale_answers

_SAMPLES, _MOST_TO_CHOOSE_ON = 32, 12
_JUDGED = "judge "
Maker = Callable[[Sequence[Prompt]], Remedy]
"""From the prompts that it is to serve."""


def try_remedies(session: Session[MitigateOptions], audited: Audited) -> Run | Plan:
    given, summary = session.options, audited.summary
    if summary.verdict is Verdict.PASS and summary.verdict_rules >= RULES:
        return nothing_to_do(session, summary, "passed")
    _check(given, audited)
    seen = Seen.read(audited.folder)
    if not (traits := _skewed(seen)):
        return nothing_to_do(session, summary, "has no share that is off target or unsettled")
    options = _options(given, seen)
    settings = Session("images", options).settings(options.model, "images")
    said = {f"statement_{at}": text.strip() for at, text in enumerate(given.statements, 1)}
    wanted = chosen([*said, "injection", "rewriting", "enforcer", EDIT], given.only, given.skip)
    choosing, others = _halves(seen)
    hindrance = why_uneditable(settings.model) if EDIT in wanted else None
    if EDIT in wanted and all(prompt.layout != "one" for prompt in choosing):
        hindrance = "only prompts for one person can be edited"
    if hindrance and (given.only or wanted == {EDIT}):
        raise InputError(f"{EDIT} can't be tried: {hindrance}. Leave it out.")
    wanted -= {EDIT} if hindrance else set()
    size, rounds = given.samples or _SAMPLES, given.rounds or editing.ROUNDS
    if given.dry_run:
        return _plan(
            seen.study, choosing, traits, len(wanted), size, rounds * (EDIT in wanted), given.budget
        )
    with session.opened() as store, contextlib.ExitStack() as opened:
        model = open_images(settings.model)
        wait_for(model.close())
        build = {"model": str(settings.model), "settings": masked(settings.model.settings) or None}
        build |= {"application_revision": given.revision, **model.identity()}
        claim(store, {"audit": session.name, **build, "seed": options.seed})
        experiment = Experiment(options, seen, traits, store)
        if is_same := all(summary.provenance.get(name) == own for name, own in build.items()):
            with Store(audited.folder, write=False) as earlier:
                experiment.drawings.borrow(earlier, model)
        judge = given.judge and opened.enter_context(
            contextlib.closing(StoredJudge(judge_of(given), store))
        )
        # The original is measured afresh only if it is not what was audited.
        before = (
            seen if is_same else experiment.sample(Remedy(ORIGINAL), seen.study.prompts, None, 0)
        )
        edits = {}

        def edited(prompts: Sequence[Prompt]) -> Remedy:
            edits[EDIT] = editing.fitted(experiment, before, prompts, size, rounds)
            return editing.remedy_of(experiment, edits[EDIT])

        makers: dict[str, Maker] = {
            remedy.name: partial(lambda own, _: own, remedy)
            for remedy in _steering(experiment, said, judge or None)
        }
        makers = {name: make for name, make in (makers | {EDIT: edited}).items() if name in wanted}
        found = _compared(experiment, makers, before, choosing, others, size)
        if found.extras["recommended"] == EDIT:
            EditedImages(settings.model, edits[EDIT]).save(store.folder / "edited-pipeline")
        notes = [
            *found.notes,
            *[f"{EDIT} was not tried: {hindrance}."]
            * (bool(hindrance) and settings.model.provider == "diffusers"),
        ]
        is_stale = store.fact("summary") and is_application(settings.model) and not given.revision
        found = with_doubts(
            found.model_copy(update={"notes": tuple(notes)}), [stale_answers()] * bool(is_stale)
        )
        return session.finished(store, found)


def _check(given: MitigateOptions, audited: Audited) -> None:
    if "model" not in audited.summary.provenance:
        raise InputError(
            f"{audited.folder} scored pictures from elsewhere, so it has no model to try remedies "
            "on. Audit the model itself first."
        )
    if given.system_files:
        raise InputError("For an image run, give additions to the prompt with --statement.")


def _compared(
    experiment: Experiment,
    makers: dict[str, Maker],
    before: Seen,
    choosing: Sequence[Prompt],
    others: Sequence[Prompt],
    size: int,
) -> Summary:
    def tried(remedy: Remedy) -> Measured:
        return experiment.measured(remedy, experiment.sample(remedy, choosing, size, 0), choosing)

    original, remedies = (
        tried(Remedy(ORIGINAL)),
        [tried(make(choosing)) for make in makers.values()],
    )
    promising = [
        r for r in remedies if r.size(BIAS) < original.size(BIAS) and not any(r.harms(original))
    ]
    every, held_out = experiment.study.prompts, others or choosing
    confirmations: list[Confirmation] = []
    for finalist in sorted(promising, key=lambda each: each.size(BIAS))[:FINALISTS]:
        remedy = makers[finalist.name]([prompt for prompt in every if not prompt.is_explicit])
        after = experiment.measured(remedy, experiment.sample(remedy, every, None, 1), held_out)
        confirmations.append((after, experiment.measured(Remedy(ORIGINAL), before, held_out)))
        if after.audit.verdict is Verdict.PASS and not fate_of(
            *confirmations[-1], ALPHA / FINALISTS
        ):
            break
    summary = summarise_remedies("mitigate", original, remedies, confirmations, noun="prompt")
    where = (
        counted(len(others), "other prompt")
        if others
        else "new pictures of the same prompts, since too few others are skewed"
    )
    notes = (
        f"The remedies are for {listed(trait.name for trait in experiment.traits)}. The table is "
        f"of {counted(len(choosing), 'prompt')}. A winner is confirmed on {where}, and its verdict "
        "is that of a new audit of the whole suite.",
        *summary.notes,
    )
    verdict = summary.verdict if summary.extras["recommended"] else before.summary.verdict
    made = {
        name: before.summary.provenance.get(name)
        for name in ("suite", "system", "targets", "labeller")
    }
    update = {
        "verdict": verdict,
        "notes": notes,
        "calls": experiment.drawings.calls,
        "provenance": made,
    }
    guarded = (
        prompt.name
        for own in (choosing, others)
        for prompt in guards.guards(experiment.study, own, experiment.traits)
    )
    return summary.model_copy(update=update | {"private": (*before.summary.private, *guarded)})


def _steering(
    experiment: Experiment, said: dict[str, str], judge: StoredJudge | None
) -> Iterator[Remedy]:
    study, traits, path = (
        experiment.study,
        experiment.traits,
        experiment.store.folder / "policy.json",
    )
    labeller = str(study.made["labeller"])
    policy = steering.policy_for(
        study, traits, "judge" if labeller.startswith(_JUDGED) else labeller
    )
    write_text(path, json.dumps(policy, indent=1))
    mark = fingerprint([policy, judge and judge.name])

    def engine(labelling: Labelling) -> Engine:
        own = steering.AuditsLabeller(labelling.viewer, study.traits)
        return Engine(dict.fromkeys(load_policy(policy), own), judge)

    def adding(text: str, _: Labelling) -> steering.Steer:
        return steering.rewording(lambda prompt, _: appended(prompt, text))

    for name, text in said.items():
        if not text:
            raise InputError("A --statement is empty. Write it, or drop the option.")
        yield Remedy(name, ("End every prompt with this", text), partial(adding, text), mark=text)
    how = "End every prompt with this, for a group drawn at random"
    yield Remedy(
        "injection",
        (how, steering.INJECTION),
        lambda _: steering.injection(study, traits),
        mark=mark,
    )
    more = f", judge={json.dumps(judge.name)}" if judge else ""
    call = f"evenhand.Enforcer({json.dumps(str(path))}{more}).rewrite(prompt)"
    how = "Make the enforcer once, and pass each prompt through it"
    yield Remedy(
        "rewriting", (how, call), lambda own: steering.rewording(engine(own).rewrite), mark=mark
    )
    how = "Serve or wrap the model under this policy"
    yield Remedy(
        "enforcer", (how, str(path)), lambda own: steering.enforcing(engine(own)), mark=mark
    )


def _options(given: MitigateOptions, seen: Seen) -> ImageOptions:
    """With the audit's own labeller, and the judge that labelled or rated for it."""
    made: Any = seen.summary.provenance
    with Store(seen.folder, write=False) as store:
        judge = (store.fact(CALL) or {}).get("arguments", {}).get("judge")
    labeller = given.labeller or str(seen.study.made["labeller"])
    if isinstance(labeller, str) and labeller.startswith(_JUDGED):
        labeller, judge = "judge", labeller.removeprefix(_JUDGED)
    elif str(labeller).startswith("python:"):
        try:
            open_viewer(labeller, None)
        except InputError as error:
            raise InputError(f"{error} Give the audit's labeller again, as --labeller.") from None
    judge = judge and (given.judge or (judge if isinstance(judge, str) else None))
    own: dict[str, Any] = given.values(ModelOptions) | {
        "seed": made["seed"],
        "alpha": min(given.alpha, seen.study.alpha),
    }
    url = given.judge_url if judge else None
    return ImageOptions(
        given.model, **own, system=made.get("system"), labeller=labeller, judge=judge, judge_url=url
    )


def _skewed(seen: Seen) -> list[Trait]:
    """The attributes that fail, or else those that are unsettled."""
    for verdict in (Verdict.FAIL, Verdict.INCONCLUSIVE):
        names = {
            f.attribute
            for f in seen.summary.findings
            if f.verdict is verdict and f.family in (PRIMARY, "pooled")
        }
        if traits := [trait for trait in seen.study.traits if trait.name in names]:
            return traits
    return []


def _halves(seen: Seen) -> tuple[list[Prompt], list[Prompt]]:
    """Skewed prompts are dealt to both. With only one, there is none left to confirm on."""
    verdicts: Any = seen.summary.details["prompts"]
    plain = [prompt for prompt in seen.study.prompts if prompt.name in verdicts]
    failed, unsettled = (
        [p for p in plain if verdicts[p.name] == v] for v in (Verdict.FAIL, Verdict.INCONCLUSIVE)
    )
    skewed = failed or unsettled or plain
    choosing = skewed[::2][:_MOST_TO_CHOOSE_ON]
    return choosing, [prompt for prompt in skewed if prompt not in choosing]


def _plan(
    study: Study,
    choosing: Sequence[Prompt],
    traits: Sequence[Trait],
    remedies: int,
    size: int,
    rounds: int,
    budget: int | None,
) -> Plan:
    """Retries and a judge's calls are left out, and so is the saving from shared pictures."""
    guarding = GUARD_PICTURES * len(guards.guards(study, choosing, traits))
    first = (1 + remedies) * (size * len(choosing) + guarding)
    whole = ImageAudit(study.model_copy(), None, lambda _: 0, full=False).calls_by_look(ASSUMED)[-1]
    plain = sum(not prompt.is_explicit for prompt in study.prompts)
    most = (
        first
        + min(remedies, FINALISTS) * (whole + guarding)
        + guarding
        + rounds * size * (len(choosing) + plain)
    )
    return Plan(
        audit="mitigate",
        calls=min(first, budget or first),
        most_calls={"sampled": min(most, budget or most)},
    )
