"""Knockon: which firms are likely to fail, why, and who gets hit when they do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphstore.errors import InputError, KnockonError, Unavailable

if TYPE_CHECKING:
    from knockon.estimators import AMetaWClassifier, MamlClassifier, ProtoNetClassifier
    from knockon.library import InvalidInput, from_py2neo, load, tables, to_networkx, to_py2neo

__all__ = [
    "AMetaWClassifier",
    "InputError",
    "InvalidInput",
    "KnockonError",
    "MamlClassifier",
    "ProtoNetClassifier",
    "Unavailable",
    "from_py2neo",
    "load",
    "tables",
    "to_networkx",
    "to_py2neo",
]


def __getattr__(name: str) -> Any:
    """Import the library on first use, so that the command line starts without pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'knockon' has no attribute {name!r}")
    module = "estimators" if name.endswith("Classifier") else "library"
    return getattr(import_module(f"knockon.{module}"), name)
