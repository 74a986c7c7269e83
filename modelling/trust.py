"""What a training run says of the labels that are marked as trusted."""

import numpy as np
from numpy.typing import NDArray

from knockon.modelling.catalogue import spec_of
from knockon.modelling.dataset import Dataset
from knockon.modelling.ensemble import Ensemble

FEW_TRUSTED = 10
"""Of one class."""


def split_description(dataset: Dataset, ensemble: Ensemble) -> str:
    """With the meta set, if the trusted rows were that."""
    if (counts := _meta_set(dataset, ensemble)) is None:
        return dataset.split.description
    return (
        f"{dataset.split.description} The meta set is the trusted training rows: "
        f"{counts[1]:,} failures and {counts[0]:,} survivors."
    )


def trust_notices(dataset: Dataset, ensemble: Ensemble) -> list[str]:
    """Warns if labels were marked in vain, or too few were."""
    if dataset.trusted is None:
        return []
    if (counts := _meta_set(dataset, ensemble)) is None:
        return [
            "This model counts all labels alike, trusted or not. Only ametaw can weigh the others "
            "by the trusted ones."
        ]
    if counts.min() < FEW_TRUSTED:
        return [
            f"The trusted training rows have fewer than {FEW_TRUSTED} failures or survivors, so "
            "the weights follow their quirks. Mark more, or compare with trusted=false."
        ]
    return []


def _meta_set(dataset: Dataset, ensemble: Ensemble) -> NDArray[np.int64] | None:
    """How many trusted survivors and failures were learned from, if a model read the marks."""
    fits = ensemble.fitted.values()
    if dataset.trusted is None or not any(
        spec_of(fit.model).reads_trusted and fit.settings["trusted"] for fit in fits
    ):
        return None
    learned = dataset.examples("learned")
    return np.bincount(learned.labels[learned.trusted], minlength=2)
