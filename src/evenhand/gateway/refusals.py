"""The gateway's own errors, in the form that OpenAI's clients expect."""

import json
from collections.abc import Mapping

from aiohttp import web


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

    def __init__(self, response: web.Response) -> None:
        self.response = response
