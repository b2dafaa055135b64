"""The report of a fit."""

from typing import Any

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.results import Fit, Selection
from meanwidth.files.estimates import as_seen
from meanwidth.report import scans
from meanwidth.report.drawing import (
    BLUE,
    GREY,
    MOST_VECTOR_MARKS,
    VERMILION,
    draw_image,
    logarithmic,
    new_figure,
)
from meanwidth.report.summaries import MOST_ROWS, Figures, Summary, in_doubt, rounded, set_name

_MEANINGS = {
    "optimal": "no signal in the set fits better, to within the tolerance",
    "local": "the search converged, with no proof that this is the best fit",
    "settled": "further steps could not matter beside the noise",
    "stopped": "a limit ended the search, and this is the best point so far",
}
_MOST_BARS, _LONGEST_LABEL = 30, 32
# The eye learns no more from further points.
_MOST_RESIDUALS = 20_000
# A list of pixels says little about a picture.
_PIXELS_LISTED = 5
_OUTLIERS_LISTED = 10


def summarise(fit: Fit) -> Summary:
    verdict = f"{fit.status}: {_MEANINGS[fit.status]}."
    if fit.doubts:
        verdict = f"{in_doubt(fit.doubts)} The status is {verdict}"
    chosen = f", chosen by {fit.selection.rule}" if fit.selection else ""
    overview = {
        "set": set_name(fit.within) + chosen,
        "noise": fit.request.get("noise"),
        "measurements": fit.residual.size,
        "rows set aside": _listed(fit.outliers),
        "nonzeros": f"{fit.support.size:,} of {fit.x.size:,}",
        "intercept": fit.intercept if fit.intercept or fit.request.get("intercept") else None,
        "estimated error": None if fit.error is None else _error(fit),
        "ridge": fit.ridge or None,
        "risk": fit.risk,
        "lower bound": fit.lower_bound or None,
        "products with A": fit.products,
        "time": f"{rounded(fit.seconds)} s",
    }
    summary = Summary(f"Recovery in the {fit.model} model", verdict, fit.ok)
    summary.add_facts("Fit", overview)
    summary.add_checks(fit.checks)
    listed = _largest(fit, MOST_ROWS if fit.x.ndim == 1 else _PIXELS_LISTED)
    rows = [(_label(fit, j), fit.x.flat[j].item()) for j in listed]
    header = ("name" if fit.names else "index", "x")
    summary.add("Estimate, largest first", rows, header, total=fit.support.size)
    return summary


def _listed(rows: Array) -> str | None:
    shown = ", ".join(map(str, rows[:_OUTLIERS_LISTED]))
    more = ", ..." if rows.size > _OUTLIERS_LISTED else ""
    return f"{rows.size:,} (counting from 0: {shown}{more})" if rows.size else None


def _error(fit: Any) -> str:
    x = fit.x if fit.design is None else fit.design.to_object(fit.x)[fit.design.well_lit]
    error, norm = fit.error, np.linalg.norm(x.ravel())
    share = f" ({100 * error / norm:.3g}% of the norm of x)" if 0 < error < 10 * norm else ""
    return f"{error:.2g}{share}"


def _largest(fit: Fit, count: int) -> Array:
    support = fit.support
    return support[np.argsort(-np.abs(fit.x.ravel()[support]), kind="stable")[:count]]


def _label(fit: Fit, j: int) -> str:
    return fit.names[j] if fit.names else ", ".join(map(str, np.unravel_index(j, fit.x.shape)))


def draw(fit: Fit) -> Figures:
    if fit.design is not None:
        yield from scans.draw(fit)
        return
    shape = getattr(fit.within, "shape", fit.x.shape)
    x = np.squeeze(fit.x.reshape(shape))
    if x.ndim > 1:
        name, seen = as_seen(fit)
        yield "Estimate", _picture(x if np.iscomplexobj(x) else seen.reshape(x.shape), name)
    elif fit.names and fit.support.size and np.isrealobj(x):
        yield "Estimate", _bars(fit)
    else:
        yield "Estimate", _stems(x.ravel())
    yield "Residuals", _residuals(fit.residual.ravel(), fit.outliers)
    if fit.selection is not None:
        yield "Choice of the size", _selection(fit.selection, fit.within)


