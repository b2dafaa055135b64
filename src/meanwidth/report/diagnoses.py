"""The report of a diagnosis."""

import numpy as np

from meanwidth.report.drawing import BLUE, VERMILION, new_figure
from meanwidth.report.summaries import Figures, Summary, in_doubt, rounded, set_name
from meanwidth.studies.diagnostics import Diagnosis

_CONSTANTS = {
    "isotropy": ("isotropy defect", "lower is better"),
    "subgaussian": ("subgaussian L", "lower is better"),
    "small_ball": ("small-ball c0", "lower is better"),
    "kappa0": ("kappa0", "higher is better"),
}


def summarise(diagnosis: Diagnosis) -> Summary:
    verdict = "No check speaks against this matrix." if diagnosis.ok else in_doubt(diagnosis.doubts)
    summary = Summary("Diagnosis", verdict, diagnosis.ok, diagnosis.notes)
    setting = {
        "shape": " x ".join(f"{side:,}" for side in diagnosis.shape),
        "root-mean-square entry": rounded(diagnosis.scale),
        "model": diagnosis.model,
        "set": set_name(diagnosis.within),
    }
    constants = [
        (name, rounded(getattr(diagnosis, field)), rounded(diagnosis.baseline[field]), better)
        for field, (name, better) in _CONSTANTS.items()
    ]
    summary.add_facts("Matrix", setting)
    summary.add_checks(diagnosis.checks)
    note = (
        "The Gaussian matrix has the same shape. The last three come from a search for bad "
        "directions, so they err on the good side: they can refute, but never certify."
    )
    summary.add("Diagnostics", constants, ("", "this matrix", "Gaussian", ""), note=note)
    summary.add(
        f"Bounds on the processes (radius {diagnosis.radius:g}, sigma {diagnosis.sigma:g})",
        [(name, *map(rounded, getattr(diagnosis, name))) for name in ("quadratic", "multiplier")],
        ("process", "at least", "at most"),
    )
    return summary


def draw(diagnosis: Diagnosis) -> Figures:
    figure, _ = new_figure(len(_CONSTANTS), height=3)
    for axes, field in zip(figure.axes, _CONSTANTS, strict=True):
        values = [float(getattr(diagnosis, field)), float(diagnosis.baseline[field])]
        bars = axes.bar(["A", "Gaussian"], np.nan_to_num(values, posinf=0), color=[VERMILION, BLUE])
        axes.bar_label(bars, list(map(rounded, values)))
        axes.set(ylabel=_CONSTANTS[field][0], xlabel=_CONSTANTS[field][1])
        axes.margins(y=0.12)
        axes.grid(False)
    yield "This matrix beside a Gaussian one", figure
