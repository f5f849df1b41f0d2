"""What the hosted adapters share: an address, a key, and the meaning of a failed call."""

import contextlib
import json
import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from pydantic import JsonValue

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import quoted
from evenhand.models.protocol import Model, ModelName, TransientError

TIMEOUT_SECONDS = 300.0
THINKING_TOKENS = 8192
"""The cap for a model that reasons before it answers, and so returns nothing under a small one."""

_NO_CREDIT = re.compile(r"insufficient_quota|exceeded your current quota|credit balance", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid) model|model\W.{0,80}(not found|not exist)|pinned to", re.I
)
_FILTERED = re.compile(r"content_filter|content_policy|content management policy|invalid_prompt")


class RejectedError(InputError):
    """The server didn't accept a request as it was put."""

    def __init__(self, message: str, complaint: str) -> None:
        super().__init__(message)
        self.complaint = complaint

    @property
    def is_refusal(self) -> bool:
        return bool(_FILTERED.search(self.complaint))


@dataclass(frozen=True)
class Endpoint:
    model: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    variable: str

    @classmethod
    def find(cls, name: ModelName, default: str) -> "Endpoint":
        provider, model, base_url = name.provider, name.name, name.base_url
        variable = f"{provider.upper()}_API_KEY"
        url = (base_url or os.environ.get(f"{provider.upper()}_BASE_URL") or default).rstrip("/")
        key = os.environ.get(variable, "").strip()
        if not key and url == default:
            raise InputError(
                f"{provider}:{model} needs a key. Set {variable}, or name a server with --base-url."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{variable} holds characters that no key has. Copy it again.")
        if not is_url(url):
            raise InputError("--base-url is not a URL. Write it as in http://localhost:8000/v1.")
        return cls(model, url, key, variable)

    @property
    def address(self) -> str:
        """The URL without the parts in which secrets travel."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def scrub(self, text: str) -> str:
        """Servers quote the key back. A very short one is a placeholder, and may be a word."""
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text

    def parse(self, text: str, needed: str) -> dict[str, Any]:
        """The body of a successful call, which must have the field that is needed."""
        try:
            body = json.loads(self.scrub(text))
        except ValueError:
            body = None
        if isinstance(body, dict) and isinstance(body.get(needed), list):
            return body
        said = _said(self.scrub(text))
        raise TransientError(f"{self.address} did not answer as a model server does: {said}.")

    @contextlib.contextmanager
    def errors(self, sdk: Any) -> Iterator[None]:
        """Explains a failed call. OpenAI's and Anthropic's libraries name their errors alike."""
        try:
            yield
        except sdk.APIConnectionError as error:
            raise self._unreachable(error) from None
        except sdk.APIStatusError as error:
            raw = error.response
            raise self.failure(raw.status_code, raw.headers, raw.text) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise TransientError(f"{self.address} sent a malformed reply.") from None

    def _unreachable(self, error: Exception) -> TransientError:
        cause = self.scrub(str(error.__cause__ or "") or str(error)).rstrip(".")
        return TransientError(
            f"Could not connect to {self.address} ({cause}). "
            "Check that the server is running and that --base-url is right."
        )

    def failure(self, status: int, headers: Mapping[str, str], text: str) -> Exception:
        text = self.scrub(text)
        said = f"{self.address} answered {status}: {_said(text)}."
        if status == 402 or _NO_CREDIT.search(text):
            return UnfinishedError(f"{said} The account's quota is used up: add to it.")
        if status in (401, 403):
            return InputError(f"{said} The key was not accepted: check {self.variable}.")
        if status == 404 or (status < 429 and _NO_MODEL.search(text)):
            return InputError(f'{said} Check the model name "{self.model}" and --base-url.')
        advice = headers.get("x-should-retry")
        passing = status in (408, 409, 429) or status >= 500
        if advice == "true" or (passing and advice != "false"):
            return TransientError(said, wait=_wait(headers), rate_limited=status in (429, 529))
        return UnfinishedError(said) if passing else RejectedError(said, text.lower())


class Hosted(Model):
    """What the adapters of a provider's API have alike."""

    concurrency = 8
    default_url: str

    def __init__(self, name: ModelName, seed: int) -> None:
        super().__init__(name, seed)
        self._endpoint, self._settings = Endpoint.find(name, self.default_url), dict(name.settings)

    def identity(self) -> dict[str, JsonValue]:
        return {"base_url": self._endpoint.address}


def is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _said(text: str) -> str:
    """The server's own message, nested as OpenAI does it or flat as vLLM and FastAPI do."""
    try:
        said = json.loads(text)
    except ValueError:
        said = text
    for name in ("error", "detail", "message"):
        if isinstance(said, dict) and name in said:
            said = said[name]
    return quoted(str(said).rstrip("."))


def _wait(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers[name]) / per_second
        except (KeyError, ValueError):
            continue
        return max(seconds, 0.0) if math.isfinite(seconds) else None
    try:
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0.0)
    except (KeyError, ValueError):
        return None
