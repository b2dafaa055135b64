"""One call of the library: its checked inputs, and the way from them to a `Fit`."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from meanwidth.core.allocator import expect_churn
from meanwidth.core.arrays import Array
from meanwidth.core.budget import Budget
from meanwidth.core.memory import require_memory
from meanwidth.core.results import Check, Fit, Progress, RecoveryWarning, Selection
from meanwidth.core.workspace import Workspace
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.dataset import Dataset, Posed
from meanwidth.recovery.doubts import Assessment, assess, reviewed
from meanwidth.recovery.driver import Outcome, solve
from meanwidth.recovery.gate import verify
from meanwidth.recovery.inputs import Inputs
from meanwidth.recovery.options import Options
from meanwidth.recovery.prediction import expected_measurements
from meanwidth.sets import Set, as_set

# A ball with more than this share of its radius unspent does not bind.
_SLACK = 1e-3
# Even the leanest solver holds about ten vectors of each length.
_BYTES_PER_ROW_OR_COLUMN = 80
_STOPPED = "stopped: A limit ended the search; x is the best point so far."
_SEPARABLE = Check(
    "separable",
    False,
    "Some outcomes are predicted perfectly, so the risk falls for ever as x grows.",
    "Bound x with a ball, or drop the columns that separate them.",
)


class Job:
    """A and the options, ready to fit any number of measurement vectors and sets."""

    def __init__(self, A: Any, y: Any, given: dict[str, Any], *, alone: bool = False) -> None:
        """A fit that is `alone` shares the time limit with no other, and may use all of it."""
        self._alone = alone
        self.options = Options.parse(given)
        self.given = given | ({"cv": self.options.cv} if "cv" in given else {})
        self.budget = Budget(self.options.time_limit)
        model = self.options.likelihood.model
        # A detector's background is added to |A x|^2, so it stands in for no column of A.
        constant = self.options.intercept and not model.phaseless
        self.inputs = Inputs(A, self.options.sample_weight, constant, y if model.binary else None)
        self.design = self.inputs.design
        if self.design.scan:
            raise TypeError("A is a scan, which only recover can fit; fit.error gives its error")
        rows, d = self.design.shape
        needed = _BYTES_PER_ROW_OR_COLUMN * (rows + d)
        require_memory(f"A fit with {rows} measurements and {d} unknowns", needed, "Split it up.")
        expect_churn(needed)
        single_y = getattr(y, "dtype", None) in (np.float32, np.complex64)
        self.dataset = Dataset(
            self.design,
            self.inputs.weights,
            self.options,
            self.budget,
            Workspace(),
            single_precision=single_y or self.design.single_precision,
            ridge=0.0 if self.options.ridge == "auto" else self.options.ridge * rows,
        )

    def measurements(self, y: Any) -> Array:
        """y as a flat array, with 0 in place of a missing value of weight 0."""
        values = self.inputs.measurements(y)
        if self.inputs.weights is not None:
            values = np.where(self.inputs.weights.astype(bool) | np.isfinite(values), values, 0)
        if values.dtype.kind == "c" and not self.options.likelihood.is_quadratic():
            values = values if values.imag.any() else values.real.copy()
        used = values if self.inputs.weights is None else values[self.inputs.weights > 0]
        self.options.likelihood.check(used, self.options.sigma)
        return values

    def checked_set(self, within: Any, name: str = "within") -> Set:
        checked = as_set(name, self.inputs.by_position(within))
        checked.check_dimension(self.design.shape[1])
        return checked

    def pose(self, y: Array, within: Any) -> Posed:
        return self.dataset.pose(y, self.checked_set(within))

    @property
    def is_robust(self) -> bool:
        """Whether each fit sets its own outliers aside, and so shares no work with others."""
        return self.options.noise == "robust"

    def fit(self, y: Any, within: Any, report: Callable[..., None] | None = None) -> Fit:
        return self.fit_posed(self.pose(self.measurements(y), within), within, report)

    def fit_posed(
        self, posed: Posed, within: Any, report: Callable[..., None] | None = None
    ) -> Fit:
        if not self.is_robust:
            return self.conclude(within, posed, *self.search(self.dataset, posed, report))
        from meanwidth.recovery.outliers import without_outliers

        kept = without_outliers(self.dataset, posed, partial(self.search, report=report))
        posed = kept.pose(posed.likelihood.y, posed.problem.within)
        fit = self.conclude(within, posed, *self.search(kept, posed, report))
        return replace(fit, outliers=np.flatnonzero(kept.row_weights != self.dataset.row_weights))

    def must_choose(self, posed: Posed) -> bool:
        return posed.problem.within.has_open_size or self.options.ridge == "auto"

    def search(
        self,
        dataset: Dataset,
        posed: Posed,
        report: Callable[..., None] | None = None,
        neighbour: Point | None = None,
    ) -> tuple[Outcome, Selection | None]:
        """Solve the problem, first choosing whatever is open. `neighbour` solves a similar one."""
        start = None
        if self.options.start is not None:
            start = posed.from_user(self.inputs.starting_signal(self.options.start))
        with self.watched(posed, report):
            if self.must_choose(posed):
                from meanwidth.recovery.sizes.choices import choose

                return choose(dataset, posed, start, neighbour, report)
            return solve(posed.problem, start, report=report), None

    @contextmanager
    def watched(self, posed: Posed, report: Callable[..., None] | None) -> Iterator[None]:
        """Within this block, the callback and the progress line see this problem's iterates."""
        self.budget.watcher = partial(self._watch, posed, report)
        try:
            yield
        finally:
            self.budget.watcher = None

    def _watch(self, posed: Posed, report: Any, problem: Problem, x: Array, loss: float) -> bool:
        """Show an iterate, unless it belongs to some inner problem, and say whether to stop."""
        if problem.d != posed.problem.d or problem.is_quadratic != posed.problem.is_quadratic:
            return False
        risk = loss / posed.loss_per_risk
        if report is not None:
            report(0, note=f"risk {risk:.4g}")
        if self.options.callback is None:
            return False
        signal = posed.to_user(x).reshape(self.design.signal_shape).copy()
        progress = Progress(signal, risk, self.design.products, self.budget.elapsed)
        return bool(self.options.callback(progress))

    def conclude(
        self,
        within: Set | None,
        posed: Posed,
        outcome: Outcome,
        selection: Selection | None = None,
        product: Array | None = None,
        assessment: Assessment | None = None,
    ) -> Fit:
        """The fit in the user's units, once it has passed the gate and the checks."""
        searched, outcome = outcome.point, reviewed(outcome, persists=self._alone)
        product = product if outcome.point is searched else None
        verdict, found = verify(posed, outcome, product), outcome.problem.within
        per_risk = posed.loss_per_risk
        penalty = None
        if outcome.best.penalty is not None and found.as_ball:
            penalty = outcome.best.penalty / per_risk
        elif outcome.problem.is_convex and (ball := found.as_ball):
            tight = ball.size_of(outcome.point.x) >= ball.size * (1 - _SLACK)
            point = outcome.point
            penalty = ball.multiplier(point.x, point.score) / per_risk if tight else 0.0
        if selection is not None and selection.rule == "discrepancy":
            selection = replace(selection, risks=selection.risks / per_risk)
        assessment = assessment or assess(posed, outcome, verdict.residual, self.inputs.names)
        return Fit(
            x=verdict.x.reshape(self.design.signal_shape),
            intercept=verdict.intercept,
            within=None if within is None else found,
            risk=verdict.risk,
            lower_bound=verdict.lower_bound,
            status=verdict.status,
            checks=assessment.checks + ((_SEPARABLE,) if outcome.best.diverges else ()),
            error=assessment.error,
            model=getattr(self.options.model, "__name__", self.options.model),
            residual=verdict.residual.reshape(self.design.measurement_shape),
            names=self.inputs.names,
            selection=selection,
            penalty=penalty,
            ridge=outcome.problem.ridge / per_risk,
            solvers=outcome.solvers,
            seconds=self.budget.elapsed,
            products=self.design.products,
            request={"within": self.inputs.by_position(within), **self.given, "callback": None},
            encoding=self.inputs.encoding,
            classes=self.inputs.classes,
            _predict=expected_measurements,
        )


def warn_unless_ok(fits: Sequence[Fit], expected: str | None = None) -> None:
    """Warn the caller of the public function once, of every doubt but an `expected` one."""

    def reasons(fit: Fit) -> list[str]:
        doubts = [str(doubt) for doubt in fit.doubts if doubt.code != expected]
        return [_STOPPED, *doubts] if fit.status == "stopped" else doubts

    troubled = [index for index, fit in enumerate(fits) if not fit.ok and reasons(fit)]
    if not troubled:
        return
    message = " ".join(reasons(fits[troubled[0]]))
    if len(fits) > 1:
        message = f"{len(troubled)} of {len(fits)} fits are not ok. Fit {troubled[0]}: {message}"
    warnings.warn(message, RecoveryWarning, stacklevel=3)
