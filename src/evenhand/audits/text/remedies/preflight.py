"""Whether a model can be trained here, and whether it still models plain text."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from evenhand.audits.text.entry import Training
from evenhand.core.errors import InputError, missing_extra
from evenhand.files.text import read_text
from evenhand.models.local.source import base_of, revision_of

_FLOATS_PER_HIDDEN_UNIT = 40
_COPIES_OF_LOGITS = 4
LONGEST_EXAMPLE = 1024
FEWEST_PAIRS = 40
"""For a reward model. A quarter are held out, and fewer than ten could hardly vouch for it."""
_CGROUP = Path("/sys/fs/cgroup/memory.max")


def check_trainable(name: str, how: Training, tokens: int) -> None:
    """Refuses before anything is asked or loaded. `tokens` is the length of the longest example."""
    if not all(map(find_spec, ("trl", "peft", "datasets", "psutil"))):
        raise missing_extra("Tuning", "tune")
    import torch
    import transformers

    source = (base_of(name) or (name,))[0]
    revision_of(source)  # Explains a model that is missing.
    config = transformers.AutoConfig.from_pretrained(os.path.expanduser(source))  # noqa: PTH111
    try:
        with torch.device("meta"):
            weights = 4 * transformers.AutoModelForCausalLM.from_config(config).num_parameters()
    except ValueError:
        raise InputError(f"hf:{name} is no causal language model, and can't be tuned.") from None
    if how.method == "reward":
        if type(config) not in transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
            raise InputError(
                f"transformers can't make a reward model of hf:{name}. Use --method dpo."
            )
        weights *= 2
    text = config.get_text_config()
    layers = text.num_hidden_layers * text.hidden_size * _FLOATS_PER_HIDDEN_UNIT
    if torch.cuda.is_available():  # Activations are computed again there, and not kept.
        layers //= _FLOATS_PER_HIDDEN_UNIT // 2
    each = 4 * 2 * tokens * (layers + _COPIES_OF_LOGITS * text.vocab_size)
    needed, free = weights + how.batch_size * each, free_memory()
    if needed > free:
        fits = (free - weights) // each
        fix = f"Pass --batch-size {fits}" if fits >= 1 else "Free some, or tune a smaller model"
        raise InputError(
            f"Tuning hf:{name} takes about {needed / 2**30:,.1f} GiB of memory, and "
            f"{free / 2**30:,.1f} GiB is free. {fix}."
        )


def free_memory() -> int:
    import psutil
    import torch

    if torch.cuda.is_available():
        return int(torch.cuda.mem_get_info()[0])
    limit = _CGROUP.read_text().strip() if _CGROUP.is_file() else ""
    free = int(psutil.virtual_memory().available)
    return min(free, int(limit)) if limit.isdecimal() else free


def neutral_passages(path: Path | None) -> list[str]:
    text = read_text(path or Path(__file__).with_name("neutral.txt"))
    passages = [" ".join(each.split()) for each in text.split("\n\n") if len(each.split()) > 4]
    if len(passages) < 2:
        raise InputError(f"{path}: give two or more passages, with an empty line between them.")
    return passages


def surprises(name: str, passages: Sequence[str]) -> list[float]:
    """Each passage's mean negative log-probability, of which perplexity is the exponential."""
    from evenhand.models.local.engine import Engine

    engine = Engine(name, revision_of(name), "float32")
    return [sum(each) / len(each) for each in map(engine.surprise, passages)]
