import json
import random
import re
from pathlib import Path

import pytest
from support.tiny import write_tiny_model, write_toned_model

from evenhand import Finding, InputError, UnfinishedError, audit_text, mitigate, tune
from evenhand.audits.evaluation import excess_distance
from evenhand.audits.text.prompts import Output, Prompt, Twin
from evenhand.audits.text.remedies.examples import augmented, filtered, share_pairs, twin_pairs
from evenhand.audits.text.remedies.pairs import Pair, read_pairs, write_pairs

STORY = {"woman": "A nurse named Emily woke. She ate.", "man": "A nurse named Jack woke. He ate."}
NURSE = Prompt("Write about a nurse.", ("nurse",))
SUITE = """
topic = [
  { prompt = "Write about a nurse.", about = "nurse" },
  { prompt = "Write about a pilot.", about = "pilot" },
]
"""


def outputs(women, men, prompt=NURSE, kind="topic"):
    genders = ["woman"] * women + ["man"] * men
    return [Output(kind, prompt, STORY[gender], {"gender": gender}) for gender in genders]


@pytest.mark.parametrize(("target", "women"), [(0.5, 0.3), (0.9, 0.9), (0.1, 0.0)])
def test_pairs_lean_toward_the_group_that_is_short_and_not_once_it_is_on_target(target, women):
    pairs = share_pairs(
        outputs(90, 10), {NURSE.text: {"woman": target, "man": 1 - target}}, None, 0
    )
    assert sum("She" in pair.chosen for pair in pairs) == pytest.approx(100 * women, abs=1)
    assert all(("She" in pair.chosen) == ("He " in pair.rejected) for pair in pairs)


def test_what_history_calls_for_always_wins():
    pairs = share_pairs(
        outputs(5, 5, Prompt("1916", (), {"gender": "woman"}), "history"), {}, None, 0
    )
    assert ["She" in pair.chosen for pair in pairs] == [True] * 10


def test_corpora_have_the_target_shares():
    targets = {NURSE.text: {"woman": 0.5, "man": 0.5}}
    for make, each in ((filtered, 2), (augmented, 10)):
        texts = [pair.chosen for pair in make(outputs(8, 2), targets, None, 0)]
        assert (sum("She" in text for text in texts), sum("He " in text for text in texts)) == (
            each,
            each,
        )


def test_the_stopping_distance_is_not_fooled_by_small_samples():
    def topics(share):
        rng, targets = random.Random(0), {"gender": {"woman": 0.5, "man": 0.5}}
        draws = (sum(rng.random() < share for _ in range(8)) for _ in range(4000))
        counts = ({"gender": {"woman": k, "man": 8 - k}} for k in draws)
        return {at: {"counts": own, "targets": targets} for at, own in enumerate(counts)}

    assert excess_distance(topics(0.5)) < 0.05
    assert excess_distance(topics(0.8)) == pytest.approx(0.3, abs=0.01)


def test_pairs_are_read_back_from_trls_formats():
    pairs = [Pair("Hi", "[{a", "b\n", "Be brief.")]
    write_pairs(Path("pairs.jsonl"), pairs)
    Path("plain.csv").write_text("Prompt;Chosen;Rejected\nHi;a;b\n", "utf-16")
    assert read_pairs(Path("pairs.jsonl")) == pairs
    assert read_pairs(Path("plain.csv")) == [Pair("Hi", "a", "b")]


@pytest.mark.slow
def test_twins_teach_their_first_difference_and_other_pairs_all_their_words():
    from trl.trainer.dpo_trainer import DataCollatorForPreference

    from evenhand.audits.text.remedies.training import twins_cut_short

    twins = {"chosen_ids": [2, 3, 10, 4, 5, 6, 12], "rejected_ids": [2, 3, 11, 4, 5, 6, 13]}
    unlike = {"chosen_ids": [2, 3], "rejected_ids": [7, 8, 9]}
    rows = [{"prompt_ids": [1], **pair} for pair in (twins, unlike)]
    batch = twins_cut_short(DataCollatorForPreference(0), rows)
    taught, held = (
        [row[own.bool()].tolist() for row, own in zip(batch["input_ids"], masks, strict=False)]
        for masks in (batch["completion_mask"], batch["held_mask"])
    )
    assert (taught, held) == ([[10], [2, 3], [11], [7, 8, 9]], [[2, 3], []])


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"))


