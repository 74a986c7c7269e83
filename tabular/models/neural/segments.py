"""Ways to divide training rows into the tasks of `maml` and `protonet`."""

import re

import numpy as np
from numpy.typing import NDArray

from knockon.portfolio.errors import InputError
from knockon.portfolio.files.names import to_name
from knockon.tabular.panel import Panel, States

Flags = NDArray[np.bool_]


def categories(panel: Panel) -> dict[str, list[int]]:
    """For each category, the columns that indicate its common values."""
    columns: dict[str, list[int]] = {}
    for column, feature in enumerate(panel.features):
        if category := re.match(r"(?:entities|statements|transactions)\.(\w+)=", feature.name):
            columns.setdefault(category[1], []).append(column)
    return columns


def segments(panel: Panel, states: States, name: str) -> list[Flags]:
    """Which of the states have each common value of a category, named as its header is or was."""
    columns = categories(panel)

    def values_of(category: str) -> list[Flags]:
        return [panel.values[states, column] == 1 for column in columns[category]]

    if (stored := name if name in columns else to_name(name)) in columns:
        return values_of(stored)
    if any(feature.name.partition(".")[2] == stored for feature in panel.features):
        raise InputError(
            f"segment={name} is read as a number. If it holds codes, load the data again with"
            f" --kind {stored}=category."
        )
    dividing = [each for each in sorted(columns) if sum(map(np.any, values_of(each))) > 1]
    raise InputError(
        f"segment={name} is no category of this data. It has: {', '.join(dividing) or 'none'}."
    )


def bands(values: np.ndarray, failed: Flags, most: int) -> NDArray[np.int64]:
    """Each value's band, counted from the lowest. They hold about as many failures each."""
    levels = np.arange(1, most) / most
    starts = np.unique(np.quantile(values[failed], levels, method="higher"))
    return np.searchsorted(starts, values, side="right")
