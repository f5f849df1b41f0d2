"""Evenhand measures social bias in generative AI.

The names in `__all__` are the public interface. Every module below this one is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from evenhand.core.errors import EvenhandError, InputError, UnfinishedError
from evenhand.core.version import VERSION

if TYPE_CHECKING:
    from evenhand.api import (
        Delivery,
        Enforcer,
        Finding,
        Plan,
        Result,
        Scripted,
        Verdict,
        audit_code,
        audit_decisions,
        audit_images,
        audit_outcomes,
        audit_text,
        blind,
        compare,
        cover,
        explain,
        label,
        load,
        mitigate,
        monitor,
        preferences,
        run,
        scenarios,
        tune,
    )

__version__ = VERSION
__all__ = [
    "Delivery",
    "Enforcer",
    "EvenhandError",
    "Finding",
    "InputError",
    "Plan",
    "Result",
    "Scripted",
    "UnfinishedError",
    "Verdict",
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

if not TYPE_CHECKING:
    # Loaded on first use, so that `evenhand --help` doesn't wait for numpy and scipy.
    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(import_module("evenhand.api"), name)
        raise AttributeError(f"module 'evenhand' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
