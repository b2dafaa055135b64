"""`diagnose` and `excess_risk`."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import codes, gaussian, operator, problem

import meanwidth as mw


def matrix(design, n=600, d=40, field=float):
    return mw.simulate(np.ones(d, field), n=n, design=design, seed=3)[0]


@given(n=st.integers(1, 150), d=st.integers(1, 60), field=st.sampled_from([float, complex]))
def test_gaussian_rows_are_not_doubted(n, d, field):
    assert mw.diagnose(matrix("gaussian", n, d, field), model="phase").ok


def test_gaussian_constants_are_the_known_ones():
    diagnosis = mw.diagnose(matrix("gaussian", 20_000, 10))
    for name, known in (
        ("subgaussian", 1),
        ("small_ball", (2 / np.pi) ** 0.5),
        ("kappa0", 2 / np.pi),
    ):
        assert getattr(diagnosis, name) == pytest.approx(known, rel=0.2)
        assert diagnosis.baseline[name] == pytest.approx(known, rel=0.2)


@pytest.mark.parametrize("within", [None, mw.L1Ball(0.5), mw.Support(np.arange(40) > 30)], ids=repr)
@pytest.mark.parametrize("field", [float, complex])
def test_rademacher_rows_are_doubted_in_the_phase_model_with_two_signals(within, field):
    A = matrix("rademacher", field=field)
    diagnosis = mw.diagnose(A, within, model="phase")
    first, second = diagnosis.witnesses
    assert codes(diagnosis) == {"not_unique"}
    assert f"e_{first.argmax()} and" in diagnosis.doubts[0].message
    np.testing.assert_allclose(np.abs(A @ first), np.abs(A @ second))
    assert mw.distance(first, second, "phase") > 0.5
    assert within is None or (within.contains(first) and within.contains(second))
    assert mw.diagnose(A, within).ok


def test_two_columns_with_the_same_magnitudes_are_found_among_many():
    A = matrix("gaussian", 1000, 2500)
    A[:, 1700] = np.abs(A[:, 300])
    assert sorted(np.argmax(mw.diagnose(A, model="phase").witnesses, axis=1)) == [300, 1700]


def test_a_rotation_does_not_hide_a_blind_direction():
    rotation = np.linalg.qr(matrix("gaussian", 6, 6))[0]
    assert codes(mw.diagnose(matrix("rademacher", 2000, 6) @ rotation, model="phase"))


def test_tails_and_correlation_are_doubted_in_any_units():
    for unit in (1e-30, 1, 1e30):
        assert "heavy_tails" in codes(mw.diagnose(unit * matrix("student")))
        assert "not_isotropic" in codes(mw.diagnose(unit * matrix("correlated:0.7")))
        diagnosis = mw.diagnose(unit * matrix("gaussian"))
        assert diagnosis.ok
        assert bool(diagnosis.notes) == (unit != 1)


@pytest.mark.parametrize("form", [np.asfortranarray, scipy.sparse.csr_array, operator])
@pytest.mark.parametrize(
    ("n", "d", "field"), [(300, 90, float), (50, 80, complex), (60, 9, complex)]
)
def test_isotropy_is_the_operator_norm(form, n, d, field):
    A = 0.4 * matrix("gaussian", n, d, field)
    exact = np.linalg.norm(A.conj().T @ A / n - np.eye(d), 2)
    diagnosis = mw.diagnose(form(A), radius=2)
    assert diagnosis.isotropy == pytest.approx(exact, rel=1e-3)
    assert diagnosis.quadratic == pytest.approx((4 * exact, 4 * exact), rel=2e-3)


def test_the_quadratic_bounds_hold_the_enumerated_supremum():
    A = matrix("gaussian", 30, 14)
    deviation = A.T @ A / 30 - np.eye(14)
    supports = itertools.combinations(range(14), 4)
    exact = max(np.linalg.norm(deviation[np.ix_(chosen, chosen)], 2) for chosen in supports)
    lower, upper = mw.diagnose(A, mw.Sparse(2)).quadratic
    assert 0.7 * exact <= lower <= exact * (1 + 1e-9)
    assert exact <= upper
    rows = np.sort(np.abs(deviation))[:, -2:].sum(axis=1)
    assert mw.diagnose(A, mw.Sparse(1)).quadratic.upper == pytest.approx(rows.max())
    lower, upper = mw.diagnose(A, mw.L1Ball(0.5), radius=5).quadratic
    assert 0 < lower <= upper == pytest.approx(np.abs(deviation).max())


@pytest.mark.parametrize("model", ["linear", "phase"])
@pytest.mark.parametrize("field", [float, complex])
def test_the_excess_risk_is_the_difference_of_risks(model, field):
    A, y, x0 = problem(200, 5, sigma=0.5, model=model, field=field)
    fit, measure = (
        mw.recover(A, y, model=model),
        (lambda z: z if model == "linear" else abs(z) ** 2),
    )
    split = mw.excess_risk(A, y, fit.x, x0, model)
    assert split.total == pytest.approx(fit.risk - np.mean(abs(y - measure(A @ x0)) ** 2))
    assert split.multiplier < -split.quadratic < 0
    elsewhere = gaussian(np.random.default_rng(1), 5, field)
    assert mw.excess_risk(A, measure(A @ x0), elsewhere, x0, model).multiplier == pytest.approx(0)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="A contains NaN"):
        mw.diagnose([[1, np.nan]])
    with pytest.raises(ValueError, match="all zero"):
        mw.diagnose(np.zeros((3, 2)))
    with pytest.raises(ValueError, match="x0 has 3 entries"):
        mw.excess_risk(np.eye(2), [1, 2], [0, 0], [0, 0, 0])


def test_a_table_is_read_as_recover_reads_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=40), "ward": rng.choice(list("abc"), 40)})
    table.index = [f"patient {i}" for i in range(40)]
    A = pd.get_dummies(table, prefix_sep="=", dtype=float)
    by_hand = mw.diagnose(A.to_numpy(), mw.GroupBall(1, [0, 1, 1, 1]))
    found = mw.diagnose(table, mw.GroupBall(1))
    assert found.shape == (40, 4)
    assert [found.isotropy, *found.multiplier] == pytest.approx(
        [by_hand.isotropy, *by_hand.multiplier]
    )

    x0 = pd.Series([1.0, 2, 3, 4], A.columns)
    y = A @ x0 + rng.normal(size=40)
    fit = mw.recover(table, y)
    split = mw.excess_risk(table, y[::-1], fit.x, x0[::-1])
    assert split.total == pytest.approx(fit.risk - np.mean((y - A @ x0) ** 2))
    drawn = [mw.simulate(x0, n=5, design=pilot)[0] for pilot in (table, A.to_numpy())]
    np.testing.assert_allclose(*drawn)
