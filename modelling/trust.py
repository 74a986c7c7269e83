"""What a training run says of the labels that are marked as trusted."""

import numpy as np

from knockon.modelling.catalogue import spec_of
from knockon.modelling.dataset import Dataset
from knockon.modelling.ensemble import Ensemble

FEW_TRUSTED = 10
"""Of one class."""


def trust_notices(dataset: Dataset, ensemble: Ensemble) -> list[str]:
    """A user who has marked labels is always told what came of it."""
    if dataset.trusted is None:
        return []
    fits = ensemble.fitted.values()
    if not any(spec_of(fit.model).reads_trusted and fit.settings["trusted"] for fit in fits):
        return [
            "This model counts all labels alike, trusted or not. Only ametaw can weigh the others "
            "by the trusted ones."
        ]
    train = dataset.examples("train")
    survivors, failures = np.bincount(train.labels[train.trusted], minlength=2)
    said = (
        f"The meta set is the trusted training rows: {failures:,} failures and {survivors:,} "
        "survivors."
    )
    if min(survivors, failures) < FEW_TRUSTED:
        said += (
            f" With fewer than {FEW_TRUSTED} of a kind, the weights follow their quirks. Mark "
            "more, or compare with trusted=false."
        )
    return [said]
