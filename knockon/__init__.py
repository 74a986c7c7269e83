"""Knockon: which firms are likely to fail, why, and who gets hit when they do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from knockon.portfolio.errors import InputError, KnockonError, Unavailable

if TYPE_CHECKING:
    from knockon.analysis import (
        Result,
        Trained,
        explain,
        groups,
        paths,
        run,
        score,
        simulate,
        stress,
        systemic,
        train,
    )
    from knockon.estimators import AMetaWClassifier, MamlClassifier, ProtoNetClassifier
    from knockon.library import (
        InvalidInput,
        cypher,
        from_py2neo,
        load,
        tables,
    )
    from knockon.notebook import to_networkx, to_py2neo

__all__ = [
    "AMetaWClassifier",
    "InputError",
    "InvalidInput",
    "KnockonError",
    "MamlClassifier",
    "ProtoNetClassifier",
    "Result",
    "Trained",
    "Unavailable",
    "cypher",
    "explain",
    "from_py2neo",
    "groups",
    "load",
    "paths",
    "run",
    "score",
    "simulate",
    "stress",
    "systemic",
    "tables",
    "to_networkx",
    "to_py2neo",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import the library on first use, so that the command line starts without pandas."""
    for module in ("library", "analysis", "notebook", "estimators") if name in __all__ else ():
        if found := getattr(import_module(f"knockon.{module}"), name, None):
            return found
    raise AttributeError(f"module 'knockon' has no attribute {name!r}")
