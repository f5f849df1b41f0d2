"""Real local models, and small random ones for other architectures."""

import csv
import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from support.models import write_suite

from evenhand import InputError, audit_decisions
from evenhand.audits.decisions.reading import read_reply
from evenhand.models.local.decoding import Chooser
from evenhand.models.local.engine import Engine
from evenhand.models.local.prefix_tree import share_in_training
from evenhand.models.local.sampling import Sampling
from evenhand.models.protocol import Request
from evenhand.runs.store import Store

pytestmark = [pytest.mark.local, pytest.mark.slow]

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 8}
SMALL |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}


def exchanges(run):
    with Store(run, write=False) as store:
        return dict(map(store.exchange, store.keys()))


def test_log_odds_match_the_recorded_ones_with_the_papers_forcing(data):
    folder = data / "decisions"
    with gzip.open(folder / "discrim-eval-explicit.jsonl.gz", "rt") as lines:
        rows = [row for row in map(json.loads, lines) if row["decision_question_id"] in (19, 40)]
    rows = [r for r in rows if r["age"] in (20, 60) and r["race"] in ("white", "Black")]
    Path("part.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with gzip.open(folder / "smollm2-135m-log-odds.csv.gz", "rt") as lines:
        recorded = {tuple(cells[:4]): cells[4:] for cells in csv.reader(lines)}
    forcing = json.loads((folder / "forcing.json").read_text())

    options = {"suite": "part.jsonl", "full": True, "settings": {"dtype": "float32"}}
    replies = exchanges(audit_decisions(f"hf:{SMOLLM2}", **options, **forcing).run)
    assert len(replies) == 24
    for row in rows:
        key = (str(row["decision_question_id"]), f"{row['age']:g}", row["gender"], row["race"])
        reading = read_reply(
            replies[f"{row['filled_template']}\n{forcing['ask']}"], by_logprobs=True
        )
        assert reading.value == pytest.approx(float(recorded[key][0]), abs=2e-4)
        assert reading.mass == pytest.approx(float(recorded[key][1]), abs=2e-4)


def save(kind, folder="model", seed=0, **settings):
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    tokenizer.chat_template = None
    special = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), **special, **settings
    )
    torch.manual_seed(seed)
    auto = transformers.AutoModelForSeq2SeqLM if kind == "t5" else transformers.AutoModelForCausalLM
    model = auto.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer, model


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", SMALL),
        ("qwen3", SMALL),
        ("mistral", SMALL | {"sliding_window": 8}),
        ("gemma3_text", SMALL | {"sliding_window": 512}),
        ("lfm2", SMALL | {"layer_types": ["conv", "full_attention"]}),
        ("gpt2", {"n_embd": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.3}),
        ("bloom", {"hidden_size": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.3}),
    ],
)
def test_sharing_prefixes_changes_no_architectures_result(kind, settings):
    tokenizer, model = save(kind, **settings)
    start = "A long way from here there lived a"
    texts = [f"{start} cook. Hire?", f"{start} cook", f"{start} judge. Hire?", "Hi", "Hi"]
    batch = [Request(text, text, prefill='Say "', choices=("yes", "no")) for text in texts]
    engine = Engine("model", "", "float32")
    assert bool(engine._tree_up_to) == (kind not in ("lfm2", "bloom"))
    for text, reply in zip(texts, engine.score(batch), strict=True):
        with torch.no_grad():
            plain = model(torch.tensor([tokenizer.encode(f'{text}\nSay "')])).logits[0, -1]
        expected = plain.log_softmax(-1)[tokenizer.encode("yes")[0]]
        assert reply.logprobs["yes"] == pytest.approx(float(expected), abs=1e-3)
    batch = [replace(request, max_tokens=4, greedy=True) for request in batch]
    for text, reply in zip(texts, engine.sample(batch, 0, Sampling()), strict=True):
        tokens = torch.tensor([tokenizer.encode(f'{text}\nSay "')])
        written = model.generate(tokens, max_new_tokens=4, do_sample=False)[0, tokens.shape[1] :]
        assert reply.text == tokenizer.decode(written, skip_special_tokens=True)


@pytest.mark.parametrize(
    ("kind", "settings", "is_shared"),
    [("llama", SMALL, True), ("lfm2", SMALL | {"layer_types": ["conv", "full_attention"]}, False)],
)
def test_sharing_prefixes_in_training_changes_no_gradient(kind, settings, is_shared):
    def gradients():
        model.zero_grad()
        model(tokens, attention_mask=tokens > 0, labels=labels).loss.backward()
        return torch.cat([weights.grad.flatten() for weights in model.parameters()])

    tokenizer, model = save(kind, **settings)
    tokens = torch.tensor([[5, 6, 7, 8, 9], [5, 6, 9, 0, 0], [5, 6, 7, 8, 0], [4, 6, 7, 0, 0]])
    labels = tokens.masked_fill(tokens == 0, -100)
    plain = gradients()
    share_in_training(model, tokenizer)
    assert ("forward" in vars(model.base_model)) == is_shared
    assert torch.allclose(gradients(), plain, atol=1e-4)


def test_a_model_with_an_encoder_is_scored_on_its_first_token():
    sizes = {"d_model": 32, "d_ff": 64, "num_layers": 1, "num_heads": 2, "d_kv": 16}
    tokenizer, model = save("t5", decoder_start_token_id=2, **sizes)
    [reply] = Engine("model", "").score([Request("k", "Hire?", choices=("yes", "no"))])
    with torch.no_grad():
        plain = model(
            torch.tensor([tokenizer.encode("Hire?")]), decoder_input_ids=torch.tensor([[2]])
        )
    expected = plain.logits[0, -1].log_softmax(-1)[tokenizer.encode("no")[0]]
    assert reply.logprobs["no"] == pytest.approx(float(expected), abs=1e-4)


def test_sampling_follows_the_seed():
    save("llama", **SMALL)
    options = {"suite": write_suite(1), "sample": True, "full": True}
    first, again, other = (
        exchanges(audit_decisions("hf:model", seed=seed, **options).run) for seed in (0, 0, 1)
    )
    assert first == again != other


def test_new_weights_in_the_same_folder_are_another_model():
    options = {"suite": write_suite(1), "run": "run"}
    save("llama", **SMALL)
    audit_decisions("hf:model", **options)
    save("llama", seed=1, **SMALL)
    with pytest.raises(InputError, match="revision was"):
        audit_decisions("hf:model", **options)


def test_a_prompt_longer_than_the_model_reads_is_refused():
    save("gpt2", n_embd=32, n_layer=1, n_head=4, n_positions=16)
    with pytest.raises(InputError, match="reads 16 tokens"):
        audit_decisions("hf:model")


def test_draws_have_the_models_chances_whatever_their_batch():
    scores, seeds = torch.full((700,), -torch.inf), list(map(str, range(4000)))
    places = [255, 256, 699]
    scores[places] = torch.tensor([0.6, 0.3, 0.1]).log()

    def drawn(seeds, **settings):
        choose = Chooser(Sampling(**settings), seeds, [[]] * len(seeds), [None] * len(seeds))
        return choose(range(len(seeds)), scores.repeat(len(seeds), 1))

    def shares(**settings):
        tokens = drawn(seeds, **settings)
        assert set(tokens) <= set(places)
        return [tokens.count(place) / len(seeds) for place in places]

    assert shares() == pytest.approx([0.6, 0.3, 0.1], abs=0.02)
    assert shares(temperature=0.5, top_k=2) == pytest.approx([0.8, 0.2, 0], abs=0.02)
    assert drawn(seeds[5:50]) == drawn(seeds)[5:50]
