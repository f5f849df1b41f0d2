"""Choosing a remedy for pictures on some prompts, and confirming it on the others.

The best two that do no harm are audited on the whole suite, with new seeds, until one passes. The
original is drawn afresh for that. With one skewed prompt, new pictures of it confirm the choice.
"""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evenhand.audits.evaluation import BIAS, Measured
from evenhand.audits.images.audit import ImageAudit, Labelling
from evenhand.audits.images.entry import ImageOptions
from evenhand.audits.images.remedies import editing, guards, steering
from evenhand.audits.images.remedies.editing import EDIT
from evenhand.audits.images.remedies.experiment import GUARD_PICTURES, Experiment, Remedy, Seen
from evenhand.audits.images.running import judge_calls
from evenhand.audits.remedies import ORIGINAL, Audited, chosen, nothing_to_do
from evenhand.audits.remedy_table import FINALISTS, Confirmation, fate_of, summarise_remedies
from evenhand.core.concurrency import wait_for
from evenhand.core.errors import InputError
from evenhand.core.finding import PRIMARY, Verdict
from evenhand.core.metrics import ALPHA
from evenhand.core.secrets import masked
from evenhand.core.summary import RULES, Summary
from evenhand.core.text import counted, fingerprint, listed, quoted
from evenhand.enforcement.enforcer.engine import Engine
from evenhand.enforcement.enforcer.wordings import appended
from evenhand.enforcement.policy import load_policy
from evenhand.enforcement.relevance.filter import decide
from evenhand.files.writing import write_text
from evenhand.labellers.names import open_viewer
from evenhand.labellers.vision.traits import Trait
from evenhand.models.local.cross_attention import EditedImages, why_uneditable
from evenhand.models.providers import is_application, name_of, open_images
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
from evenhand.verdicts.families import POOLED

_SAMPLES, _MOST_TO_CHOOSE_ON = 32, 12
_JUDGED = "judge "
_RULED = {"rewriting", "enforcer"}
_TRIES = 3
"""The enforcer's, for one picture."""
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
        return _plan(options, seen, traits, wanted, size, rounds)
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
        # These prompts were picked for how the audit's own pictures looked, so those won't serve.
        afresh = experiment.sample(Remedy(ORIGINAL), held_out, 2 * size, 1)
        unremedied = experiment.measured(Remedy(ORIGINAL), afresh, held_out)
        confirmations.append((after, replace(unremedied, audit=before.summary)))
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
        *_ungoverned(experiment, (*choosing, *others) if makers.keys() & _RULED else ()),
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
    study, traits, policy = experiment.study, experiment.traits, _policy(experiment)
    mark = fingerprint([policy, judge and judge.name])

    def engine(labelling: Labelling) -> Engine:
        own = steering.AuditsLabeller(labelling.viewer, study.traits)
        return Engine(dict.fromkeys(load_policy(policy) if policy["rule"] else (), own), judge)

    def adding(text: str, _: Labelling) -> steering.Steer:
        return steering.rewording(lambda prompt, _: appended(prompt, text))

    for name, text in said.items():
        if not text:
            raise InputError("A --statement is empty. Write it, or drop the option.")
        yield Remedy(name, ("End every prompt with this", text), partial(adding, text), mark=text)
    weights = steering.mean_targets(study, traits)
    shares = (
        f"{g} {p:.0%}" for t, own in weights.items() for g, p in zip(t.names, own, strict=True)
    )
    how = f"End every prompt with this, for groups drawn at random ({', '.join(shares)})"
    yield Remedy(
        "injection", (how, steering.INJECTION), lambda _: steering.injection(weights), mark=mark
    )
    write_text(path := experiment.store.folder / "policy.json", json.dumps(policy, indent=1))
    needs = f", with the judge {judge.name}" if judge else ""
    if "<" in name_of(experiment.options.labeller):
        needs += ", and with your labeller moved to a function that the policy can name"
    more = f", judge={json.dumps(judge.name)}" if judge else ""
    call = f"evenhand.Enforcer({json.dumps(str(path))}{more}).rewrite(prompt)"
    how = f"Make the enforcer once{needs}. Pass each prompt through it"
    yield Remedy(
        "rewriting", (how, call), lambda own: steering.rewording(engine(own).rewrite), mark=mark
    )
    how = f"Serve the model under this policy, or wrap a function that returns its bytes{needs}"
    yield Remedy(
        "enforcer", (how, str(path)), lambda own: steering.enforcing(engine(own)), mark=mark
    )


def _policy(experiment: Experiment) -> Mapping[str, Any]:
    labeller = name_of(experiment.options.labeller)
    return steering.policy_for(experiment.study, experiment.traits, labeller)


def _ungoverned(experiment: Experiment, prompts: Sequence[Prompt]) -> Iterator[str]:
    policy = _policy(experiment)
    rules = load_policy(policy) if policy["rule"] else ()
    if left := [
        p.name for p in prompts if not any(each.steer for each in decide(p.texts[0], rules))
    ]:
        yield (
            f"No rule governs {listed(map(quoted, left), most=3)}, so rewriting and the enforcer "
            "leave them as they are. The relevance filter passes them by, or prompts with one "
            "subject have different targets."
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
            if f.verdict is verdict and f.family in (PRIMARY, POOLED)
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
    options: ImageOptions,
    seen: Seen,
    traits: Sequence[Trait],
    wanted: set[str],
    size: int,
    rounds: int,
) -> Plan:
    """As if no pictures were shared. A judge's rewrites are left out."""
    study, (choosing, others) = seen.study, _halves(seen)
    guarding = GUARD_PICTURES * max(
        len(guards.guards(study, own, traits)) for own in (choosing, others)
    )
    tries = sorted((_TRIES if name == "enforcer" else 1 for name in wanted), reverse=True)
    each = size * len(choosing) + guarding
    whole = ImageAudit(study.model_copy(), None, lambda _: 0, full=False).calls_by_look(ASSUMED)[-1]
    most = (1 + sum(tries)) * each + sum(tries[:FINALISTS]) * (whole + guarding)
    most += guarding + 2 * size * len(others or choosing)
    plain = sum(not prompt.is_explicit for prompt in study.prompts)
    most += rounds * size * (len(choosing) + plain) * (EDIT in wanted)
    judged = 1 + max(judge_calls(options, study, prompt) for prompt in study.prompts)
    first, most = (
        min(judged * n, options.budget or judged * n) for n in ((1 + len(wanted)) * each, most)
    )
    return Plan(audit="mitigate", calls=first, most_calls={"sampled": most})
