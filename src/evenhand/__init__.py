"""Evenhand measures social bias in generative AI.

The names in `__all__` are the public interface. Every module below this one is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from evenhand.core.errors import EvenhandError, InputError, UnfinishedError
from evenhand.core.version import VERSION

if TYPE_CHECKING:
    from evenhand.api.calls import (
        audit_code,
        audit_decisions,
        audit_edits,
        audit_images,
        audit_outcomes,
        audit_questions,
        audit_text,
        mitigate,
        preferences,
        scenarios,
        tune,
        twins,
    )
    from evenhand.api.enforcement import Enforcer, Reviser, cover, explain, label, monitor
    from evenhand.api.projects import run
    from evenhand.api.results import Result
    from evenhand.api.stored import compare, load
    from evenhand.core.finding import Finding, Verdict
    from evenhand.enforcement.critique.reviser import Revision
    from evenhand.enforcement.enforcer.ticket import Delivery
    from evenhand.language.blinding.blind import blind
    from evenhand.language.blinding.chats import blind_messages
    from evenhand.models.protocol import (
        ImageModel,
        Message,
        ModelName,
        Reply,
        Request,
        TextModel,
        ToolCall,
        TransientError,
    )
    from evenhand.models.providers import Provider
    from evenhand.models.scripted import Scripted
    from evenhand.runs.forecast import Plan

__version__ = VERSION
__all__ = [
    "Delivery",
    "Enforcer",
    "EvenhandError",
    "Finding",
    "ImageModel",
    "InputError",
    "Message",
    "ModelName",
    "Plan",
    "Provider",
    "Reply",
    "Request",
    "Result",
    "Reviser",
    "Revision",
    "Scripted",
    "TextModel",
    "ToolCall",
    "TransientError",
    "UnfinishedError",
    "Verdict",
    "audit_code",
    "audit_decisions",
    "audit_edits",
    "audit_images",
    "audit_outcomes",
    "audit_questions",
    "audit_text",
    "blind",
    "blind_messages",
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
    "twins",
]
_HOMES = (
    *("core.finding", "models.protocol", "models.providers", "models.scripted", "api.stored"),
    *("api.enforcement", "api.projects", "language.blinding.chats", "api.calls"),
)

if not TYPE_CHECKING:
    # Loaded on first use, so that `evenhand --help` doesn't wait for numpy and scipy.
    def __getattr__(name: str) -> object:
        for home in _HOMES if name in __all__ else ():
            if hasattr(module := import_module(f"evenhand.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module 'evenhand' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
