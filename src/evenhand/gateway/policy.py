"""The policy in force, and its replacement when the file changes."""

import asyncio
import contextlib
import logging
from pathlib import Path

from evenhand.core.errors import EvenhandError
from evenhand.core.text import counted
from evenhand.enforcement.enforcer.engine import Engine
from evenhand.enforcement.policy import check_overlaps, load_policy
from evenhand.enforcement.relevance.conversation import Sieve
from evenhand.enforcement.rule import labeller_of
from evenhand.files.pictures import blank_picture
from evenhand.gateway.backends.stored import StoredBackend
from evenhand.gateway.context import described
from evenhand.labellers.names import is_vision
from evenhand.models.client import SyncClient

_POLL = 0.25

_log = logging.getLogger(__name__)


class LoadedPolicy:
    """One reading of the policy. A request stays with the one under which it arrived."""

    def __init__(self, path: Path, judge: SyncClient | None, backend: StoredBackend) -> None:
        self.rules = load_policy(path)
        check_overlaps(self.rules, with_limits=True)
        labellers = {rule: labeller_of(rule, judge) for rule in self.rules}
        for rule in (each for each in self.rules if is_vision(each.labeller)):
            labellers[rule](blank_picture(), rule.question)  # Loads the model before any request.
        self.engine = Engine(labellers, judge, backend)
        self.sieve = Sieve(self.rules)


class PolicyFile:
    def __init__(self, path: Path, judge: SyncClient | None, backend: StoredBackend) -> None:
        self._path, self._judge, self._backend = path, judge, backend
        self._tried = self._content()
        self.current = LoadedPolicy(path, judge, backend)
        self.trouble: str | None = None
        """Why the file as it now stands is not in force."""

    async def follow(self, asked: asyncio.Event) -> None:
        """A change must hold for two polls, so that a file half written is not taken for whole."""
        last = self._tried
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asked.wait(), _POLL)
            content = self._content()
            if asked.is_set() or content == last != self._tried:
                asked.clear()
                self._tried = content
                await self._reload()
            last = content

    async def _reload(self) -> None:
        try:
            loaded = await asyncio.to_thread(LoadedPolicy, self._path, self._judge, self._backend)
        except Exception as error:  # A labeller's module may raise anything as it is imported.
            self.trouble = described(error)
            _log.warning("The old policy stays in force. %s", self.trouble)
            return
        self.current, self.trouble = loaded, None
        _log.info("Reloaded %s: %s.", self._path, counted(len(loaded.rules), "rule"))
        try:
            await self._backend.announce(loaded.rules)
        except EvenhandError as error:
            _log.warning("%s", error)

    def _content(self) -> bytes | None:
        try:
            return self._path.read_bytes()
        except OSError:
            return None
