"""`plan`: the measurements needed for an error, or for exact recovery."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.core.progress import progress
from meanwidth.sets import Set
from meanwidth.studies.experiment import Experiment
from meanwidth.studies.prediction import Prediction
from meanwidth.studies.staircase import locate_transition
from meanwidth.theory.arguments import LARGEST_N, fraction
from meanwidth.theory.estimate import Estimate, Kind
from meanwidth.theory.forecast import Forecast

# Exact recovery that fails with this many measurements for each entry does not come with more.
_HOPELESS_OVERSAMPLING, _HOPELESS_N = 16, 200
# An error is first bracketed to within this factor in n, with this many trials at each n.
_RESOLUTION, _SCOUTING_TRIALS = 1.15, 3
# These are the sizes on a curve, as multiples of the answer, with noise and without.
_NOISY_CURVE, _EXACT_CURVE = 2 ** np.linspace(-1, 2, 13), np.linspace(0.4, 1.3, 37)
# A search for n first moves by this factor, and then squares the factor until it reaches 2.
_FIRST_STEP = 1.12
# An error that equals the target up to rounding meets it.
_ROUNDING = 1e-9
_DEFAULT_PROBABILITY = 0.95
# The error of a plan for a probability is simulated from this many trials.
_CLOSING_TRIALS = 10
# Trials that would fail fewer times than this say little about so high a probability.
_TELLING_FAILURES = 2


@dataclass(frozen=True, eq=False)
class Curve:
    """The error or the probability against n, with NaN where there is none."""

    n: Array
    values: Array
    stderr: Array


@dataclass(frozen=True, kw_only=True)
class Plan(Prediction):
    """The prediction at the least n that meets a goal.

    It has an `error` only if one was asked for, and a `probability` only if that is the goal.

    Attributes:
        goal: Whether `target` is a root-mean-square "error" or a "probability" of success.
        curve: The goal's quantity at other n.
        error_limit: The largest error that counts as a success. If it is None, a success is an
            exact recovery.
    """

    goal: Literal["error", "probability"]
    target: float
    curve: Curve = field(compare=False)
    error_limit: float | None


class _Goal(NamedTuple):
    name: Literal["error", "probability"]
    target: float
    error_limit: float | None = None

    @property
    def error(self) -> float | None:
        """The error that was asked for, or None for exact recovery."""
        return self.target if self.name == "error" else self.error_limit

    def reading(self, forecast: Forecast) -> Forecast:
        """Return the forecast with the probability of this goal's kind of success."""
        if self.error_limit is None or forecast.probability is not None:
            return forecast
        if forecast.law is None:
            unknown = "no formula gives the scatter of this error" if forecast.error else ""
            return forecast._replace(doubt=forecast.doubt or unknown, fixes_n=False)
        # Near the threshold, the tail of the law is too uncertain to fix n.
        chance = Estimate(forecast.law.chance_below(self.error_limit))
        return forecast._replace(probability=chance, fixes_n=False)

    def is_met(self, value: float | None) -> bool:
        if value is None:
            return False
        if self.name == "error":
            return value <= self.target * (1 + _ROUNDING)
        return value >= self.target

    def __str__(self) -> str:
        if self.name == "error":
            return f"an error of {self.target:g}"
        success = f"an error of {self.error_limit:g}" if self.error_limit else "exact recovery"
        return f"{success} with probability {self.target:g}"


class _Answer(NamedTuple):
    n: int
    value_at: Callable[[int], Estimate | None]
    curve_sizes: list[int]
    error: Estimate | None


