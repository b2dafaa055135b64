"""The tests of an answer."""

from importlib import import_module

from meanwidth.core.results import Check
from meanwidth.recovery.driver import Outcome


def run_checks(outcome: Outcome) -> tuple[Check, ...]:
    """The checks that apply to this outcome; each model has its own module."""
    return tuple(import_module(f"{__name__}.{outcome.problem.model.name}").checks(outcome))