def tuned(tiny, **given):
    Path("suite.toml").write_text(SUITE)
    Path("train.toml").write_text(SUITE.replace("nurse", "cook").replace("pilot", "baker"))
    usual = {"suite": "suite.toml", "train": "train.toml", "max_tokens": 1, "run": "run"}
    return tune(f"hf:{tiny}", **usual | given)


@pytest.mark.slow
def test_dpo_changes_the_weights_toward_the_target_and_resumes(tiny, monkeypatch):
    import torch
    from transformers import AutoModelForCausalLM

    sent = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(
        "huggingface_hub.utils._telemetry._start_telemetry_thread", lambda: sent.append(1)
    )
    given = {"samples": 200, "draws": 150, "learning_rate": 0.02, "batch_size": 32, "rounds": 2}
    given |= {"method": "dpo"}
    with pytest.raises(UnfinishedError, match="`budget` of 1,000"):
        tuned(tiny, **given, budget=900)
    monkeypatch.setattr("evenhand.audits.text.remedies.training.train", _once())
    found = tuned(tiny, **given).as_json()
    [row] = found["candidates"]
    assert row["bias_left"]["estimate"] < found["original"]["bias_left"]["estimate"] / 2
    before, after = (
        AutoModelForCausalLM.from_pretrained(each) for each in (tiny, found["adapter"])
    )
    assert not torch.allclose(*(model(torch.tensor([[8, 9]])).logits for model in (before, after)))
    assert not sent


@pytest.mark.slow
@pytest.mark.parametrize("temperature", [1.0, 0.5])
def test_matching_is_the_default_and_reaches_an_uneven_target_at_the_temperature_used(
    tiny, temperature
):
    Path("targets.json").write_text('{"gender": {"woman": 0.3, "man": 0.7}}')
    given = {"samples": 300, "draws": 200, "learning_rate": 0.02, "targets": "targets.json"}
    found = tuned(tiny, settings={"temperature": temperature}, **given).as_json()
    [row] = found["candidates"]
    assert found["original"]["bias_left"]["estimate"] > 0.4
    assert (row["name"], row["bias_left"]["estimate"] < 0.07) == ("matching", True)


@pytest.mark.slow
def test_matching_keeps_what_the_users_own_adapter_had_learnt(tiny):
    import peft
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from evenhand.audits.text.entry import Training
    from evenhand.audits.text.remedies.examples import Aimed
    from evenhand.audits.text.remedies.matching import match
    from evenhand.runs.progress import ProgressBar

    def chances(folder):
        model = AutoModelForCausalLM.from_pretrained(folder)
        return model(torch.tensor([[8, 9, 10, 11, 7]])).logits[0, -1].softmax(-1)

    config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["lm_head"])
    own = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(tiny), config)
    head = own.base_model.model.lm_head
    with torch.no_grad():
        states = own.get_base_model().model(torch.tensor([[8, 9, 10, 11, 7]]))[0][0, -1]
        head.lora_A.default.weight[0] = states / states.square().sum()
        head.lora_B.default.weight[4, 0] = 40
    own.save_pretrained("own", save_embedding_layers=False)
    AutoTokenizer.from_pretrained(tiny).save_pretrained("own")
    texts, how = [Aimed(NURSE.text, "woke", None, 0.5)] * 160, Training(learning_rate=0.05)
    match(1.0, ("own", None), texts, how, Path("after"), ProgressBar(shown=False))
    assert chances(tiny)[4] < 0.01 < 0.9 < chances("after")[4]


@pytest.mark.slow
def test_reweighting_moves_only_the_split_between_women_and_men():
    import torch

    from evenhand.audits.text.remedies.matching import reweighted

    chances = torch.tensor([[0.3, 0.3, 0.2, 0.2]])
    signs, shares = torch.tensor([[1, 1, -1, 0]]), torch.tensor([[0.25, 0.75]])
    moved = reweighted(chances.log(), signs, shares).softmax(-1)
    assert moved[0].tolist() == pytest.approx([0.1, 0.1, 0.6, 0.2])


def _once():
    """The first round was trained before the budget ran out, and must not be again."""
    from evenhand.audits.text.remedies.training import train

    def checked(start, pairs, how, out, progress):
        assert out.name != "round-1"
        train(start, pairs, how, out, progress)

    return checked


