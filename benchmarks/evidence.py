"""The tables and figures of docs/evidence.md: `python -m benchmarks.evidence FOLDER [name ...]`.

Each bundled study is run into FOLDER, or resumed from there.
"""

import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import meanwidth as mw
from meanwidth.studies.spec import bundled_studies

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
# The sweeps that the page shows, where that is not all of them.
SHOWN = {
    "sparse-linear": ("sample size", "noise", "sparsity"),
    "sparse-phase": ("strong, sample size", "weak, sample size", "crossover"),
    "l1-exact": ("linear", "linear, past d", "phase"),
    "l1-linear": ("switch", "noise regime, sample size", "noise regime, small d"),
    "l1-phase": ("switch", "strong, sample size", "weak, sample size"),
    "processes": ("l1 ball",),
}


def print_exponents(summary):
    print("| Sweep | Case | Quantity | Against | Exponent | 95% | Theory | To rate | Missed |")
    print("|---" * 9 + "|")
    for c in summary.curves:
        if np.isfinite(c.exponent):
            ratios = (c.y / c.theory)[c.y > 0]
            print(
                f"| {c.sweep} | {c.case} | {c.quantity} | {c.against} | {c.exponent:.2f} "
                f"| {c.interval[0]:.2f} to {c.interval[1]:.2f} | {c.theory_exponent:.2f} "
                f"| {np.nanmin(ratios):.2f} to {np.nanmax(ratios):.2f} | {c.missed:.0%} |"
            )


def print_switch(summary, table):
    """Where the level of a curve's first two points meets the power law through its last three."""
    curves = [curve for curve in summary.curves if curve.sweep == "switch"]
    x, y = (np.log(np.concatenate([getattr(c, name) for c in curves])) for name in "xy")
    slope, offset = np.polyfit(x[-3:], y[-3:], 1)
    level = y[:2].mean()
    crossing = np.exp((level - offset) / slope)
    theory = table.loc[table["sweep"] == "switch", "r_star"].mean()
    print(f"switch: level {np.exp(level):.3f} up to {crossing:.3f}; r* is {theory:.3f}")


def print_isomorphic_radii(summary, table):
    for curve in summary.curves:
        if (curve.quantity, curve.against) == ("deviation", "radius"):
            measured, bound = (
                np.exp(np.interp(np.log(2), -np.log(deviation), np.log(curve.x)))
                for deviation in (curve.y, curve.theory)
            )
            rows = table[table["sweep"] == curve.sweep].query(curve.case.replace("=", "=="))
            print(
                f"{curve.case}: isomorphic from radius {measured:.2f} (bounds: {bound:.2f}); "
                f"s* {rows['s_star'].mean():.2f}; largest error {rows['error'].max():.2f}"
            )


def draw(name, summary):
    panels = {}
    for curve in () if summary.diagrams else summary.curves:
        if curve.sweep in SHOWN.get(name, [curve.sweep]):
            panels.setdefault((curve.sweep, curve.quantity), []).append(curve)
    count = len(panels) + len(summary.diagrams)
    columns = 2 if count == 4 else count
    rows = count // columns
    figure = Figure(
        figsize=(4.6 * columns, (3.7 if summary.diagrams else 4.6) * rows), layout="constrained"
    )
    places = iter(figure.subplots(rows, columns).ravel())
    for diagram in summary.diagrams:
        mw.report.draw_diagram(diagram, axes := next(places))
        axes.set_title(", ".join(filter(None, (diagram.sweep, diagram.case))))
    for (sweep, _), curves in panels.items():
        mw.report.draw_curves(curves, axes := next(places))
        axes.set_title(sweep)
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.2), frameon=False, fontsize="small")
    figure.savefig(IMAGES / f"study-{name}.png", dpi=75)


def main(folder, *names):
    for name in names or bundled_studies():
        started = time.perf_counter()
        table = mw.study(name, out=Path(folder, name))
        summary = mw.summarise_study(table)
        seconds = time.perf_counter() - started
        print(f"\n{name}: {summary.trials} trials, {summary.failed} failed, {seconds:.0f} s")
        print_exponents(summary)
        for diagram in summary.diagrams:
            print(diagram.sweep, diagram.case, diagram.s, diagram.threshold.round(1), end=" ")
            print(diagram.predicted_label, diagram.predicted.round(1))
        if name == "l1-linear":
            print_switch(summary, table)
        if name == "processes":
            print_isomorphic_radii(summary, table)
        draw(name, summary)


if __name__ == "__main__":
    main(*sys.argv[1:])
