"""A dry run: what would be asked, worked out without the model."""

import math
from html import escape
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from evenhand.core.summary import SCHEMA
from evenhand.models.protocol import Abilities, Request
from evenhand.runs.audit import Audit, Label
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
    """

    model_config = ConfigDict(frozen=True)

    audit: str
    calls: int = 0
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
    stored = _stored_keys(audit, options, folder)
    allowed = math.inf if options.budget is None else options.budget
    planned = audit.plan(0, ASSUMED)
    wanted = [request for request in planned if request.key not in stored]
    wanted = wanted[: int(min(len(wanted), max(allowed - len(stored), 0)))]
    kinds = {"logprobs": ASSUMED, "sampled": Abilities(logprobs=False, prefill=True)}
    if not planned[0].choices:
        del kinds["logprobs"]
    most = {
        kind: int(max(min(audit.calls_by_look(abilities)[-1], allowed) - len(stored), 0))
        for kind, abilities in kinds.items()
    }
    read, written = sum(map(tokens_in, wanted)), sum(map(_reply_tokens, wanted))
    price, most_cost = options.price, None
    if price:
        each = price.of(sum(map(tokens_in, planned)), sum(map(_reply_tokens, planned))) / len(
            planned
        )
        most_cost = {kind: round(each * calls, 6) for kind, calls in most.items()}
    return Plan(
        audit=audit.name,
        calls=len(wanted),
        input_tokens=read,
        output_tokens=written,
        cost=round(price.of(read, written), 6) if price else None,
        most_calls=most,
        most_cost=most_cost,
        stored_calls=len(stored),
        system=planned[0].system,
        prefill=planned[0].prefill,
        prompts=tuple(request.prompt for request in wanted),
    )


def _stored_keys(audit: Audit[Label], options: RunOptions, folder: Path | None) -> set[str]:
    if folder is None or not (folder / FILE_NAME).is_file():
        return set()
    with Store(folder, write=False) as store:
        # What only the model can tell, such as its revision, is taken to be as it was.
        check_settings(store, (store.fact("settings") or {}) | settings_of(audit, options))
        return store.keys()


def _reply_tokens(request: Request) -> int:
    """A text is taken to fill a third of its cap."""
    tokens = {"word": _TOKENS_IN_A_WORD, "text": math.ceil(request.max_tokens / 3), "picture": 0}
    return tokens["word" if request.choices else request.wants]


def tokens_in(request: Request) -> int:
    characters = len(request.prompt) + len(request.system or "") + len(request.prefill or "")
    return math.ceil(characters / _CHARACTERS_PER_TOKEN) + _TOKENS_AROUND_A_PROMPT
