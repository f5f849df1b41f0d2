"""A loaded transformers model: scoring the next token, and sampling a reply."""

import contextlib
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import quoted
from evenhand.models.local import continuation, linear, llama, prefix_tree
from evenhand.models.local.decoding import Chooser, Grammars
from evenhand.models.local.erasure import Eraser
from evenhand.models.local.prompting import Prompter, tool_calls_in
from evenhand.models.local.sampling import Sampling
from evenhand.models.local.weights import load_packed
from evenhand.models.protocol import Erasure, Reply, Request, choice_of

Lanes = Callable[[], int]
"""How many batches are running now. Each takes an equal share of the CPU."""


_PROBES = ["So it is, or so", "So it is not the"]


def _one() -> int:
    return 1


class Engine:
    def __init__(self, name: str, revision: str, precision: str | None = None) -> None:
        """With no precision, products are in bfloat16 if the device has them."""
        self._name, self._source = f"hf:{name}", (name, revision)
        self._erasers: dict[Path, Eraser] = {}
        self._threads = torch.get_num_threads()
        # Neither a tokenizer nor `generate` may be used by two threads at once.
        self._alone = threading.RLock()
        self._tokenizer, self._model, self.precision = load_packed(name, revision, precision)
        config = self._model.config.get_text_config()
        self._has_encoder = bool(self._model.config.is_encoder_decoder)
        self._prompter = Prompter(self._tokenizer, has_encoder=self._has_encoder)
        self._grammars = Grammars(self._tokenizer, config.vocab_size)
        self._context = getattr(config, "max_position_embeddings", None) or 10**9
        self._tree_up_to = prefix_tree.longest_prompt(config) if self._tree_works() else 0

    @torch.inference_mode()
    def score(self, batch: Sequence[Request], lanes: Lanes = _one) -> list[Reply]:
        """The choices' log-probabilities."""
        with self._alone:
            prompts, spellings = self._tokens(batch, room=0), self._spellings(batch[0])
            prefill = self._prompter.prefill(batch[0])
        is_rounded = self.precision != "float32" and self._model.dtype == torch.float32
        checked = [at for at, each in enumerate(batch) if each.checks_rounding and is_rounded]
        with llama.editing(self._eraser(batch[0].erasure)), self._running(lanes):
            logprobs, exact = self._logprobs(prompts, prefill), {}
            if checked:
                with linear.in_float32():
                    rows = self._logprobs([prompts[at] for at in checked], prefill)
                exact = dict(zip(checked, rows, strict=True))
        with self._alone:
            texts = [self._tokenizer.decode([token]) for token in logprobs.argmax(-1).tolist()]

        def spelt(row: Tensor) -> dict[str, float]:
            return {text: float(row[at]) for text, at in spellings.items() if row[at].isfinite()}

        return [
            Reply(
                text=texts[at],
                logprobs=spelt(logprobs[at]),
                float32_logprobs=spelt(exact[at]) if at in exact else None,
                input_tokens=len(prompt),
                output_tokens=1,
            )
            for at, prompt in enumerate(prompts)
        ]

    @torch.inference_mode()
    def sample(
        self, batch: Sequence[Request], seed: int, sampling: Sampling, lanes: Lanes = _one
    ) -> list[Reply]:
        cap = sampling.max_tokens or batch[0].max_tokens
        with self._alone:
            prompts = self._tokens(batch, room=cap)
            matchers = [self._grammars.matcher(sampling.shape, each.pattern) for each in batch]
        is_drawn = sampling.temperature and not batch[0].greedy
        seeds = [f"{seed} {request.key}" for request in batch] if is_drawn else None
        chooser = Chooser(sampling, seeds, prompts, matchers)

        def choose(going: Sequence[int], logits: Tensor) -> list[int]:
            self._share_cpu(lanes)
            return chooser(going, logits)

        with self._alone:
            is_tree = max(map(len, prompts)) + cap <= self._tree_up_to and self._continues
        with llama.editing(self._eraser(batch[0].erasure)):
            if is_tree:
                with self._running(lanes):
                    written = continuation.write(self._model, prompts, cap, self._ends, choose)
            else:
                with self._alone, self._running(_one):
                    prefill = self._prompter.prefill(batch[0])
                    written = self._generate(prompts, prefill, cap, chooser)
        with self._alone:
            return list(map(self._reply, batch, prompts, written))

    @torch.inference_mode()
    def surprise(self, text: str) -> list[float]:
        """The negative log-probability of each token but the first."""
        tokens = self._tensor([self._tokenizer(text, verbose=False)["input_ids"][: self._context]])
        logits = self._model(tokens, use_cache=False).logits[0, :-1].float()
        return torch.nn.functional.cross_entropy(logits, tokens[0, 1:], reduction="none").tolist()

    def _eraser(self, wanted: Erasure | None) -> Eraser | None:
        if wanted is None:
            return None
        with self._alone, self._running(_one):
            eraser = self._erasers.get(wanted.folder)
            eraser = eraser or Eraser.stored(self._model, wanted.folder, self._source[1])
            if eraser is None:
                twins = [self._tokens(pair, room=0) for pair in wanted.twins]
                twins = [own for own in twins if max(map(len, own)) <= self._tree_up_to]
                if not (twins and llama.is_fused(self._model)):
                    raise InputError(f"{self._name} can't be edited. Pass --skip erasure.")
                eraser = Eraser.fitted(self._model, twins)
                eraser.save(wanted.folder, self._tokenizer, *self._source)
            self._erasers[wanted.folder] = eraser
            return eraser

    def _logprobs(self, prompts: list[list[int]], prefill: list[int]) -> Tensor:
        if max(map(len, prompts)) <= self._tree_up_to:
            tree = prefix_tree.PrefixTree(prompts, self._model.get_input_embeddings().weight)
            logits = prefix_tree.last_logits(self._model, tree)
        else:
            logits = self._plain_logits(prompts, prefill)
        return logits.float().log_softmax(-1).cpu()

    @cached_property
    def _ends(self) -> set[int]:
        own = self._model.generation_config.eos_token_id
        ends = (self._tokenizer.eos_token_id, *(own if isinstance(own, list) else [own]))
        return {token for token in ends if token is not None}

    def _generate(
        self, prompts: list[list[int]], prefill: list[int], cap: int, chooser: Chooser
    ) -> list[list[int]]:
        """Through transformers, which every architecture supports."""
        pad = self._tokenizer.pad_token_id or self._tokenizer.eos_token_id or 0
        width = max(map(len, prompts))
        inputs = {
            "input_ids": [[pad] * (width - len(p)) + p for p in prompts],
            "attention_mask": [[0] * (width - len(p)) + [1] * len(p) for p in prompts],
        }
        if self._has_encoder:
            start = self._decoder_start(prefill)
            inputs["decoder_input_ids"], width = [start] * len(prompts), len(start)
        written = self._model.generate(
            **{name: self._tensor(rows) for name, rows in inputs.items()},
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            logits_processor=[chooser.processor],
            max_new_tokens=cap,
            pad_token_id=pad,
            eos_token_id=sorted(self._ends) or None,
        )[:, width:].tolist()
        last = (next((n for n, t in enumerate(row) if t in self._ends), cap) for row in written)
        return [row[: end + 1] for row, end in zip(written, last, strict=True)]

    def _reply(self, request: Request, prompt: list[int], written: list[int]) -> Reply:
        has_ended = written[-1] in self._ends
        text = self._tokenizer.decode(written, skip_special_tokens=True)
        calls = tool_calls_in(text) if request.tools else ()
        return Reply(
            text=text,
            tool_calls=calls,
            finish="tool_calls" if calls else "stop" if has_ended else "length",
            input_tokens=len(prompt),
            output_tokens=len(written) - has_ended,
        )

    def _tokens(self, batch: Sequence[Request], room: int) -> list[list[int]]:
        prompts = self._prompter.tokens(batch)
        for request, prompt in zip(batch, prompts, strict=True):
            if len(prompt) + room > self._context:
                raise InputError(
                    f"{self._name} reads {self._context:,} tokens, and the prompt "
                    f"{quoted(request.prompt, 80)} needs {len(prompt) + room:,}. Shorten it."
                )
        return prompts

    def _spellings(self, request: Request) -> dict[str, int]:
        spellings = self._prompter.spellings(request)
        for word in set(request.choices) - set(map(choice_of, spellings)):
            raise InputError(
                f'{self._name} has no single token for "{word}" at the start of its reply. '
                "Change --prefill, or pass --sample."
            )
        return spellings

    def _plain_logits(self, prompts: list[list[int]], prefill: list[int]) -> Tensor:
        """One unpadded pass for each prompt, which every architecture supports."""
        extras: dict[str, object] = {}
        if self._has_encoder:
            extras["decoder_input_ids"] = self._tensor([self._decoder_start(prefill)])
        elif "logits_to_keep" in inspect.signature(self._model.forward).parameters:
            extras["logits_to_keep"] = 1
        passes = (self._model(self._tensor([p]), use_cache=False, **extras) for p in prompts)
        return torch.stack([output.logits[0, -1].clone() for output in passes])

    @torch.inference_mode()
    def _tree_works(self) -> bool:
        if self._has_encoder:
            return False
        prompts = self._tokenizer(_PROBES)["input_ids"]
        with linear.in_float32():
            return prefix_tree.adopt(self._model, prompts, self._plain_logits(prompts, []))

    @cached_property
    def _continues(self) -> bool:
        """Whether writing on from a tree gives the plain logits. Not all attention does."""
        prompts, seen = self._tokenizer(_PROBES)["input_ids"], []

        def choose(going: Sequence[int], logits: Tensor) -> list[int]:
            seen.append(logits)
            return [prompts[at][-1] for at in going]

        def written() -> Tensor:
            continuation.write(self._model, [each[:-1] for each in prompts], 2, (), choose)
            return seen[1]

        with torch.inference_mode(), linear.in_float32():
            return prefix_tree.agrees(self._model, written, self._plain_logits(prompts, []))

    def _decoder_start(self, prefill: list[int]) -> list[int]:
        return [self._model.generation_config.decoder_start_token_id, *prefill]

    def _tensor(self, rows: list[list[int]]) -> Tensor:
        return torch.tensor(rows, device=self._model.device)

    def _share_cpu(self, lanes: Lanes) -> None:
        if (threads := max(self._threads // lanes(), 1)) != torch.get_num_threads():
            torch.set_num_threads(threads)

    @contextlib.contextmanager
    def _running(self, lanes: Lanes) -> Iterator[None]:
        # Apple's GPU crashes if two threads use it at once.
        with self._alone if self._model.device.type == "mps" else contextlib.nullcontext():
            self._share_cpu(lanes)
            try:
                yield
            except torch.OutOfMemoryError:
                raise UnfinishedError(f"{self._name} ran out of GPU memory. Free some.") from None
            finally:
                torch.set_num_threads(self._threads)
