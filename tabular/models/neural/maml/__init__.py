"""First-order MAML: a starting point from which a few confirmed cases teach a new pattern."""

from knockon.tabular.models.neural.maml.model import Maml

__all__ = ["Maml"]
