"""State in a folder. Each move is made at once, since SQLite answers within microseconds."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from evenhand.core.errors import UnfinishedError
from evenhand.gateway.keeping.transaction import Keeping, StoredKeeper, Transaction
from evenhand.guard.enforcer.ledger import Ledger, Move
from evenhand.guard.enforcer.ticket import Ticket
from evenhand.guard.rule import Rule
from evenhand.guard.state.folder import FolderState
from evenhand.guard.state.records import policy_record

_MOST_REMEMBERED = 10_000

_log = logging.getLogger(__name__)


class FolderKeeper(StoredKeeper):
    def __init__(self, folder: Path, keeping: Keeping) -> None:
        super().__init__(keeping)
        self._state = FolderState(folder, write=True)
        self._records: dict[str, str | None] = {}
        """Nobody else writes the file, so a sequence is read from it only once."""

    def post(self, ledger: Ledger, move: Move, ticket: Ticket) -> None:
        transaction = Transaction(self, ledger, [(move, ticket)])
        try:
            changed, entries = transaction.run(self._read(transaction.lanes))
            if entries:
                self._state.save(changed, entries, self.keeping.keep)
                self._records.update(changed)
                self.trouble = None
        except UnfinishedError as error:
            if self.trouble is None:
                _log.warning("%s", error)
            self.trouble = str(error)
            transaction.fail()
        else:
            transaction.succeed()

    def _read(self, names: Collection[str]) -> list[str | None]:
        if len(self._records) > _MOST_REMEMBERED:
            self._records.clear()
        if unread := [name for name in names if name not in self._records]:
            self._records.update(zip(unread, self._state.sequences(unread), strict=True))
        return [self._records[name] for name in names]

    async def announce(self, rules: Sequence[Rule]) -> None:
        self._state.save_policy(policy_record(rules, shadow=self.keeping.shadow))

    async def close(self) -> None:
        self._state.close()
