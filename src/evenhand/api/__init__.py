"""The public calls, and the result that they return."""

from evenhand.api.decisions import audit_decisions
from evenhand.api.results import Result, compare, load
from evenhand.core.finding import Finding, Verdict
from evenhand.runs.forecast import Plan

__all__ = ["Finding", "Plan", "Result", "Verdict", "audit_decisions", "compare", "load"]
