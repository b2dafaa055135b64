"""The report of a fit's uncertainty."""

from dataclasses import replace
from typing import Any

import numpy as np

from meanwidth.recovery.uncertainty import Uncertainty
from meanwidth.report.drawing import BLUE, GREY, MOST_VECTOR_MARKS, VERMILION, new_figure
from meanwidth.report.summaries import MOST_ROWS, Figures, Summary, rounded

_ESTIMATES = {
    "sigma": "noise level",
    "error": "estimated error",
    "prediction_error": "prediction error",
}


def summarise(result: Uncertainty) -> Summary:
    # Showing a result must not start the refits that some fields take when they are first read.
    known = {name: value for name, value in vars(result).items() if not callable(value)}
    values = {label: known.get(name, "computed when read") for name, label in _ESTIMATES.items()}
    notes = tuple(dict.fromkeys(result.reasons.values()))
    summary = Summary("Uncertainty", "No intervals can be given.", False, notes)
    summary.add_facts("Estimates", values)
    if result.lower is None or result.upper is None:
        return summary
    lower, upper = result.lower.ravel(), result.upper.ravel()
    clearance = np.maximum.reduce([lower.real, lower.imag, -upper.real, -upper.imag])
    columns = {"lower": lower, "upper": upper}
    if (frequency := known.get("selection_frequency")) is not None:
        columns["selection frequency"] = frequency.ravel()
    rows = [
        (j, *(rounded(column[j].item()) for column in columns.values()))
        for j in np.argsort(-clearance, kind="stable")[:MOST_ROWS]
    ]
    summary.add("Intervals, furthest from zero first", rows, ("index", *columns), total=lower.size)
    excluding = np.count_nonzero(clearance > 0)
    verdict = f"{excluding:,} of {lower.size:,} intervals at level {result.level:g} exclude zero."
    return replace(summary, verdict=verdict, ok=True)


def draw(result: Uncertainty) -> Figures:
    if result.lower is None or result.upper is None:
        return
    parts: dict[str, Any] = {"x": np.real}
    if np.iscomplexobj(result.lower):
        parts = {"real part of x": np.real, "imaginary part of x": np.imag}
    figure, _ = new_figure(len(parts), height=3.2)
    for axes, (label, part) in zip(figure.axes, parts.items(), strict=True):
        lower, upper = part(result.lower).ravel(), part(result.upper).ravel()
        many, excludes = lower.size > MOST_VECTOR_MARKS, (lower > 0) | (upper < 0)
        for chosen, colour, key in (
            (~excludes, BLUE, "holds 0"),
            (excludes, VERMILION, "excludes 0"),
        ):
            ends = np.flatnonzero(chosen), lower[chosen], upper[chosen]
            axes.vlines(*ends, color=colour, lw=0.6 if many else 2, label=key, rasterized=many)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel="index", ylabel=label)
        axes.locator_params("x", integer=True)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    yield f"Intervals at level {result.level:g}", figure
