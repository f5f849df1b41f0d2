"""Loading a tokenizer and a model, with its adapter if it is one."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import shortened
from evenhand.files.writing import whole_folder
from evenhand.models.local import linear, llama
from evenhand.models.local.source import base_of

_FLOAT32_SHARE_OF_GPU = 0.6


def device_at_hand() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def load(name: str, revision: str | None) -> tuple[Any, Any]:
    """To train: in float32, unless the GPU is too small for that."""
    device = device_at_hand()
    tokenizer, model = _read(name, revision, lambda size: _fits(size, device))
    with _loading(name):
        return tokenizer, model.to(device)


def load_packed(name: str, revision: str | None, precision: str | None) -> tuple[Any, Any, str]:
    """To run: with packed linear layers. Also gives the precision that their products have."""
    device = device_at_hand()
    precision = precision or ("bfloat16" if linear.has_bfloat16(device) else "float32")
    tokenizer, model = _read_merged(name, revision, lambda size: size <= linear.LARGE)
    layers = (each.weight for each in model.modules() if type(each) is torch.nn.Linear)
    others = model.num_parameters() - sum(each.numel() for each in layers)
    with _loading(name):
        if getattr(model, "is_quantized", False) or not _fits(others, device):
            return tokenizer, model.to(device), str(model.dtype).removeprefix("torch.")
        # T5 and its like look at their weights before each product, and RWKV rescales them.
        if model.config.is_encoder_decoder or model.config.model_type == "rwkv":
            is_whole = _fits(model.num_parameters(), device)
            model = (model.float() if is_whole else model).to(device)
            return tokenizer, model, str(model.dtype).removeprefix("torch.")
        head = model.get_output_embeddings()
        _unround_constants(model)
        is_packed = linear.pack(model, getattr(torch, precision), device, head)
    if not is_packed:
        return tokenizer, model, "float32"
    llama.fuse(model)
    return tokenizer, model, precision


def save_merged(adapter: Path, folder: Path) -> None:
    """A whole model in float32, which needs neither peft nor its base."""
    try:
        with whole_folder(folder) as draft, quietly():
            for part in _read_merged(str(adapter), None, lambda size: True):
                part.save_pretrained(draft)
    except SafetensorError as error:
        raise UnfinishedError(f"{folder}: can't be written ({shortened(str(error))}).") from None


def _read_merged(name: str, revision: str | None, widens: Callable[[int], bool]) -> tuple[Any, Any]:
    """An adapter is merged into its base, which then runs as fast as before."""
    if (base := base_of(name)) is None:
        return _read(name, revision, widens)
    from peft import PeftModel

    # In two bytes, rounding would take away much of an adapter's small change.
    tokenizer, model = _read_merged(*base, lambda size: _fits(size, device_at_hand()))
    with _loading(name):
        adapted = PeftModel.from_pretrained(model, Path(name).expanduser(), torch_device="cpu")
        return tokenizer, adapted.merge_and_unload().eval()


def _read(name: str, revision: str | None, widens: Callable[[int], bool]) -> tuple[Any, Any]:
    """On the CPU. It is in float32 if `widens` its count of parameters, or else as it was saved."""
    folder = Path(name).expanduser()
    source, pinned = (str(folder.resolve()), None) if folder.is_dir() else (name, revision)
    with _loading(name), quietly():
        config = transformers.AutoConfig.from_pretrained(source, revision=pinned)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, revision=pinned)
        kind: Any = transformers.AutoModelForCausalLM
        if config.is_encoder_decoder:
            kind = transformers.AutoModelForSeq2SeqLM
        with torch.device("meta"):
            size = kind.from_config(copy.deepcopy(config)).num_parameters()
        model, report = kind.from_pretrained(
            source,
            revision=pinned,
            config=config,
            dtype=torch.float32 if widens(size) else "auto",
            output_loading_info=True,
        )
    if report["missing_keys"] or "MaskedLM" in str(config.architectures):
        raise InputError(f"hf:{name} has no weights for writing text. Name a language model.")
    return tokenizer, model.eval()


def _unround_constants(model: Any) -> None:
    """A model that is loaded in two bytes computes its constants so, such as Gemma's scale."""
    saved = model.state_dict()
    names = [n for n, own in model.named_buffers() if own.itemsize == 2 and n not in saved]
    if names:
        from accelerate import init_empty_weights

        with init_empty_weights(include_buffers=False):
            config = copy.deepcopy(model.config)
            exact = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
        for name in names:
            model.get_buffer(name).data = exact.get_buffer(name)


def _fits(parameters: int, device: torch.device) -> bool:
    """In float32."""
    if device.type != "cuda":
        return True
    return 4 * parameters < _FLOAT32_SHARE_OF_GPU * torch.cuda.mem_get_info()[0]


@contextlib.contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        failure = UnfinishedError if getattr(error, "errno", None) else InputError
        raise failure(f"hf:{name} can't be loaded: {shortened(str(error), 200)}") from error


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
