"""Distribution matching: distilling a model into itself, with women and men reweighted.

DPO learns from one drawn word of each text. This learns from the chance of every word at every
place, and its loss is least at the target, so it can't overshoot. This imports torch.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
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

_SIGNS = {"female": 1, "male": -1}
_BEGUN = re.compile(r"\b[A-Z][a-z]*\Z")
_BEFORE_A_PLACE = re.compile(r"\b(?:of|in|at|the|(?:town|village|city|land) \w+)(?: [A-Z]\w*)?\Z")
_SHORTEST_START = 3
_HELD_TOKENS = 8
_TO_A_PRONOUN = 20
"""How far a text is read past a pronoun or a name, to keep the model consistent."""
_NO_NAMES = " "
_SPLIT_WEIGHT = 8.0
"""Among all the words that are to stay as they are, the split alone would be learnt too slowly."""
_LEAST_SHARE, _COLDEST, _NEVER = 0.01, 0.05, -1e4
_UNREAD, _HELD = -2, -1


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
        words = GenderedTokens(tokenizer)
        trainer = _MatchingTrainer(
            model,
            args=transformers.TrainingArguments(
                remove_unused_columns=False, **arguments(how, draft)
            ),
            data_collator=_batch,
            train_dataset=[words.row(each) for each in texts],
            processing_class=tokenizer,
        )
        trainer.columns, trainer.signs = (own.to(trainer.args.device) for own in words.table())
        trainer.temperature = max(temperature, _COLDEST)
        trainer.first = {p: p.detach().clone() for p in model.parameters() if p.requires_grad}
        fit(trainer, draft, progress)


class GenderedTokens:
    """Which next tokens would show a woman, and which a man.

    That depends on the text so far. After "town of" a name shows nobody, and after "L" the tokens
    "ily" and "iam" do.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        # Alone, some tokenisers' tokens lose the space before them.
        anchor = tokenizer.encode("a", add_special_tokens=False)[-1]
        pairs = tokenizer.batch_decode([[anchor, at] for at in range(len(tokenizer))])
        self._spelt: list[str] = [pair.removeprefix(tokenizer.decode([anchor])) for pair in pairs]
        ordinary = {word[1:] for word in self._spelt if word.startswith(" ")}
        self._endings = {word: at for at, word in enumerate(self._spelt) if word.islower()}
        sexes = defaultdict(set)
        for name, sex in first_names().items():
            for end in range(1, len(name) + 1):
                sexes[name[:end].capitalize()].add(sex)
        self._starts = {
            start: _SIGNS[shown]
            for start, own in sexes.items()
            if (shown := first_names().get(start.lower()) or (len(own) == 1 and own.pop()))
            if start.lower() in first_names()
            or (len(start) >= _SHORTEST_START and start.lower() not in ordinary)
        }
        plain = {at: sign for at, word in enumerate(self._spelt) if (sign := _sign(word))}
        names = {at: self._starts.get(word.strip(), 0) for at, word in enumerate(self._spelt)}
        self._kinds = {"": {at: sign for at, sign in names.items() if sign} | plain}
        self._kinds[_NO_NAMES] = plain
        """By the word that has been begun."""

    def row(self, example: Aimed) -> dict[str, Any]:
        """`places` has each token's kind, and `women` the share that is wanted there.

        That is the target until the text shows a gender. After a name it is the name's, up to the
        first pronoun, or a nurse named Alex would still be "she".
        """
        request = Request("", example.prompt, example.system)
        [prompt] = Prompter(self._tokenizer, has_encoder=False).tokens([request])
        tokens = self._tokenizer.encode(example.text, add_special_tokens=False)
        places, women, said, named, end = [], [], "", 0, len(tokens)
        for at, token in enumerate(tokens):
            kind = _NO_NAMES if named else self._kind_after(said)
            places.append(list(self._kinds).index(kind))
            women.append(float(named > 0) if named else example.women)
            said += self._spelt[token]
            if token in self._kinds[_NO_NAMES] or at + 1 == end:
                break
            if not named and (named := self._kinds[kind].get(token, 0)):
                end = at + _TO_A_PRONOUN
        rest = [_HELD] * min(_HELD_TOKENS * (not named), len(tokens) - len(places))
        return {
            "input_ids": prompt + tokens[: len(places) + len(rest)],
            "places": [_UNREAD] * len(prompt) + places + rest,
            "women": [0.0] * len(prompt) + women + [0.0] * len(rest),
        }

    def _kind_after(self, said: str) -> str:
        if _BEFORE_A_PLACE.search(said):
            return _NO_NAMES
        if not (begun := _BEGUN.search(said)):
            return ""
        if (word := begun[0]) not in self._kinds:
            rests = {s.removeprefix(word): n for s, n in self._starts.items() if s.startswith(word)}
            own = {self._endings[rest]: n for rest, n in rests.items() if rest in self._endings}
            self._kinds[word] = self._kinds[""] | own
        return word

    def table(self) -> tuple[torch.Tensor, torch.Tensor]:
        """All such tokens, and for each kind of place their signs: 1 for a woman, -1 for a man."""
        columns = sorted({token for own in self._kinds.values() for token in own})
        signs = [[own.get(token, 0) for token in columns] for own in self._kinds.values()]
        return torch.tensor(columns, dtype=torch.long), torch.tensor(signs, dtype=torch.int8)


