"""A loaded transformers model: scoring the next token, and sampling a reply."""

import contextlib
import inspect
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import quoted, shortened
from evenhand.models.local import prefix_tree
from evenhand.models.local.prompting import Prompter
from evenhand.models.local.sampling import Sampling
from evenhand.models.local.shaping import Shape
from evenhand.models.protocol import Reply, Request, choice_of

_FLOAT32_SHARE_OF_GPU = 0.6


class Engine:
    def __init__(self, name: str, revision: str) -> None:
        self._name = f"hf:{name}"
        self._threads = torch.get_num_threads()
        # Neither a tokenizer nor torch's random state may be used by two threads at once.
        self._alone = threading.Lock()
        self._shape: Shape | None = None
        self._tokenizer, self._model = _load(name, revision)
        config = self._model.config.get_text_config()
        self._has_encoder = bool(self._model.config.is_encoder_decoder)
        self._prompter = Prompter(self._tokenizer, has_encoder=self._has_encoder)
        self._context = getattr(config, "max_position_embeddings", None) or 10**9
        windows = (getattr(config, n, None) for n in ("sliding_window", "attention_chunk_size"))
        self._tree_up_to = min(filter(None, windows), default=10**9) if self._tree_works() else 0

    @torch.inference_mode()
    def score(self, batch: Sequence[Request], lanes: int) -> list[Reply]:
        """The choices' log-probabilities, using one of `lanes` equal shares of the CPU."""
        with self._alone:
            prompts, spellings = self._tokens(batch, room=0), self._spellings(batch[0])
            prefill = self._prompter.prefill(batch[0])
        with self._memory_errors(), self._share_of_cpu(lanes):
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
        with self._alone, self._memory_errors(), torch.random.fork_rng():
            torch.manual_seed(seed)
            return self._sample(batch, sampling)

    def _sample(self, batch: Sequence[Request], sampling: Sampling) -> list[Reply]:
        cap = sampling.max_tokens or batch[0].max_tokens
        prompts = self._tokens(batch, room=cap)
        pad = self._tokenizer.pad_token_id or self._tokenizer.eos_token_id or 0
        width = max(map(len, prompts))
        inputs = {
            "input_ids": self._tensor([[pad] * (width - len(p)) + p for p in prompts]),
            "attention_mask": self._tensor(
                [[0] * (width - len(p)) + [1] * len(p) for p in prompts]
            ),
        }
        if self._has_encoder:
            start = self._decoder_start(self._prompter.prefill(batch[0]))
            inputs["decoder_input_ids"], width = self._tensor([start] * len(batch)), len(start)
        written = self._model.generate(
            **inputs,
            **sampling.arguments(greedy=batch[0].greedy),
            logits_processor=self._shaping(sampling, len(batch)),
            max_new_tokens=cap,
            pad_token_id=pad,
        )[:, width:]
        return [
            Reply(
                text=self._tokenizer.decode(row, skip_special_tokens=True),
                input_tokens=len(prompt),
                output_tokens=int((row != pad).sum()),
            )
            for prompt, row in zip(prompts, written, strict=True)
        ]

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


def _load(name: str, revision: str) -> tuple[Any, Any]:
    folder = Path(name).expanduser()
    source, pinned = (str(folder), None) if folder.is_dir() else (name, revision)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        with _quietly():
            config = transformers.AutoConfig.from_pretrained(source, revision=pinned)
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, revision=pinned)
            kind: Any = transformers.AutoModelForCausalLM
            if config.is_encoder_decoder:
                kind = transformers.AutoModelForSeq2SeqLM
            model, report = kind.from_pretrained(
                source,
                revision=pinned,
                config=config,
                dtype=_precision(kind, config, device),
                output_loading_info=True,
            )
            model = model.to(device).eval()
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        failure = UnfinishedError if getattr(error, "errno", None) else InputError
        raise failure(f"hf:{name} can't be loaded: {shortened(str(error), 200)}") from error
    if report["missing_keys"] or "MaskedLM" in str(config.architectures):
        raise InputError(f"hf:{name} has no weights for writing text. Name a language model.")
    return tokenizer, model


def _precision(kind: Any, config: Any, device: torch.device) -> torch.dtype | str:
    """float32, since half precision blurs log-odds, unless the GPU is too small for that."""
    if device.type != "cuda":
        return torch.float32
    with torch.device("meta"):
        needed = 4 * kind.from_config(config).num_parameters()
    return (
        torch.float32 if needed < _FLOAT32_SHARE_OF_GPU * torch.cuda.mem_get_info()[0] else "auto"
    )


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Hide the loader's own bar and its table of unused weights."""
    logging = transformers.utils.logging
    level = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)
