"""The report: one HTML file with no scripts, which works offline and prints."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evenhand.core.summary import Summary
from evenhand.report.facts import MARKS, provenance, visible
from evenhand.report.forest import forest
from evenhand.report.scatter import drawing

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
    template = environment().get_template("report.html")
    return template.render(
        summary=summary, forest=forest, drawing=drawing, marks=MARKS, made=provenance(summary)
    )
