"""scikit-learn estimators: thin wrappers around `recover`."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from meanwidth.core.arrays import Array
from meanwidth.recovery.recover import recover
from meanwidth.sets import L1Ball, Set, Sparse

__all__ = ["BestSubsetRegressor", "ConstrainedRegressor", "L1BallRegressor"]

_ACCEPTED: dict[str, Any] = {"accept_sparse": ("csc", "csr"), "dtype": (np.float64, np.float32)}


def _seed(random_state: Any) -> Any:
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31 - 1)
    return random_state or 0


def _is_plain(values: Any, ndim: int) -> bool:
    """Whether these are real numbers in an array or a pandas object, which need no conversion."""
    if type(values) is not np.ndarray and not hasattr(values, "iloc"):
        return False
    dtypes = values.dtypes.unique() if hasattr(values, "select_dtypes") else [values.dtype]
    real = all(isinstance(each, np.dtype) and each.kind in "biuf" for each in dtypes)
    return real and values.ndim == ndim and values.size > 0


class _Regressor(RegressorMixin, BaseEstimator, ABC):
    fit_intercept: bool
    standardize: bool
    sigma: float | None
    tol: float
    random_state: Any

    @abstractmethod
    def _within(self) -> Set | None: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Beside `coef_` and `intercept_`, `fit_` holds the whole `Fit`."""
        # `recover` finds NaN and infinity during a pass that it makes anyway.
        checks = {"y_numeric": True, "ensure_all_finite": False, **_ACCEPTED}
        plain = _is_plain(X, ndim=2) and _is_plain(y, ndim=1)
        X, y = validate_data(self, X, y, skip_check_array=plain, **checks)
        if np.ndim(np.asarray(sample_weight)) == 0 and sample_weight is not None:
            sample_weight = np.full(len(y), sample_weight)
        self.fit_ = recover(
            X,
            y,
            self._within(),
            sigma=self.sigma,
            intercept=self.fit_intercept,
            standardize=self.standardize,
            sample_weight=sample_weight,
            certify=getattr(self, "certify", False),
            tol=self.tol,
            seed=_seed(self.random_state),
        )
        self.coef_, self.intercept_ = self.fit_.x, self.fit_.intercept
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_ACCEPTED) @ self.coef_ + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class BestSubsetRegressor(_Regressor):
    """Least squares on the best `s` features; see `recover` for the other parameters.

    An `s` of None is chosen from the data, and `s_` holds the one used.
    """

    def __init__(
        self,
        s: int | None = None,
        *,
        nonnegative: bool = False,
        keep: Any = (),
        certify: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        sigma: float | None = None,
        tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.s, self.nonnegative, self.keep, self.certify = s, nonnegative, keep, certify
        self.fit_intercept, self.standardize = fit_intercept, standardize
        self.sigma, self.tol, self.random_state = sigma, tol, random_state

    def _within(self) -> Set:
        return Sparse(self.s, nonnegative=self.nonnegative, keep=self.keep)

    @property
    def s_(self) -> int:
        assert isinstance(self.fit_.within, Sparse)
        return int(self.fit_.within.size)


class L1BallRegressor(_Regressor):
    """The Lasso in its constrained form; see `recover` for the other parameters.

    A `radius` of None is chosen from the data, and `radius_` holds the one used.
    """

    def __init__(
        self,
        radius: float | None = None,
        *,
        nonnegative: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        sigma: float | None = None,
        tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.radius, self.nonnegative = radius, nonnegative
        self.fit_intercept, self.standardize = fit_intercept, standardize
        self.sigma, self.tol, self.random_state = sigma, tol, random_state

    def _within(self) -> Set:
        return L1Ball(self.radius, nonnegative=self.nonnegative)

    @property
    def radius_(self) -> float:
        assert isinstance(self.fit_.within, L1Ball)
        return float(self.fit_.within.size)


class ConstrainedRegressor(_Regressor):
    """Least squares over any set, or over all coefficients; see `recover` for the parameters."""

    def __init__(
        self,
        within: Set | None = None,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        sigma: float | None = None,
        tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.within = within
        self.fit_intercept, self.standardize = fit_intercept, standardize
        self.sigma, self.tol, self.random_state = sigma, tol, random_state

    def _within(self) -> Set | None:
        return self.within
