"""The report of a prediction, or of a plan, which is a prediction with a goal and a curve."""

import numpy as np

from meanwidth.report.drawing import BLUE, GREY, VERMILION, logarithmic, new_figure
from meanwidth.report.summaries import Figures, Summary, rounded, set_name
from meanwidth.studies.planning import Plan
from meanwidth.studies.prediction import Prediction

_ROWS_LISTED = 12


def _quantity(plan: Plan) -> str:
    if plan.goal == "error":
        return "root-mean-square error"
    if plan.error_limit is None:
        return "probability of exact recovery"
    return f"probability of an error below {plan.error_limit:g}"


def _verdict(result: Prediction) -> str:
    if isinstance(result, Plan):
        goal = f"a {_quantity(result)} of {result.target:g}"
        if result.error_limit is not None:
            goal = f"an error below {result.error_limit:g} with probability {result.target:g}"
        return f"Take n = {result.n:,} measurements for {goal} ({result.kind})."
    expected = []
    if result.probability is not None:
        expected.append(f"exact recovery with probability {result.probability:.3f}")
    if result.error is not None:
        expected.append(f"a root-mean-square error of {rounded(result.error)}")
    if not expected:
        return f"There is no prediction for n = {result.n:,}."
    return f"With n = {result.n:,}, expect {', and '.join(expected)} ({result.kind})."


def summarise(result: Prediction) -> Summary:
    is_known = result.error is not None or result.probability is not None
    summary = Summary(type(result).__name__, _verdict(result), is_known, result.notes)
    is_open = result.within and result.within.has_open_size
    setting = {
        "set": set_name(result.within) + (", its size chosen from the data" if is_open else ""),
        **{name: getattr(result, name) for name in ("model", "noise", "design", "sigma")},
        "source": f"{result.trials:,} simulated fits" if result.trials else "a formula",
    }
    summary.add_facts("Setting", setting)
    if isinstance(result, Plan):
        known = np.flatnonzero(np.isfinite(result.curve.values))
        listed = known[:: -(-known.size // _ROWS_LISTED) or 1]
        n, values = result.curve.n[listed], result.curve.values[listed]
        texts = map("{:.3f}".format if result.goal == "probability" else rounded, values)
        rows, bars = zip(n, texts, strict=True), tuple(values / (values.max(initial=0) or 1))
        summary.add("Other sample sizes", rows, ("n", result.goal), bars=bars)
    return summary


def draw(plan: Prediction) -> Figures:
    if not isinstance(plan, Plan):
        return
    n, values, stderr = plan.curve.n, plan.curve.values, plan.curve.stderr
    figure, axes = new_figure(height=4)
    if plan.kind == "simulation":
        label = "simulation, ± standard error"
        axes.errorbar(n, values, stderr, fmt="o-", color=BLUE, markersize=4, label=label)
    else:
        axes.plot(n, values, color=BLUE, linewidth=2, label=plan.kind)
    axes.axhline(plan.target, color=GREY, linestyle=":", label=f"goal: {plan.target:g}")
    axes.axvline(plan.n, color=VERMILION, linestyle="--", label=f"plan: n = {plan.n:,}")
    axes.set(xlabel="measurements n", ylabel=_quantity(plan))
    if plan.goal == "error":
        logarithmic(axes, "xy")
    axes.legend(frameon=False)
    yield f"{plan.goal.capitalize()} against the number of measurements", figure
