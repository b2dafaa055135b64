"""`plan`: the measurements needed for an error, or for exact recovery."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.core.display import Displayable
from meanwidth.core.progress import progress
from meanwidth.sets import Set
from meanwidth.studies.experiment import Experiment
from meanwidth.studies.staircase import locate_transition
from meanwidth.theory.arguments import fraction
from meanwidth.theory.estimate import Estimate, Kind

_LARGEST_N = 10**15
# Exact recovery that fails with this many measurements for each entry does not come with more.
_HOPELESS_OVERSAMPLING, _HOPELESS_N = 16, 200
# An error is first bracketed to within this factor in n, with this many trials at each n.
_RESOLUTION, _SCOUTING_TRIALS = 1.15, 3
# A curve's sizes, as multiples of the answer.
_ERROR_CURVE = 2 ** np.linspace(-1, 2, 13)
_PROBABILITY_CURVE = np.linspace(0.4, 1.3, 37)
# A search for n first moves by this factor, which it then squares up to 2.
_FIRST_STEP = 1.12
# An error that equals the target up to rounding meets it.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Curve:
    """The error or the probability against n, with NaN where there is none."""

    n: Array
    values: Array
    stderr: Array


@dataclass(frozen=True, eq=False)
class Plan(Displayable):
    """The measurements that meet a goal.

    Attributes:
        n: The number of measurements.
        kind: "prediction" for a formula, or "simulation".
        goal: Whether `target` is a root-mean-square "error" or a "probability" of exact recovery.
        error: The error to expect at n, if that is the goal.
        probability: The probability to expect at n, if that is the goal.
        curve: The goal's quantity at other n.
        within: The set, with its size filled in.
        trials: The fits that were simulated.
    """

    n: int
    kind: Kind
    goal: Literal["error", "probability"]
    target: float
    error: Estimate | None
    probability: Estimate | None
    curve: Curve
    sigma: float
    model: str
    design: str
    within: Set | None
    trials: int
    notes: tuple[str, ...] = ()


class _Goal(NamedTuple):
    name: Literal["error", "probability"]
    target: float

    def is_met(self, value: float | None) -> bool:
        if value is None:
            return False
        if self.name == "error":
            return value <= self.target * (1 + _ROUNDING)
        return value >= self.target

    def __str__(self) -> str:
        if self.name == "error":
            return f"an error of {self.target:g}"
        return f"exact recovery with probability {self.target:g}"


class _Answer(NamedTuple):
    n: int
    value_at: Callable[[int], Estimate | None]
    curve_sizes: list[int]


def plan(
    T: Set | None,
    x0: ArrayLike,
    *,
    sigma: float = 0,
    error: float | None = None,
    probability: float = 0.95,
    model: str = "linear",
    design: Any = "gaussian",
    method: str = "auto",
    trials: int | None = None,
    seed: int = 0,
) -> Plan:
    """The least n at which `recover` has this root-mean-square error, or else recovers exactly.

    Args:
        T: The set; None is the whole space. A size of None is the least that holds x0.
        x0: A plausible signal.
        error: The Euclidean error to reach; needed if sigma > 0.
        probability: Without `error`, the probability of exact recovery to reach.
        design: As in `simulate`.
        method: As in `predict`.
        trials: About how many fits a simulation may make.

    Raises:
        ValueError: If the goal cannot be reached, with the reason.
    """
    experiment = Experiment(T, x0, sigma, model, design, method, trials, seed)
    goal = _Goal("probability", fraction("probability", probability))
    if error is not None and validation.number("error", error) > 0:
        goal = _Goal("error", float(error))
    elif experiment.sigma > 0:
        raise ValueError(
            f"error must be given and above 0, since sigma = {sigma} rules out exact recovery"
        )

    answer, kind, notes = _answer(experiment, goal)
    reached = answer.value_at(answer.n)
    return Plan(
        answer.n,
        kind,
        goal.name,
        goal.target,
        error=reached if goal.name == "error" else None,
        probability=reached if goal.name == "probability" else None,
        curve=_curve(answer),
        **experiment.shared_fields(notes),
    )


def _answer(experiment: Experiment, goal: _Goal) -> tuple[_Answer, Kind, list[str]]:
    """From a trusted formula; else from trials; else, if they cost too much, from any formula."""
    method = experiment.method
    start = experiment.first_guess(goal.target if goal.name == "error" else math.inf)
    answer, doubt = _by_formula(experiment, goal, start)
    if answer is not None and not doubt and method != "simulation":
        return answer, "prediction", []
    # Otherwise the formula's n is only where the formula begins to apply.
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
    """The formula's answer, if it has one, and the reason to doubt it."""
    forecast = cache(experiment.forecast)

    def value_at(n: int) -> Estimate | None:
        return forecast(n).error if goal.name == "error" else forecast(n).probability

    n = _least_n(lambda n: goal.is_met(value_at(n)), start, _LARGEST_N)
    if n is None:
        if value_at(_LARGEST_N) is not None:
            raise ValueError(f"{goal} is out of reach: it takes over {_LARGEST_N:.0e} measurements")
        return None, forecast(_LARGEST_N).doubt
    around = (forecast(n), forecast(max(n - 1, 1)))
    doubt = next((each.doubt for each in around if each.doubt and not each.fixes_n), "")
    if experiment.sigma == 0 and goal.name == "error":
        doubt = doubt or "no formula gives the error of a failed recovery"
    return _Answer(n, value_at, _sizes_around(n, goal)), doubt