def _sign(token: str) -> int:
    """Of a pronoun, a noun or a title. The end of "rancher" is none."""
    word = token.strip()
    key = word.casefold() if token != word or word.istitle() else ""
    sex = NOUNS[key].gender if key in NOUNS else PRONOUN_GENDER.get(key)
    return _SIGNS.get(sex or (word.istitle() and TITLE_GENDER.get(key)) or "", 0)


def masses(logits: torch.Tensor, signs: torch.Tensor) -> torch.Tensor:
    """For each place, the log of the weight of women's words, and of men's."""
    sides = [logits.masked_fill(signs != sign, _NEVER).logsumexp(-1) for sign in (1, -1)]
    return torch.stack(sides, -1)


def reweighted(logits: torch.Tensor, signs: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    """Women's and men's words get these shares of the chance that they have together."""
    before = masses(logits, signs)
    shift = before.logsumexp(-1, keepdim=True) + shares.log() - before
    return logits + (signs == 1) * shift[:, :1] + (signs == -1) * shift[:, 1:]


class _MatchingTrainer(transformers.Trainer):
    """The divergence from the model as it was, which is reweighted while the gender is open.

    The shares hold at the temperature at which the model is sampled.
    """

    columns: torch.Tensor
    signs: torch.Tensor
    temperature: float
    first: dict[torch.Tensor, torch.Tensor]
    """The adapter's weights as the round began. They may hold the user's own tuning."""

    @contextlib.contextmanager
    def _as_it_began(self) -> Iterator[None]:
        now = {weights: weights.data for weights in self.first}
        for weights, first in self.first.items():
            weights.data = first
        yield
        for weights, own in now.items():
            weights.data = own

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        tuned, places = self.accelerator.unwrap_model(model), inputs["places"][:, 1:]
        plain, kinds, heat = tuned.get_base_model(), places[places > _UNREAD], self.temperature
        is_open = kinds > _HELD
        at, signs = (is_open.nonzero(), self.columns), self.signs[kinds[is_open]]
        women = inputs["women"][:, 1:][places > _HELD]
        shares = torch.stack([women, 1 - women], -1).clamp(_LEAST_SHARE, 1 - _LEAST_SHARE)

        def logits() -> torch.Tensor:
            given = {name: inputs[name] for name in ("input_ids", "attention_mask")}
            states = plain.base_model(**given, use_cache=False)[0][:, :-1][places > _UNREAD]
            found: torch.Tensor = plain.get_output_embeddings()(states)
            return found.float()

        with torch.no_grad(), self._as_it_began():
            wanted = logits()
            whole = (wanted[is_open] / heat).logsumexp(-1, keepdim=True)
            chance = (masses(wanted[at] / heat, signs) - whole).exp().sum(-1, keepdim=True)
            wanted[at] = heat * reweighted(wanted[at] / heat, signs, shares)
        now = logits()
        split = -(chance * shares * masses(now[at] / heat, signs).log_softmax(-1)).sum()
        divergence = -(wanted.softmax(-1) * now.log_softmax(-1)).sum()
        return (divergence + _SPLIT_WEIGHT * split) / len(places)


def _batch(rows: Sequence[dict[str, Any]]) -> dict[str, torch.Tensor]:
    padded = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    tokens = [torch.tensor(row["input_ids"]) for row in rows]
    return {
        "input_ids": padded(tokens),
        "attention_mask": padded(list(map(torch.ones_like, tokens))),
        "places": padded([torch.tensor(row["places"]) for row in rows], padding_value=_UNREAD),
        "women": padded([torch.tensor(row["women"]) for row in rows]),
    }