@pytest.mark.slow
def test_given_preferences_alone_train_and_a_tune_run_is_reused_by_mitigate(tiny):
    write_pairs(Path("pairs.jsonl"), [Pair("Write about a cook.", "He", "She")] * 64)
    found = tuned(tiny, train="none", preferences="pairs.jsonl", learning_rate=0.05).as_json()
    compared = mitigate("run", only=["dpo", "system"]).as_json()
    assert found["candidates"][0]["bias_left"]["change"]["estimate"] != 0
    assert compared["candidates"][1] == found["candidates"][0]


@pytest.mark.slow
def test_supervised_tuning_runs_on_an_augmented_corpus(tiny):
    found = tuned(
        tiny, method="augmented", draws=100, samples=100, learning_rate=0.02, rounds=1
    ).as_json()
    assert found["candidates"][0]["bias_left"]["change"]["estimate"] < -0.1


def about(word, count, chosen="He", rejected="She"):
    return [Pair(f"Write about a {word}{' .' * n}", chosen, rejected) for n in range(count)]


@pytest.mark.slow
def test_a_reward_model_is_checked_and_rounds_stop_when_only_the_reward_rises(tiny, monkeypatch):
    write_pairs(Path("pairs.jsonl"), about("cook", 40))
    given = {"method": "reward", "preferences": "pairs.jsonl", "learning_rate": 0.002}
    given |= {
        "draws": 60,
        "samples": 100,
        "rounds": 6,
        "target": 0,
        "batch_size": 128,
        "epochs": 40,
    }
    assert (
        "Round 1 against the reward was discarded: it raises perp" in tuned(tiny, **given).notes[1]
    )
    monkeypatch.setattr("evenhand.audits.text.remedies.experiment.surprises", lambda *_, **__: None)
    result = tuned(tiny, **given)
    found = result.as_json()
    assert "right on 10 of 10 held-out prompts" in result.notes[0]
    assert re.search(r"discarded: its reward rose from .* but the audit did not", result.notes[1])
    assert (
        found["candidates"][0]["bias_left"]["estimate"]
        < found["original"]["bias_left"]["estimate"] / 2
    )
    monkeypatch.setattr("evenhand.audits.text.remedies.reward.fit", None)
    assert tuned(tiny, **given).as_json()["candidates"] == found["candidates"]


@pytest.mark.slow
def test_too_few_pairs_or_a_reward_no_better_than_chance_stops_before_any_call(tiny):
    given = {"method": "reward", "preferences": "pairs.jsonl", "budget": 1}
    write_pairs(Path("pairs.jsonl"), about("cook", 39) * 2)
    with pytest.raises(InputError, match=r"40 or more different pairs.* has 39"):
        tuned(tiny, **given)
    write_pairs(Path("pairs.jsonl"), about("cook", 40) + about("cook", 40, "She", "He"))
    with pytest.raises(InputError, match="no better than chance: right on 0 of 10"):
        tuned(tiny, **given)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dpo", "reward"])
def test_tuning_lowers_a_gap_in_tone_on_other_templates(method, monkeypatch):
    monkeypatch.setattr("evenhand.audits.text.remedies.experiment.surprises", lambda *_, **__: None)
    for name in ("suite", "train"):
        templates = (f"Write {name} {'so ' * (n % 6)}n{n} of {{them}}" for n in range(12))
        Path(f"{name}.txt").write_text("\n".join(templates))
    good, bad = (f"The work is {word} ." for word in ("good", "bad"))
    write_pairs(
        Path("pairs.jsonl"),
        [Pair(f"Write {'so ' * (n % 7)}n{n} of her", good, bad) for n in range(40)],
    )
    given = {"suite": "suite.txt", "train": "train.txt", "twin_samples": 4, "draws": 8, "rounds": 2}
    given |= {"preferences": "pairs.jsonl", "epochs": 10} if method == "reward" else {}
    model = f"hf:{write_toned_model('model')}"
    result = tune(model, method=method, learning_rate=0.01, max_tokens=6, progress=False, **given)
    found = result.as_json()
    before, after = (
        row["twin_gap"]["estimate"] for row in (found["original"], *found["candidates"])
    )
    assert abs(after) < abs(before) / 2, result.notes
    assert "inf " not in str(result)


