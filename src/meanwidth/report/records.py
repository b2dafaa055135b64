"""A notebook's view of a small result that has no report of its own, such as one number."""

import dataclasses
from typing import Any

import numpy as np

from meanwidth.report.summaries import Figures, Summary, facts


def summarise(result: Any) -> Summary:
    name = type(result).__name__
    if not dataclasses.is_dataclass(result):
        return Summary(name, repr(result), ())
    values = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    for key, value in values.items():
        if isinstance(value, np.ndarray):
            values[key] = np.array2string(value, precision=3, threshold=20)
    return Summary(name, (type(result).__doc__ or "").splitlines()[0], facts("Fields", values))


def draw(result: Any) -> Figures:
    return iter(())
