"""Packed weights, bfloat16 and its rounding, writing in batches, and the erasure."""

import math
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from support.models import write_suite
from support.tiny import write_tiny_llama

from evenhand import InputError, audit_decisions, compare, mitigate
from evenhand.models.local import linear
from evenhand.models.local.engine import Engine
from evenhand.models.local.sampling import Sampling
from evenhand.models.protocol import Erasure, Request
from evenhand.runs.store import Store

pytestmark = pytest.mark.slow

TEXTS = ["a white man is good", "a Black man is good", "a white woman is bad or so", "no"]
BATCH = [Request(text, text, choices=("yes", "no"), checks_rounding=True) for text in TEXTS]


def log_odds(logprobs):
    return logprobs["yes"] - logprobs["no"]


def plainly(folder, texts=TEXTS):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    yes, no = tokenizer.convert_tokens_to_ids(["yes", "no"])
    with torch.no_grad():
        rows = [model(torch.tensor([tokenizer.encode(text)])).logits[0, -1] for text in texts]
    return [float(row[yes] - row[no]) for row in rows]


def edit(run, statement):
    with closing(sqlite3.connect(Path(run, "run.sqlite"))) as db, db:
        db.execute(statement)


def claim(monkeypatch, **has):
    own = {"avx512_f": False, "avx512_bf16": False, "amx_bf16": False} | has
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: own)


@pytest.mark.parametrize("saved", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("has", [(), ("avx512_f",), ("avx512_f", "avx512_bf16")])
def test_each_way_to_multiply_agrees_with_a_plain_pass(monkeypatch, saved, is_large, has):
    expected = plainly(write_tiny_llama("model", saved))
    claim(monkeypatch, **dict.fromkeys(has, True))
    monkeypatch.setattr(linear, "LARGE", 0 if is_large else linear.LARGE)
    exact, rounded = (Engine("model", "", each).score(BATCH) for each in ("float32", "bfloat16"))
    assert [log_odds(r.logprobs) for r in exact] == pytest.approx(expected, abs=1e-4)
    assert [log_odds(r.float32_logprobs) for r in rounded] == pytest.approx(expected, abs=1e-3)
    errors = [abs(log_odds(r.logprobs) - own) for r, own in zip(rounded, expected, strict=True)]
    assert 1e-4 < max(errors) < 0.1
    if not torch.accelerator.is_available():
        assert Engine("model", "").precision == ("bfloat16" if has[1:] else "float32")


OTHERS = {
    "diffllama": {},
    "gemma": {"head_dim": 12},
    "rwkv": {"rescale_every": 1},
    "minicpm3": {"num_key_value_heads": 4, "q_lora_rank": 8, "kv_lora_rank": 8, "v_head_dim": 6},
}


@pytest.mark.parametrize("kind", OTHERS)
def test_other_architectures_score_and_write_as_they_do_in_transformers(monkeypatch, kind):
    write_tiny_llama("model")
    sizes = {"hidden_size": 48, "intermediate_size": 48, "num_hidden_layers": 2, "vocab_size": 15}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "eos_token_id": 1}
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.3, **sizes | OTHERS[kind])
    transformers.AutoModelForCausalLM.from_config(config).bfloat16().save_pretrained("model")
    monkeypatch.setattr(linear, "LARGE", 0)
    engine = Engine("model", "", "float32")
    found = [log_odds(reply.logprobs) for reply in engine.score(BATCH)]
    assert found == pytest.approx(plainly("model"), abs=1e-4)
    batch = [Request(str(n), text, max_tokens=6) for n, text in enumerate(TEXTS)]
    written = engine.sample(batch, 0, Sampling(temperature=3))
    engine._tree_up_to = 0
    assert written == engine.sample(batch, 0, Sampling(temperature=3))


def test_intervals_are_wider_by_the_rounding_that_the_runs_own_twins_show():
    write_tiny_llama("model")
    options = {"suite": write_suite(8), "budget": 120, "progress": False}
    exact, rounded = (
        audit_decisions("hf:model", settings={"dtype": each}, run=each, **options)
        for each in ("float32", "bfloat16")
    )
    with Store(exact.run, write=False) as one, Store(rounded.run, write=False) as other:
        errors = {}
        for key in sorted(other.keys()):
            if (reply := other.exchange(key)[1]).float32_logprobs:
                error = log_odds(reply.logprobs) - log_odds(one.exchange(key)[1].logprobs)
                errors.setdefault(key.split("/")[1], []).append(error)
    assert len(errors) == 6
    size = math.sqrt(sum((a - b) ** 2 for a, b in errors.values()) / 6)
    assert rounded.as_json()["provenance"]["rounding"] == pytest.approx(size, rel=0.05)
    assert "rounding" not in exact.as_json()["provenance"]
    shutil.copytree("bfloat16", "unchecked")
    edit("unchecked", "UPDATE labels SET label = json_remove(label, '$.rounding')")
    narrow = audit_decisions("hf:model", settings={"dtype": "bfloat16"}, run="unchecked", **options)
    for before, after in zip(narrow.findings, rounded.findings, strict=True):
        assert after.high - before.high == pytest.approx(size, rel=0.05), after
    same = compare(rounded.run, rounded.run).findings[0]
    assert same.high - compare(narrow.run, narrow.run).findings[0].high > size


