"""State in a folder. Each move is made at once, since SQLite answers within microseconds."""

import logging
from collections.abc import Sequence
from pathlib import Path

from evenhand.core.errors import UnfinishedError
from evenhand.gateway.keeping.transaction import Keeping, StoredKeeper, Transaction
from evenhand.guard.enforcer.ledger import Ledger, Move
from evenhand.guard.enforcer.ticket import Ticket
from evenhand.guard.rule import Rule
from evenhand.guard.state.folder import FolderState
from evenhand.guard.state.records import policy_record

_log = logging.getLogger(__name__)


class FolderKeeper(StoredKeeper):
    def __init__(self, folder: Path, keeping: Keeping) -> None:
        super().__init__(keeping)
        self._state = FolderState(folder, write=True)

    def post(self, ledger: Ledger, move: Move, ticket: Ticket) -> None:
        transaction = Transaction(self, ledger, [(move, ticket)])
        try:
            changed, entries = transaction.run(self._state.sequences(transaction.lanes))
            if entries:
                self._state.save(changed, entries, self.keeping.keep)
                self.trouble = None
        except UnfinishedError as error:
            if self.trouble is None:
                _log.warning("%s", error)
            self.trouble = str(error)
            transaction.fail()
        else:
            transaction.succeed()

    async def announce(self, rules: Sequence[Rule]) -> None:
        self._state.save_policy(policy_record(rules, shadow=self.keeping.shadow))

    async def close(self) -> None:
        self._state.close()
