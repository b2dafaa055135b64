"""The option `cv`."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import meanwidth as mw
from meanwidth.estimators import L1BallRegressor
from tests.support import problem, real_data

pytestmark = pytest.mark.filterwarnings("ignore::meanwidth.RecoveryWarning")


@pytest.mark.parametrize(
    "cv",
    [
        KFold(3),
        TimeSeriesSplit(3),
        ShuffleSplit(1, test_size=9, train_size=15, random_state=0),
        LeaveOneOut(),
    ],
)
@pytest.mark.parametrize("ridge", [0, 0.2])
def test_held_out_risks_are_those_of_fits_to_the_training_rows(cv, ridge):
    A, y, _ = problem(32, 5, 2, sigma=0.3)
    options = {"intercept": True, "ridge": ridge}
    selection = mw.recover(A, y, mw.Sparse(), cv=cv, **options).selection
    misses = [
        y[test] - mw.recover(A[train], y[train], mw.Sparse(2), **options).predict(A[test])
        for train, test in cv.split(A)
    ]
    expected = np.mean(np.concatenate(misses) ** 2)
    assert selection.risks[selection.sizes == 2] == pytest.approx([expected])


def test_groups_keep_near_copies_from_scoring_each_other():
    rng = np.random.default_rng(0)
    groups = np.arange(20).repeat(4)
    A = rng.standard_normal((20, 40))[groups] + 0.01 * rng.standard_normal((80, 40))
    y = rng.standard_normal(20)[groups] + 0.01 * rng.standard_normal(80)
    by_group = mw.recover(A, y, mw.L1Ball(), cv=GroupKFold().split(A, y, groups))
    assert by_group.selection.risks.min() > 0.5 * y.var()
    assert mw.recover(A, y, mw.L1Ball()).selection.risks.min() < 0.1 * y.var()
    assert len(by_group.request["cv"]) == 5


def test_a_generator_of_masks_serves_every_fit_of_a_call():
    A, y, _ = problem(30, 8, 2, sigma=0.3)
    masks = ((np.arange(30) // 10 != k, np.arange(30) // 10 == k) for k in range(3))
    expected = mw.recover(A, y, mw.L1Ball(), cv=KFold(3)).within.radius
    fits = mw.recover_many(A, np.c_[y, y], mw.L1Ball(), cv=masks)
    assert [fit.within.radius for fit in fits] == pytest.approx([expected] * 2)


def test_a_number_of_folds_overrides_sigma():
    A, y, _ = problem(20, 8, 2, sigma=0.3)
    ours, alone = (mw.recover(A, y, mw.Sparse(), cv=cv, sigma=0.3) for cv in (20, LeaveOneOut()))
    assert ours.selection.rule == "cross-validation"
    assert ours.selection.risks[:3] == pytest.approx(alone.selection.risks[:3])


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least 2"),
        ("five", "a number, a splitter"),
        ([], "no split"),
        ([([0, 1], [])], "no split"),
        ([([0, 1], [20])], "positions among the 20 rows"),
        ([0, 1, 0, 1], "pair"),
        (GroupKFold(), r"splitter.split\(A, y, groups\)"),
    ],
)
def test_bad_splits_are_refused(cv, message):
    A, y, _ = problem(20, 8, 2, sigma=0.3)
    with pytest.raises((TypeError, ValueError), match=message):
        mw.recover(A, y, mw.Sparse(), cv=cv)


def test_the_default_is_steadier_than_one_deal_of_a_small_sample():
    A, y, _ = problem(40, 30, 8, sigma=1.5, correlation=0.5)

    def spread(cv):
        return np.std([L1BallRegressor(cv=cv, random_state=k).fit(A, y).radius_ for k in range(6)])

    assert spread(None) < 0.7 * spread(5)


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("options", [{}, {"nonnegative": True}, {"keep": [7, 2]}])
@pytest.mark.parametrize("d", [12, 300])
def test_folds_searched_together_score_as_separate_weighted_fits_do(d, options, store):
    A = problem(90, d, correlation=0.5)[0] * np.geomspace(1e-3, 1e3, d) + 50
    A[:, 5], A[:, 6] = 3.0, np.arange(90) < 10  # The second is constant in one fold.
    rng = np.random.default_rng(1)
    y = (A / np.ptp(A, axis=0).clip(1e-9))[:, [0, 3, 9]] @ [9, 6, 3] + 0.1 * rng.standard_normal(90)
    weights, cv = rng.uniform(0.5, 2, 90), KFold(3)

    def fit(s, rows, **more):
        more |= {"intercept": True, "sample_weight": weights[rows]}
        return mw.recover(store(A[rows]), y[rows], mw.Sparse(s, **options), **more)

    selection = fit(None, slice(None), cv=cv).selection
    squares = [(y[test] - fit(3, rows).predict(A[test])) ** 2 for rows, test in cv.split(A)]
    expected = np.mean(weights * np.concatenate(squares))
    assert selection.risks[selection.sizes == 3] == pytest.approx([expected], rel=1e-6)


def test_a_count_is_chosen_among_columns_too_alike_for_a_gram_matrix():
    rng = np.random.default_rng(0)
    A = rng.standard_normal((200, 10))
    y = A[:, 1] + A[:, 2] + 0.01 * rng.standard_normal(200)
    A[:, 1], A[:, 3:] = A[:, 0] + 1e-7 * A[:, 1], 0
    fit = mw.recover(A, y, mw.Sparse())
    assert fit.within.s == 3 and fit.selection.risks.min() < 2e-4


def test_a_chosen_count_of_genes_predicts_new_rows():
    A, y = real_data("riboflavin")
    errors = []
    for rows, test in ShuffleSplit(12, test_size=15, random_state=0).split(A):
        chosen = mw.recover(A[rows], y[rows], mw.Sparse(), intercept=True)
        errors.append(np.mean((y[test] - chosen.predict(A[test])) ** 2))
    assert np.mean(errors) < 0.55 * y.var()


def test_a_logistic_radius_is_found_among_large_raw_columns():
    X, y = load_breast_cancer(return_X_y=True)
    fit = mw.recover(X[:, :10], y, mw.L1Ball(), model="logistic", intercept=True)
    assert fit.status == "optimal" and fit.selection.sizes[1] < 1
    assert fit.selection.risks.min() < 0.3 * fit.selection.risks[0]


@pytest.mark.parametrize(("a", "b"), [(1e-30, 1e30), (1e30, 1e-30)])
def test_the_curve_of_counts_ignores_units(a, b):
    A, y, _ = problem(60, 300, 6, sigma=0.1, correlation=0.8)
    plain, scaled = mw.recover(A, y, mw.Sparse()), mw.recover(a * A, b * y, mw.Sparse())
    np.testing.assert_allclose(scaled.selection.risks / b**2, plain.selection.risks, rtol=1e-6)


def test_a_constant_y_needs_no_column():
    fit = mw.recover(problem(40, 200)[0], np.full(40, 0.1), mw.Sparse(), intercept=True)
    assert fit.within.s == 0 and fit.intercept == pytest.approx(0.1)
