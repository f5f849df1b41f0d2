"""The live page. It reads the state, so it shows all replicas and outlasts a restart."""

import asyncio
import base64
import contextlib
import hashlib
import json
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from aiohttp import web
from markupsafe import Markup

from evenhand.core.errors import EvenhandError
from evenhand.core.finding import PRIMARY
from evenhand.core.summary import Timeline
from evenhand.core.text import fingerprint
from evenhand.enforcement.enforcer.lane import Standing
from evenhand.enforcement.monitor.account import Account, accounts_of
from evenhand.enforcement.monitor.summary import notes_of, timeline_of
from evenhand.enforcement.rule import Rule
from evenhand.enforcement.state.reading import State, log_of, open_state
from evenhand.enforcement.state.records import changes_in, sequence_name, standing_of
from evenhand.gateway.history import History, KeyHistory, RuleHistory
from evenhand.gateway.page_wording import cause_of, moment, reset_of
from evenhand.gateway.settings import Settings
from evenhand.gateway.traffic import HOURS, Traffic, totals
from evenhand.report.facts import MARKS
from evenhand.report.html import environment

_SCRIPT = environment().get_template("live.js").render()
_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_SECURITY_POLICY = (
    f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{_DIGEST}'; "
    "connect-src 'self'; frame-ancestors 'none'"
)
_LATEST = 20_000
"""How far back in the log the page starts."""
_MOST_FOLLOWED = 500_000
"""After this many entries it starts again, since it remembers every key that it has seen."""
_MOST_KEYS = 8


@dataclass(frozen=True)
class KeyRow:
    key: str | None
    history: KeyHistory
    standing: Standing


@dataclass(frozen=True)
class Panel:
    id: str
    account: Account
    history: RuleHistory
    keys: Sequence[KeyRow]
    reset: str | None
    timeline: Timeline | None
    notes: list[str]


class Page:
    def __init__(self, settings: Settings, upstream: str, traffic: Traffic) -> None:
        self._place, self._upstream, self._shadow = settings.state, upstream, settings.shadow
        self._secrets, self._traffic = settings.secrets, traffic
        self._history = History((), self._secrets, shadow=settings.shadow)
        self._mark: str | None = None
        self._is_partial = False
        self._lock, self._turn = threading.Lock(), asyncio.Lock()

    async def response(self, rules: Sequence[Rule], troubles: list[str | None]) -> web.Response:
        async with self._turn:
            own = {self._traffic.name: self._traffic.record()}
            text = await asyncio.to_thread(self._render, rules, list(filter(None, troubles)), own)
        headers = {"Content-Security-Policy": _SECURITY_POLICY, "Cache-Control": "no-store"}
        body = text.encode(errors="replace")
        return web.Response(body=body, content_type="text/html", charset="utf-8", headers=headers)

    def _render(self, rules: Sequence[Rule], troubles: list[str], traffic: dict[str, str]) -> str:
        panels = []
        with self._lock:
            try:
                with contextlib.closing(open_state(self._place)) as state:
                    traffic = state.traffic() | traffic
                    self._catch_up(state, rules)
                    changes = changes_in(state.policy())
                    accounts = accounts_of(self._history.follower.watches)
                    panels = [self._panel(state, each, changes) for each in accounts]
            except EvenhandError as error:
                troubles = troubles or [str(error)]
            template = environment().get_template("live.html")
            return template.render(
                panels=panels,
                troubles=troubles,
                traffic=totals(traffic.values()),
                hours=HOURS,
                upstream=self._upstream,
                shadow=self._shadow,
                is_partial=self._is_partial,
                now=time.time(),
                script=Markup(_SCRIPT),
                marks=MARKS,
                cause_of=cause_of,
                moment=moment,
                primary=PRIMARY,
            )

    def _catch_up(self, state: State, rules: Sequence[Rule]) -> None:
        follower = self._history.follower
        if follower.rules == rules and follower.entries < _MOST_FOLLOWED and self._follow(state):
            return
        self._history = History(rules, self._secrets, shadow=self._shadow)
        self._mark = state.before_latest(_LATEST)
        self._is_partial = self._mark is not None
        self._follow(state)

    def _follow(self, state: State) -> bool:
        """Says whether it has reached the log's end."""
        before = self._history.follower.entries
        for mark, entry in islice(log_of(state, self._mark), _LATEST + 1):
            self._history.read(json.loads(entry))
            self._mark = mark
        return self._history.follower.entries - before <= _LATEST

    def _panel(self, state: State, whole: Account, changes: Mapping[str, Any]) -> Panel:
        rule, account = whole.rule, replace(whole, policy_only=True)
        history = self._history.rules[rule.name]
        keys = history.worst_keys(_MOST_KEYS) or [(None, KeyHistory(None, [0] * len(rule.groups)))]
        names = (sequence_name(rule.name, own.stored, self._shadow) for _, own in keys)
        rows = [
            KeyRow(key, own, standing_of(rule, record))
            for (key, own), record in zip(keys, state.sequences(names), strict=True)
        ]
        notes = [note[0].upper() + note[1:] for note in notes_of(account)]
        if account.tracker.alarm_count and whole.verdict is not account.verdict:
            notes.append(
                "The policy sets no limit on drift, so this page doesn't judge it. `evenhand "
                f"report` does, and says {whole.verdict}: the model {whole.failure or whole.doubt}."
            )
        reset = reset_of(history, changes.get(rule.name), shadow=self._shadow)
        name = f"rule-{fingerprint(rule.name)[:8]}"
        return Panel(name, account, history, rows, reset, timeline_of(account), notes)
