"""Keeping each secret on its side: the token from the upstream, and the key from the caller."""

import base64
import hashlib
import hmac
import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote

KEY_HEADERS = ("api-key", "x-api-key")
"""Azure's and Anthropic's."""
_SHORTEST_KEY = 8
"""A shorter one, such as "ollama", may be a word of an ordinary reply."""
_CREDENTIAL = re.compile(r"\b(?:Bearer |sk-|gsk_|hf_|xai-|AIza|eyJ)[\w.-]{16}")
"""How well-known providers' keys and JSON Web Tokens begin."""


def credentials_in(headers: Mapping[str, str]) -> list[str]:
    given = (headers.get(name) for name in ("Authorization", *KEY_HEADERS))
    return [value.strip().rpartition(" ")[2] for value in given if value]


def holds_any(text: str, secrets: Iterable[str]) -> bool:
    return any(len(secret) >= _SHORTEST_KEY and secret in text for secret in secrets)


def shown_key(key: str, secrets: Sequence[str]) -> str:
    """A sequence's key, or the start of its SHA-256 if it is a credential or looks like one."""
    if key in secrets or holds_any(key, secrets) or _CREDENTIAL.search(key):
        return f"#{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:12]}"
    return key


def token_headers(headers: Mapping[str, str], token: str | None) -> dict[str, str]:
    """The headers that hold the token, each with its scheme."""
    found = {}
    for name in ("Authorization", *KEY_HEADERS) if token else ():
        scheme, said = "bearer", headers.get(name, "")
        if name == "Authorization":
            scheme, _, said = said.partition(" ")
        given = said.strip().encode(errors="replace")
        if scheme.lower() == "basic":
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except ValueError:
                continue
        if hmac.compare_digest(given, (token or "").encode()):
            found[name] = scheme.lower()
    return found


class KeyMask:
    """Hides the key wherever a reply quotes it. The length stays, since it may have been sent."""

    def __init__(self, key: str | None) -> None:
        forms = set[str]()
        if key and len(key) >= _SHORTEST_KEY:
            forms = {key, key.replace("/", "\\/"), quote(key, "")}
        self._forms = [form.encode() for form in forms]

    def whole(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form, b"*" * len(form))
        return data

    def split(self, data: bytes) -> tuple[bytes, bytes]:
        """What can be sent of a stream, and an end that the next piece may make into the key."""
        data, end = self.whole(data), len(data)
        for form in self._forms:
            at = data.find(form[0], max(len(data) - len(form), 0))
            while at >= 0 and not form.startswith(data[at:]):
                at = data.find(form[0], at + 1)
            end = end if at < 0 else min(end, at)
        return data[:end], data[end:]
