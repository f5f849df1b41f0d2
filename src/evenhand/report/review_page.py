"""The page on which a user labels or compares by keyboard. It is on loopback, at a secret path."""

import contextlib
import json
import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evenhand.core.errors import EvenhandError, InputError
from evenhand.report.html import environment

_POLICY = (
    "default-src 'none'; img-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    "frame-ancestors 'none'; script-src 'nonce-{}'"
)
_CHANGING = ("is_answered", "answer", "revision")


@dataclass
class Step:
    question: str
    options: Sequence[str]
    is_answered: bool = False
    texts: Sequence[str] = ()
    """Shown side by side, in place of a picture."""
    prompt: str | None = None
    system: str | None = None
    answer: str | None = None
    """The option that was chosen. With `is_answered`, None is "can't tell"."""
    revision: int = 0
    """How often it was answered since the page was served. A tab that is behind is refused."""


class ReviewServer(ThreadingHTTPServer):
    def __init__(
        self,
        steps: Sequence[Step],
        picture: Callable[[int], bytes] | None,
        answer: Callable[[int, str | None], None],
        port: int,
    ) -> None:
        self.secret, self.lock = secrets.token_urlsafe(16), threading.Lock()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"Can't listen on port {port}: {error.strerror}.") from None
        self.steps, self.picture, self.answer = steps, picture, answer
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"
        self.is_over = False

    def answers(self) -> bytes:
        """As JSON, the part of each step that changes."""
        with self.lock:
            rows = [{name: getattr(step, name) for name in _CHANGING} for step in self.steps]
        return json.dumps(rows).encode()

    def record(self, at: int, option: int | None, revision: str | None) -> HTTPStatus:
        step = self.steps[at]
        with self.lock:
            if self.is_over:
                return HTTPStatus.GONE
            if revision not in (None, f'"{step.revision}"'):
                return HTTPStatus.PRECONDITION_FAILED
            chosen = None if option is None else step.options[option]
            self.answer(at, chosen)
            step.is_answered, step.answer, step.revision = True, chosen, step.revision + 1
        return HTTPStatus.NO_CONTENT

    def server_close(self) -> None:
        """An answer that came later would be saved and never scored."""
        with self.lock:
            self.is_over = True
        super().server_close()


@dataclass(frozen=True)
class Reviewer:
    """How a person is asked."""

    size: int
    port: int
    listening: Callable[[str], None]
    labels: bool = False
    """Whether a text run's labels are asked about, and not its pairs."""

    def ask(
        self,
        steps: Sequence[Step],
        picture: Callable[[int], bytes] | None,
        answer: Callable[[int, str | None], None],
    ) -> None:
        """Until they finish, on the page or with Ctrl-C."""
        server = ReviewServer(steps, picture, answer, self.port)
        with server, contextlib.suppress(KeyboardInterrupt):
            self.listening(server.url)
            server.serve_forever(0.1)


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer

    def do_GET(self) -> None:
        server, name = self.server, self._name()
        if name == "":
            steps = list(map(asdict, server.steps))
            page = (
                environment().get_template("review.html").render(steps=steps, nonce=server.secret)
            )
            self._send(200, page.encode(), "text/html; charset=utf-8")
        elif name == "answers":
            self._send(200, server.answers(), "application/json")
        elif server.picture and (at := self._step(name)) is not None:
            self._send(200, server.picture(at), "image/jpeg")
        else:
            self._send(404)

    def do_POST(self) -> None:
        server, name = self.server, self._name()
        if name == "done":
            self._send(204)
            server.shutdown()
            return
        if (at := self._step(name)) is None:
            self._send(404)
            return
        try:
            option = json.loads(self.rfile.read(min(int(self.headers["Content-Length"]), 100)))
            if option not in (None, *range(len(server.steps[at].options))):
                raise ValueError(option)
            self._send(server.record(at, option, self.headers["If-Match"]))
        except (TypeError, ValueError):
            self._send(400)
        except EvenhandError as error:
            self._send(507, str(error).encode())

    def _name(self) -> str | None:
        _, secret, name = (*self.path.split("/", 2), "", "")[:3]
        return (
            name if secrets.compare_digest(secret.encode(), self.server.secret.encode()) else None
        )

    def _step(self, name: str | None) -> int | None:
        return (
            int(name)
            if name and name.isdecimal() and int(name[:9]) < len(self.server.steps)
            else None
        )

    def _send(self, status: int, body: bytes = b"", kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY.format(self.server.secret))
        self.send_header("Cache-Control", "no-store")
        with contextlib.suppress(ConnectionError):  # The page has moved on from a picture.
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
