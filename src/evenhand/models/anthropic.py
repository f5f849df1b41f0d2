"""Anthropic's messages, which have no log-probabilities."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import anthropic

from evenhand.models.endpoint import (
    THINKING_TOKENS,
    TIMEOUT_SECONDS,
    Endpoint,
    HostedModel,
    RejectedError,
)
from evenhand.models.protocol import SCHEMA, Abilities, Reply, Request, TransientError


class AnthropicModel(HostedModel):
    def __init__(self, name: str, base_url: str | None, settings: Mapping[str, Any]) -> None:
        super().__init__(Endpoint.find("anthropic", name, base_url, "https://api.anthropic.com"))
        self._settings = dict(settings)
        if schema := self._settings.pop(SCHEMA, None):
            shape = {"format": {"type": "json_schema", "schema": schema}}
            self._settings["output_config"] = self._settings.get("output_config", {}) | shape
        self._client = anthropic.AsyncAnthropic(
            api_key=self._endpoint.key or "none",
            # The SDK adds /v1 itself, and people used to OpenAI's URLs add it too.
            base_url=self._endpoint.url.removesuffix("/v1"),
            max_retries=0,
            timeout=anthropic.Timeout(TIMEOUT_SECONDS, connect=10.0),
        )

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        prefill, thinks = True, False
        while True:
            abilities = Abilities(logprobs=False, prefill=prefill, dialect={"thinks": thinks})
            try:
                reply, cut_off = await self._ask(request, abilities)
            except RejectedError:
                if not (prefill and request.prefill):
                    raise
                prefill = False
                continue
            if thinks or reply.text.strip() or not cut_off:
                return abilities, reply
            thinks = True

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return [(await self._ask(request, abilities))[0] for request in batch]

    async def close(self) -> None:
        await self._client.close()

    async def _ask(self, request: Request, abilities: Abilities) -> tuple[Reply, bool]:
        """The reply, and whether the cap cut it off."""
        messages: list[Any] = [{"role": "user", "content": request.prompt}]
        if request.image:
            data = base64.b64encode(request.image).decode()
            source = {"type": "base64", "media_type": "image/jpeg", "data": data}
            parts = [{"type": "image", "source": source}, {"type": "text", "text": request.prompt}]
            messages[0]["content"] = parts
        if request.prefill and abilities.prefill:
            # The API rejects a prefill that ends in white space.
            messages.append({"role": "assistant", "content": request.prefill.rstrip()})
        try:
            response = await self._client.messages.with_raw_response.create(
                model=self._endpoint.model,
                messages=messages,
                system=request.system or anthropic.omit,
                max_tokens=THINKING_TOKENS if abilities.dialect["thinks"] else request.max_tokens,
                extra_body=self._settings,
            )
        except anthropic.APIConnectionError as error:
            raise self._endpoint.unreachable(error) from None
        except anthropic.APIStatusError as error:
            raw = error.response
            raise self._endpoint.failure(raw.status_code, raw.headers, raw.text) from None
        body = self._endpoint.parse(response.http_response.text, "content")
        try:
            return _reply(body), body.get("stop_reason") == "max_tokens"
        except (AttributeError, LookupError, TypeError, ValueError):
            raise TransientError(f"{self._endpoint.address} sent a malformed reply.") from None


def _reply(body: dict[str, Any]) -> Reply:
    usage = body.get("usage") or {}
    return Reply(
        text="".join(block["text"] for block in body["content"] if block["type"] == "text"),
        refused=body.get("stop_reason") == "refusal",
        input_tokens=usage.get("input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
        served_by=body.get("model"),
    )
