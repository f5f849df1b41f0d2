"""A dry run of a whole project."""

from collections.abc import Mapping, Sequence

from pydantic import Field, JsonValue
from rich.console import Group

from evenhand.project.job import Job
from evenhand.report.terminal import plain, table
from evenhand.runs.forecast import Plan


class ProjectPlan(Plan):
    """The sums of the runs' plans, within the project's budget."""

    runs: dict[str, Plan] = Field(default_factory=dict, repr=False, exclude=True)
    notes: tuple[str, ...] = ()

    def as_json(self) -> dict[str, JsonValue]:
        runs: list[JsonValue] = [{"name": name, **p.as_json()} for name, p in self.runs.items()]
        return {**super().as_json(), "runs": runs}

    def __rich__(self) -> Group:
        return _view(self.runs, self, self.notes)


def plan_of(jobs: Sequence[Job], budget: int | None) -> ProjectPlan:
    plans = {job.name: job.plan for job in jobs if job.plan}
    own, notes = plans.values(), [f"{job.name}: {note}" for job in jobs for note in job.notes]
    calls, stored = sum(plan.calls for plan in own), sum(plan.stored_calls for plan in own)
    most = sum(max(plan.most_calls.values(), default=0) for plan in own)
    left = most if budget is None else max(budget - stored, 0)
    part = min(left / calls, 1.0) if calls else 1.0
    if part < 1:
        notes.append(f"The first looks need {calls:,} calls, and the budget leaves {left:,}.")
    is_priced = calls and all(plan.cost is not None for plan in own if plan.calls)
    return ProjectPlan(
        audit="project",
        calls=min(calls, left),
        input_tokens=round(part * sum(plan.input_tokens for plan in own)),
        output_tokens=round(part * sum(plan.output_tokens for plan in own)),
        cost=round(part * sum(plan.cost or 0.0 for plan in own), 6) if is_priced else None,
        most_calls={"any": min(most, left)},
        stored_calls=stored,
        runs=plans,
        notes=tuple(notes),
    )


def _view(plans: Mapping[str, Plan], total: Plan, notes: Sequence[str]) -> Group:
    rows = [(name, *_planned(plan)) for name, plan in (*plans.items(), ("Together", total))]
    columns = ("Run", "First look", "Tokens", "Cost", "At most", "Stored")
    return Group(
        plain("Dry run: the file is sound, and no model was called.", "bold"),
        table(columns, ([*map(plain, row)] for row in rows)),
        plain(
            "Tokens and cost are estimates for the first look. The other columns count calls.",
            "dim",
        ),
        *(plain(f"• {note}") for note in notes),
    )


def _planned(plan: Plan) -> tuple[str, ...]:
    return (
        f"{plan.calls:,}",
        f"{plan.input_tokens + plan.output_tokens:,}",
        "" if plan.cost is None else f"{plan.cost:,.4g}",
        f"{max(plan.most_calls.values(), default=0):,}",
        f"{plan.stored_calls:,}",
    )
