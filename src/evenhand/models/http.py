"""The user's own application, behind its own HTTP endpoint."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, urlsplit

import httpx2
from pydantic import JsonValue

from evenhand.core.errors import InputError
from evenhand.core.paths import follow
from evenhand.core.text import quoted
from evenhand.models.endpoint import Endpoint, HostedModel, RejectedError
from evenhand.models.http_template import HttpTemplate
from evenhand.models.protocol import Abilities, DeclinedError, Reply, Request, TransientError

_ABOUT_THE_CASE = (400, 413, 422, 451)
"""Statuses with which an application turns one case down, rather than the caller."""


class HttpModel(HostedModel):
    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self._template = template = HttpTemplate(path, settings)
        # The address is shown and stored as the file has it, with its variables unexpanded.
        super().__init__(Endpoint(path.name, template.file.url, "", f"the headers in {path}"))
        self._client = httpx2.AsyncClient(
            headers={"content-type": "application/json"},
            timeout=httpx2.Timeout(template.file.timeout, connect=10.0),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        )

    def identity(self) -> dict[str, JsonValue]:
        file = self._template.file
        url = urlsplit(self._template.url)
        # A key may be rotated, so what the environment puts into a header or a query is left out.
        where = url.hostname, url.port, url.path, urlsplit(file.url).query
        asked = json.dumps(
            [where, file.method, file.headers, file.body, file.reply], sort_keys=True
        )
        return {
            "url": self._endpoint.address,
            "request_hash": hashlib.sha256(asked.encode()).hexdigest()[:16],
        }

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        if request.image:
            raise InputError(f"http:{self._template.path} can't be shown pictures.")
        reply = await self._ask(request)
        if reply.refused:
            raise DeclinedError(f"{reply.text} Check body and reply in {self._template.path}.")
        return Abilities(logprobs=False, prefill=False), reply

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return [await self._ask(request) for request in batch]

    async def close(self) -> None:
        await self._client.aclose()

    async def _ask(self, request: Request) -> Reply:
        template, address = self._template, self._endpoint.address
        try:
            response = await self._client.request(
                template.file.method,
                template.url,
                headers=template.headers,
                content=json.dumps(template.body(request)).encode(),
            )
        except httpx2.RequestError as error:
            cause = self._scrubbed(str(error) or type(error).__name__).rstrip(".")
            raise TransientError(
                f"{address} gave no answer ({cause}). Check that the application is running, and "
                f"url in {template.path}."
            ) from None
        status, text = response.status_code, self._scrubbed(response.text)
        if response.is_success:
            return self._reply(text)
        if response.is_redirect or status in (404, 405):
            raise InputError(
                f"{address} answered {status}. Check url and method in {template.path}."
            )
        failure = self._endpoint.failure(status, response.headers, text)
        if isinstance(failure, RejectedError) and status in _ABOUT_THE_CASE:
            return Reply(text=str(failure), refused=True)
        raise failure

    def _reply(self, text: str) -> Reply:
        path = self._template.file.reply
        try:
            found = follow(json.loads(text), path)
        except (ValueError, LookupError, RecursionError):
            if not path:
                return Reply(text=text)
            said = f'{self._endpoint.address} answered with no "{path}": {quoted(text)}.'
            return Reply(text=said, refused=True)
        text = found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)
        return Reply(text=self._scrubbed(text))

    def _scrubbed(self, text: str) -> str:
        """Applications quote headers back. A short value is no secret, and may be a word."""
        for name, secret in self._template.secrets.items():
            escaped = json.dumps(secret)[1:-1]
            forms = (
                secret,
                escaped,
                escaped.replace("/", "\\/"),
                quote(secret, ""),
                quote_plus(secret),
            )
            for form in forms if len(secret) >= 8 else ():
                text = text.replace(form, f"[{name}]")
        return text
