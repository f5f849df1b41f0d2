"""The second sandbox: a full Python, in a process that the Linux kernel confines."""

import ast
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

from evenhand.audits.code.sandbox import seccomp
from evenhand.audits.code.sandbox.calls import OURS, SECONDS, Call, CannotRunError, Outcome

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[2]); "
    "from evenhand.audits.code.sandbox.fork_server import main; main()"
)
_SETTINGS = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_PREFIXES = {"pandas": f"{OURS}pd.", "numpy": f"{OURS}np."}
_MOST_REPLY_BYTES = 64 * 2**20
_MOST_IMPORT_ROUNDS = 40
_START_SECONDS = 120


def library_path() -> list[str]:
    """Where packages are, without the working folder, which may hold the examined files."""
    ours = __file__.rsplit("evenhand", 1)[0].rstrip(os.sep)
    kept = (p for p in sys.path if p.startswith((sys.prefix, sys.base_prefix)) or "-packages" in p)
    return list(dict.fromkeys((*kept, ours)))


class ConfinedBox:
    name = "confined Python"

    def __init__(self) -> None:
        self._fork_server: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None
        self._channel: socket.socket | None = None
        self._asked_for: set[str] = set()
        self._is_usable: bool | None = None
        self._program = ""

    def is_usable(self) -> bool:
        if self._is_usable is None:
            try:
                self._is_usable = seccomp.is_supported() and self._fork(())
            except (OSError, CannotRunError):
                self._is_usable = False
        return self._is_usable

    def run(self, program: str, calls: Sequence[Call], *, fresh: bool) -> list[Outcome]:
        sent = [(call.seed, call.source) for call in calls]
        message = json.dumps({"program": program, "calls": sent, "fresh": fresh}).encode() + b"\n"
        wanted = _imports(program) if program != self._program else set()
        wanted |= {name for name, mark in _PREFIXES.items() if mark.encode() in message}
        self._program = program
        for _ in range(_MOST_IMPORT_ROUNDS):
            if (self._channel is None or wanted - self._asked_for) and not self._fork(wanted):
                raise CannotRunError("the sandbox could not be started")
            answer = self._exchange(message)
            if not (wanted := set(map(str, answer.get("wanted", ()))) - self._asked_for):
                break
        try:
            if "failure" in answer:
                raise CannotRunError(_reason(Outcome.of(answer["failure"], Call((), "", 0))))
            return [Outcome.of(r, call) for r, call in zip(answer["reports"], calls, strict=True)]
        except (LookupError, TypeError, ValueError):
            raise CannotRunError("it breaks the sandbox's own workings") from None

    def finish(self) -> None:
        if self._channel and self._control:
            self._channel.close()
            self._channel = None
            self._control.send(b"[]")
            self._control.recv(1)

    def close(self) -> None:
        self.finish()
        if self._fork_server and self._control:
            self._control.close()
            self._fork_server.wait()
            self._fork_server = self._control = None

    def _fork(self, wanted: set[str] | tuple[()]) -> bool:
        self.finish()
        if self._control is None:
            self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                arguments = str(theirs.fileno()), json.dumps(library_path())
                quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
                self._fork_server = subprocess.Popen(
                    [sys.executable, "-SBP", "-c", _START, *arguments],
                    env=_SETTINGS,
                    cwd="/",
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                    **quiet,
                )
        self._asked_for.update(wanted)
        self._channel, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [json.dumps(sorted(wanted)).encode()], [theirs.fileno()])
        return self._control.recv(1) == b"." and self._line(_START_SECONDS) == b"ready\n"

    def _exchange(self, message: bytes) -> dict[str, Any]:
        assert self._channel is not None
        try:
            self._channel.sendall(message)
            return dict(json.loads(self._line(2 * SECONDS)))
        except (OSError, ValueError, TypeError, RecursionError) as error:
            self.finish()
            if isinstance(error, TimeoutError):
                raise CannotRunError("it does not finish") from None
            raise CannotRunError("it ends its process") from None

    def _line(self, seconds: float) -> bytes:
        assert self._channel is not None
        data, deadline = bytearray(), time.monotonic() + seconds
        while not data.endswith(b"\n") and len(data) < _MOST_REPLY_BYTES:
            self._channel.settimeout(max(deadline - time.monotonic(), 1e-6))
            if not (piece := self._channel.recv(2**20)):
                break
            data += piece
        return bytes(data)


def _reason(outcome: Outcome) -> str:
    return outcome.value if outcome.is_stuck else f"it fails as it loads ({outcome.value})"


def _imports(program: str) -> set[str]:
    found = set()
    for node in ast.walk(ast.parse(program)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            found.add(node.module)
    return found
