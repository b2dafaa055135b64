"""scikit-learn estimators: thin wrappers around `recover`."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from meanwidth.core import frames
from meanwidth.core.arrays import Array
from meanwidth.core.results import Fit
from meanwidth.models.base import LOGISTIC
from meanwidth.recovery.inputs import Inputs
from meanwidth.recovery.job import Job, warn_unless_ok
from meanwidth.recovery.options import Options
from meanwidth.recovery.prediction import new_products
from meanwidth.sets import L1Ball, Set, Sized, Sparse

__all__ = [
    "BestSubsetClassifier",
    "BestSubsetRegressor",
    "ConstrainedRegressor",
    "L1BallClassifier",
    "L1BallRegressor",
]

_ACCEPTED: dict[str, Any] = {"accept_sparse": ("csc", "csr"), "dtype": (np.float64, np.float32)}


def _seed(random_state: Any) -> Any:
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31 - 1)
    return random_state or 0


def _is_plain(values: Any, ndim: int) -> bool:
    """Whether this is an array of real numbers, which needs no conversion."""
    is_real = type(values) is np.ndarray and values.dtype.kind in "biuf"
    return is_real and values.ndim == ndim and values.size > 0


@dataclass(repr=False, eq=False, kw_only=True)
class _Estimator(BaseEstimator, ABC):
    """A parameter with the name of an option of `recover` is passed on to it."""

    fit_intercept: bool = True
    standardize: bool = False
    ridge: float | str = 0
    cv: Any = None
    tol: float | None = None
    random_state: Any = 0

    _model: ClassVar[str] = "linear"

    @abstractmethod
    def _within(self) -> Set | None: ...

    def _checked(self, X: Any, y: Any) -> tuple[Any, Any]:
        X, y = frames.in_memory(X), frames.in_memory(y)
        # scikit-learn's conversion would drop the labels of a frame, and make numbers of its
        # categories. `recover` finds NaN and infinity during a pass that it makes anyway.
        as_given = frames.is_frame(X) or frames.is_frame(y) or (_is_plain(X, 2) and _is_plain(y, 1))
        checks = {"y_numeric": self._model == "linear", "ensure_all_finite": False, **_ACCEPTED}
        return validate_data(self, X, y, skip_check_array=as_given, **checks)

    def _recover(self, X: Any, y: Any, sample_weight: Any) -> Fit:
        sample_weight = frames.in_memory(sample_weight)
        if sample_weight is not None and np.asarray(sample_weight).ndim == 0:
            sample_weight = np.full(len(y), sample_weight)
        given = self.get_params(deep=False) | {
            "model": self._model,
            "intercept": self.fit_intercept,
            "sample_weight": sample_weight,
            "seed": _seed(self.random_state),
        }
        options = {each.name: given[each.name] for each in fields(Options) if each.name in given}
        fit = Job(X, y, options).fit(y, self._within())
        # An estimator is there to predict, which imprecise coefficients may do well.
        warn_unless_ok([fit], expected="imprecise")
        return fit

    def _inputs(self, X: Any, sample_weight: Any) -> Inputs:
        check_is_fitted(self)
        X, encoding = frames.in_memory(X), self.fit_.encoding
        return Inputs(encoding.apply(X) if encoding else X, sample_weight)

    def _linear(self, X: Any) -> Array:
        """X times the coefficients, plus the intercept."""
        check_is_fitted(self)
        X = frames.in_memory(X)
        as_given = frames.is_frame(X) and hasattr(X, "columns")
        X = validate_data(self, X, reset=False, skip_check_array=as_given, **_ACCEPTED)
        return new_products(replace(self.fit_, x=self.coef_), X) + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class _Regressor(RegressorMixin, _Estimator):
    noise: str | None = None
    sigma: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Beside `coef_` and `intercept_`, `fit_` holds the whole `Fit`."""
        self.fit_ = self._recover(*self._checked(X, y), sample_weight)
        self.coef_, self.intercept_ = self.fit_.x, self.fit_.intercept
        return self

    def predict(self, X: Any) -> Array:
        """The fitted value for each row of X."""
        return self._linear(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R^2, with rows matched by label as in `fit`."""
        if frames.is_frame(y) or frames.is_frame(sample_weight):
            inputs = self._inputs(X, sample_weight)
            y, sample_weight = np.nan_to_num(inputs.measurements(y)), inputs.weights
        return super().score(X, y, sample_weight)


class _Classifier(ClassifierMixin, _Estimator):
    _model = "logistic"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `coef_` has one row, for the log odds of `classes_[1]`."""
        X, y = self._checked(X, y)
        if (kind := type_of_target(y, "y", raise_unknown=True)) != "binary":
            raise ValueError(f"Only binary classification is supported, but y is {kind}")
        if str(getattr(y, "dtype", "")) == "category":  # scikit-learn expects sorted classes.
            y = y.astype(y.dtype.categories.dtype)
        self.fit_ = self._recover(X, y, sample_weight)
        self.classes_ = np.array(self.fit_.classes, np.asarray(y).dtype)
        self.coef_, self.intercept_ = self.fit_.x[np.newaxis], np.array([self.fit_.intercept])
        return self

    def decision_function(self, X: Any) -> Array:
        """The log odds of `classes_[1]` for each row of X."""
        return self._linear(X)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row of X."""
        return LOGISTIC.measure(np.outer(self._linear(X), [-1, 1]))

    def predict(self, X: Any) -> Array:
        """The more probable class for each row of X."""
        is_second = self._linear(X) > 0
        return self.classes_[is_second.astype(int)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of correct predictions, with rows matched by label as in `fit`."""
        if frames.is_frame(y) or frames.is_frame(sample_weight):
            inputs = self._inputs(X, sample_weight)
            y, sample_weight = inputs.by_label("y", y), inputs.weights
        return super().score(X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(repr=False, eq=False)
class _BestSubset(_Estimator):
    s: int | None = None
    _: KW_ONLY
    nonnegative: bool = False
    keep: Any = ()
    certify: bool = False

    def _within(self) -> Set:
        return Sparse(self.s, nonnegative=self.nonnegative, keep=self.keep)

    @property
    def s_(self) -> int:
        return int(cast(Sized, self.fit_.within).size)


@dataclass(repr=False, eq=False)
class _L1Ball(_Estimator):
    radius: float | None = None
    _: KW_ONLY
    penalty: float | None = None
    nonnegative: bool = False

    def _within(self) -> Set:
        return L1Ball(self.radius, penalty=self.penalty, nonnegative=self.nonnegative)

    @property
    def radius_(self) -> float:
        return float(cast(Sized, self.fit_.within).size)


@dataclass(repr=False, eq=False)
class BestSubsetRegressor(_Regressor, _BestSubset):
    """Least squares on the best `s` features; see `recover` for the other parameters.

    An `s` of None is chosen from the data, and `s_` holds the one used.

    Example:
        >>> X = np.random.default_rng(0).standard_normal((50, 4))
        >>> model = BestSubsetRegressor(2).fit(X, 3 * X[:, 0] - X[:, 2] + 5)
        >>> np.flatnonzero(model.coef_).tolist(), round(float(model.intercept_), 3)
        ([0, 2], 5.0)
    """


@dataclass(repr=False, eq=False)
class L1BallRegressor(_Regressor, _L1Ball):
    """The Lasso, or with a `ridge` the elastic net; see `recover` for the other parameters.

    A `radius` of None follows from `penalty`, which is the Lasso's `alpha`, or else is chosen from
    the data. `radius_` holds the one used.

    Example:
        >>> X = np.random.default_rng(0).standard_normal((50, 4))
        >>> model = L1BallRegressor(2.0).fit(X, 3 * X[:, 0])
        >>> model.coef_.round(3).tolist()
        [2.0, 0.0, 0.0, 0.0]
    """


@dataclass(repr=False, eq=False)
class ConstrainedRegressor(_Regressor):
    """Least squares over any set, or over all coefficients; see `recover` for the parameters.

    Example:
        >>> X = np.random.default_rng(0).standard_normal((50, 4))
        >>> from meanwidth import Simplex
        >>> model = ConstrainedRegressor(Simplex()).fit(X, X @ [0.1, 0.2, 0.3, 0.4])
        >>> model.coef_.round(3).tolist()
        [0.1, 0.2, 0.3, 0.4]
    """

    within: Set | None = None

    def _within(self) -> Set | None:
        return self.within


class BestSubsetClassifier(_Classifier, _BestSubset):
    """Logistic regression of two classes on the best `s` features, as `BestSubsetRegressor`.

    Example:
        >>> X = np.random.default_rng(0).standard_normal((200, 5))
        >>> model = BestSubsetClassifier(1).fit(X[:, :4], 2 * X[:, 1] + X[:, 4] > 0)
        >>> np.flatnonzero(model.coef_).tolist()
        [1]
    """


class L1BallClassifier(_Classifier, _L1Ball):
    """Logistic regression of two classes within an l1 ball, as `L1BallRegressor`.

    Example:
        >>> model = L1BallClassifier(1.0).fit([[-2], [-1], [1], [2]], ["no", "no", "yes", "yes"])
        >>> model.predict_proba([[1]]).round(2).tolist(), model.predict([[1]]).tolist()
        ([[0.27, 0.73]], ['yes'])
    """