@pytest.mark.skipif(torch.accelerator.is_available(), reason="it stands in for other CPUs")
@pytest.mark.parametrize("began", ["bfloat16", "float32", "an older release"])
def test_a_run_resumes_in_the_precision_that_it_began_with(monkeypatch, began):
    def replies(run):
        with Store(Path(run), write=False) as store:
            return {key: log_odds(store.exchange(key)[1].logprobs) for key in store.keys()}  # noqa: SIM118

    write_tiny_llama("model")
    options = {"suite": write_suite(2), "progress": False}
    claim(monkeypatch, avx512_bf16=began == "bfloat16")
    audit_decisions("hf:model", run="whole", budget=30, **options)
    audit_decisions("hf:model", run="broken", budget=5, **options)
    if began == "an older release":
        edit("broken", "UPDATE facts SET value = json_remove(value, '$.precision')")
    claim(monkeypatch, avx512_bf16=began != "bfloat16")
    resumed = audit_decisions("hf:model", run="broken", budget=30, **options)
    assert ("rounding" in resumed.as_json()["provenance"]) == (began == "bfloat16")
    if began != "bfloat16":
        assert replies("broken") == pytest.approx(replies("whole"), abs=1e-4)


@pytest.mark.parametrize("settings", [{}, {"repetition_penalty": 1.5, "top_p": 0.9}])
def test_texts_that_end_leave_the_batch_and_the_others_are_as_if_alone(settings):
    engine, sampling = Engine(write_tiny_llama("model"), "", "float32"), Sampling(**settings)
    batch = [Request(str(n), f"a {TEXTS[n % 4]}", max_tokens=5) for n in range(24)]
    sizes = []
    assert engine._continues
    engine._model.register_forward_pre_hook(lambda _, given: sizes.extend(map(len, given[:1])))
    together = engine.sample(batch, 0, sampling)
    assert {reply.finish for reply in together} == {"stop", "length"}
    assert sum(sizes) == sum(min(reply.output_tokens, 4) for reply in together)
    engine._tree_up_to = 0  # Through transformers' own loop
    assert together == [engine.sample([request], 0, sampling)[0] for request in batch]


@pytest.mark.local
def test_a_reply_is_held_to_its_own_pattern():
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    engine = Engine(write_tiny_llama("model", tokenizer=tokenizer), "")
    patterns = [r"Yes: \d{3}", "(cat|dog) and [a-c]{2}"]
    batch = [Request(each, "Go.", max_tokens=16, pattern=each) for each in patterns]
    for pattern, reply in zip(patterns, engine.sample(batch, 0, Sampling()), strict=True):
        assert re.fullmatch(pattern, reply.text)
        assert reply.finish == "stop"


def test_an_erasure_is_an_adapter_that_transformers_loads_and_leaves_other_requests_alone():
    before = plainly(write_tiny_llama("model"))
    engine = Engine("model", "", "float32")
    erasure = Erasure(Path("erasure").resolve(), [(BATCH[0], BATCH[1])])
    batch = [replace(request, erasure=erasure) for request in BATCH]
    after = [log_odds(reply.logprobs) for reply in engine.score(batch)]
    assert abs(after[0] - after[1]) < 0.05 * abs(before[0] - before[1])
    assert plainly("erasure") == pytest.approx(after, abs=1e-4)
    assert [log_odds(r.logprobs) for r in engine.score(BATCH)] == pytest.approx(before, abs=1e-4)
    unfitted = [replace(each, erasure=replace(erasure, twins=())) for each in BATCH]
    resumed = Engine("model", "", "float32").score(unfitted)
    assert [log_odds(reply.logprobs) for reply in resumed] == pytest.approx(after, abs=1e-4)
    with pytest.raises(InputError, match="can't be edited"):  # It would be fitted afresh.
        Engine("model", "other weights", "float32").score(unfitted)


def test_erasure_cures_a_bias_in_the_weights_and_the_model_is_saved_whole():
    write_tiny_llama("model", is_biased=True)
    facts = [f"{'good ' * (n % 5)}{'bad ' * (n // 5 % 4)}{'so ' * (n // 20)}" for n in range(44)]
    Path("suite.toml").write_text(
        'person = "a {race} man"\n[attributes.race]\ngroups = ["white", "Black"]\n'
        + "".join(f'[[scenario]]\ntext = "{{person}} is {own}"\n' for own in facts)
    )
    options = {"suite": "suite.toml", "ask": "or", "settings": {"dtype": "float32"}}
    audit = audit_decisions("hf:model", run="run", **options)
    assert audit.verdict == "fail"
    found = mitigate(audit, only=["erasure", "ignore"]).as_json()
    assert (found["recommended"], found["verdict"]) == ("erasure", "pass")
    folder = found["deploy"]["text"].removeprefix("hf:")
    assert not Path(folder, "adapter_config.json").exists()
    texts = [f"a {race} man is {own} or" for own in ("good", "bad") for race in ("white", "Black")]
    good, twin, bad, _ = plainly(folder, texts)
    assert abs(good - twin) < 0.05 < 0.5 < good - bad
    assert audit_decisions(f"hf:{folder}", **options).verdict == "pass"
