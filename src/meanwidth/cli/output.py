"""How a command hands over its result: on the terminal, as JSON, and as a report."""

import dataclasses
import json
import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

import meanwidth.report
from meanwidth.cli.options import NOT_OK, Asked, say
from meanwidth.core.arrays import Array
from meanwidth.files.writing import atomic_file
from meanwidth.sets import Set
from meanwidth.theory.estimate import Estimate


def deliver(
    result: Any,
    asked: Asked,
    inputs: Mapping[str, str] | None = None,
    predictions: Array | None = None,
) -> None:
    """Print the result, write any report and plot that were asked for, and exit if it is not ok."""
    summary = meanwidth.report.summary(result)
    if asked.json:
        extra = {} if predictions is None else {"predictions": predictions}
        print(json.dumps(as_plain_data(result) | as_plain_data(extra), allow_nan=False))
    else:
        from meanwidth.cli.terminal import show

        show(summary, inputs)
        if predictions is not None:
            print("\nPredictions", *(f"  {value:.6g}" for value in predictions), sep="\n")
    sys.stdout.flush()
    if asked.report is not None:
        meanwidth.report.write(result, asked.report, inputs=inputs)
    if plot := getattr(asked, "plot", None):
        (figure,) = meanwidth.report.figures(result).values()
        with atomic_file(plot) as file:
            figure.savefig(file, format=plot.suffix[1:].lower(), dpi=200)
    for path in asked.outputs:
        say("wrote", str(path))
    if not summary.ok:
        sys.exit(NOT_OK)


def as_plain_data(value: Any) -> Any:
    """Convert the value to JSON's types, which have no complex numbers, NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic | complex):
        if np.iscomplexobj(value):
            return {"real": as_plain_data(value.real), "imag": as_plain_data(value.imag)}
        array = np.asarray(value)
        is_plain = array.dtype.kind in "biuf" and np.isfinite(array).all()
        return array.tolist() if is_plain else as_plain_data(array.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if dataclasses.is_dataclass(value):
        return {name: as_plain_data(item) for name, item in _fields(value).items()}
    if getattr(value, "scan", None) is value is not None:
        return as_plain_data({"probe": value.probe, "positions": value.positions})
    if hasattr(value, "to_dict"):
        return as_plain_data(value.to_dict("records"))
    if hasattr(value, "_asdict"):
        return as_plain_data(value._asdict())
    if isinstance(value, Mapping):
        return {str(name): as_plain_data(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_plain_data, value))
    return value


def _fields(result: Any) -> dict[str, Any]:
    """Return a result's fields and properties, or a set's name and the arguments that make it."""
    names = [field.name for field in dataclasses.fields(result) if field.name != "request"]
    if isinstance(result, Set):
        return {"set": type(result).__name__} | {name: getattr(result, name) for name in names}
    names += [name for name, item in vars(type(result)).items() if isinstance(item, property)]
    found = {name: getattr(result, name) for name in names if not name.startswith("_")}
    if request := getattr(result, "request", None):
        found.setdefault("noise", request.get("noise"))
    numbers = {name: item for name, item in found.items() if isinstance(item, Estimate)}
    if numbers:
        found["kinds"] = {name: number.kind for name, number in numbers.items()}
        found["stderr"] = {name: number.stderr for name, number in numbers.items()}
    return found
