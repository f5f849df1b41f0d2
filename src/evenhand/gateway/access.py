"""Who may call, who may look, and how much they may send."""

import base64
import hmac

from aiohttp import web
from aiohttp.http import HttpProcessingError

from evenhand.gateway.refusals import RefusalError
from evenhand.gateway.settings import TOKEN_VARIABLE, Settings, is_loopback


def check_caller(request: web.BaseRequest, settings: Settings) -> None:
    if settings.key and not _has_token(request, settings, ("bearer",)):
        raise RefusalError(401, "invalid_api_key", "Send this gateway's token as the API key.")


def check_viewer(request: web.BaseRequest, settings: Settings) -> None:
    """A foreign Host on loopback is a proxy in front, or a web page that has rebound its name."""
    name = request.headers.get("Host", "").lower()
    name = name[1:].partition("]")[0] if name.startswith("[") else name.partition(":")[0]
    if is_loopback(settings.host) and is_loopback(name):
        return
    if settings.token is None:
        raise RefusalError(403, "no_token", f"Off loopback, this page needs {TOKEN_VARIABLE} set.")
    if not _has_token(request, settings, ("bearer", "basic")):
        asking = {"WWW-Authenticate": 'Basic realm="Evenhand"'}
        raise RefusalError(401, "invalid_token", "Give the token as the password.", asking)


def _has_token(request: web.BaseRequest, settings: Settings, schemes: tuple[str, ...]) -> bool:
    scheme, _, said = request.headers.get("Authorization", "").partition(" ")
    given = said.strip().encode(errors="replace")
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    is_right = hmac.compare_digest(given, (settings.token or "").encode())
    return is_right and scheme.lower() in schemes


async def body_of(request: web.BaseRequest, most: int) -> bytes:
    """The body, unpacked. One that is declared too large is refused before any of it is read."""
    pieces, size = [], request.content_length or 0
    if size <= most:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        size = 0
        try:
            while size <= most and (piece := await request.content.readany()):
                pieces.append(piece)
                size += len(piece)
        except (web.RequestPayloadError, HttpProcessingError):
            raise RefusalError(400, "unreadable_body", "The body can't be decoded.") from None
    if size > most:
        limit = f"The body is over this gateway's limit of {most / 2**20:g} MiB (--max-body)."
        raise RefusalError(413, "request_too_large", limit)
    return b"".join(pieces)
