"""The squared error that stands in for another likelihood near a point."""

from dataclasses import replace

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.dataset import Dataset, Posed
from meanwidth.recovery.options import Options


def squared_model(problem: Problem, y: Array, weights: Array | None, fits: int = 1) -> Posed:
    """The problem with these measurements and weights under Gaussian noise, over the same set.

    `fits` says how often it will be solved, which decides whether a summary of its rows pays.
    """
    options = Options(
        model="phase" if problem.model.phaseless else "linear",
        sigma=problem.sigma,
        dtype=problem.dtype,
        intercept=problem.likelihood.intercept,
        tol=problem.tol,
        seed=problem.seed,
    )
    dataset = Dataset(problem.design, weights, options, problem.budget, problem.workspace)
    posed = dataset.posers([y], problem.within, fits)[0](problem.within)
    # A row whose information has underflowed still counts as a measurement.
    model = replace(posed.problem, n=problem.n, equations=problem.equations)
    if not problem.model.phaseless:
        scale = posed.gain**2
        model = replace(model, ridge=scale * problem.ridge, penalty=scale * problem.penalty)
    return replace(posed, problem=model)


def quadratic_model(problem: Problem, point: Point) -> Problem:
    """The squared error with the gradient and the Fisher information of the loss at the point.

    Its residuals there are Pearson's. In the phase model it is a squared error of intensities.
    It speaks of the data alone, and leaves out any ridge.
    """
    problem = replace(problem, ridge=0.0) if problem.ridge else problem
    likelihood = problem.likelihood
    if likelihood.squared:
        return problem
    working = likelihood.working_response(point.z, likelihood.offset(point.z))
    if problem.model.binary:  # The noise in a yes/no outcome has no free level.
        problem = problem.observing(sigma=1.0)
    return squared_model(problem, *working, fits=0).problem
