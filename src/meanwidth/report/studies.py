"""The report of a study."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.report.drawing import COLOURS, GREY, MARKERS, VERMILION, logarithmic, new_figure
from meanwidth.report.summaries import Figures, Summary, rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from meanwidth.studies.curves import Curve, Diagram
    from meanwidth.studies.summary import StudySummary

# Errors this far below the largest are exact recoveries, and would flatten the rest of a plot.
_ROUNDING = 1e-6
_SETTINGS = {
    "n": "measurements n",
    "d": "dimension d",
    "s": "nonzeros s",
    "sigma": "noise level sigma",
    "signal_norm": "signal norm",
}
# The most telling columns come first, since a terminal shows only as many as fit.
_RESULTS = ["error", "predicted_error", "exact", "predicted_probability", "rate", "regime"]
_RESULTS += ["missed", "doubted", "failed", "seconds"]


def summarise(result: Any) -> Summary:
    study = _summarised(result)
    verdict = f"{study.trials:,} trials of {len(study.cells):,} settings; "
    verdict += f"{study.failed:,} failed with an error." if study.failed else "none failed."
    notes = (*filter(None, [study.description]), *study.describe_failures())
    summary = Summary(study.title or "Study", verdict, not study.failed, notes, wide=True)
    note = (
        "low and high are 95% limits. missed is the share of fits with a higher risk than the "
        "true signal's."
    )
    _add_frame(summary, "Fitted exponents", study.exponents.round(2), note)
    note = (
        "error is a root mean square; exact, missed and doubted are shares of the fits. rate has "
        "an unknown constant, and is no error bar."
    )
    columns = [*study.cells.columns.drop(["cell", *_RESULTS]), *_RESULTS]
    _add_frame(summary, "Settings", study.cells[columns], note)
    return summary


def _summarised(result: Any) -> "StudySummary":
    from meanwidth.studies.summary import StudySummary, summarise_study

    return result if isinstance(result, StudySummary) else summarise_study(result)


def _add_frame(summary: Summary, title: str, frame: Any, note: str) -> None:
    """Tabulate the frame without its empty columns, and move its constant ones into the note."""
    frame = frame.map(rounded)
    frame = frame.loc[:, ~frame.isin(["-", ""]).all()]
    constant = [name for name in frame if len(frame) > 1 and frame[name].nunique() == 1]
    if constant:
        note += " In every row: " + ", ".join(f"{c} = {frame[c].iloc[0]}" for c in constant) + "."
    frame = frame.drop(columns=constant)
    header = [name.replace("_", " ") for name in frame]
    summary.add(title, frame.itertuples(index=False), header, note=note)


def draw(result: Any) -> Figures:
    study = _summarised(result)
    for diagram in study.diagrams:
        figure, axes = new_figure(height=4.4)
        draw_diagram(diagram, axes)
        yield _title(diagram.sweep, "exact recovery", diagram.case), figure
    groups = defaultdict(list)
    for curve in study.curves:
        groups[curve.sweep, curve.quantity, curve.against].append(curve)
    for (sweep, quantity, against), curves in groups.items():
        for first in range(0, len(curves), len(COLOURS)):
            shown = curves[first : first + len(COLOURS)]
            figure, axes = new_figure(height=4.2 + 0.2 * len(shown))
            draw_curves(shown, axes)
            axes.get_legend().remove()  # Below the axes, it can hide no point.
            figure.legend(loc="outside lower center", frameon=False, fontsize="small")
            part = f"part {first // len(COLOURS) + 1}" if len(curves) > len(COLOURS) else ""
            yield _title(sweep, f"{quantity} against {against}", part), figure


def _title(sweep: str, subject: str, case: str) -> str:
    return (f"{sweep}: " if sweep else "") + subject + (f" ({case})" if case else "")


def draw_curves(curves: Sequence["Curve"], axes: "Axes") -> None:
    """Draw curves of one quantity against one setting, on logarithmic axes, beside the theory.

    A rate has an unknown constant, so it is moved to the height of its curve: only its shape
    is to be compared.

    Example:
        >>> import matplotlib.figure, meanwidth as mw
        >>> table = mw.study({"set": "none", "d": 2, "n": [8, 16, 32], "sigma": 1}, n_jobs=1)
        >>> draw_curves(mw.summarise_study(table).curves, matplotlib.figure.Figure().subplots())
    """
    floor = _ROUNDING * max(np.max(c.y, initial=0, where=np.isfinite(c.y)) for c in curves)
    keys: dict[str, str] = {}
    for curve, colour, marker in zip(curves, itertools.cycle(COLOURS), itertools.cycle(MARKERS)):
        x, y = _above(curve.x, 0), _above(curve.y, floor)
        label = curve.case or "measured"
        if math.isfinite(curve.exponent):
            label += f": slope {curve.exponent:.2f}"
        if math.isfinite(curve.theory_exponent):
            label += f" (theory {curve.theory_exponent:.2f})"
        axes.plot(x, y, marker, color=colour, markersize=5, label=_literal(label))
        axes.vlines(x, np.fmax(curve.low, y / 10), _above(curve.high, floor), color=colour, lw=1)
        if curve.prediction is not None:
            axes.plot(x, _above(curve.prediction, floor), "-", color=colour, linewidth=1.2)
            keys["prediction"] = "-"
        if curve.theory is not None and np.isfinite(ratio := y / _above(curve.theory, 0)).any():
            scaled = _above(curve.theory, 0) * np.exp(np.nanmean(np.log(ratio)))
            axes.plot(x, scaled, ":", color=colour, linewidth=1.4)
            keys["rate, constant fitted"] = ":"
        if (exact := curve.y <= floor).any():
            edge = axes.get_xaxis_transform()
            axes.plot(x[exact], 0 * x[exact], "v", color=colour, transform=edge, clip_on=False)
            keys["zero, off the scale"] = "v"
    for label, style in keys.items():
        axes.plot([], [], style, color=GREY, label=label)
    against = _SETTINGS.get(curves[0].against, curves[0].against)
    axes.set(xlabel=against, ylabel=curves[0].quantity)
    logarithmic(axes, "xy" if floor > 0 else "x")
    axes.legend(frameon=False, fontsize="small")


def draw_diagram(diagram: "Diagram", axes: "Axes") -> None:
    """Draw the share of exact recoveries at each n and s, with the predicted threshold.

    Example:
        >>> import matplotlib.figure, meanwidth as mw
        >>> table = mw.study({"set": "none", "d": 4, "s": [1, 2], "n": [2, 8]}, n_jobs=1)
        >>> (diagram,) = mw.summarise_study(table).diagrams
        >>> draw_diagram(diagram, matplotlib.figure.Figure().subplots())
    """
    cells = axes.pcolormesh(
        diagram.s, diagram.n, diagram.success.T, shading="nearest", cmap="cividis", vmin=0, vmax=1
    )
    cells.set_edgecolor("face")
    limits = axes.get_ylim()
    style: dict[str, Any] = {"markerfacecolor": "white", "markeredgecolor": "black"}
    axes.plot(diagram.s, diagram.threshold, "o", label="half of the trials succeed", **style)
    if diagram.predicted is not None:
        label = _literal(diagram.predicted_label)
        axes.plot(diagram.s, diagram.predicted, color=VERMILION, linewidth=2.5, label=label)
    axes.set(xlabel=_SETTINGS["s"], ylabel=_SETTINGS["n"], ylim=limits)
    axes.locator_params(integer=True)
    axes.grid(False)
    axes.legend(loc="upper left", fontsize="small", framealpha=0.9)
    axes.figure.colorbar(cells, ax=axes, label="share of exact recoveries")


def _above(values: Array, floor: float) -> Array:
    return np.where(np.isfinite(values) & (values > floor), values, np.nan)


def _literal(text: str) -> str:
    """Escape text, so that Matplotlib does not read it as a formula."""
    return text.replace("$", r"\$")
