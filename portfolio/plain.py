"""Results as the plain values that JSON has."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any


def json_ready(value: Any) -> Any:
    """Frames as lists of rows, dates as ISO text, and what JSON has no number for as null."""
    if hasattr(value, "columns"):
        return json_ready(value.to_dict("records"))
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [json_ready(item) for item in value]
    if isinstance(value, date):
        return None if value != value else value.isoformat().removesuffix("T00:00:00")
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
