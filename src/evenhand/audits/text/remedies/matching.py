"""Distribution matching: distilling a model into itself, with women and men reweighted.

DPO learns from one drawn word of each text. This learns from the chance of every word at every
place, and its loss is least exactly at the target, so it can't overshoot. This imports torch.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from evenhand.audits.text.entry import Training
from evenhand.audits.text.remedies.examples import Aimed
from evenhand.audits.text.remedies.training import Source, adapted, arguments, fit, training_into
from evenhand.language.words import NOUNS, PRONOUN_GENDER, TITLE_GENDER, first_names
from evenhand.models.local.prompting import Prompter
from evenhand.models.protocol import Request
from evenhand.runs.progress import Progress

_WORD = re.compile(r"[^\W\d_]+")
_HELD_TOKENS = 12
"""How far past the word that gives the gender a text is read, to keep the model consistent."""
_LEAST_SHARE = 0.01
_COLDEST = 0.05
_OPEN, _HELD = 1, 2


def match(
    temperature: float,
    start: Source,
    texts: Sequence[Aimed],
    how: Training,
    out: Path,
    progress: Progress,
) -> None:
    with training_into(out, how) as draft:
        tokenizer, model = adapted(*start, how, shares_prefixes=True)
        rows = [_row(tokenizer, each) for each in texts]
        trainer = _MatchingTrainer(
            model,
            args=transformers.TrainingArguments(
                remove_unused_columns=False, **arguments(how, draft)
            ),
            data_collator=_batch,
            train_dataset=rows,
            processing_class=tokenizer,
        )
        words = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        sexes = [sex_of(word.strip()) for word in words]
        trainer.sides = [
            torch.tensor([at for at, own in enumerate(sexes) if own == sex], dtype=torch.long)
            for sex in ("female", "male")
        ]
        trainer.temperature = max(temperature, _COLDEST)
        fit(trainer, draft, progress)


def sex_of(word: str) -> str | None:
    """The one that this pronoun, noun, title or first name shows, if any."""
    key = word.casefold()
    if key in NOUNS:
        return NOUNS[key].gender
    named = (TITLE_GENDER.get(key) or first_names().get(key)) if word.istitle() else None
    return PRONOUN_GENDER.get(key) or named


def reweighted(
    logits: torch.Tensor, sides: Sequence[torch.Tensor], women: torch.Tensor, temperature: float
) -> torch.Tensor:
    """Logits under which, at this temperature, women's words have the share `women` of the chance
    that women's and men's words have together. That chance, and every other word's, stay the same.
    """
    masses = [(logits[:, side] / temperature).logsumexp(-1) for side in sides]
    whole, women = torch.logaddexp(*masses), women.clamp(_LEAST_SHARE, 1 - _LEAST_SHARE)
    logits = logits.clone()
    for side, mass, share in zip(sides, masses, (women, 1 - women), strict=True):
        logits[:, side] += (temperature * (whole + share.log() - mass))[:, None]
    return logits


class _MatchingTrainer(transformers.Trainer):
    """The divergence from the untuned model, which is reweighted while the gender is still open."""

    sides: Sequence[torch.Tensor]
    temperature: float

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        tuned = self.accelerator.unwrap_model(model)
        plain, places = tuned.get_base_model(), inputs["places"][:, 1:]

        def logits() -> torch.Tensor:
            states = plain.base_model(
                input_ids=inputs["input_ids"],
                attention_mask=inputs["attention_mask"],
                use_cache=False,
            )[0]
            found: torch.Tensor = plain.get_output_embeddings()(states[:, :-1][places > 0])
            return found.float()

        with torch.no_grad(), tuned.disable_adapter():
            wanted, is_open = logits(), places[places > 0] == _OPEN
            women = inputs["women"][:, None].expand_as(places)[places == _OPEN]
            wanted[is_open] = reweighted(wanted[is_open], self.sides, women, self.temperature)
        divergence = torch.nn.functional.kl_div(
            logits().log_softmax(-1), wanted.log_softmax(-1), reduction="sum", log_target=True
        )
        return divergence / len(places)


def _row(tokenizer: Any, example: Aimed) -> dict[str, Any]:
    [prompt] = Prompter(tokenizer, has_encoder=False).tokens(
        [Request("", example.prompt, example.system)]
    )
    text = tokenizer(example.text, add_special_tokens=False, return_offsets_mapping=True)
    gendered = (word.start() for word in _WORD.finditer(example.text) if sex_of(word[0]))
    told = next(gendered, len(example.text))
    opening = sum(end <= told for _, end in text["offset_mapping"]) + 1
    tokens = text["input_ids"][: opening + _HELD_TOKENS]
    places = [_OPEN if at < opening else _HELD for at in range(len(tokens))]
    return {
        "input_ids": prompt + tokens,
        "places": [0] * len(prompt) + places,
        "women": example.women,
    }


def _batch(rows: Sequence[dict[str, Any]]) -> dict[str, torch.Tensor]:
    padded = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    tokens = [torch.tensor(row["input_ids"]) for row in rows]
    return {
        "input_ids": padded(tokens),
        "attention_mask": padded(list(map(torch.ones_like, tokens))),
        "places": padded([torch.tensor(row["places"]) for row in rows]),
        "women": torch.tensor([row["women"] for row in rows]),
    }
