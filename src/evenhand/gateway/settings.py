"""How a gateway is set up."""

import ipaddress
import os
from dataclasses import dataclass, field
from pathlib import Path

from evenhand.core.errors import InputError

KEY_VARIABLE, TOKEN_VARIABLE = "EVENHAND_UPSTREAM_KEY", "EVENHAND_TOKEN"


def _secret(variable: str) -> str | None:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{variable} has a character that no header can carry. Check its value.")
    return value or None


@dataclass(frozen=True)
class Settings:
    policy: Path
    upstream: str
    state: str = field(repr=False)
    host: str
    port: int
    shadow: bool
    log_text: bool
    keep: int | None
    """The most entries in the log."""
    most_bytes: int
    timeout: float
    judge: str | None
    judge_url: str | None
    key: str | None = field(default_factory=lambda: _secret(KEY_VARIABLE), repr=False)
    token: str | None = field(default_factory=lambda: _secret(TOKEN_VARIABLE), repr=False)

    def __post_init__(self) -> None:
        if self.key and self.token in (None, self.key):
            raise InputError(
                f"{KEY_VARIABLE} is set, so anyone who reaches the gateway could spend it. "
                f"Set {TOKEN_VARIABLE} to another secret, which callers send as their key."
            )

    @property
    def secrets(self) -> list[str]:
        return [secret for secret in (self.key, self.token) if secret]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