def plan(
    T: Set | None,
    x0: ArrayLike,
    *,
    sigma: float | None = None,
    error: float | None = None,
    probability: float | None = None,
    model: Any = "linear",
    noise: str | None = None,
    design: Any = "gaussian",
    method: str = "auto",
    trials: int | None = None,
    seed: int = 0,
) -> Plan:
    """Find the least n at which `recover(A, y, T, sigma=sigma)` meets a goal.

    Args:
        T: The set, or None for the whole space. A size that is left open is chosen from the data
            and sigma, as `recover` chooses it.
        x0: A plausible signal.
        error: The Euclidean error to reach, which is needed with noise. Without `probability`
            it is a root mean square over experiments.
        probability: The chance with which one experiment must reach `error`. Without `error` it is
            the chance of exact recovery, and is 0.95 by default.
        sigma, model, noise, design: As in `simulate`.
        method: As in `predict`.
        trials: About how many fits a simulation may make, at most 100,000.

    Raises:
        ValueError: If the goal cannot be reached, with the reason.

    Example:
        >>> import numpy as np
        >>> plan(None, np.ones(20), sigma=1, error=0.5).n
        100
        >>> plan(None, np.ones(20), sigma=1, error=0.5, probability=0.95).n
        151
    """
    experiment = Experiment(T, x0, sigma, model, noise, design, method, trials, seed)
    error = None if error is None else validation.number("error", error) or None
    if error is None and experiment.is_noisy:
        raise ValueError("error must be given and above 0, since noise rules out exact recovery")
    if error is not None and probability is None:
        goal = _Goal("error", error)
    else:
        probability = _DEFAULT_PROBABILITY if probability is None else probability
        goal = _Goal("probability", fraction("probability", probability), error)

    answer, kind, notes = _answer(experiment, goal)
    is_chance = goal.name == "probability"
    if is_chance and 0 < experiment.trials_done * (1 - goal.target) < _TELLING_FAILURES:
        notes.append("This probability is extrapolated. Give more `trials` to measure it.")
    values = [answer.value_at(n) for n in answer.curve_sizes]
    stderr = np.array([None if value is None else value.stderr for value in values], float)
    return Plan(
        answer.error if error else None,
        answer.value_at(answer.n) if is_chance else None,
        kind,
        answer.n,
        goal=goal.name,
        target=goal.target,
        curve=Curve(np.array(answer.curve_sizes), np.array(values, float), stderr),
        error_limit=goal.error_limit,
        **experiment.shared_fields(notes),
    )


def _answer(experiment: Experiment, goal: _Goal) -> tuple[_Answer, Kind, list[str]]:
    """Use a trusted formula, or else trials, or else a rough formula if trials cost too much."""
    method = experiment.method
    start = experiment.first_guess(goal.error or math.inf)
    answer, doubt = _by_formula(experiment, goal, start)
    if answer is not None and not doubt and method != "simulation":
        return answer, "prediction", []
    # A formula that has no value just below its n says only where it begins to apply.
    rough = answer is not None and answer.value_at(max(answer.n - 1, 1)) is not None
    if answer is not None:
        start = answer.n if rough else min(start, answer.n)
    if start <= experiment.largest_simulated_n(has_rough_formula=rough):
        search = _error_by_trials if goal.name == "error" else _probability_by_trials
        notes = [f"Simulated, because {doubt}."] if method == "auto" else []
        with progress("Simulating") as experiment.on_trial:
            return search(experiment, goal, start), "simulation", notes
    if answer is None or method == "simulation":
        raise ValueError(
            f"no plan for {goal}: {doubt or 'trials were asked for'}, and method={method!r} does "
            f"not simulate a problem of this size (about {start} x {experiment.x0.size})"
        )
    verdict = "This n is rough" if rough else "This n is enough, but fewer may do"
    return answer, "prediction", [f"{verdict}: {doubt}. method='simulation' finds it by trials."]


def _by_formula(experiment: Experiment, goal: _Goal, start: int) -> tuple[_Answer | None, str]:
    """Return the formula's answer, if it has one, and any reason to doubt it."""
    forecast = cache(lambda n: goal.reading(experiment.forecast(n, simulating_at=start)))

    def value_at(n: int) -> Estimate | None:
        return forecast(n).error if goal.name == "error" else forecast(n).probability

    n = _least_n(lambda n: goal.is_met(value_at(n)), start, LARGEST_N)
    if n is None:
        if value_at(LARGEST_N) is not None:
            raise ValueError(f"{goal} is out of reach: it takes over {LARGEST_N:.0e} measurements")
        return None, forecast(LARGEST_N).doubt
    around = (forecast(n), forecast(max(n - 1, 1)))
    doubt = next((each.doubt for each in around if each.doubt and not each.fixes_n), "")
    if not experiment.is_noisy and goal.error:
        doubt = doubt or "no formula gives the error of a failed recovery"
    return _Answer(n, value_at, _sizes_around(n, goal), forecast(n).error), doubt