def _error_by_trials(experiment: Experiment, goal: _Goal, start: int) -> _Answer:
    """Bracket n with a few trials, firm up both ends of the bracket, and interpolate."""
    largest, d = experiment.largest_simulated_n(), experiment.x0.size

    def is_met(n: int) -> bool:
        while len(experiment.errors[n]) < _SCOUTING_TRIALS:
            experiment.run_trial(n)
        return goal.is_met(experiment.simulated_error(n))

    def ends(n: int) -> list[int]:
        failing = [size for size in experiment.errors if size < n and not is_met(size)]
        return [max(failing), n] if failing else [n]

    while (found := _least_n(is_met, start, largest, _RESOLUTION, pause=d)) is not None:
        # As trials are added an end may change sides, and the search then moves the bracket.
        bracket = ends(found)
        if experiment.trials_left(found) <= 0 or all(map(experiment.is_precise, bracket)):
            break
        experiment.run_trial(min(bracket, key=lambda n: len(experiment.errors[n])))
    else:
        raise ValueError(
            f"{goal} is out of reach: at n = {largest}, the most that is simulated, the error is "
            f"still {experiment.simulated_error(largest):.3g}"
        )
    errors = [experiment.simulated_error(n) for n in bracket]

    def value_at(n: int) -> Estimate:
        if not bracket[0] < n < bracket[-1]:
            return experiment.simulated_error(n)
        stderr = max(error.stderr for error in errors)
        return Estimate(np.interp(n, bracket, errors), "simulation", stderr)

    n = min(math.ceil(np.interp(goal.target, errors[::-1], bracket[::-1])), found)
    return _Answer(n, value_at, sorted({n, *experiment.errors}))


def _probability_by_trials(experiment: Experiment, goal: _Goal, start: int) -> _Answer:
    d, streams = experiment.x0.size, count()
    largest = min(experiment.largest_simulated_n(), max(_HOPELESS_OVERSAMPLING * d, _HOPELESS_N))
    located = locate_transition(
        lambda n: experiment.run_trial(n, next(streams)),
        goal.target,
        start,
        [d, largest] if start <= d < largest else [largest],
        experiment.trials_left,
    )
    if located is not None:
        transition, ceiling = located

        def value_at(n: int) -> Estimate:
            value, stderr = transition.probability(n)
            return Estimate(value, "simulation", stderr)

        found = _least_n(lambda n: goal.is_met(value_at(n)), start, ceiling)
        if found is None and ceiling in experiment.errors:
            # A smooth curve cannot show a step at the ceiling, but the trials there do.
            found = ceiling if goal.is_met(experiment.simulated_probability(ceiling)) else None
        if found is not None:
            return _Answer(found, value_at, _sizes_around(found, goal))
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
    """The least n that meets a goal, to within the factor `resolution`; None if `largest` fails.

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
    multiples = _ERROR_CURVE if goal.name == "error" else _PROBABILITY_CURVE
    return sorted({n, *(max(round(n * multiple), 1) for multiple in multiples)})


def _curve(answer: _Answer) -> Curve:
    values = [answer.value_at(n) for n in answer.curve_sizes]
    stderr = [None if value is None else value.stderr for value in values]
    return Curve(np.array(answer.curve_sizes), np.array(values, float), np.array(stderr, float))
