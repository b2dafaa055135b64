"""Finding where success turns likely from few trials, each placed by those before it."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from meanwidth.core.arrays import Array

# Success follows a logistic curve in log n. These are its possible widths and, within a factor
# of this of the first guess, its midpoints.
_WIDTHS = np.geomspace(0.002, 1, 22)
_REACH, _MIDPOINTS = 3.0, 800
# A transition at n is about sqrt(n) measurements wide, give or take this factor.
_USUAL_WIDTH, _WIDTH_DOUBT = 0.7, 2.0
# Trials cycle through the n with these probabilities and the wanted one. Failures are the
# costly trials, and the wanted probability is mostly high.
_PROBED = (0.5, 0.85)
# The search ends once the wanted n is known to this share.
_PRECISION = 0.015


class Transition:
    """The posterior over curves of the probability of success against n."""

    def __init__(self, near: int) -> None:
        self._midpoints = math.log(near) + np.linspace(-_REACH, _REACH, _MIDPOINTS)[:, None]
        usual = _USUAL_WIDTH * np.exp(-self._midpoints / 2)
        self._odds = np.exp(-((np.log(_WIDTHS / usual) / math.log(_WIDTH_DOUBT)) ** 2) / 2)
        self._odds /= self._odds.sum()

    def observe(self, n: int, success: bool) -> None:
        self._odds *= expit(self._scores(n) if success else -self._scores(n))
        self._odds /= self._odds.sum()

    def probability(self, n: int) -> tuple[float, float]:
        """The probability of success at n, and its standard error."""
        return self._mean_and_deviation(expit(self._scores(n)))

    def place(self, probability: float) -> tuple[float, float]:
        """The n with this probability, and its relative standard error."""
        mean, deviation = self._mean_and_deviation(self._midpoints + _WIDTHS * logit(probability))
        return math.exp(mean), deviation

    def _scores(self, n: int) -> Array:
        return (math.log(n) - self._midpoints) / _WIDTHS

    def _mean_and_deviation(self, values: Array) -> tuple[float, float]:
        mean = float(np.sum(self._odds * values))
        return mean, math.sqrt(np.sum(self._odds * (values - mean) ** 2))


def locate_transition(
    succeeds: Callable[[int], bool],
    wanted: float,
    start: int,
    ceilings: list[int],
    trials_left: Callable[[int], int],
) -> tuple[Transition, int] | None:
    """The posterior, and the largest n that was allowed; None if trials fail at the last ceiling.

    No trial goes beyond a ceiling until one has failed there, since a user's design may not exist
    above it. `trials_left(n)` is the number still to spend if the transition is near n.
    """
    outcomes: list[tuple[int, bool]] = []
    ceilings = list(ceilings)

    def trial(n: float) -> bool:
        at = min(max(round(n), 1), ceilings[0])
        outcomes.append((at, succeeds(at)))
        if at == ceilings[0] and not outcomes[-1][1] and len(ceilings) > 1:
            del ceilings[0]
        return outcomes[-1][1]

    n = start
    while not trial(n):
        if outcomes[-3:] == [(ceilings[-1], False)] * 3:
            return None
        n = 2 * outcomes[-1][0]
    if len(outcomes) == 1:
        while outcomes[-1][0] > 1 and trial(outcomes[-1][0] * 3 // 4):
            pass
    transition = Transition(outcomes[-1][0])
    for outcome in outcomes:
        transition.observe(*outcome)
    while True:
        n_wanted, doubt = transition.place(wanted)
        if doubt <= _PRECISION or trials_left(min(round(n_wanted), ceilings[0])) <= 0:
            return transition, ceilings[0]
        probed = (*_PROBED, wanted)[len(outcomes) % (len(_PROBED) + 1)]
        trial(transition.place(probed)[0])
        transition.observe(*outcomes[-1])
