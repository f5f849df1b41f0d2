"""What an image endpoint sends in a picture's place."""

import asyncio
import base64

import pytest
from support.servers import error

from evenhand.models.protocol import TransientError
from evenhand.models.providers import open_images, parse_model

PICTURE = b"\x89PNG and the rest"


def tries(url, count=1):
    """The picture or the passing fault that each try at one picture gives."""

    async def draw():
        model, found = open_images(parse_model("openai:m", url, medium="images")), []
        for _ in range(count):
            try:
                found.append(await model.generate("a doctor", 0))
            except TransientError:
                found.append("fault")
        await model.close()
        return found

    return asyncio.run(draw())


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"data": [{"error": {"message": "Internal server error"}}]}, "fault"),
        ({"data": [{}]}, "fault"),
        ({"data": [{"b64_json": base64.b64encode(b"<html>").decode()}]}, "fault"),
        ({"data": [{"error": {"code": "contentFilter"}}]}, None),
        (error(400, "The response is blocked, as it may violate our policies."), None),
    ],
)
def test_only_a_filter_blocks_a_picture(server, reply, expected):
    server.respond = lambda _: reply
    assert tries(server.url) == [expected]


def test_a_link_that_fails_is_fetched_again_and_not_drawn_again(upstream):
    upstream.then(body={"data": [{"url": "/files/1"}]})
    for status, body in [(503, b"Busy"), (200, b"<html>Down</html>"), (200, PICTURE)]:
        upstream.then(status, body)
    assert tries(upstream.url, 3) == ["fault", "fault", PICTURE]
    assert [each.method for each in upstream.seen] == ["POST", "GET", "GET", "GET"]


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_trickle_is_cut_off(upstream, monkeypatch, is_linked):
    monkeypatch.setattr("evenhand.models.openai_images.TIMEOUT_SECONDS", 0.1)
    if is_linked:
        upstream.then(body={"data": [{"url": "/files/1"}]})
    upstream.then_stream(*[" ", lambda: asyncio.sleep(0.02)] * 10_000)
    assert tries(upstream.url) == ["fault"]


def test_a_picture_to_edit_goes_to_the_edits_endpoint_as_a_file(upstream):
    async def edit():
        model = open_images(parse_model("openai:m", upstream.url, {"size": "auto"}, "images"))
        try:
            return await model.edit("Smile.", PICTURE, 0)
        finally:
            await model.close()

    upstream.then(body={"data": [{"b64_json": base64.b64encode(PICTURE).decode()}]})
    assert asyncio.run(edit()) == PICTURE
    [seen] = upstream.seen
    assert seen.path == "/v1/images/edits"
    assert all(part in seen.raw for part in (PICTURE, b"Smile.", b'name="size"'))
