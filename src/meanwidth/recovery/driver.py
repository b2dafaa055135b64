"""The driver: it alone chains solvers and says what their result is worth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from meanwidth.core.arrays import Array
from meanwidth.models.duality import is_proved
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.ridge import solve_with_rows
from meanwidth.recovery.routes import table_for
from meanwidth.recovery.routes.table import Table
from meanwidth.solvers.convex.dual_newton import dual_newton, has_small_dual
from meanwidth.solvers.roles import Refined


@dataclass(frozen=True)
class Outcome:
    """The best point found, a lower bound on the loss, and every refined start, oldest first.

    Attributes:
        stopped: Whether a limit ended the search before it had converged.
        size_is_proved: False if the size was chosen as the least that fits y, without a proof.
    """

    problem: Problem
    best: Refined
    bound: float
    stopped: bool
    solvers: tuple[str, ...]
    attempts: tuple[Refined, ...]
    size_is_proved: bool = True

    @property
    def point(self) -> Point:
        return self.best.point

    @property
    def is_proved(self) -> bool:
        return is_proved(self.problem, self.point.loss, self.bound)


def solve(
    problem: Problem,
    start: Array | Point | None = None,
    *,
    only_start: bool = False,
    prove: bool = True,
    report: Callable[..., None] | None = None,
) -> Outcome:
    """Refine `start`, then the table's own starts until the search is settled; then prove a bound.

    A start that is a `Point` must lie in the set; it is used with all that it has computed.
    `only_start` leaves out the table's starts, and `prove=False` its bounds. `report` is told of
    each attempt.
    """
    if problem.ridge and problem.is_quadratic:
        first = _as_point(problem, problem.zeros() if start is None else start)
        if has_small_dual(problem, first) and (dual := dual_newton(problem, first)).converged:
            return Outcome(problem, dual, dual.bound, False, (_name(dual_newton),), (dual,))
        return solve_with_rows(solve, problem, first, only_start=only_start, prove=prove)
    asked = problem
    if (within := problem.within.simplified(problem.d)) is not problem.within:
        problem = replace(problem, within=within)
    table = table_for(problem, solve)
    if start is not None and problem.null_loss == 0:
        start = problem.zeros()  # from anywhere else, an exact fit would only be approached
    attempts: list[Refined] = []
    chains = []
    for name, x in _proposals(problem, table, start, only_start, attempts):
        refined, refiners = _refine(problem, table, x)
        attempts.append(refined)
        chains.append((name, *refiners))
        if report is not None:
            report(note=f"{len(attempts)} starts tried, the last from {name}")
        if refined.point.loss <= problem.zero_loss or table.settled(problem, attempts):
            break
        if problem.budget.exhausted():
            break
    if not attempts:  # the budget ran out inside the first starter
        attempts.append(Refined(problem.at(problem.project(problem.zeros())), converged=False))
        chains.append(())
    best, solvers = min(zip(attempts, chains, strict=True), key=lambda pair: pair[0].point.loss)
    # Decided before the proof: a proof that runs out of time leaves a converged point "local".
    stopped = problem.budget.cut_short or not best.converged

    bound = max(attempt.bound for attempt in attempts)
    for bounder, applies in table.bounds if prove and not best.settled else ():
        if not is_proved(problem, best.point.loss, bound) and applies(problem):
            found = bounder(problem, best.point)
            bound = max(bound, found.loss)
            if found.x is not None:
                better, refiners = _refine(problem, table, found.x)
                if better.point.loss < best.point.loss:
                    best, solvers = better, (_name(bounder), *refiners)
    stopped = stopped and not is_proved(problem, best.point.loss, bound)
    return Outcome(asked, best, bound, stopped, solvers, tuple(attempts))


def solve_nearby(problem: Problem, neighbour: Array | Point) -> Outcome:
    """Solve from the answer to a similar problem, and never do worse than `solve` without it."""
    if problem.is_convex:
        return solve(problem, neighbour)
    cold = solve(problem)
    if cold.is_proved:
        return cold
    warm = solve(problem, neighbour, only_start=True, prove=False)
    if warm.point.loss >= cold.point.loss - problem.loss_rounding(cold.point.loss):
        return cold
    return replace(
        warm, bound=cold.bound, stopped=cold.stopped, attempts=cold.attempts + warm.attempts
    )


def _proposals(
    problem: Problem,
    table: Table,
    start: Array | Point | None,
    only_start: bool,
    attempts: list[Refined],
) -> Iterator[tuple[str, Array | Point]]:
    if start is not None:
        yield "start", start
    if only_start:
        return
    for starter, applies in table.starts:
        if applies(problem):
            yield from ((_name(starter), x) for x in starter(problem))
    for restarter, applies in table.restarts:
        if attempts and applies(problem):
            best = min((attempt.point for attempt in attempts), key=lambda point: point.loss)
            yield from ((_name(restarter), x) for x in restarter(problem, best))


def _refine(problem: Problem, table: Table, x: Array | Point) -> tuple[Refined, list[str]]:
    refined = Refined(_as_point(problem, x), converged=False)
    used = []
    for refiner, applies in table.refiners:
        if applies(problem):
            latest, before = refiner(problem, refined.point), refined.point
            converged, rise = latest.converged or refined.converged, latest.point.loss - before.loss
            if not (latest.point.loss <= before.loss or rise <= problem.loss_rounding(before.loss)):
                # No refiner may lose ground.
                bound = max(refined.bound, latest.bound)
                refined = replace(refined, converged=converged, settled=latest.settled, bound=bound)
            elif latest.converged or latest.point is not before:
                refined = latest if latest.converged else replace(latest, converged=converged)
                used.append(_name(refiner))
            problem.budget.show(problem, refined.point.x, refined.point.loss)
            if table.finished(problem, refined) or problem.budget.exhausted():
                break
    for polisher, applies in table.polishers if refined.point.loss <= problem.zero_loss else ():
        if applies(problem) and (latest := polisher(problem, refined.point)).converged:
            refined = replace(refined, point=latest.point)
            used.append(_name(polisher))
    return refined, used


def _as_point(problem: Problem, x: Array | Point) -> Point:
    return x if isinstance(x, Point) else problem.at(problem.project(problem.in_field(x)))


def _name(solver: Any) -> str:
    return str(solver.__name__)