def _picture(x: Array, name: str) -> Any:
    plane = ""
    if x.ndim > 2:
        middle = tuple(side // 2 for side in x.shape[:-2])
        x, plane = x[middle], f" in plane {', '.join(map(str, middle))}"
    peak = np.abs(x).max() or 1
    is_complex = np.iscomplexobj(x)
    figure, axes = new_figure(2, height=3.2) if is_complex else new_figure(height=4.2)
    if is_complex:
        draw_image(axes[0], np.abs(x), name + plane, "gray", 0, peak)
        draw_image(axes[1], np.angle(x), f"phase of x (radians){plane}", "twilight", -np.pi, np.pi)
    elif min(x.max(), -x.min()) > peak / 4:  # Both signs matter.
        draw_image(axes, x, name + plane, "RdBu", -peak, peak)
    else:
        draw_image(axes, x, name + plane, "gray", min(x.min(), 0), max(x.max(), 0))
    return figure


def _bars(fit: Fit) -> Any:
    shown = _largest(fit, _MOST_BARS)
    labels = [_shortened(_label(fit, j)) for j in shown]
    figure, axes = new_figure(height=1.2 + 0.26 * shown.size)
    axes.barh(range(shown.size), fit.x.ravel()[shown], color=BLUE)
    axes.set_yticks(range(shown.size), labels, parse_math=False)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.invert_yaxis()
    partial = f" (the {shown.size} largest)" if shown.size < fit.support.size else ""
    axes.set(xlabel="coefficient", ylabel="column" + partial)
    return figure


def _shortened(name: str) -> str:
    text = "".join(c if c.isprintable() else " " for c in name)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _stems(x: Array) -> Any:
    values, label = (np.abs(x), "|x|") if np.iscomplexobj(x) else (x, "x")
    support = np.flatnonzero(values)
    figure, axes = new_figure(height=3)
    if support.size > MOST_VECTOR_MARKS:
        axes.plot(values, color=BLUE, linewidth=0.6, rasterized=True)
    else:
        axes.vlines(support, 0, values[support], color=BLUE, linewidth=1)
        axes.plot(support, values[support], "o", color=BLUE, markersize=3.5)
    axes.plot([-0.5, x.size - 0.5], [0, 0], color=GREY, linewidth=0.8)
    axes.set(xlabel="index", ylabel=label)
    axes.locator_params("x", integer=True)
    return figure


def _residuals(residual: Array, outliers: Array) -> Any:
    is_complex = np.iscomplexobj(residual)
    values = np.abs(residual) if is_complex else residual
    shown = np.arange(values.size)
    if values.size > _MOST_RESIDUALS:  # We draw a random sample, and the most extreme ones.
        extreme = np.argpartition(-np.abs(values), _MOST_RESIDUALS // 10)[: _MOST_RESIDUALS // 10]
        shown = np.union1d(extreme, np.random.default_rng(0).choice(values.size, _MOST_RESIDUALS))
    figure, (scatter, histogram) = new_figure(2, height=3, sharey=True, width_ratios=(4, 1))
    many = shown.size > MOST_VECTOR_MARKS
    scatter.plot(
        shown, values[shown], ".", color=BLUE, markersize=2 if many else 5, rasterized=many
    )
    if outliers.size:
        scatter.plot(
            outliers, values[outliers], "x", color=VERMILION, label="set aside", rasterized=many
        )
        scatter.legend(frameon=False)
    scatter.axhline(0, color=GREY, linewidth=0.8)
    scatter.set(xlabel="measurement", ylabel="|y - fitted|" if is_complex else "y - fitted")
    scatter.locator_params("x", integer=True)
    span = scatter.get_ylim()
    histogram.hist(
        values, bins=30, range=span, orientation="horizontal", color=BLUE, histtype="stepfilled"
    )
    histogram.set(xlabel="count", ylim=span)
    return figure


def _selection(selection: Selection, within: Any) -> Any:
    sizes, risks = selection.sizes, selection.risks
    figure, axes = new_figure(height=3.2)
    axes.plot(sizes, risks, "o-", color=BLUE, markersize=3.5, label="risk")
    if selection.stderr is not None:
        low, high = risks - selection.stderr, risks + selection.stderr
        axes.fill_between(sizes, low, high, color=BLUE, alpha=0.2, lw=0, label="± standard error")
    axes.axvline(within.size, color=VERMILION, linestyle="--", label="chosen")
    held_out = "held-out " if selection.rule == "cross-validation" else ""
    axes.set(xlabel=within.size_field, ylabel=f"{held_out}risk")
    axes.locator_params("x", integer=isinstance(within.size, int))
    if risks.max() > 30 * risks.min() > 0:
        logarithmic(axes, "y")
    axes.legend(frameon=False)
    return figure
