"""Checks of a fit in the phase model.

The estimated error describes the minimum that was found. These checks ask what it cannot: whether
that minimum is the true one, and whether a distant signal fits as well.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from meanwidth.core.arrays import inner, squared_norm
from meanwidth.core.results import Check
from meanwidth.recovery.doubts.error.local import LocalModel
from meanwidth.recovery.doubts.residual import residual_check
from meanwidth.recovery.driver import Outcome, solve
from meanwidth.recovery.noise import SURPRISING
from meanwidth.recovery.phase_evidence import Evidence
from meanwidth.sets import WholeSpace
from meanwidth.solvers.phase.whitening import search_frame
from meanwidth.solvers.roles import Refined

# A signal at the first relative distance is a different answer. Between exact fits, the second
# distance suffices, and the other fit may have the last multiple of the loss of exact data.
_DISTANT, _DISTANT_IF_EXACT, _NEARLY_EXACT = 0.3, 1e-3, 100
# A fit at the known noise level, with an error below this, needs no second start to confirm it.
_PRECISE = 0.1
# Another signal is ruled out once its deviance is higher by this much: three standard deviations.
_RULED_OUT = 9
# Without sigma, the model may be wrong too, and losses this close in ratio are as good as equal.
_AS_GOOD = 1.05
# Fitting pure noise lowers the loss by about this many variances for each parameter.
_CHANCE_GAIN = 1.4
# The background takes up all that rows of equal power share, but for this rounding error.
_LEAST_POWER = 1e-18
# Weighting the rows by their intensity raises the loss 2 or 3 times if the residual is missing
# signal, and not at all if it is even noise. This lies between.
_SIGNAL_LIKE = 1.4

_MORE = "Take more measurements, or choose a smaller set."
_NO_FIT = (
    "Take more measurements or choose a set that suits the signal; look for outliers and a "
    "background (intercept=True), and check that y holds intensities and not amplitudes."
)


def checks(outcome: Outcome, local: LocalModel, error: float) -> Iterator[Check]:
    """The checks of an outcome of `search_further`, given its estimated relative error."""
    evidence = Evidence(outcome.problem, outcome.point)
    if not evidence.exact:
        yield _detection(evidence)
    yield _fit(evidence, local, outcome.attempts, error)
    yield _uniqueness(evidence, local, outcome.attempts)


def _detection(evidence: Evidence) -> Check:
    """Whether the fit beats both x = 0 and a signal of unknown direction by more than chance."""
    problem, loss = evidence.problem, evidence.point.loss
    baseline, powers = problem.null_loss, problem.likelihood.centred(evidence.frame.powers)
    if evidence.frame.live > 1 and (weight := squared_norm(powers)) > _LEAST_POWER:
        baseline -= max(inner(problem.y, powers), 0) ** 2 / weight
    variance = min(loss / evidence.spare, baseline / max(problem.n, 1))
    variance = problem.sigma**2 if problem.sigma else variance
    capacity = max(evidence.capacity, 1)
    chance = variance * _CHANCE_GAIN * (capacity + SURPRISING * math.sqrt(2 * capacity))
    passed = baseline - loss > chance
    return Check(
        "undetectable",
        bool(passed),
        f"The fit explains y {'better' if passed else 'no better'} than noise could be fitted.",
        "The signal is absent or too weak: lower the noise, or take more measurements.",
    )


def _fit(
    evidence: Evidence, local: LocalModel, attempts: tuple[Refined, ...], error: float
) -> Check:
    problem = evidence.problem
    if problem.sigma is not None:
        check = residual_check(problem, evidence.point.loss, f"Check sigma. {_NO_FIT}")
        if not check.passed:
            return check
    if evidence.exact:
        return Check("poor_fit", True, "The data are fitted exactly.")
    if evidence.misses_signal and not evidence.clearly_true:
        share = evidence.stray_light
        message = f"Where the fit is dark, y still has {share:.0%} of its mean, unlike noise."
        return Check("poor_fit", False, message, _NO_FIT)
    if (distance := _distance_in_larger_set(evidence, local)) > _DISTANT:
        message = f"Outside the set, a signal {distance:.0%} away fits far better."
        return Check("poor_fit", False, message, "Enlarge the set.")
    if evidence.clearly_true:
        return Check("poor_fit", True, "The residual is far below that of a false minimum.")
    if evidence.found_again([each for each in attempts if not hasattr(each, "explanation")], error):
        return Check("poor_fit", True, "Independent starts reached the same minimum.")
    if problem.sigma is not None and not evidence.exceeds_noise and error < _PRECISE:
        return Check("poor_fit", True, "The residual is that of the noise.")
    message = "A false minimum could leave this residual, and no second start found the same one."
    return Check("poor_fit", False, message, _NO_FIT)


def _distance_in_larger_set(evidence: Evidence, local: LocalModel) -> float:
    """How far x moves in a larger set, if that halves the variance of the residual; otherwise 0.

    Among correlated columns, or beside a background, a small residual can hide a large error.
    """
    problem, point, count = evidence.problem, evidence.point, evidence.problem.within.as_count
    constrained = evidence.freedom + problem.is_complex < problem.unknowns or local.binds
    if not constrained or local.misfit < _SIGNAL_LIKE * point.loss or problem.budget.exhausted():
        return 0.0
    larger = replace(problem, within=count.resized(2 * count.size) if count else WholeSpace())
    if problem.n < 2 * (2 * evidence.freedom if count else problem.unknowns):
        return 0.0
    other = Evidence(larger, solve(larger, point.x, only_start=True).point)
    better = 2 * other.caution * other.point.loss / other.spare < point.loss / evidence.spare
    return evidence.distance(other.point.x) if better else 0.0


def _uniqueness(evidence: Evidence, local: LocalModel, attempts: tuple[Refined, ...]) -> Check:
    problem, freedom, loss = evidence.problem, evidence.freedom, evidence.point.loss
    # Signs take one measurement beyond the parameters. Under noise, a ball that binds holds some
    # of its parameters still, so there the estimated error decides.
    if evidence.distinct < freedom + (freedom > 1) and (evidence.exact or not local.binds):
        kind = "distinct measurements" if evidence.distinct < problem.n else "measurements"
        message = f"{evidence.distinct} {kind} cannot fix {freedom} parameters and their signs."
        return Check("not_unique", False, message, _MORE)
    entries = math.ceil(freedom / local.parts)
    live = evidence.frame.live
    if 2 * entries > live and entries > (live and search_frame(problem).rank):
        message = "The columns of A are dependent, so some changes of x go unmeasured."
        return Check("not_unique", False, message, "Drop those columns, or choose a smaller set.")
    # This is a likelihood-ratio test, in which the noise is estimated anew for the other signal.
    spare, deviance = max(problem.n - freedom, 1), _RULED_OUT + math.sqrt(2 * freedom)
    least, ceiling = _DISTANT, loss * max(math.exp(min(deviance / spare, _RULED_OUT)), _AS_GOOD)
    if problem.sigma is not None:
        ceiling = loss + deviance * max(problem.sigma**2, loss / spare)
    if evidence.exact:
        least, ceiling = _DISTANT_IF_EXACT, _NEARLY_EXACT * problem.exact_loss
    for attempt in reversed(attempts):  # The look-alikes come last, and they explain the most.
        distance = evidence.distance(attempt.point.x)
        if distance > least and problem.at(attempt.point.x).loss <= ceiling:
            message = f"A signal at a relative distance of {distance:.2g} fits as well."
            return Check("not_unique", False, *getattr(attempt, "explanation", (message, _MORE)))
    if not (evidence.exact or local.binds) and evidence.fits_by_chance:
        message = "With so few measurements, a wrong signal could fit this closely by chance."
        return Check("not_unique", False, message, _MORE)
    return Check("not_unique", True, "No other signal was found to fit as well.")
