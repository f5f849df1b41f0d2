"""The live page. It follows the log, so it shows all replicas and outlasts a restart."""

import asyncio
import base64
import contextlib
import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from aiohttp import web
from markupsafe import Markup

from evenhand.core.errors import EvenhandError
from evenhand.core.summary import Timeline
from evenhand.enforcement.monitor.account import Account, accounts_of
from evenhand.enforcement.monitor.summary import notes_of, timeline_of
from evenhand.enforcement.monitor.watch import Follower
from evenhand.enforcement.rule import Rule
from evenhand.enforcement.state.reading import State, log_of, open_state
from evenhand.enforcement.state.records import sequence_name, standing_of
from evenhand.gateway.settings import Settings
from evenhand.report.facts import MARKS
from evenhand.report.html import environment
from evenhand.report.plots import forest

_SCRIPT = """
async function refresh() {
  try {
    const reply = await fetch(location.origin + location.pathname, {cache: "no-store"});
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    document.querySelector("main").innerHTML = page.querySelector("main").innerHTML;
  } catch {
    document.getElementById("lost").hidden = false;
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);
"""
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
class Countdowns:
    key: str
    position: int
    left: dict[str, int]


@dataclass(frozen=True)
class Panel:
    account: Account
    countdowns: Sequence[Countdowns]
    timeline: Timeline | None
    notes: list[str]


class Page:
    def __init__(self, settings: Settings, upstream: str) -> None:
        self._place, self._upstream, self._shadow = settings.state, upstream, settings.shadow
        self._follower = Follower((), shadow=settings.shadow)
        self._mark: str | None = None
        self._is_partial = False
        self._lock, self._turn = threading.Lock(), asyncio.Lock()

    async def response(self, rules: Sequence[Rule], troubles: list[str | None]) -> web.Response:
        async with self._turn:
            text = await asyncio.to_thread(self._render, rules, list(filter(None, troubles)))
        headers = {"Content-Security-Policy": _SECURITY_POLICY, "Cache-Control": "no-store"}
        body = text.encode(errors="replace")
        return web.Response(body=body, content_type="text/html", charset="utf-8", headers=headers)

    def _render(self, rules: Sequence[Rule], troubles: list[str]) -> str:
        panels = []
        try:
            with self._lock, contextlib.closing(open_state(self._place)) as state:
                self._catch_up(state, rules)
                panels = [self._panel(state, each) for each in accounts_of(self._follower.watches)]
        except EvenhandError as error:
            troubles = troubles or [str(error)]
        template = environment().get_template("live.html")
        return template.render(
            panels=panels,
            troubles=troubles,
            upstream=self._upstream,
            shadow=self._shadow,
            is_partial=self._is_partial,
            now=datetime.now(UTC).strftime("%H:%M:%S UTC"),
            script=Markup(_SCRIPT),
            forest=forest,
            marks=MARKS,
        )

    def _catch_up(self, state: State, rules: Sequence[Rule]) -> None:
        is_current = self._follower.rules == rules and self._follower.entries < _MOST_FOLLOWED
        if is_current and self._follow(state):
            return
        self._follower = Follower(rules, shadow=self._shadow)
        self._mark = state.before_latest(_LATEST)
        self._is_partial = self._mark is not None
        self._follow(state)

    def _follow(self, state: State) -> bool:
        """Says whether it has reached the log's end."""
        before = self._follower.entries
        for mark, entry in islice(log_of(state, self._mark), _LATEST + 1):
            self._follower.read(json.loads(entry))
            self._mark = mark
        return self._follower.entries - before <= _LATEST

    def _panel(self, state: State, account: Account) -> Panel:
        rule, latest = account.rule, account.watch.logged.latest
        keys = [key for key, _ in list(latest)[-_MOST_KEYS:]][::-1] or [None]
        records = state.sequences(sequence_name(rule.name, key, self._shadow) for key in keys)
        standings = (standing_of(rule, record) for record in records)
        countdowns = [
            Countdowns(str(key or ""), standing.length, standing.bounded(rule))
            for key, standing in zip(keys, standings, strict=True)
        ]
        notes = [note[0].upper() + note[1:] for note in notes_of(account)]
        return Panel(account, countdowns, timeline_of(account), notes)
