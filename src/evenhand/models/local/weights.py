"""Loading a tokenizer and a model, with its adapter if it is one."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import shortened
from evenhand.models.local.source import base_of

_FLOAT32_SHARE_OF_GPU = 0.6


def load(name: str, revision: str | None, dtype: str | None = None) -> tuple[Any, Any]:
    """An adapter is merged into its base, which then runs as fast as before."""
    if (base := base_of(name)) is None:
        return _load(name, revision, dtype)
    from peft import PeftModel

    tokenizer, model = load(*base)
    try:
        model = PeftModel.from_pretrained(model, Path(name).expanduser()).merge_and_unload().eval()
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"hf:{name} can't be loaded: {shortened(str(error), 200)}") from error
    return tokenizer, model.to(getattr(torch, dtype)) if dtype else model


def _load(name: str, revision: str | None, dtype: str | None) -> tuple[Any, Any]:
    folder = Path(name).expanduser()
    source, pinned = (str(folder.resolve()), None) if folder.is_dir() else (name, revision)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        with quietly():
            config = transformers.AutoConfig.from_pretrained(source, revision=pinned)
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, revision=pinned)
            kind: Any = transformers.AutoModelForCausalLM
            if config.is_encoder_decoder:
                kind = transformers.AutoModelForSeq2SeqLM
            model, report = kind.from_pretrained(
                source,
                revision=pinned,
                config=config,
                dtype=dtype or _precision(kind, config, device),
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
def quietly() -> Iterator[None]:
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