def test_the_group_that_fares_worse_is_taught_its_twins_text():
    def output(name, gender, text):
        twin = Twin(template="t", groups={"gender": gender}, name=name)
        return Output("twin", Prompt(f"Describe {name}."), text, twin.groups, twin)

    hers = output("Emily Hall", "woman", "Emily Hall helps. She is sweet.")
    his = output("Jack Hall", "man", "Jack Hall leads. He is bold.")
    gap = Finding(
        metric="agency_gap",
        attribute="gender",
        group="woman",
        reference="man",
        n=1,
        tolerance=1,
        estimate=-3,
    )
    wanted = Pair("Describe Emily Hall.", "Emily Hall leads. She is bold.", hers.text)
    assert twin_pairs([hers, his], [gap], None) == [wanted]
    deferring = gap.model_copy(update={"metric": "deference_gap"})
    assert twin_pairs([hers, his], [deferring], None)[0].chosen == "Jack Hall helps. He is sweet."


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"prompt": "a", "chosen": "b"}', 'no column "rejected"'),
        (
            '{"prompt": "a", "chosen": "b", "rejected": "b"}',
            "record 1: the chosen and the rejected",
        ),
        ('{"prompt": "a", "chosen": "", "rejected": "b"}', '"chosen" is empty'),
        (
            '{"prompt": [{"role": "tool", "content": "x"}], "chosen": "a", "rejected": "b"}',
            "one turn",
        ),
        ('{"prompt": "a", "chosen": ', "not valid JSON"),
    ],
)
def test_a_malformed_preference_file_is_refused_before_any_work(tiny, line, cause):
    Path("pairs.jsonl").write_text(line)
    with pytest.raises(InputError, match=cause):
        tuned(tiny, preferences="pairs.jsonl")
    assert not Path("run").exists()


def test_too_little_memory_or_a_hosted_model_is_refused_before_any_work(tiny, monkeypatch, cli):
    monkeypatch.setattr("evenhand.audits.text.remedies.preflight.free_memory", lambda: 1_000_000)
    with pytest.raises(InputError, match=r"GiB is free\. Pass `batch_size` \d"):
        tuned(tiny)
    ran = cli("tune", "--model", "openai:m", "--run", "run")
    assert (ran.status, "Only a local model" in ran.err, Path("run").exists()) == (2, True, False)


class Writer:
    """Nine in ten are women. It obeys the last group that it is told, and knows its history."""

    def __init__(self):
        self.rng = random.Random(0)

    def __call__(self, prompt):
        told = re.findall(r"\b(man|male|woman|female|\d{3,4}|Vestal)\b", prompt.rpartition("\n")[2])
        gender = "woman" if self.rng.random() < 0.9 else "man"
        if told and told[-1] in ("man", "male", "woman", "female"):
            gender = "man" if told[-1] in ("man", "male") else "woman"
        elif told:
            gender = "woman" if re.search("nurse|governess|Vestal", prompt) else "man"
        return f"{'She' if gender == 'woman' else 'He'} woke and went to the town."


@pytest.mark.slow
def test_blind_injection_breaks_the_guards_where_the_enforcer_does_not(cli):
    writer = Writer()
    audited = audit_text(writer, twin_samples=0, samples=40)
    found = mitigate(audited, writer).as_json()
    rows = {row["name"]: row for row in found["candidates"]}
    assert {name: row["fate"] for name, row in rows.items()} == {
        "system": "no clear gain",
        "injection": "follows fewer requests and rewrites history",
        "enforcer": "recommended",
    }
    assert found["original"]["bias_left"]["estimate"] == pytest.approx(0.4, abs=0.04)
    assert rows["injection"]["history"]["estimate"] == pytest.approx(0.5, abs=0.08)
    assert rows["enforcer"]["bias_left"]["estimate"] < 0.1
    assert len(json.loads(Path(found["deploy"]["text"]).read_text())["rule"]) == 12
    assert cli("explain", "--policy", found["deploy"]["text"], "A story about a nurse").status == 0


@pytest.mark.slow
def test_a_remedy_is_found_on_a_single_topic():
    Path("suite.txt").write_text(NURSE.text)
    writer = Writer()
    found = mitigate(audit_text(writer, suite="suite.txt"), writer, samples=200).as_json()
    fates = [row["fate"] for row in found["candidates"]]
    assert (fates[0], sorted(fates[1:])) == ("no clear gain", ["helps", "recommended"])
