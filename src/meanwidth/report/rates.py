"""The report of the worst-case rates and bounds."""

import numpy as np

from meanwidth.report.drawing import BLUE, GREEN, GREY, VERMILION, logarithmic, new_figure
from meanwidth.report.summaries import Figures, Summary, rounded, set_name
from meanwidth.theory.rates import Rates, rates

_SETTING = ("model", "d", "n", "sigma", "signal_norm")
_FIXED_POINTS = {
    "rate": ("rate", "how the error scales"),
    "r_star": ("r*", "set by the measurements alone"),
    "s_star": ("s*", "set by the noise"),
    "v_star": ("v*", "set by the noise, for a weak signal"),
    "r0_star": ("r0*", "r* for the product |x - x0| |x + x0|"),
    "r2_star": ("r2*", "s* for that product"),
}
# The plot runs from n / 16 to 16 n.
_OCTAVES = 4


def summarise(result: Rates) -> Summary:
    verdict = f"Regime: {result.regime}. For the error to expect of a signal, use predict or plan."
    summary = Summary("Worst-case rates", verdict, notes=result.notes)
    setting = {name.replace("_", " "): getattr(result, name) for name in _SETTING}
    summary.add_facts("Setting", {"set": set_name(result.within), **setting})
    bounds = [
        (name, rounded(value), meaning)
        for name, value, meaning in (
            ("upper", result.error_bound, f"holds with probability {result.confidence:g}"),
            ("lower", result.minimax_bound, "for every estimator, at its worst signal"),
        )
        if value is not None
    ]
    fixed_points = [
        # Its standard error would read as an error bar, which an unknown constant rules out.
        (name, rounded(float(value)), rounded(result.closed_forms.get(field)), meaning)
        for field, (name, meaning) in _FIXED_POINTS.items()
        if (value := getattr(result, field)) is not None
    ]
    optimality = {
        "Sudakov complexity": None if result.sudakov is None else rounded(result.sudakov),
        "rate shown to be minimax": result.minimax,
    }
    summary.add("Bounds on the error, for Gaussian rows", bounds, ("bound", "value", ""))
    summary.add(
        f"Rates, with an unknown constant (Q = {result.q:g})",
        fixed_points,
        ("", "computed", "closed form", ""),
        note="These are scalings for the worst signal, never error bars or sample sizes.",
    )
    summary.add_facts("Optimality", optimality)
    return summary


def draw(result: Rates) -> Figures:
    sizes = sorted({max(1, round(result.n * 2.0**k)) for k in range(-_OCTAVES, _OCTAVES + 1)})
    options = {name: getattr(result, name) for name in (*_SETTING, "q", "log_factor", "confidence")}
    del options["n"]
    results = [result if n == result.n else rates(result.within, n=n, **options) for n in sizes]
    figure, axes = new_figure(height=4)
    for field, label, colour, style in (
        ("error_bound", f"upper bound, probability {result.confidence:g}", VERMILION, "v-"),
        ("rate", f"rate, constant unknown (Q = {result.q:g})", BLUE, "o:"),
        ("minimax_bound", "lower bound for the worst signal", GREEN, "^-"),
    ):
        values = np.array([getattr(each, field) for each in results], dtype=float)
        values[~np.isfinite(values) | (values <= 0)] = np.nan
        if np.isfinite(values).any():
            axes.plot(sizes, values, style, color=colour, markersize=4, label=label)
    if axes.lines:
        logarithmic(axes, "y")
    else:
        middle = {"ha": "center", "transform": axes.transAxes, "backgroundcolor": "white"}
        axes.text(0.5, 0.5, "each rate and bound is zero or infinite here", **middle)
    axes.axvline(result.n, color=GREY, linestyle="--", linewidth=1, label=f"n = {result.n:,}")
    axes.set(xlabel="measurements n", ylabel="error")
    axes.set_xlim(sizes[0] / 1.2, sizes[-1] * 1.2)
    logarithmic(axes, "x")
    axes.legend(frameon=False)
    yield "Error against the number of measurements", figure
