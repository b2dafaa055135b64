"""The report of a prediction, or of a plan, which is a prediction with a goal and a curve."""

import numpy as np

from meanwidth.report.drawing import BLUE, GREY, VERMILION, logarithmic, new_figure
from meanwidth.report.summaries import Figures, Section, Summary, facts, rounded, section, set_name
from meanwidth.studies.planning import Plan
from meanwidth.studies.prediction import Prediction

_ROWS_LISTED = 12


def _quantity(plan: Plan) -> str:
    if plan.goal == "error":
        return "root-mean-square error"
    if plan.error_limit is None:
        return "probability of exact recovery"
    return f"probability of an error below {plan.error_limit:g}"


def summarise(result: Prediction) -> Summary:
    is_open = result.within and result.within.has_open_size
    setting = {
        "set": set_name(result.within) + (", its size chosen from the data" if is_open else ""),
        **{name: getattr(result, name) for name in ("model", "noise", "design", "sigma")},
        "source": f"{result.trials:,} simulated fits" if result.trials else "a formula",
    }
    sections = facts("Setting", setting)
    if isinstance(result, Plan):
        return Summary("Plan", _advice(result), sections + _other_sizes(result), notes=result.notes)
    expected = []
    if result.probability is not None:
        expected.append(f"exact recovery with probability {result.probability:.3f}")
    if result.error is not None:
        expected.append(f"a root-mean-square error of {rounded(result.error)}")
    verdict = f"With n = {result.n:,}, expect {', and '.join(expected)} ({result.kind})."
    if not expected:
        verdict = f"There is no prediction for n = {result.n:,}."
    return Summary("Prediction", verdict, sections, bool(expected), result.notes)


def _advice(plan: Plan) -> str:
    goal = f"a {_quantity(plan)} of {plan.target:g}"
    if plan.error_limit is not None:
        goal = f"an error below {plan.error_limit:g} with probability {plan.target:g}"
    return f"Take n = {plan.n:,} measurements for {goal} ({plan.kind})."


def _other_sizes(plan: Plan) -> tuple[Section, ...]:
    known = np.flatnonzero(np.isfinite(plan.curve.values))
    listed = known[:: -(-known.size // _ROWS_LISTED) or 1]
    n, values = plan.curve.n[listed], plan.curve.values[listed]
    texts = [f"{value:.3f}" if plan.goal == "probability" else rounded(value) for value in values]
    rows, bars = zip(n, texts, strict=True), values / (values.max(initial=0) or 1)
    return section("Other sample sizes", rows, ("n", plan.goal), bars=bars)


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
