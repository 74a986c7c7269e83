"""Knockon: which firms are likely to fail, why, and who gets hit when they do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from knockon.portfolio.errors import InputError, KnockonError, Unavailable

if TYPE_CHECKING:
    from knockon.analysis import (
        Result,
        Trained,
        adapt,
        compare,
        evaluate,
        explain,
        groups,
        impute,
        override,
        paths,
        promote,
        refit,
        rollback,
        run,
        score,
        score_applicant,
        score_transactions,
        similar,
        simulate,
        stress,
        systemic,
        train,
        verify,
        weights,
    )
    from knockon.approving import accept, proposals, propose, reject, require_approval
    from knockon.estimators import AMetaWClassifier, MamlClassifier, ProtoNetClassifier
    from knockon.library import (
        InvalidInput,
        cypher,
        from_neo4j,
        from_networkx,
        from_py2neo,
        from_sql,
        load,
        tables,
        undo,
    )
    from knockon.names import aliases, decide_aliases, match, undo_alias
    from knockon.notebook import features, to_dgl, to_networkx, to_py2neo
    from knockon.provisioning import provisions
    from knockon.registers import enrich
    from knockon.remedies import mitigate, reconstruct, reverse, support
    from knockon.stored import (
        analyses,
        compare_stress,
        delete_analysis,
        delete_model,
        mark_analysis,
        prune,
        reopen,
        rerun,
        retention,
        set_retention,
    )
    from knockon.stressing import (
        delete_scenario,
        memo,
        run_scenario,
        save_scenario,
        scenario,
        scenarios,
    )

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
    "accept",
    "adapt",
    "aliases",
    "analyses",
    "compare",
    "compare_stress",
    "cypher",
    "decide_aliases",
    "delete_analysis",
    "delete_model",
    "delete_scenario",
    "enrich",
    "evaluate",
    "explain",
    "features",
    "from_neo4j",
    "from_networkx",
    "from_py2neo",
    "from_sql",
    "groups",
    "impute",
    "load",
    "mark_analysis",
    "match",
    "memo",
    "mitigate",
    "override",
    "paths",
    "promote",
    "proposals",
    "propose",
    "provisions",
    "prune",
    "reconstruct",
    "refit",
    "reject",
    "reopen",
    "require_approval",
    "rerun",
    "retention",
    "reverse",
    "rollback",
    "run",
    "run_scenario",
    "save_scenario",
    "scenario",
    "scenarios",
    "score",
    "score_applicant",
    "score_transactions",
    "set_retention",
    "similar",
    "simulate",
    "stress",
    "support",
    "systemic",
    "tables",
    "to_dgl",
    "to_networkx",
    "to_py2neo",
    "train",
    "undo",
    "undo_alias",
    "verify",
    "weights",
]
_MODULES = [
    "library",
    "analysis",
    "approving",
    "notebook",
    "names",
    "registers",
    "provisioning",
    "stressing",
    "stored",
    "remedies",
    "estimators",
]


def __getattr__(name: str) -> Any:
    """Import the library on first use, so that the command line starts without pandas."""
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"knockon.{module}"), name, None):
            return found
    raise AttributeError(f"module 'knockon' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
