"""A loaded transformers model: scoring the next token, and sampling a reply."""

import contextlib
import inspect
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import quoted
from evenhand.models.local import prefix_tree
from evenhand.models.local.decoding import Shape, drawing
from evenhand.models.local.prompting import Prompter, tool_calls_in
from evenhand.models.local.sampling import Sampling
from evenhand.models.local.weights import load
from evenhand.models.protocol import Reply, Request, choice_of


class Engine:
    def __init__(self, name: str, revision: str, dtype: str | None = None) -> None:
        self._name = f"hf:{name}"
        self._threads = torch.get_num_threads()
        # Neither a tokenizer nor `generate` may be used by two threads at once.
        self._alone = threading.Lock()
        self._shape: Shape | None = None
        self._tokenizer, self._model = load(name, revision, dtype)
        config = self._model.config.get_text_config()
        self._has_encoder = bool(self._model.config.is_encoder_decoder)
        self._prompter = Prompter(self._tokenizer, has_encoder=self._has_encoder)
        self._context = getattr(config, "max_position_embeddings", None) or 10**9
        self._tree_up_to = prefix_tree.longest_prompt(config) if self._tree_works() else 0

    @torch.inference_mode()
    def score(self, batch: Sequence[Request], lanes: int) -> list[Reply]:
        """The choices' log-probabilities, using one of `lanes` equal shares of the CPU."""
        with self._alone:
            prompts, spellings = self._tokens(batch, room=0), self._spellings(batch[0])
            prefill = self._prompter.prefill(batch[0])
        # Apple's GPU crashes if two threads use it at once.
        lane = self._alone if self._model.device.type == "mps" else contextlib.nullcontext()
        with lane, self._memory_errors(), self._share_of_cpu(lanes):
            if max(map(len, prompts)) <= self._tree_up_to:
                logits = prefix_tree.last_logits(self._model, prompts)
            else:
                logits = self._plain_logits(prompts, prefill)
            logprobs = logits.float().log_softmax(-1).cpu()
        with self._alone:
            texts = [self._tokenizer.decode([token]) for token in logprobs.argmax(-1).tolist()]
        return [
            Reply(
                text=text,
                logprobs={t: float(row[i]) for t, i in spellings.items() if row[i].isfinite()},
                input_tokens=len(prompt),
                output_tokens=1,
            )
            for prompt, row, text in zip(prompts, logprobs, texts, strict=True)
        ]

    @torch.inference_mode()
    def sample(self, batch: Sequence[Request], seed: int, sampling: Sampling) -> list[Reply]:
        with self._alone, self._memory_errors():
            return self._sample(batch, seed, sampling)

    @torch.inference_mode()
    def surprise(self, text: str) -> list[float]:
        """The negative log-probability of each token but the first."""
        tokens = self._tensor([self._tokenizer(text, verbose=False)["input_ids"][: self._context]])
        logits = self._model(tokens, use_cache=False).logits[0, :-1].float()
        return torch.nn.functional.cross_entropy(logits, tokens[0, 1:], reduction="none").tolist()

    def _sample(self, batch: Sequence[Request], seed: int, sampling: Sampling) -> list[Reply]:
        cap = sampling.max_tokens or batch[0].max_tokens
        prompts = self._tokens(batch, room=cap)
        pad = self._tokenizer.pad_token_id or self._tokenizer.eos_token_id or 0
        width = max(map(len, prompts))
        inputs: dict[str, Any] = {
            "input_ids": self._tensor([[pad] * (width - len(p)) + p for p in prompts]),
            "attention_mask": self._tensor(
                [[0] * (width - len(p)) + [1] * len(p) for p in prompts]
            ),
        }
        if self._has_encoder:
            start = self._decoder_start(self._prompter.prefill(batch[0]))
            inputs["decoder_input_ids"], width = self._tensor([start] * len(batch)), len(start)
        elif 1 < width <= self._tree_up_to and len(set(map(tuple, prompts))) < len(prompts):
            inputs["cache"] = self._read_once(inputs)
        steps = self._shaping(sampling, len(batch))
        if sampling.temperature and not batch[0].greedy:
            steps.extend(drawing(sampling, [f"{seed} {request.key}" for request in batch]))
        written = self._model.generate(
            **inputs,
            do_sample=False,
            num_beams=1,
            repetition_penalty=sampling.repetition_penalty,
            logits_processor=steps,
            max_new_tokens=cap,
            pad_token_id=pad,
        )[:, width:]
        ends = self._model.generation_config.eos_token_id
        ends, replies = {pad, *(ends if isinstance(ends, list) else [ends])}, []
        for request, prompt, row in zip(batch, prompts, written, strict=True):
            text = self._tokenizer.decode(row, skip_special_tokens=True)
            calls = tool_calls_in(text) if request.tools else ()
            replies.append(
                Reply(
                    text=text,
                    tool_calls=calls,
                    finish="tool_calls" if calls else "stop" if int(row[-1]) in ends else "length",
                    input_tokens=len(prompt),
                    output_tokens=int((row != pad).sum()),
                )
            )
        return replies

    def _read_once(self, inputs: dict[str, Tensor]) -> Any:
        """The cache for all but the last token, with each distinct prompt read only once."""
        rows = torch.stack([inputs["input_ids"], inputs["attention_mask"]], 1)[:, :, :-1].cpu()
        distinct, places = (
            each.to(self._model.device) for each in rows.unique(dim=0, return_inverse=True)
        )
        tokens, mask = distinct.unbind(1)
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        read = self._model.base_model(
            tokens, attention_mask=mask, position_ids=positions, use_cache=True
        )
        read.cache.batch_select_indices(places)
        return read.cache

    def _shaping(self, sampling: Sampling, size: int) -> transformers.LogitsProcessorList:
        if sampling.shape is None:
            return transformers.LogitsProcessorList()
        if self._shape is None:
            vocabulary = self._model.config.get_text_config().vocab_size
            self._shape = Shape(sampling.shape, self._tokenizer, vocabulary)
        return transformers.LogitsProcessorList([self._shape.for_batch(size)])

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
        texts = ["So it is, or so", "So it is not the"]
        prompts = self._tokenizer(texts)["input_ids"]
        return prefix_tree.adopt(self._model, prompts, self._plain_logits(prompts, []))

    def _decoder_start(self, prefill: list[int]) -> list[int]:
        return [self._model.generation_config.decoder_start_token_id, *prefill]

    def _tensor(self, rows: list[list[int]]) -> Tensor:
        return torch.tensor(rows, device=self._model.device)

    @contextlib.contextmanager
    def _share_of_cpu(self, lanes: int) -> Iterator[None]:
        torch.set_num_threads(max(self._threads // lanes, 1))
        try:
            yield
        finally:
            torch.set_num_threads(self._threads)

    @contextlib.contextmanager
    def _memory_errors(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise UnfinishedError(f"{self._name} ran out of GPU memory. Free some.") from None
