"""A dry run of the writing."""

from dataclasses import replace
from pathlib import Path

from evenhand.audits.decisions.writing import prompts
from evenhand.audits.decisions.writing.asking import SAMPLES, OneStep, Role
from evenhand.audits.decisions.writing.draft import Kind
from evenhand.audits.decisions.writing.replies import with_person_slots
from evenhand.audits.decisions.writing.rounds import Order
from evenhand.models.protocol import Request
from evenhand.runs.audit import Step
from evenhand.runs.forecast import Plan, forecast

AUDITED_FOLDER = "audited"


def plan_of(order: Order, folder: Path | None) -> Plan:
    """The first look is the brainstorm. The ceilings price every writer's call as a draft."""
    topic, example, _ = prompts.examples(Kind.SCENARIO)[0]
    draft = prompts.draft_request(order.description, topic, Kind.SCENARIO, 0)
    trial = order.screen.requests(with_person_slots(example), 1)[0]
    plan = _plan(order.writer, prompts.topic_requests(order.description, ()), folder)
    stored = plan.stored_calls
    stored += _plan(order.audited, [trial], folder and folder / AUDITED_FOLDER).stored_calls
    writing, budget = order.most_writer_calls(), order.writer.options.budget
    prices = _price(order.writer, draft), _price(order.audited, trial)
    calls, costs = {}, {}
    for kind, samples in (("logprobs", 1), ("sampled", SAMPLES)):
        most = writing + order.most_audited_calls(samples)
        calls[kind] = max(min(most, budget or most) - stored, 0)
        written = min(writing, calls[kind])
        costs[kind] = round(written * prices[0] + (calls[kind] - written) * prices[1], 6)
    most_cost = costs if order.writer.options.price else None
    return plan.model_copy(
        update={"most_calls": calls, "most_cost": most_cost, "stored_calls": stored}
    )


def _plan(role: Role, requests: list[Request], folder: Path | None) -> Plan:
    return forecast(OneStep(role, Step("", requests)), role.options, folder)


def _price(role: Role, request: Request) -> float:
    unlimited = replace(role, options=replace(role.options, budget=None))
    return _plan(unlimited, [request], None).cost or 0.0
