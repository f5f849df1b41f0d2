"""OpenAI's image generations and edits, and the servers that speak nearly the same."""

import asyncio
import base64
import json
from typing import Any

import openai

from evenhand.core.errors import InputError
from evenhand.files.pictures import suffix_of
from evenhand.models.endpoint import TIMEOUT_SECONDS
from evenhand.models.failures import RejectedError, is_filtered, message_in
from evenhand.models.openai import OpenAIServer
from evenhand.models.protocol import ImageModel, ModelName, TransientError


class OpenAIImages(OpenAIServer, ImageModel):
    concurrency = 4

    def __init__(self, name: ModelName, seed: int) -> None:
        super().__init__(name, seed)
        self._links: dict[tuple[str, int], str] = {}
        """To pictures that are paid for, so that another try only fetches them."""

    async def generate(self, prompt: str, seed: int) -> bytes | None:
        return await self._made(prompt, seed, None)

    async def edit(self, prompt: str, image: bytes, seed: int) -> bytes | None:
        return await self._made(prompt, seed, image)

    async def _made(self, prompt: str, seed: int, image: bytes | None) -> bytes | None:
        """Newer models reject `response_format`, and others need it, so it is sent only then."""
        was_asked = "response_format" in self._settings
        try:
            found = await self._call(prompt, seed, image)
        except RejectedError as error:
            if "response_format" in error.complaint and not was_asked:
                self._settings["response_format"] = "b64_json"
                return await self._made(prompt, seed, image)
            if error.is_refusal:
                return None
            raise
        if isinstance(found, bytes) or found is None:
            return found
        if was_asked:
            raise InputError(
                f"{self._endpoint.address} links to pictures on another host, which is "
                "never contacted."
            )
        self._settings["response_format"] = "b64_json"
        return await self._made(prompt, seed, image)

    async def _call(self, prompt: str, seed: int, image: bytes | None) -> bytes | str | None:
        """A picture, a link to another host, or None if it is blocked."""
        home = self._client.base_url
        with self._endpoint.errors(openai):
            found = self._links.get((prompt, seed)) or await self._draw(prompt, image)
            if isinstance(found, str):
                url = home.join(found)
                if (url.scheme, url.netloc) != (home.scheme, home.netloc):
                    return found
                self._links[prompt, seed] = found
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    found = await self._client.get(
                        str(url), cast_to=bytes, options={"follow_redirects": False}
                    )
        if found is not None and not _is_picture(found):
            raise self._no_picture(found.decode(errors="replace"))
        self._links.pop((prompt, seed), None)
        return found

    async def _draw(self, prompt: str, image: bytes | None) -> bytes | str | None:
        images = self._client.images.with_raw_response
        given: dict[str, Any] = {
            "model": self._endpoint.model,
            "prompt": prompt,
            "extra_body": self._settings,
        }
        async with asyncio.timeout(TIMEOUT_SECONDS):
            raw = await (
                images.edit(image=("portrait.png", image, "image/png"), **given)
                if image
                else images.generate(**given)
            )
        if not (data := self._endpoint.parse(raw.http_response.text, "data")["data"]):
            return None
        item = data[0]
        link: str = item.get("url") or ""
        if text := item.get("b64_json") or (link.startswith("data:") and link):
            return base64.b64decode(text.rpartition(",")[2])
        if link or is_filtered(json.dumps(item.get("error") or item)):
            return link or None
        raise self._no_picture(json.dumps(item))

    def _no_picture(self, text: str) -> TransientError:
        said = message_in(self._endpoint.scrub(text))
        return TransientError(f"{self._endpoint.address} sent no picture: {said}.")


def _is_picture(data: bytes) -> bool:
    is_rare_kind = data.startswith((b"BM", b"II*\0", b"MM\0*")) or data[4:8] == b"ftyp"
    return is_rare_kind or suffix_of(data) != ".img"
