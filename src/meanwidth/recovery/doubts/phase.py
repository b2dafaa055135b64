"""Checks of a fit in the phase model."""

from collections.abc import Iterator

from meanwidth.core.results import Check
from meanwidth.recovery.doubts.noise import residual_check
from meanwidth.recovery.driver import Outcome


def checks(outcome: Outcome) -> Iterator[Check]:
    if outcome.problem.sigma is not None:
        yield residual_check(outcome.problem, outcome.point.loss, "Check sigma and the set.")
