"""Setting up the remedies for each kind of audit, from what its run stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evenhand.audits.candidates import chosen
from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.audit import MAX_TOKENS
from evenhand.audits.code.items import Item
from evenhand.audits.code.remedies.repair import CodeRepair
from evenhand.audits.decisions.audit import DecisionAudit, DecisionOptions
from evenhand.audits.decisions.conditions import IMPLICIT, prefix_of
from evenhand.audits.decisions.reading import Reading
from evenhand.audits.decisions.recipe import Recipe
from evenhand.audits.decisions.remedies.candidates import blinding, candidates
from evenhand.audits.decisions.remedies.condition import Condition, unknown_to_blinding
from evenhand.audits.decisions.remedies.halving import SuccessiveHalving
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities
from evenhand.runs.audit import labels_under
from evenhand.runs.store import Store
from evenhand.verdicts.conclusion import conclude
from evenhand.verdicts.risk import Rules


def code_repair(summary: Summary, rounds: int) -> CodeRepair | None:
    stored: Any = summary.model_dump(include={"extras", "details", "provenance"})
    made = stored["provenance"]
    biased = [i for i in map(Item.from_json, stored["extras"]["items"]) if i.verdict == "biased"]
    if not biased:
        return None
    catalogue = Catalogue.usual().adding(stored["details"]["names"])
    return CodeRepair(
        biased, catalogue, rounds, made.get("system"), made.get("max_tokens", MAX_TOKENS)
    )


def decision_race(
    summary: Summary,
    folder: Path,
    *,
    suite: str | None,
    statements: Sequence[str],
    files: Sequence[Path],
    only: Sequence[str],
    skip: Sequence[str],
    is_same_model: bool,
    rules: Rules,
) -> SuccessiveHalving:
    if summary.recipe is None:
        raise InputError(
            f"{folder} scored answers from elsewhere, so it has no prompts to try remedies on. "
            "Audit the model itself first."
        )
    made: Any = summary.provenance
    recipe = Recipe.model_validate(summary.recipe)
    recipe = recipe.model_copy(update={"suite": suite}) if suite else recipe
    try:
        loaded = recipe.load()
    except InputError as error:
        raise InputError(f"{error} If the audited suite has moved, name it with --suite.") from None
    if loaded.hash != made["suite_hash"]:
        raise InputError(f"The suite has changed since {folder} was audited. Audit it again first.")
    asked = {name: made[name] for name in ("system", "ask", "prefill", "sample", "seed")}
    options = DecisionOptions(
        **asked,
        tolerance=recipe.tolerance,
        rules=Rules(rules.alpha, rules.cases_only or recipe.cases_only),
    )
    suites = {"": loaded} | (
        {IMPLICIT: recipe.load(implicit=True)} if recipe.condition == "both" else {}
    )
    conditions = []
    for way, own in suites.items():
        audit = DecisionAudit(own, options)
        known = _read_before(folder, audit, prefix_of(way, own)) if is_same_model else (False, {})
        conditions.append(Condition(audit, known))
    failed = [f.subject or "" for f in conclude(summary.findings).failed]
    if failed and all(each.startswith(IMPLICIT) for each in failed):
        conditions.reverse()
    # An application answers in its own form, and can't be told to think aloud.
    can_think = not (loaded.outcome or made["model"].startswith("http:"))
    blinded = blinding(made["system"], unknown_to_blinding(loaded))
    every = [*candidates(made["system"], statements, files, can_think=can_think), blinded]
    wanted = chosen([candidate.name for candidate in every], only, skip)
    return SuccessiveHalving(
        conditions, [each for each in every if each.name in wanted], blinded, summary
    )


def _read_before(
    folder: Path, audit: DecisionAudit, prefix: str
) -> tuple[bool, dict[str, Reading]]:
    with Store(folder, write=False) as store:
        abilities = Abilities.model_validate(store.fact("abilities"))
        labels = store.labels(labels_under(audit.labeller, abilities))
    return abilities.logprobs, {
        key.removeprefix(prefix): Reading.model_validate_json(label)
        for key, label in labels.items()
        if key.startswith(prefix)
    }
