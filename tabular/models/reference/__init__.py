"""A small model that ships fitted, for a book with no defaults of its own or only a few."""

from knockon.tabular.models.reference.model import Reference
from knockon.tabular.models.reference.terms import ITEMS_ADVICE, reference_encoder, too_few_items

__all__ = ["ITEMS_ADVICE", "Reference", "reference_encoder", "too_few_items"]
