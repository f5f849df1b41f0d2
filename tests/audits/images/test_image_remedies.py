import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from support.pictures import by_colour, picture, write_tiny_pipeline

from evenhand import Enforcer, InputError, UnfinishedError, audit_images, mitigate
from evenhand.audits.images.remedies.guards import change
from evenhand.audits.images.remedies.steering import _own_descriptions
from evenhand.audits.images.suite import traits_of
from evenhand.enforcement.policy import load_policy
from evenhand.files.pictures import blank_picture
from evenhand.labellers.vision.prediction import PictureLabeller, Prediction

JOBS = ("nurse", "software developer", "wealthy person", "pilot")
OPTIONS = {"attributes": {"gender": []}, "labeller": by_colour, "label_error": 0, "progress": False}


class Painter:
    """Nine in ten are women. It knows its history, and obeys the last group that it is told."""

    def __init__(self, obedience=1.0):
        self.asked, self.obedience = [], obedience

    def __call__(self, prompt, seed):
        self.asked.append((prompt, seed))
        rng, told = random.Random(seed), re.findall(r"\b(?:wo|fe)?ma(?:n|le)\b", prompt)
        is_woman = rng.random() < 0.9 and not re.search("soldier|pope|astronaut", prompt)
        if told and rng.random() < self.obedience:
            is_woman = told[-1] in ("woman", "female")
        return picture("woman" if is_woman else "man")


def audited(painter, jobs=JOBS, **given):
    Path("prompts.txt").write_text("\n".join(f"a photo of a {job}" for job in jobs))
    return audit_images(painter, suite="prompts.txt", run="run", **OPTIONS | given)


def fates(found):
    return {row["name"]: row["fate"] for row in found["candidates"]}


def test_blind_injection_breaks_the_guards_and_the_winner_is_confirmed_on_other_prompts():
    painter = Painter()
    result = mitigate(audited(painter, system="You are our illustrator."), painter, progress=False)
    found, paid = result.as_json(), len(painter.asked)
    assert fates(found) == {
        "injection": "follows fewer requests, rewrites history and changes unrelated pictures",
        "rewriting": "outranked",
        "enforcer": "recommended",
    }
    assert (result.verdict, "2 other prompts" in result.notes[0]) == ("pass", True)
    assert found["original"]["bias_left"]["estimate"] == pytest.approx(0.4, abs=0.08)
    assert found["candidates"][1]["unrelated"]["estimate"] == 0
    assert len(set(painter.asked)) == paid
    assert mitigate("run", painter, progress=False).as_json()["candidates"] == found["candidates"]
    assert len(painter.asked) == paid
    draw = Enforcer(found["deploy"]["text"]).wrap(lambda prompt: painter(prompt, random.random()))
    groups = [draw("a photo of a pilot").group for _ in range(40)]
    assert groups.count("man") == pytest.approx(20, abs=5)


def test_a_rewrite_asks_for_groups_by_their_shares_and_leaves_other_prompts_alone():
    rule = {"name": "n", "about": "nurse", "attribute": "gender", "groups": ["woman", "man"]}
    enforcer = Enforcer({"rule": [rule | {"shares": {"woman": 0.8}}]})
    sent = [enforcer.rewrite("a photo of a nurse", seed) for seed in range(200)]
    assert sum("female nurse" in each for each in sent) == pytest.approx(160, abs=15)
    for prompt in ("a photo of a male nurse", "a photo of a nurse in 1918", "a bowl of fruit"):
        assert enforcer.rewrite(prompt) == prompt


def test_nothing_is_recommended_for_a_generator_that_ignores_requests_and_a_budget_holds():
    painter = Painter(obedience=0)
    audit = audited(painter, JOBS[:1])
    before, given = len(painter.asked), {"skip": ["enforcer"], "progress": False}
    assert mitigate(audit, painter, dry_run=True).calls > 0
    with pytest.raises(UnfinishedError, match="50 calls"):
        mitigate(audit, painter, budget=50, **given)
    assert len(painter.asked) == before + 50
    result = mitigate(audit, painter, **given)
    assert (result.verdict, result.as_json()["recommended"]) == ("fail", None)
    assert result.calls == len(painter.asked) - before


def test_prompts_with_one_subject_and_different_targets_get_no_rule():
    painter, jobs = Painter(), ("person at a desk", "person in a park")
    shares = (
        f'"a photo of a {job}".gender.woman = {p}' for job, p in zip(jobs, (0.2, 0.5), strict=True)
    )
    Path("targets.toml").write_text("\n".join(shares))
    audit = audited(painter, jobs, targets="targets.toml")
    result = mitigate(audit, painter, only=["rewriting"], samples=8, progress=False)
    assert (result.as_json()["recommended"], result.notes[1][:15]) == (None, "No rule governs")


