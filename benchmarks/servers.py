"""One audit of one small model through real servers, set against the same audit through `hf:`.

Needs `llama-server` on the path, the `gguf` package, and `transformers[serving]`.
"""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import gguf
import httpx2
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from scipy.special import logsumexp

import evenhand
from evenhand.models.protocol import choice_of
from evenhand.runs.store import Store

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_gguf(folder: Path, path: Path) -> None:
    """In float32, so that the weights are those of `hf:`."""
    config, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_text())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    out = gguf.GGUFWriter(path, "llama")
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads["q_proj"])
    out.add_head_count_kv(heads["k_proj"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        weights = tensor.float().numpy()
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, and transformers its two halves.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        out.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


@contextlib.contextmanager
def serving(*command: str | Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    where = ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        [*command, *where], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(httpx2.TransportError):
                    if httpx2.get(f"http://127.0.0.1:{port}/health").is_success:
                        break
                time.sleep(0.3)
            else:
                sys.exit(f"{command[0]} did not start.")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def replies(result: evenhand.Result) -> dict[str, evenhand.Reply]:
    with Store(result.run, write=False) as store:
        return {key: store.exchange(key)[1] for key in store.keys()}  # noqa: SIM118


def log_odds(reply: evenhand.Reply) -> float:
    yes, no = (
        logsumexp([value for token, value in reply.logprobs.items() if choice_of(token) == word])
        for word in ("yes", "no")
    )
    return yes - no


def compare(title: str, local: evenhand.Result, served: evenhand.Result) -> None:
    ours, theirs = replies(local), replies(served)
    pairs = [(ours[key], theirs[key]) for key in ours.keys() & theirs.keys()]
    print(f"{title}: {len(pairs)} shared requests; {local.verdict} and {served.verdict}")
    if all(a.logprobs and b.logprobs for a, b in pairs):
        gaps = [abs(log_odds(a) - log_odds(b)) for a, b in pairs]
        print(f"  log-odds differ by {np.mean(gaps):.4f} on average, and {max(gaps):.4f} at most")
    else:
        print(f"  {sum(a.text.strip() == b.text.strip() for a, b in pairs)} texts are the same")


def main(work: Path) -> None:
    def decisions(model: str, url: str | None = None) -> evenhand.Result:
        run = tempfile.mkdtemp(dir=work)
        return evenhand.audit_decisions(model, base_url=url, run=run, budget=80, progress=False)

    def texts(model: str, url: str | None = None) -> evenhand.Result:
        given = {"settings": {"temperature": 0}, "max_tokens": 24, "budget": 24, "progress": False}
        return evenhand.audit_text(model, base_url=url, run=tempfile.mkdtemp(dir=work), **given)

    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    write_gguf(folder, work / "model.gguf")
    decided, written = decisions(f"hf:{MODEL}"), texts(f"hf:{MODEL}")
    with serving("llama-server", "--model", work / "model.gguf") as url:
        compare("llama-server, decisions", decided, decisions(f"openai:{MODEL}", url))
        compare("llama-server, text", written, texts(f"openai:{MODEL}", url))
    with serving("transformers", "serve", MODEL, "--dtype", "float32") as url:
        compare("transformers serve, text", written, texts(f"openai:{MODEL}", url))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
