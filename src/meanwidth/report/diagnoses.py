"""The report of a diagnosis."""

from meanwidth.report.drawing import BLUE, VERMILION, new_figure
from meanwidth.report.summaries import (
    Figures,
    Summary,
    checks_section,
    facts,
    rounded,
    section,
    set_name,
)
from meanwidth.theory.diagnostics import Diagnosis

_CONSTANTS = {
    "isotropy": ("isotropy defect", "lower is better"),
    "subgaussian": ("subgaussian L", "lower is better"),
    "small_ball": ("small-ball c0", "lower is better"),
    "kappa0": ("kappa0", "higher is better"),
}


def summarise(diagnosis: Diagnosis) -> Summary:
    verdict = "No check speaks against this matrix."
    if diagnosis.doubts:
        verdict = f"In doubt ({', '.join(dict.fromkeys(d.code for d in diagnosis.doubts))})."
    setting = {
        "shape": " x ".join(f"{side:,}" for side in diagnosis.shape),
        "root-mean-square entry": rounded(diagnosis.scale),
        "model": diagnosis.model,
        "set": set_name(diagnosis.within),
    }
    constants = [
        (name, rounded(getattr(diagnosis, field)), rounded(diagnosis.baseline.get(field)), better)
        for field, (name, better) in _CONSTANTS.items()
    ]
    processes = [
        (name, *map(rounded, bracket))
        for name in ("quadratic", "multiplier")
        if (bracket := getattr(diagnosis, name)) is not None
    ]
    sections = (
        facts("Matrix", setting)
        + checks_section(diagnosis.checks)
        + section(
            "Diagnostics",
            constants,
            ("", "this matrix", "Gaussian", ""),
            note="The Gaussian matrix has the same shape. The last three come from a search for "
            "bad directions, so they err on the good side: they can refute, but never certify.",
        )
        + section(
            f"Bounds on the empirical processes, within radius {diagnosis.radius:g}",
            processes,
            ("process", "at least", "at most"),
        )
    )
    return Summary("Diagnosis", verdict, sections, diagnosis.ok, diagnosis.notes)


def draw(diagnosis: Diagnosis) -> Figures:
    known = [field for field in _CONSTANTS if getattr(diagnosis, field) is not None]
    if not known:
        return
    figure, _ = new_figure(len(known), height=3)
    for axes, field in zip(figure.axes, known, strict=True):
        values = [getattr(diagnosis, field), diagnosis.baseline.get(field)]
        heights = [value if value is not None and value < float("inf") else 0 for value in values]
        bars = axes.bar(["A", "Gaussian"], heights, color=[VERMILION, BLUE])
        axes.bar_label(bars, [rounded(None if v is None else float(v)) for v in values])
        axes.set(ylabel=_CONSTANTS[field][0], xlabel=_CONSTANTS[field][1])
        axes.margins(y=0.12)
        axes.grid(False)
    yield "This matrix beside a Gaussian one", figure
