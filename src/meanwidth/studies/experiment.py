"""A planned experiment: its formulas, and its trials through `recover`."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.designs.ensembles import as_ensemble
from meanwidth.models import as_likelihood, distance
from meanwidth.studies.simulation import can_be_fitted, noise_level, simulate
from meanwidth.theory.arguments import count, set_and_signal
from meanwidth.theory.estimate import Estimate, standard_error
from meanwidth.theory.forecast import Forecast, Forecaster

_METHODS = ("auto", "formula", "simulation")
# A fit is an exact recovery if its error is at most this share of the norm of x0.
EXACT_SHARE = 1e-4
# A simulated A has at most this many entries: to improve on a rough formula, where there is no
# formula, and where the user asks for a simulation.
_TO_IMPROVE, _FOR_WANT, _ON_REQUEST = 500_000, 30_000_000, 500_000_000
# Trials stop once their matrices add up to this many entries, counting some more for the overhead
# of each trial. A search that can fail costs far more for each entry than a convex fit does.
_CONVEX_ENTRIES, _SEARCH_ENTRIES, _OVERHEAD = 150_000_000, 20_000_000, 15_000
_FEWEST_TRIALS, _MOST_TRIALS = 40, 600
# This many trials give a probability to within 0.002, and more would only take hours.
_MOST_TRIALS_ON_REQUEST = 100_000
# Fits of one size can differ a hundredfold in cost, so the clock may also end the trials.
_SECONDS = 20
# Trials stop early once the error is known to this share of itself, or a probability to this much.
_ERROR_PRECISION, _PROBABILITY_PRECISION = 0.015, 0.025
# Fewer trials than this say too little about their own standard error.
_TRIALS_BEFORE_STOPPING = 30
# A user's design may be sparse or matrix-free, so it is simulated with up to this many rows for
# each column, whatever its size.
_OWN_OVERSAMPLING = 8
# The ratio of noise to error is capped at this, which keeps a first guess at n finite.
_LARGEST_RATIO = 1e8


class Experiment:
    """The checked arguments of `predict` and `plan`, and the trials that were made for them.

    Attributes:
        errors: The error of each trial so far, by its n.
        is_noisy: Whether noise rules out exact recovery.
        on_trial: Called after each trial, to show progress.
    """

    def __init__(
        self,
        T: Any,
        x0: Any,
        sigma: float | None,
        model: Any,
        noise: str | None,
        design: Any,
        method: str,
        trials: int | None,
        seed: int,
    ) -> None:
        holding, self.x0 = set_and_signal(T, x0)
        chosen = T is not None and T.has_open_size
        self.within, self._has_set = T if chosen else holding, T is not None
        self._likelihood = as_likelihood(model, noise)
        self.sigma = noise_level(self._likelihood, sigma)
        validation.require_moderate("sigma", self.sigma or 1)
        self.is_noisy = self.sigma != 0
        self._options: dict[str, Any] = {"sigma": self.sigma, "model": model, "noise": noise}
        self.ensemble = as_ensemble(design, self.x0.size, self.x0.dtype.kind == "c")
        if method not in _METHODS:
            raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
        self.method = method
        self._trials = (
            None if trials is None else count("trials", trials, 2, _MOST_TRIALS_ON_REQUEST)
        )
        self._seed = validation.whole_number("seed", seed)
        phase = self._likelihood.model.phaseless
        self._formulas = Forecaster(
            holding, self.x0, self.sigma or 0, phase, self.ensemble, self._seed, chosen
        )
        self.errors: dict[int, list[float]] = defaultdict(list)
        self.on_trial: Callable[..., None] = lambda **_: None
        self._seconds, self._hurried = 0.0, False
        self._norm = float(np.linalg.norm(self.x0))
        self.exact_error = EXACT_SHARE * self._norm

    @property
    def trials_done(self) -> int:
        return sum(map(len, self.errors.values()))

    def forecast(self, n: int, simulating_at: int | None = None) -> Forecast:
        """Return the formula's numbers, unless trials at `simulating_at` (or n) would be faster."""
        if not self._likelihood.squared or self._options["noise"] == "robust":
            return Forecast(doubt="no formula is known for this kind of noise")
        can_simulate = (simulating_at or n) <= self.largest_simulated_n()
        if can_simulate and self._formulas.is_slow:
            return Forecast(doubt="the formula is slow for this design")
        return self._formulas(n)

    def shared_fields(self, notes: list[str]) -> dict[str, Any]:
        """Return the fields that a prediction and a plan have in common."""
        notes = [*notes, *self.ensemble.notes]
        if self._hurried:
            notes.append(
                f"Fits were slow, so trials were cut to about {_SECONDS} s and another run may "
                "differ. Give `trials` to fix their number."
            )
        return self._options | {
            "model": self._likelihood.model.name,
            "within": self.within if self._has_set else None,
            "design": self.ensemble.name,
            "trials": self.trials_done,
            "notes": tuple(notes),
        }

    def first_guess(self, error: float) -> int:
        """Return an n from which to search for this error. Infinity stands for exact recovery."""
        n, noise = self._formulas.threshold + 1, 1 if self.sigma is None else self.sigma
        if self._likelihood.model.phaseless:
            # Failures are the costly trials, so begin where they are unlikely.
            n, noise = 2 * n, noise / (2 * max(self._norm, error))
        elif self.ensemble.is_own:
            n, noise = min(n, self.x0.size), 0  # It may have no more rows than columns.
        return round(n * (1 + min(noise / error, _LARGEST_RATIO) ** 2))

    def largest_simulated_n(self, has_rough_formula: bool = False) -> int:
        if self.method == "formula":
            return 0
        entries = _TO_IMPROVE if has_rough_formula else _FOR_WANT
        entries = _ON_REQUEST if self.method == "simulation" else entries
        return max(entries // self.x0.size, _OWN_OVERSAMPLING * self.x0.size * self.ensemble.is_own)

    def trials_left(self, n: int) -> int:
        """Return how many more trials may be made, if they have about this n."""
        done = self.trials_done
        if self._trials is not None:
            return self._trials - done
        convex = self.within.convex and self._likelihood.convex
        entries = _CONVEX_ENTRIES if convex else _SEARCH_ENTRIES
        affordable = entries // (n * self.x0.size + _OVERHEAD)
        left = min(max(affordable, _FEWEST_TRIALS), _MOST_TRIALS) - done
        if left > 0 and self._seconds > _SECONDS:
            self._hurried = True
            return 0
        return left

    def run_trial(self, n: int, stream: int | None = None) -> float:
        """Fit one more problem and return its error. Trials of one `stream` share their draws."""
        started = time.perf_counter()
        rng = np.random.default_rng([self._seed, self.trials_done if stream is None else stream])
        A, y = simulate(self.x0, n=n, design=self.ensemble, seed=rng, **self._options)
        self.errors[n].append(distance(self._estimate(A, y), self.x0, self._likelihood))
        self._seconds += time.perf_counter() - started
        self.on_trial(note=f"n = {n}")
        return self.errors[n][-1]

    def _estimate(self, A: Any, y: Array) -> Array:
        """Return the x that `recover` would."""
        from meanwidth.recovery.gate import verify  # Formulas do not pay for these imports.
        from meanwidth.recovery.job import Job

        if not can_be_fitted(self._likelihood, y.ravel()):
            return np.zeros_like(self.x0)  # An experiment that cannot be fitted learns nothing.
        job = Job(A, y, {"dtype": self.x0.dtype, **self._options})
        if job.is_robust or not (self.within.convex and self._likelihood.convex):
            return job.fit(y, self.within).x.ravel()
        # The checks of a convex fit cannot find a better x, so we save their cost.
        posed = job.pose(job.measurements(y), self.within)
        return verify(posed, job.search(job.dataset, posed)[0]).x.ravel()

    def simulated_error(self, n: int) -> Estimate:
        squares = np.square(self.errors[n])
        error = math.sqrt(squares.mean())
        return Estimate(error, "simulation", standard_error(squares) / (2 * error) if error else 0)

    def simulated_probability(self, n: int, limit: float) -> Estimate:
        """Return the share of the trials at n whose error is at most `limit`."""
        met: Array = np.less_equal(self.errors[n], limit)
        # Adding one success and one failure keeps the standard error above zero.
        share = (met.sum() + 1) / (met.size + 2)
        return Estimate(met.mean(), "simulation", math.sqrt(share * (1 - share) / met.size))

    def is_precise(self, found: Estimate, trials: int, is_probability: bool = False) -> bool:
        """Return whether trials may stop early, given what this many of them have found."""
        allowed = _PROBABILITY_PRECISION if is_probability else _ERROR_PRECISION * found
        is_free = self._trials is None and trials >= _TRIALS_BEFORE_STOPPING
        return is_free and found.stderr <= allowed
