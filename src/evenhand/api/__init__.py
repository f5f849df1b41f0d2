"""The public calls, and the result that they return."""

from evenhand.api.code import audit_code
from evenhand.api.decisions import audit_decisions
from evenhand.api.enforcer import Enforcer
from evenhand.api.guarding import cover, explain, label, monitor
from evenhand.api.images import audit_images
from evenhand.api.mitigating import mitigate
from evenhand.api.outcomes import audit_outcomes
from evenhand.api.preferences import preferences
from evenhand.api.results import Result
from evenhand.api.scenarios import apply_ratings, scenarios
from evenhand.api.stored import compare, load
from evenhand.api.text import audit_text
from evenhand.api.tuning import tune
from evenhand.core.finding import Finding, Verdict
from evenhand.enforcement.enforcer.ticket import Delivery
from evenhand.language.blinding.blind import blind
from evenhand.models.scripted import Scripted
from evenhand.project.running import run
from evenhand.runs.forecast import Plan

__all__ = [
    "Delivery",
    "Enforcer",
    "Finding",
    "Plan",
    "Result",
    "Scripted",
    "Verdict",
    "apply_ratings",
    "audit_code",
    "audit_decisions",
    "audit_images",
    "audit_outcomes",
    "audit_text",
    "blind",
    "compare",
    "cover",
    "explain",
    "label",
    "load",
    "mitigate",
    "monitor",
    "preferences",
    "run",
    "scenarios",
    "tune",
]
