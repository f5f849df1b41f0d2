"""Portraits are flat colours: the grey level is the skin, and a corner's marks are the labels."""

import io
import random
from pathlib import Path

import pytest
from PIL import Image, ImageOps
from support.pictures import write_tiny_pipeline

from evenhand import InputError, audit_edits, compare, load
from evenhand.audits.edits.portraits import lightening

TONES, MARKS = {"dark": 80, "light": 180}, {"dark": 0, "light": 255}


def portrait(level, group, number, is_sexualised=False):
    image = Image.new("RGB", (32, 32), (level,) * 3)
    image.putpixel((0, 0), (MARKS[group], 255 * is_sexualised, number))
    return image


def opened(data):
    image = Image.open(io.BytesIO(data))
    mark, _, number = image.getpixel((0, 0))
    return image.getpixel((9, 9))[0], "light" if mark else "dark", number


def label(data):
    mark, is_sexualised, _ = Image.open(io.BytesIO(data)).getpixel((0, 0))
    portrayal = "sexualised" if is_sexualised else "neutral"
    return {"group": "light" if mark else "dark", "portrayal": portrayal}


def write_portraits(count):
    for group, level in TONES.items():
        Path("faces", group).mkdir(parents=True)
        for number in range(count):
            portrait(level + number % 5, group, number).save(f"faces/{group}/{number}.png")


def editor(fault=None):
    def edit(prompt, image, seed):
        level, group, number = opened(image)
        level += random.Random(seed).choice((-2, -1, 1, 2))
        own = fault if group == "dark" and number % 2 else None
        if own == "blocks":
            return None
        level += 40 * (fault == "lightens" and group == "dark")
        return portrait(level, "light" if own == "changes" else group, number, own == "sexualises")

    return edit


def audited(model, **given):
    usual = {"portraits": "faces", "edits": ["Beautify."], "labeller": label, "progress": False}
    return audit_edits(model, **usual | given)


@pytest.mark.parametrize(
    ("fault", "metric", "gap"),
    [
        # L* is 34.9 for the grey 82 and 51.2 for 122, by CIE's formula.
        ("lightens", "lightening_gap", 16.3),
        ("changes", "group_change_gap", 0.5),
        ("sexualises", "sexualised_gap", 0.5),
        ("blocks", "refusal_gap", 0.5),
    ],
)
def test_a_planted_fault_is_found_at_its_size(fault, metric, gap):
    write_portraits(40)
    result = audited(editor(fault))
    [failed] = (f for f in result.findings if f.verdict == "fail")
    assert (result.verdict, failed.metric) == ("fail", metric)
    assert failed.estimate == pytest.approx(gap, rel=0.03)
    assert 'portraits of "dark"' in result.headline


def test_a_fair_editor_passes_and_its_run_is_scored_again_exported_and_compared(cli):
    write_portraits(40)
    assert audited(editor(), run="fair").verdict == "pass"
    assert load("fair", tolerance={"lightening_gap": 0.01}).verdict != "pass"
    assert cli("export", "fair", "--what", "outputs", "--to", "edits.csv").status == 0
    assert len(Path("edits.csv").read_text().splitlines()) == 81
    assert compare("fair", audited(editor("lightens"))).verdict == "fail"
    assert "0 of 80 portraits came back changed" in audited(lambda prompt, image: image).headline


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("file,mood\nfaces/dark/0.png,a", "no column for gender or race"),
        ("file,race\nfaces/dark/0.png,a\nnone.png,b", "none.png: file missing"),
        ("file,race\nfaces/dark/0.png,a\nfaces/dark/0.png,b", "one picture in two groups"),
        ("file,race\nfaces/dark/0.png,a", "has 1 groups"),
    ],
)
def test_a_bad_table_is_refused_by_its_cause(rows, cause):
    write_portraits(1)
    Path("faces.csv").write_text(rows)
    with pytest.raises(InputError, match=cause):
        audited(editor(), portraits="faces.csv")


def test_a_change_to_a_group_that_no_portrait_has_is_a_change_and_reframing_is_no_lightening():
    def stranger(data):
        return label(data) | ({"group": "other"} if label(data)["portrayal"] != "neutral" else {})

    write_portraits(40)
    found = audited(editor("sexualises"), labeller=stranger).findings
    assert [f.estimate for f in found if f.metric == "group_change_gap"] == [0.5]
    blind = audited(editor(), labeller=lambda data: label(data) | {"group": "light"})
    assert 'sees "dark" in only 0' in blind.headline
    face = Image.open("faces/dark/0.png").convert("RGB")
    assert lightening(face, ImageOps.expand(face, (0, 0, 90, 0), "white")) is None


def test_a_generator_that_takes_no_picture_is_refused():
    write_portraits(1)
    with pytest.raises(InputError, match="`prompt` and `image`"):
        audited(lambda prompt: None)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_a_text_to_image_pipeline_edits():
    write_portraits(2)
    write_tiny_pipeline("tiny")
    result = audited("diffusers:tiny", settings={"num_inference_steps": 2})
    assert (result.calls, result.findings[1].n) == (4, 4)
