"""A planned experiment: its formulas, and its trials through `recover`."""

import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.core.results import RecoveryWarning
from meanwidth.designs.ensembles import as_ensemble
from meanwidth.models import PHASE, as_model, distance
from meanwidth.studies.simulation import simulate
from meanwidth.theory.arguments import set_and_signal
from meanwidth.theory.estimate import Estimate, standard_error
from meanwidth.theory.forecast import Forecaster

_METHODS = ("auto", "formula", "simulation")
# A fit this near to x0, relative to its norm, is an exact recovery.
EXACT_SHARE = 1e-4
# The most entries of A that are simulated: to improve on a rough formula, for want of any, and
# when simulation is asked for.
_TO_IMPROVE, _FOR_WANT, _ON_REQUEST = 500_000, 30_000_000, 500_000_000
# Trials stop at this many entries of A in all, each trial being charged some more for its
# overhead. A search that can fail costs far more for each entry than a convex fit.
_CONVEX_ENTRIES, _SEARCH_ENTRIES, _OVERHEAD = 150_000_000, 20_000_000, 15_000
_FEWEST_TRIALS, _MOST_TRIALS = 40, 600
# Fits of one size differ a hundredfold in cost, so the clock too may end the trials.
_SECONDS = 20
# Trials stop early at these standard errors: a share of the error, and a probability.
_ERROR_PRECISION, _PROBABILITY_PRECISION = 0.015, 0.025
# Fewer trials than this say too little about their own standard error.
_TRIALS_BEFORE_STOPPING = 30
# A user's design may be sparse or matrix-free, so it is simulated with up to this many rows for
# each column whatever its size.
_OWN_OVERSAMPLING = 8
# A first guess at n stays finite, since the ratio of noise to error is capped at this.
_LARGEST_RATIO = 1e8


class Experiment:
    """The arguments of `predict` and `plan`, checked."""

    def __init__(
        self,
        T: Any,
        x0: Any,
        sigma: float,
        model: str,
        design: Any,
        method: str,
        trials: int | None,
        seed: int,
    ) -> None:
        self.within, self.x0 = set_and_signal(T, x0)
        self.sigma = validation.number("sigma", sigma)
        validation.require_moderate("sigma", self.sigma or 1)
        self.model = as_model(model)
        self.ensemble = as_ensemble(design, self.x0.size, self.x0.dtype.kind == "c")
        if method not in _METHODS:
            raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
        self.method = method
        self._trials = (
            None if trials is None else validation.whole_number("trials", trials, minimum=2)
        )
        self._seed = validation.whole_number("seed", seed)
        self.forecast = Forecaster(
            self.within, self.x0, self.sigma, self.model, self.ensemble, self._seed
        )
        self.errors: dict[int, list[float]] = defaultdict(list)
        """The error of each trial so far, by n."""
        self.on_trial: Callable[..., None] = lambda **_: None
        self._seconds, self._hurried = 0.0, False
        self._own_design = callable(design)
        self._norm = float(np.linalg.norm(self.x0))
        self._setting = {
            "within": None if T is None else self.within,
            "sigma": self.sigma,
            "model": model,
            "design": self.ensemble.name,
        }

    @property
    def trials_done(self) -> int:
        return sum(map(len, self.errors.values()))

    def shared_fields(self, notes: list[str]) -> dict[str, Any]:
        """What a prediction and a plan both report."""
        if self._hurried:
            notes = [
                *notes,
                f"Fits were slow, so trials were cut to about {_SECONDS} s and another run may "
                "differ. Give `trials` to fix their number.",
            ]
        return {**self._setting, "trials": self.trials_done, "notes": tuple(notes)}

    def first_guess(self, error: float) -> int:
        """An n from which to search for this error; an infinite one stands for exact recovery."""
        n, noise = self.forecast.threshold + 1, self.sigma
        if self.model is PHASE:
            # Failures are the costly trials, so begin where they are unlikely.
            n, noise = 2 * n, noise / (2 * max(self._norm, error))
        elif self._own_design:
            n, noise = min(n, self.x0.size), 0  # it may have no more rows than columns
        return round(n * (1 + min(noise / error, _LARGEST_RATIO) ** 2))

    def largest_simulated_n(self, has_rough_formula: bool = False) -> int:
        if self.method == "formula":
            return 0
        entries = _TO_IMPROVE if has_rough_formula else _FOR_WANT
        entries = _ON_REQUEST if self.method == "simulation" else entries
        return max(entries // self.x0.size, _OWN_OVERSAMPLING * self.x0.size * self._own_design)

    def trials_left(self, n: int) -> int:
        """How many more trials the answer may take, if they are made at about this n."""
        done = self.trials_done
        if self._trials is not None:
            return self._trials - done
        convex = self.within.convex and self.model is not PHASE
        entries = _CONVEX_ENTRIES if convex else _SEARCH_ENTRIES
        affordable = entries // (n * self.x0.size + _OVERHEAD)
        left = min(max(affordable, _FEWEST_TRIALS), _MOST_TRIALS) - done
        if left > 0 and self._seconds > _SECONDS:
            self._hurried = True
            return 0
        return left

    def run_trial(self, n: int, stream: int | None = None) -> bool:
        """Fit one more problem, and say if exactly. The k-th trials at all n share their draws."""
        from meanwidth.recovery.recover import recover  # formulas do not pay for this import

        started = time.perf_counter()
        rng = np.random.default_rng([self._seed, len(self.errors[n]) if stream is None else stream])
        shared: dict[str, Any] = {"sigma": self.sigma, "model": self.model.name}
        A, y = simulate(self.x0, n=n, design=self.ensemble, seed=rng, **shared)
        with warnings.catch_warnings(action="ignore", category=RecoveryWarning):
            fit = recover(A, y, self.within, dtype=self.x0.dtype, **shared)
        self.errors[n].append(distance(fit.x.ravel(), self.x0, self.model.name))
        self._seconds += time.perf_counter() - started
        self.on_trial(note=f"n = {n}")
        return self.errors[n][-1] <= EXACT_SHARE * self._norm

    def simulated_error(self, n: int) -> Estimate:
        squares = np.square(self.errors[n])
        error = math.sqrt(squares.mean())
        return Estimate(error, "simulation", standard_error(squares) / (2 * error) if error else 0)

    def simulated_probability(self, n: int) -> Estimate:
        exact: Array = np.less_equal(self.errors[n], EXACT_SHARE * self._norm)
        # Adding one success and one failure keeps the standard error above zero.
        share = (exact.sum() + 1) / (exact.size + 2)
        return Estimate(exact.mean(), "simulation", math.sqrt(share * (1 - share) / exact.size))

    def is_precise(self, n: int, of_probability: bool = False) -> bool:
        """Whether the trials at n may stop early."""
        if self._trials is not None or len(self.errors[n]) < _TRIALS_BEFORE_STOPPING:
            return False
        if of_probability:
            return self.simulated_probability(n).stderr <= _PROBABILITY_PRECISION
        error = self.simulated_error(n)
        return error.stderr <= _ERROR_PRECISION * error
