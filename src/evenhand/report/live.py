"""The gateway's live page."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from markupsafe import Markup

from evenhand.core.summary import Timeline
from evenhand.guard.monitor.account import Account
from evenhand.guard.monitor.summary import notes_of, timeline_of
from evenhand.report.facts import MARKS
from evenhand.report.forest import forest
from evenhand.report.html import environment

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

    @classmethod
    def of(cls, account: Account, countdowns: Sequence[Countdowns]) -> "Panel":
        notes = [note[0].upper() + note[1:] for note in notes_of(account)]
        return cls(account, countdowns, timeline_of(account), notes)


def security_policy() -> str:
    digest = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    return (
        f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'; "
        "connect-src 'self'; frame-ancestors 'none'"
    )


def render_live(
    panels: Sequence[Panel],
    troubles: Sequence[str],
    upstream: str,
    *,
    shadow: bool,
    is_partial: bool,
) -> str:
    template = environment().get_template("live.html")
    return template.render(
        panels=panels,
        troubles=troubles,
        upstream=upstream,
        shadow=shadow,
        is_partial=is_partial,
        now=datetime.now(UTC).strftime("%H:%M:%S UTC"),
        script=Markup(_SCRIPT),
        forest=forest,
        marks=MARKS,
    )
