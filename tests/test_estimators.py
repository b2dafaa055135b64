import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import problem

import meanwidth as mw
from meanwidth.estimators import BestSubsetRegressor, ConstrainedRegressor, L1BallRegressor


@parametrize_with_checks([BestSubsetRegressor(), L1BallRegressor(), ConstrainedRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_finds_the_features():
    A, y, x0 = problem(120, 20, 3, sigma=0.02)
    frame = pd.DataFrame(A, columns=[f"x{j}" for j in range(20)])
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), BestSubsetRegressor())
    best = (
        GridSearchCV(pipeline, {"bestsubsetregressor__s": [1, 3, 12]}).fit(frame, y).best_estimator_
    )
    assert list(best[-1].feature_names_in_[best[-1].coef_ != 0]) == list(frame.columns[x0 != 0])


def test_sets_are_parameters_and_weights_reach_the_fit():
    A, y, _ = problem(60, 10, sigma=0.1)
    grid = GridSearchCV(ConstrainedRegressor(), {"within": [mw.Sparse(1), mw.L2Ball(2)]}).fit(A, y)
    assert grid.best_params_["within"] == mw.L2Ball(2)
    weights = np.arange(60) % 3
    model = L1BallRegressor(1.0).fit(scipy.sparse.csr_array(A), y, sample_weight=weights)
    expected = mw.recover(A, y, mw.L1Ball(1), intercept=True, sample_weight=weights)
    assert np.allclose(
        [*model.coef_, model.intercept_], [*expected.x, expected.intercept], atol=1e-5
    )
