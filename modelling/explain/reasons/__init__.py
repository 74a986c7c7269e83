"""Why a firm has its score, in plain words."""

from knockon.modelling.explain.reasons.reasons import REASON_COLUMNS, Reason, Reasons

__all__ = ["REASON_COLUMNS", "Reason", "Reasons"]