def _error_by_trials(experiment: Experiment, goal: _Goal, start: int) -> _Answer:
    """Bracket n with a few trials, add more at both ends of the bracket, and interpolate.

    The first trials at all n share their draws, which keeps the errors in order. Later ones are
    independent, so that the two ends average out each other's luck.
    """
    largest, d, errors = experiment.largest_simulated_n(), experiment.x0.size, experiment.errors

    def is_met(n: int) -> bool:
        while len(errors[n]) < _SCOUTING_TRIALS:
            experiment.run_trial(n, stream=len(errors[n]))
        return goal.is_met(math.hypot(*errors[n]) / math.sqrt(len(errors[n])))

    # As trials are added an end may change sides, and the search then moves the bracket.
    while (high := _least_n(is_met, start, largest, _RESOLUTION, pause=d)) is not None:
        low = max((size for size in errors if size < high and not is_met(size)), default=high)
        at_low, at_high = map(experiment.simulated_error, (low, high))
        n = min(math.ceil(np.interp(goal.target, (at_high, at_low), (high, low))), high)
        share = (n - low) / (high - low) if n < high else 1
        stderr = math.hypot((1 - share) * at_low.stderr, share * at_high.stderr)
        error = Estimate((1 - share) * at_low + share * at_high, "simulation", stderr)
        fewest = min(len(errors[low]), len(errors[high]))
        if experiment.trials_left(high) <= 0 or experiment.is_precise(error, 2 * fewest):
            values = {size: experiment.simulated_error(size) for size in errors} | {n: error}
            return _Answer(n, values.get, sorted(values), error)
        # The nearer end gets more trials, but at most three times as many.
        is_due = len(errors[high]) * (1.5 - share) <= len(errors[low]) * (0.5 + share)
        experiment.run_trial(high if is_due else low)
    raise ValueError(
        f"{goal} is out of reach: at n = {largest}, the most that is simulated, the error is "
        f"still {experiment.simulated_error(largest):.3g}"
    )


def _probability_by_trials(experiment: Experiment, goal: _Goal, start: int) -> _Answer:
    """Fit a curve to the successes of trials that are placed near the wanted probability."""
    d, largest = experiment.x0.size, experiment.largest_simulated_n()
    limit, noisy = goal.error_limit or experiment.exact_error, experiment.is_noisy
    if not noisy:
        largest = min(largest, max(_HOPELESS_OVERSAMPLING * d, _HOPELESS_N))
    located = locate_transition(
        lambda n: experiment.run_trial(n) <= limit,
        goal.target,
        start,
        [d, largest] if start <= d < largest else [largest],
        experiment.trials_left,
        noisy,
    )
    if located is not None:
        transition, ceiling = located

        def value_at(n: int) -> Estimate:
            value, stderr = transition.probability(n)
            return Estimate(value, "simulation", stderr)

        found = _least_n(lambda n: goal.is_met(value_at(n)), start, ceiling)
        if found is None and ceiling in experiment.errors:
            # A smooth curve cannot show a step at the ceiling, but the trials there do.
            share = experiment.simulated_probability(ceiling, limit)
            found = ceiling if goal.is_met(share) else None
        if found is not None:
            while goal.error and len(experiment.errors[found]) < _CLOSING_TRIALS:
                experiment.run_trial(found)
            error = experiment.simulated_error(found) if goal.error else None
            return _Answer(found, value_at, _sizes_around(found, goal), error)
    raise ValueError(
        f"{goal} is out of reach: trials still fail at n = {max(experiment.errors)}. This design "
        "may not tell x0 from other signals in T, which `diagnose` can show"
    )


def _least_n(
    is_met: Callable[[int], bool],
    start: int,
    largest: int,
    resolution: float = 1.0,
    pause: int = 0,
) -> int | None:
    """Return the least n that meets a goal, to a factor of `resolution`, or None if none does.

    The steps from `start` grow. They stop at `pause` before passing it, since a user's design may
    have no more rows than that.
    """
    failing, meeting, n, step = 0, None, min(start, largest), _FIRST_STEP
    while True:
        if is_met(n):
            meeting = n
        elif (failing := n) >= largest:
            return None
        if meeting is None:
            n = min(math.ceil(n * step), pause if n < pause else largest, largest)
        elif meeting <= max(failing + 1, failing * resolution):
            return meeting
        else:
            n = (failing + meeting) // 2 if failing else max(int(n / step), 1)
        step = min(step**2, 2)


def _sizes_around(n: int, goal: _Goal) -> list[int]:
    multiples = _NOISY_CURVE if goal.error else _EXACT_CURVE
    return sorted({n, *(max(round(n * multiple), 1) for multiple in multiples)})
