"""The report: one HTML file that works offline and prints."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from itertools import accumulate
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evenhand.core.summary import Summary, by_scale
from evenhand.core.text import listed
from evenhand.report.explorer import MOST_BYTES
from evenhand.report.facts import MARKS, caption, lead, marked, provenance, visible
from evenhand.report.joined import Joined, subject_of
from evenhand.report.next_steps import next_steps
from evenhand.report.plots import drawing, forest
from evenhand.report.side_by_side import side_by_side

REPORT_NAME = "report.html"


@cache
def environment() -> Environment:
    return Environment(
        loader=PackageLoader("evenhand.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda v: visible(v) if isinstance(v, str) and not isinstance(v, Markup) else v,
    )


def render(summary: Summary, run: Path | None = None) -> str:
    sizes = accumulate(each.size for each in summary.explorers)
    kept = summary.explorers[: max(sum(size <= MOST_BYTES for size in sizes), 1)]
    script = (files(__package__) / "templates" / "explorer.js").read_text("utf-8")
    return _filled(
        "report.html",
        summary=summary,
        steps=next_steps(summary, run),
        explorers=kept,
        explored={f"{e.way}, " * bool(e.way) + title for e in kept for title in e.titles},
        left_out=listed(each.way for each in summary.explorers[len(kept) :]),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def render_joined(joined: Joined) -> str:
    return _filled("joined.html", joined=joined)


def render_cell(shown: Summary | Joined, run: Path | None = None) -> str:
    """For a notebook: the verdict and the plots, styled only within their own box."""
    if isinstance(shown, Joined):
        return _filled("notebook.html", joined=shown)
    return _filled("notebook.html", summary=shown, steps=next_steps(shown, run))


def _filled(name: str, **shown: object) -> str:
    return (
        environment()
        .get_template(name)
        .render(
            **shown,
            forest=forest,
            drawing=drawing,
            marks=MARKS,
            by_scale=by_scale,
            caption=caption,
            lead=lead,
            marked=marked,
            provenance=provenance,
            side_by_side=side_by_side,
            subject_of=subject_of,
        )
    )
