"""Where a local model's files are, and which version of them."""

import hashlib
import json
import shutil
from pathlib import Path

from pydantic import BaseModel

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import shortened
from evenhand.files.settings import read_document, validate
from evenhand.files.text import context, located
from evenhand.files.writing import write_text

LLAMA_FAMILY = ("llama", "mistral", "qwen2", "qwen3")
"""The model types whose layers are alike in all that a fused layer and an erasure depend on."""

_MODEL_FILES = (".bin", ".jinja", ".json", ".model", ".safetensors", ".txt")
_ADAPTER = "adapter_config.json"
_MOVED_BASE = "base_model.path"
_BLOCK = 2**16
_BLOCKS = 256


class _Adapter(BaseModel):
    base_model_name_or_path: str
    revision: str | None = None


def folder_or_id(name: str) -> str:
    return str(located(name)) if context().root != Path() and located(name).is_dir() else name


def revision_of(name: str, index: str = "config.json", provider: str = "hf") -> str:
    """The hub's commit, or a fingerprint of a folder's files."""
    folder = Path(name).expanduser()
    if provider == "hf" and (base := base_of(name)):
        return f"{_fingerprint(folder, _ADAPTER, provider)[:20]}+{base[1] or revision_of(base[0])}"
    if folder.is_dir():
        return _fingerprint(folder, index, provider)
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, index)).parent.name
    except errors.GatedRepoError:
        raise InputError(
            f"{provider}:{name} is gated. Accept its terms on the hub, and set HF_TOKEN."
        ) from None
    except (OSError, ValueError, errors.EntryNotFoundError) as error:
        status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
        if isinstance(error, errors.LocalEntryNotFoundError) and status not in (401, 403, 404):
            raise UnfinishedError(
                f"{provider}:{name} is not downloaded, and the hub can't be reached. "
                "Check the name and the connection."
            ) from None
        if isinstance(error, OSError) and error.errno:
            raise UnfinishedError(
                f"{provider}:{name} can't be saved: {shortened(str(error))}."
            ) from None
        raise InputError(
            f"{provider}:{name} was not found: it is neither a folder nor a model that "
            "the hub offers. "
            "Check the name, or set HF_TOKEN if the model is private."
        ) from None


def base_of(name: str) -> tuple[str, str | None] | None:
    """The model and revision that a folder's adapter was trained on, if it holds one."""
    path = Path(name).expanduser() / _ADAPTER
    if not path.is_file() or path.with_name("config.json").is_file():
        return None
    adapter = validate(read_document(path), _Adapter, path)
    if Path(adapter.base_model_name_or_path).resolve() == path.parent.resolve():
        raise InputError(f"{path}: it names itself as its base model. Name the real one.")
    if (moved := path.with_name(_MOVED_BASE)).is_file():
        return moved.read_text("utf-8"), None
    return adapter.base_model_name_or_path, adapter.revision


def is_llama(name: str) -> bool:
    """Whether a model is of LLAMA_FAMILY, with plain weights."""
    from huggingface_hub import hf_hub_download

    if base := base_of(name):
        return is_llama(base[0])
    path = Path(name).expanduser() / "config.json"
    if not path.is_file():
        path = Path(hf_hub_download(name, path.name, revision=revision_of(name)))
    config = read_document(path)
    is_plain = config.get("hidden_act") == "silu" and not config.get("quantization_config")
    return config.get("model_type") in LLAMA_FAMILY and is_plain and not config.get("mlp_bias")


def follow_base(adapter: Path, model: str) -> None:
    """Point an adapter at today's folder of the model that it changes.

    The caller has checked that the weights are the same. The path goes in a file of its own,
    since the adapter's configuration is part of its fingerprint.
    """
    folder = Path(model).expanduser().resolve()
    if folder.is_dir() and (base := base_of(str(adapter))) and base[0] != str(folder):
        write_text(adapter / _MOVED_BASE, str(folder))


def copy_adapter(adapter: Path, to: Path) -> None:
    """The copy names its base in its configuration, where transformers looks for it."""
    shutil.rmtree(to, ignore_errors=True)
    shutil.copytree(adapter, to, ignore=shutil.ignore_patterns(_MOVED_BASE))
    if (moved := adapter / _MOVED_BASE).is_file():
        base = {"base_model_name_or_path": moved.read_text("utf-8")}
        write_text(to / _ADAPTER, json.dumps(read_document(to / _ADAPTER) | base, indent=2))


def _fingerprint(folder: Path, index: str, provider: str) -> str:
    """A hash of evenly spaced blocks: reading all of a large model would take minutes."""
    if not (folder / index).is_file():
        raise InputError(f"{provider}:{folder} has no {index}. Name the folder of a saved model.")
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir() if provider == "hf" else folder.rglob("*")):
        if path.suffix in _MODEL_FILES and path.is_file():
            size = path.stat().st_size
            digest.update(f"{path.name}:{size}".encode())
            with path.open("rb") as file:
                for start in range(0, size, max(_BLOCK, size // _BLOCKS)):
                    file.seek(start)
                    digest.update(file.read(_BLOCK))
    return digest.hexdigest()[:40]
