"""The report: one HTML file with no scripts, which works offline and prints."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evenhand.core.summary import Summary, by_scale
from evenhand.report.facts import MARKS, caption, marked, provenance, visible
from evenhand.report.joined import Joined, subject_of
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


def render(summary: Summary) -> str:
    return _filled("report.html", summary=summary)


def render_joined(joined: Joined) -> str:
    return _filled("joined.html", joined=joined)


def render_cell(shown: Summary | Joined) -> str:
    """For a notebook: the verdict and the plots, styled only within their own box."""
    if isinstance(shown, Joined):
        return _filled("notebook.html", joined=shown)
    return _filled("notebook.html", summary=shown)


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
            marked=marked,
            provenance=provenance,
            side_by_side=side_by_side,
            subject_of=subject_of,
        )
    )
