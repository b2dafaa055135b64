"""The smallest ball that explains y to the noise level."""

from dataclasses import replace

from meanwidth.recovery.driver import Outcome
from meanwidth.recovery.sizes.by_penalty import at_noise_level
from meanwidth.recovery.sizes.least_radius.newton import rise
from meanwidth.recovery.sizes.least_radius.phase import rise_and_fall
from meanwidth.recovery.sizes.trials import Trials
from meanwidth.solvers.composite.descent import by_products, may_settle


def least_radius(trials: Trials, rows: int) -> Outcome:
    """Newton's method on the radius R, for |r(R)| = rho = sigma * sqrt(rows).

    |r| falls with R at the rate |A'r|_* / |r|, with the dual norm. In the linear model a Newton
    step lands on (<r, y> - rho |r|) / |A'r|_*, which for any r is a lower bound on the least
    radius. The steps therefore rise to it, and the last one proves that it is least. This is the
    method of van den Berg and Friedlander (2008).
    """
    problem = trials.problem
    assert problem.sigma is not None
    noise = rows * problem.sigma**2
    if problem.exact_loss > problem.zero_loss:  # The rounding of single precision is noise too.
        noise = max(noise, problem.exact_loss)
    enough = max(noise, problem.zero_loss)
    start, trials.x = trials.x, None
    if problem.within.is_composite and problem.is_quadratic:
        outcome = at_noise_level(problem, enough, start)
        return trials.record(outcome.problem.ball.size, outcome)
    outcome = trials.solve(0.0, search=False, prove=True)
    if outcome.point.loss <= enough:
        return outcome
    if by_products(problem):
        steered = at_noise_level(problem, enough, start)
        suffices = may_settle(problem) or problem.design.single_precision
        if steered.size_is_proved or (suffices and not steered.stopped) or problem.budget.cut_short:
            return trials.record(steered.problem.ball.size, steered)
        trials.problem = replace(problem, settles=False)
    if problem.is_quadratic:
        return rise(trials, outcome, noise, enough)
    trials.x = start
    return rise_and_fall(trials, noise, enough)
