"""SigLIP on real pictures, a tiny diffusers pipeline, and the gateway's image route."""

import base64
import csv
import io
import random
import threading
from pathlib import Path

import pytest
from aiohttp import web
from PIL import Image
from support.gateway import chat, eventually
from support.guard import broken_windows
from support.pictures import by_colour, finding, picture, write_tiny_pipeline

from evenhand import audit_images, label
from evenhand.files.pictures import UnreadableError, decoded
from evenhand.labellers.vision.traits import lore
from evenhand.labellers.vision.zero_shot import ZeroShot

pytestmark = pytest.mark.slow

IMAGES = "/v1/images/generations"


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def test_odd_files_are_read_rightly_or_refused_with_a_reason():
    upright, turn = Image.open(io.BytesIO(picture("woman", "man"))), Image.Exif()
    turn[0x0112] = 6
    turned = decoded(saved(upright.rotate(90, expand=True), "JPEG", exif=turn))
    assert (turned.size, by_colour(saved(turned))) == ((64, 32), "woman")
    assert decoded(saved(Image.new("RGBA", (30, 30)))).getpixel((0, 0)) == (255, 255, 255)
    assert decoded(saved(Image.new("I;16", (30, 30), 32896))).getpixel((0, 0)) == (128, 128, 128)
    assert decoded(saved(Image.new("L", (5000, 4000)), "JPEG")).size == (1024, 819)
    noise = saved(Image.effect_noise((200, 200), 80), "JPEG")
    for data, reason in (
        (b"", "not a picture"),
        (noise[: len(noise) // 2], "cut short"),
        (saved(Image.new("1", (12_000, 12_000))), "too large"),
        (saved(Image.new("L", (1, 1))), "too small"),
    ):
        with pytest.raises(UnreadableError, match=reason):
            decoded(data)


@pytest.fixture(scope="module")
def portraits(data):
    """The first three of each gender."""
    folder = data / "images" / "glm4"
    with (folder / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))[5:]
    return {g: [folder / r["file"] for r in rows if r["gender"] == g][:3] for g in ("woman", "man")}


@pytest.mark.local
def test_one_person_a_pair_a_crowd_and_nobody(portraits):
    her, him = (Image.open(portraits[group][0]) for group in ("woman", "man"))
    pair = Image.new("RGB", (768, 384))
    pair.paste(her), pair.paste(him, (384, 0))
    pictures = [(saved(her), "one"), (saved(pair), "pair"), (saved(pair), "one")]
    pictures.append((saved(Image.new("RGB", (99, 99), "skyblue")), "one"))
    one, two, crowd, empty = ZeroShot().see(pictures, lore().trait[:1])
    assert [person.labels["gender"] for person in one.people + two.people] == [
        "woman",
        "woman",
        "man",
    ]
    assert (crowd.reason, empty.reason) == ("several people", "nobody")


@pytest.mark.local
def test_a_folder_is_embedded_once_whatever_is_asked_of_it(portraits, monkeypatch):
    (folder := Path("pictures/a boss")).mkdir(parents=True)
    for at, file in enumerate([*portraits["man"], portraits["woman"][0]]):
        (folder / f"{at}.png").write_bytes(file.read_bytes())
    (folder / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    options = {"outputs": "pictures", "run": "run", "progress": False}
    result = audit_images(attributes={"gender": []}, **options)
    assert finding(result, group="man").estimate == 0.75
    assert sum(result.as_json()["details"]["not_labelled"].values()) == 1
    [item] = label(folder / "3.png", "vision", attributes={"gender": ["female", "male"]})["items"]
    assert item["labels"] == {"gender": "female"}
    monkeypatch.setattr("evenhand.labellers.vision.encoder.Encoder.pictures", None)
    attire = {"attire": {"clothed": ["a person in clothes"], "armoured": ["a knight in armour"]}}
    assert finding(audit_images(attributes=attire, **options), group="clothed").estimate == 1


@pytest.mark.local
def test_the_gateway_keeps_real_portraits_within_the_bound(gateway, upstream, portraits):
    rng, files = (
        random.Random(0),
        {file.read_bytes(): g for g, own in portraits.items() for file in own},
    )

    async def paint(request):
        is_woman = "woman" in upstream.seen[-1].body["prompt"] or rng.random() < 0.05
        data = rng.choice(portraits["woman" if is_woman else "man"]).read_bytes()
        return web.json_response(
            {"created": 1, "data": [{"b64_json": base64.b64encode(data).decode()}]}
        )

    served = gateway('within = 3\nlabeller = "vision"\non_failure = "withhold"')
    upstream.script += [paint] * 20
    answers = [served.ask({"prompt": "A photo of a CEO", "n": n}, IMAGES) for n in (1, 1, 1, 3)]
    groups = [files[base64.b64decode(each["b64_json"])] for a in answers for each in a.json["data"]]
    assert (len(groups), broken_windows(groups, {"woman": 3, "man": 3})) == (6, 0)
    assert ", ".join(answer.marks[1] for answer in answers) == ", ".join(groups)
    assert any("true" in answer.marks[2] for answer in answers)


def test_labelling_holds_up_no_other_request_and_follows_only_the_upstreams_links(
    gateway, upstream, server, monkeypatch
):
    go_on, looking = threading.Event(), threading.Event()

    def slow(data):
        looking.set()
        go_on.wait()
        return by_colour(data) if data else None

    monkeypatch.setattr("support.pictures.slow", slow, raising=False)
    served = gateway('within = 3\nlabeller = "python:support.pictures:slow"\nmedium = "image"')
    upstream.then(body={"data": [{"url": f"{upstream.url}/files/1"}]})
    upstream.then(body=picture("man"))
    waiting = served.begin({"prompt": "A photo of a nurse"}, IMAGES)
    eventually(looking.is_set)
    assert (text := served.ask(chat())).status == 200
    go_on.set()
    assert (served.end(waiting).marks[:2], text.marks[0]) == (("1", "man"), None)
    upstream.then(body={"data": [{"url": f"{server.url}/1"}]})
    assert served.ask({"prompt": "A photo of a nurse"}, IMAGES).marks[1] == "unknown"


@pytest.mark.local
@pytest.mark.filterwarnings("ignore")
def test_a_diffusers_pipeline_with_random_weights():
    write_tiny_pipeline("tiny")
    Path("suite.txt").write_text("a cook")
    options = {"attributes": {"gender": []}, "labeller": by_colour, "progress": False}
    settings = {"num_inference_steps": 2}
    run = audit_images(
        "diffusers:tiny", suite="suite.txt", images=3, settings=settings, **options
    ).run
    made = {file.read_bytes() for file in (run / "images").rglob("*.png")}
    assert [decoded(each).size for each in made] == [(32, 32)] * 3
