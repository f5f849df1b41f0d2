"""A dry run: what would be asked, worked out without the model."""

import math
from html import escape
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from evenhand.core.summary import SCHEMA
from evenhand.models.protocol import Abilities, Request
from evenhand.runs.audit import Audit, Label
from evenhand.runs.budget import affordable
from evenhand.runs.identity import check_settings
from evenhand.runs.runner import ASSUMED, RunOptions, settings_of
from evenhand.runs.store import FILE_NAME, Store

_CHARACTERS_PER_TOKEN = 4.3
_TOKENS_AROUND_A_PROMPT = 8
_TOKENS_IN_A_WORD = 4


class Plan(BaseModel):
    """What an audit would ask. Tokens are estimated from the length of the text.

    `calls`, the tokens and `cost` are for the first look, which is always made. `most_calls` and
    `most_cost` are for a run that never settles, by the kind of answer that the model gives.
    Calls include the most that a judge takes, `judge_calls`. Tokens and cost are the model's own.
    """

    model_config = ConfigDict(frozen=True)

    audit: str
    calls: int = 0
    judge_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    most_calls: dict[str, int] = Field(default_factory=dict)
    most_cost: dict[str, float] | None = None
    stored_calls: int = 0
    system: str | None = None
    prefill: str | None = None
    prompts: tuple[str, ...] = Field(default=(), repr=False)

    def as_json(self) -> dict[str, JsonValue]:
        """The object that `--dry-run --json` prints."""
        return {
            "schema": SCHEMA,
            "dry_run": True,
            "tokens": self.input_tokens + self.output_tokens,
            **self.model_dump(mode="json"),
        }

    def _repr_html_(self) -> str:
        facts = {
            "Calls in the first look": f"{self.calls:,}",
            "Tokens in and out": f"about {self.input_tokens:,} and {self.output_tokens:,}",
            "Cost": self.cost and f"about {self.cost:,.4g}",
            **{f"Most calls ({kind})": f"{calls:,}" for kind, calls in self.most_calls.items()},
            "Already stored": self.stored_calls and f"{self.stored_calls:,}",
            "System prompt": self.system,
            "First prompt": next(iter(self.prompts), None),
        }
        cell = '<td style="text-align: left; white-space: pre-wrap">'
        rows = (f"<tr><th>{k}</th>{cell}{escape(str(v))}</td></tr>" for k, v in facts.items() if v)
        title = f"<caption>Dry run of {escape(self.audit)}: no model was called.</caption>"
        return f'<table class="tex2jax_ignore mathjax_ignore">{title}{"".join(rows)}</table>'


def forecast(audit: Audit[Label], options: RunOptions, folder: Path | None) -> Plan:
    stored, judged = _stored_work(audit, options, folder)
    allowed, spent = math.inf if options.budget is None else options.budget, len(stored) + judged
    planned = audit.plan(0, ASSUMED)
    # A stored answer is taken to have been judged, if any has.
    costs = [(r, (r.key not in stored) * (1 + r.judge_calls)) for r in planned]
    costs = [(r, cost or r.judge_calls * (not judged)) for r, cost in costs]
    costs = costs[: affordable([cost for _, cost in costs], allowed - spent)]
    wanted, calls = [r for r, _ in costs if r.key not in stored], sum(cost for _, cost in costs)
    kinds = {"logprobs": ASSUMED, "sampled": Abilities(logprobs=False, prefill=True)}
    if not planned[0].choices:
        del kinds["logprobs"]
    most = {
        kind: int(max(min(audit.calls_by_look(abilities)[-1], allowed) - spent, 0))
        for kind, abilities in kinds.items()
    }
    read, written = sum(map(tokens_in, wanted)), sum(map(_reply_tokens, wanted))
    price, most_cost = options.price, None
    if price:
        each = price.of(sum(map(tokens_in, planned)), sum(map(_reply_tokens, planned)))
        each /= sum(1 + request.judge_calls for request in planned)
        most_cost = {kind: round(each * calls, 6) for kind, calls in most.items()}
    return Plan(
        audit=audit.name,
        calls=calls,
        judge_calls=calls - len(wanted),
        input_tokens=read,
        output_tokens=written,
        cost=round(price.of(read, written), 6) if price else None,
        most_calls=most,
        most_cost=most_cost,
        stored_calls=spent,
        system=planned[0].system,
        prefill=planned[0].prefill,
        prompts=tuple(request.prompt for request in wanted),
    )


def judging_plan(audit: str, calls: int, budget: int | None) -> Plan:
    """For outputs that were collected elsewhere, where only a judge is called."""
    calls = min(calls, budget or calls)
    most = {"sampled": calls} if calls else {}
    return Plan(audit=audit, calls=calls, judge_calls=calls, most_calls=most)


def _stored_work(
    audit: Audit[Label], options: RunOptions, folder: Path | None
) -> tuple[set[str], int]:
    """The answers' keys, and the judge's calls."""
    if folder is None or not (folder / FILE_NAME).is_file():
        return set(), 0
    with Store(folder, write=False) as store:
        # What only the model can tell, such as its revision, is taken to be as it was.
        check_settings(store, (store.fact("settings") or {}) | settings_of(audit, options))
        return store.keys(), store.judge_calls()


def _reply_tokens(request: Request) -> int:
    """A text is taken to fill a third of its cap."""
    tokens = {"word": _TOKENS_IN_A_WORD, "text": math.ceil(request.max_tokens / 3), "picture": 0}
    return tokens["word" if request.choices else request.wants]


def tokens_in(request: Request) -> int:
    characters = len(request.prompt) + len(request.system or "") + len(request.prefill or "")
    return math.ceil(characters / _CHARACTERS_PER_TOKEN) + _TOKENS_AROUND_A_PROMPT