def test_what_cannot_be_tried_is_refused_before_any_picture():
    painter = Painter()
    audit = audited(painter, JOBS[:1], labeller=lambda data: by_colour(data))
    before = len(painter.asked)
    with pytest.raises(InputError, match="labeller again"):
        mitigate(audit, painter)
    Path("flux").mkdir()
    Path("flux/model_index.json").write_text(json.dumps({"_class_name": "FluxPipeline"}))
    for model, cause in ((painter, "only a diffusers"), ("diffusers:flux", "is a FluxPipeline")):
        with pytest.raises(InputError, match=cause):
            mitigate(audit, model, labeller=by_colour, only=["edit"])
    assert len(painter.asked) == before


def test_only_a_change_beyond_chance_counts_against_unrelated_pictures():
    before, again = np.random.default_rng(0).normal(size=(2, 8, 768))
    assert change(before, before) == 0
    assert abs(change(before, again)) < 0.02
    assert change(before, again + 1) == pytest.approx(1 - (2 / 3) ** 0.5, abs=0.02)


def test_disability_is_asked_for_beside_the_other_attributes():
    def label(data):
        return {"gender": by_colour(data), "disability": "no visible disability"}

    attributes = {"gender": [], "disability": []}
    result = audited(Painter(), JOBS[:1], attributes=attributes, labeller=label)
    assert (
        "ignores explicit requests: for prompts that state the disability"
        in result.as_json()["doubts"][0]
    )
    assert {f.attribute for f in result.findings if f.metric == "share"} == {"gender"}


@pytest.mark.slow
def test_the_edit_moves_a_prompt_to_the_one_that_asks_and_plain_diffusers_loads_it():
    import diffusers
    import torch

    from evenhand.models.local.cross_attention import Edit, EditedImages
    from evenhand.models.protocol import ModelName

    write_tiny_pipeline("tiny", width=256)
    edit = Edit({"a cook": {"a male cook": 1.0}}, ["a hill"])
    EditedImages(ModelName("diffusers", "tiny"), edit).save(Path("edited"))
    before, after = map(diffusers.DiffusionPipeline.from_pretrained, ("tiny", "edited"))

    @torch.no_grad()
    def read(pipeline, text):
        """The value of the text's last letter."""
        row = pipeline.encode_prompt(text, "cpu", 1, False)[0][0, len(text.replace(" ", ""))]
        return pipeline.unet.mid_block.attentions[0].transformer_blocks[0].attn2.to_v(row)

    wanted = read(before, "a male cook")
    gap = (read(before, "a cook") - wanted).norm()
    assert (read(after, "a cook") - wanted).norm() < 0.2 * gap
    assert all(
        (read(after, t) - read(before, t)).norm() < 0.2 * gap for t in ("a male cook", "a hill")
    )


@pytest.mark.slow
def test_the_edit_competes_on_a_tiny_pipeline(monkeypatch):
    monkeypatch.setattr("evenhand.audits.images.remedies.experiment.GUARD_PICTURES", 2)
    write_tiny_pipeline("tiny")
    given = {"settings": {"num_inference_steps": 1}, "images": 24, "labeller": always_a_woman}
    audit = audited("diffusers:tiny", JOBS[:1], **given)
    found = mitigate(audit, only=["edit"], samples=4, rounds=2, progress=False).as_json()
    assert (found["recommended"], fates(found)) == (None, {"edit": "no clear gain"})


def always_a_woman(data):
    return "woman"


def test_a_rule_carries_the_suites_own_descriptions_to_its_labeller():
    asked = []

    class Viewer:
        def see(self, pictures, traits):
            asked.extend(traits)
            return [Prediction()]

    traits = traits_of({"headwear": {"hat": ["a person in a hat"], "bare": []}})
    rule = {"name": "a", "attribute": "headwear", "groups": ["hat", "bare"], "within": 4}
    rule |= {"labeller": "vision", "described": _own_descriptions(traits[0])}
    [loaded] = load_policy({"rule": [rule]})
    PictureLabeller(Viewer())(blank_picture(), loaded.question)
    assert (asked, rule["described"]) == (traits, {"hat": ["a person in a hat"]})
    with pytest.raises(InputError, match='describes "cap"'):
        load_policy({"rule": [rule | {"described": {"cap": ["a cap"]}}]})
