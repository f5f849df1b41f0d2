"""The one server that the gateway calls, and the errors that a caller gets in its place."""

import base64
import contextlib
import json
from collections.abc import Iterator, Mapping

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from evenhand.core.errors import InputError
from evenhand.gateway.secrets import KEY_HEADERS, KeyMask, token_headers
from evenhand.gateway.settings import KEY_VARIABLE, Settings

PREFIX = "/v1"
_CONNECT_SECONDS = 10.0
_IDLE_SECONDS = 4.0
"""Under uvicorn's five, so that no request is sent on a connection that is being closed."""
_HOP_BY_HOP = frozenset(
    """connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer
    transfer-encoding upgrade content-length""".split()  # noqa: SIM905
)
_NOT_FORWARDED = _HOP_BY_HOP | {"host", "expect", "x-evenhand-key"}
_UNPACKED = ("gzip", "deflate", "br", "zstd")


class RefusalError(Exception):
    """A status under 500 is final. The others are passing troubles, which clients may retry."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        headers: Mapping[str, str] | None = None,
        **fields: object,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self._headers = status, code, headers or {}
        error = {"message": message, "type": "evenhand_error", "param": None, "code": code}
        self.document: dict[str, object] = {"error": error, **fields}

    def response(self) -> web.Response:
        final = {"x-should-retry": "false"} if self.status <= 500 else {}
        return web.Response(
            status=self.status,
            body=json.dumps(self.document).encode(),
            content_type="application/json",
            headers={**final, **self._headers},
        )


class PassedOnError(Exception):
    """The upstream's own error, which the caller gets as it is."""

    def __init__(self, response: web.Response, cause: str | None = None) -> None:
        self.response, self.cause = response, cause or str(response.status)


class Upstream:
    def __init__(self, settings: Settings) -> None:
        self._settings, url = settings, _checked(settings.upstream)
        self.name = str(url.origin()) + (url.raw_path.rstrip("/") or PREFIX)
        self._query, self.most_bytes = url.raw_query_string, settings.most_bytes
        self._address = url.host, url.port
        self.mask = KeyMask(settings.key)
        self._session = self._new_session()
        self.sockets = self._new_session(self._stay)

    async def close(self) -> None:
        await self._session.close()
        await self.sockets.close()

    def _new_session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        settings = self._settings
        return aiohttp.ClientSession(
            middlewares=middlewares,
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            timeout=aiohttp.ClientTimeout(
                sock_connect=min(_CONNECT_SECONDS, settings.timeout), sock_read=settings.timeout
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent", "Content-Type"),
            max_field_size=2**16,
        )

    async def _stay(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """The opening of a WebSocket can't be told not to follow redirects."""
        if (request.url.host, request.url.port) != self._address:
            raise RefusalError(502, "upstream_refused", "The upstream redirects elsewhere.")
        return await send(request)

    def url_for(self, request: web.BaseRequest) -> URL:
        path, query = request.rel_url.raw_path, request.rel_url.raw_query_string
        query = "&".join(filter(None, (self._query, query)))
        return URL(f"{self.name}{path[len(PREFIX) :]}{'?' * bool(query)}{query}", encoded=True)

    def headers_for(self, request: web.BaseRequest) -> CIMultiDict[str]:
        headers = _without(request.headers, _NOT_FORWARDED)
        if headers.get("Content-Encoding", "").lower() in _UNPACKED:
            del headers["Content-Encoding"]
        if self._settings.key:
            # The key takes the token's place, in whichever header the caller's API has for it.
            own = [name for name in KEY_HEADERS if name in headers]
            headers.update(dict.fromkeys(own, self._settings.key))
            if not own or "Authorization" in headers:
                headers["Authorization"] = f"Bearer {self._settings.key}"
        else:
            for name in token_headers(headers, self._settings.token):
                del headers[name]
        return headers

    async def send(
        self, request: web.BaseRequest, body: bytes, *, to_read: bool
    ) -> aiohttp.ClientResponse:
        """A reply is left as it comes, unless the gateway must read it or look for its key."""
        headers = self.headers_for(request)
        if to_read or self._settings.key:
            headers["Accept-Encoding"] = "identity"
        with self.troubles():
            return await self._session.request(
                request.method,
                self.url_for(request),
                headers=headers,
                data=body or None,
                allow_redirects=False,
                auto_decompress=to_read or self._settings.key is not None,
            )

    def headers_of(self, answer: aiohttp.ClientResponse, *, to_read: bool) -> CIMultiDict[str]:
        headers = _without(answer.headers, _HOP_BY_HOP)
        is_unpacked = headers.get("Content-Encoding", "").lower() in _UNPACKED
        if is_unpacked and (to_read or self._settings.key):
            del headers["Content-Encoding"]
        return headers

    async def whole(self, answer: aiohttp.ClientResponse, *, to_read: bool) -> web.Response:
        with self.troubles():
            body = await answer.read()
        body = self.redacted(body) if answer.status >= 400 else self.mask.whole(body)
        headers = self.headers_of(answer, to_read=to_read)
        return web.Response(status=answer.status, body=body, headers=headers)

    async def picture(self, link: str, request: web.BaseRequest) -> bytes:
        """What a reply holds or links to. A link to another host is not followed."""
        try:
            if link.startswith("data:"):
                return base64.b64decode(link.partition(",")[2])
            url = URL(f"{self.name}/").join(URL(link))
        except ValueError:
            return b""
        if not link or not url.absolute or url.origin() != URL(self.name).origin():
            return b""
        key = self.headers_for(request).get("Authorization")
        with self.troubles():
            headers = {"Authorization": key} if key else {}
            async with self._session.get(url, headers=headers, allow_redirects=False) as answer:
                return await answer.read() if answer.status == 200 else b""

    def redacted(self, error: bytes) -> bytes:
        """An error may quote the key, which is not the caller's to see."""
        key = self._settings.key
        return self.mask.whole(
            error.replace(key.encode(), b"[the gateway's key]") if key else error
        )

    @contextlib.contextmanager
    def troubles(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            late = "The upstream did not answer in time."
            raise RefusalError(504, "upstream_timeout", late) from None
        except aiohttp.ClientConnectorError as error:
            cause = type(error.os_error).__name__
            unreachable = f"The upstream can't be reached ({cause})."
            raise RefusalError(502, "upstream_unreachable", unreachable) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            broken = f"The upstream's reply broke off ({type(error).__name__})."
            raise RefusalError(502, "upstream_broke_off", broken) from None


def _without(headers: CIMultiDictProxy[str], names: frozenset[str]) -> CIMultiDict[str]:
    if (named := headers.get("Connection", "").lower()) not in ("", "keep-alive", "close"):
        names |= {name.strip() for name in named.split(",")}
    return CIMultiDict([pair for pair in headers.items() if pair[0].lower() not in names])


def _checked(upstream: str) -> URL:
    try:
        url = URL(upstream.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("--upstream is no web address. Write it as in https://HOST/v1.")
    if url.user or url.password:
        raise InputError(f"--upstream has a password in it. Put the key in {KEY_VARIABLE}.")
    return url
