"""Summaries of studies whose answers are known."""

import numpy as np
import pytest

import meanwidth as mw


def summary_of(spec):
    return mw.summarise_study(mw.study(spec, n_jobs=1))


def test_least_squares_has_its_textbook_error_and_exponent():
    n = np.array([100, 200, 400])
    summary = summary_of({"set": "none", "d": 10, "n": n, "sigma": [1, 2], "trials": 60})
    assert [curve.case for curve in summary.curves] == ["sigma=1", "sigma=2"]
    for sigma, curve in enumerate(summary.curves, 1):
        expected = sigma * np.sqrt(10 / (n - 11))
        np.testing.assert_allclose(curve.y, expected, rtol=0.1)
        assert (curve.low < curve.y).all() and (curve.y < curve.high).all()
        slope = np.polyfit(np.log(n), np.log(expected), 1)[0]
        assert curve.interval[0] < slope < curve.interval[1] < slope + 0.2
        assert curve.theory_exponent == pytest.approx(-0.5)
    np.testing.assert_allclose(summary.cells["error"][:3], summary.curves[0].y)


def test_the_worst_signal_sets_the_curve_and_regimes_are_kept_apart():
    spec = {"set": "l1:1", "signal": "flat", "d": 64, "s": [1, 4, 16], "worst_over": "s"}
    summary = summary_of(spec | {"n": [8, 16, 32, 70], "trials": 5})
    falling, zero = summary.curves
    worst = summary.cells.groupby("n")["error"].max()
    np.testing.assert_allclose(falling.y, worst[:3])
    assert (falling.case, zero.case) == ("regime=projection", "regime=exact recovery")
    assert zero.y.tolist() == [0]
    assert falling.missed == 0  # an interpolant is a minimiser, however far from the signal
    assert len(summary.exponents) == 1


def test_the_l1_threshold_is_at_the_statistical_dimension():
    summary = summary_of({"set": "l1", "d": 60, "s": [2, 5, 9], "n": range(4, 45, 8), "trials": 30})
    (diagram,), (thresholds,) = summary.diagrams, summary.curves
    signals = (np.arange(60) < s for s in diagram.s)
    dimensions = [mw.statistical_dimension(mw.L1Ball(), x0 * 1.0) for x0 in signals]
    np.testing.assert_allclose(diagram.threshold, dimensions, atol=2.5)
    np.testing.assert_allclose(diagram.predicted, dimensions, atol=1)
    assert thresholds.against == "s log(ed/s)"


def test_without_a_formula_the_threshold_is_set_beside_a_multiple_of_the_complexity():
    spec = {"set": "sparse", "d": 60, "s": [4, 8], "n": [4, 12, 20, 28, 50], "trials": 4}
    (diagram,) = summary_of(spec).diagrams
    multiples = diagram.predicted / (diagram.s * np.log(np.e * 60 / diagram.s))
    assert diagram.predicted_label == f"{multiples[1]:.2f} s log(ed/s)"
    assert diagram.predicted.prod() == pytest.approx(diagram.threshold.prod())


def test_a_fit_worse_than_the_truth_counts_as_missed():
    spec = {"model": "phase", "set": "sparse", "d": 40, "s": 6, "n": 30, "sigma": 0.01}
    assert summary_of(spec | {"trials": 3, "time_limit": 0}).cells["missed"].tolist() == [1]


def test_processes_over_the_whole_space_match_random_matrix_theory():
    spec = {"set": "none", "d": 50, "n": 800, "sigma": 3, "radius": 2, "trials": 20}
    means = mw.study(spec, n_jobs=1).mean(numeric_only=True)
    aspect = np.sqrt(50 / 800)
    assert means["quadratic_bound"] == pytest.approx(4 * (2 * aspect + aspect**2), rel=0.02)
    assert 0.85 < means["quadratic"] / means["quadratic_bound"] < 1
    assert means["multiplier"] == pytest.approx(3 * 2 * aspect, rel=0.07)
    assert means["deviation"] == pytest.approx((means["quadratic"] + 2 * means["multiplier"]) / 4)


def test_a_table_without_its_specification_is_refused():
    table = mw.study({"set": "none", "d": 2, "n": 5, "trials": 1})
    table.attrs.clear()
    with pytest.raises(TypeError, match="must come from study"):
        mw.summarise_study(table)
