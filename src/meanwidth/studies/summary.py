"""A study's table set beside the theory."""

import math
from dataclasses import dataclass

import pandas as pd

from meanwidth.core.display import Displayable
from meanwidth.studies.curves import Curve, Diagram, Sweep
from meanwidth.studies.spec import AXES

# A risk this little above the true signal's is within the solvers' default tolerance.
_RISK_SLACK = 1e-5
_REASONS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class StudySummary(Displayable):
    """What a study found. Trials that failed with an error take no part in its numbers.

    Attributes:
        cells: A row for each combination of settings.
        failures: The number of failed trials for each reason, the commonest first.
    """

    title: str
    description: str
    trials: int
    failed: int
    cells: pd.DataFrame
    curves: tuple[Curve, ...]
    diagrams: tuple[Diagram, ...]
    failures: dict[str, int]

    @property
    def exponents(self) -> pd.DataFrame:
        """Each fitted exponent and its 95% limits, beside the theory's."""
        names = ["sweep", "case", "quantity", "against", "exponent", "low", "high", "theory"]
        rows = [
            (
                *(c.sweep, c.case, c.quantity, c.against),
                *(c.exponent, *c.interval, c.theory_exponent, c.missed),
            )
            for c in self.curves
            if math.isfinite(c.exponent)
        ]
        return pd.DataFrame(rows, columns=[*names, "missed"])

    def __repr__(self) -> str:
        heading = f"{self.title or 'Study'}: {self.trials} trials, {self.failed} failed"
        table = self.exponents.round(3)
        exponents = [] if table.empty else [table.to_string(index=False)]
        return "\n".join([heading, *self.describe_failures(), *exponents])

    def describe_failures(self) -> list[str]:
        """Return a sentence for each of the commonest reasons for which trials failed."""
        lines = [f"{count:,} failed with {reason}" for reason, count in self.failures.items()]
        if (more := len(lines) - _REASONS_SHOWN) > 0:
            lines[_REASONS_SHOWN:] = [f"The column `message` holds {more:,} more reasons."]
        return lines


def summarise_study(table: pd.DataFrame) -> StudySummary:
    """Summarise what `study` or `load_study` returned, or some of its rows.

    Example:
        >>> import meanwidth as mw
        >>> spec = {"set": "none", "d": 5, "n": [50, 100, 200], "sigma": 1, "trials": 5}
        >>> summarise_study(mw.study(spec, n_jobs=1)).exponents["theory"].round(2).tolist()
        [-0.5]
    """
    if not isinstance(table, pd.DataFrame) or "spec" not in table.attrs:
        raise TypeError("table must come from study or load_study, which set table.attrs['spec']")
    spec, table = table.attrs["spec"], table.copy()
    table.attrs = {}  # pandas would copy them at every step.
    failed = table["status"] == "failed"
    above_truth = table["risk"] > table["true_risk"] * (1 + _RISK_SLACK)
    table["missed"] = above_truth & ~table["exact"] & (table["status"] != "optimal")
    curves: list[Curve] = []
    diagrams: list[Diagram] = []
    for record in spec["sweep"]:
        sweep = Sweep(record, table[~failed & (table["sweep"] == record["name"])])
        curves += sweep.curves()
        for diagram, thresholds in sweep.diagrams():
            diagrams.append(diagram)
            curves += [thresholds] if math.isfinite(thresholds.exponent) else []
    return StudySummary(
        title=spec["title"],
        description=spec["description"],
        trials=len(table),
        failed=int(failed.sum()),
        cells=_cells(table.assign(failed=failed)),
        curves=tuple(curves),
        diagrams=tuple(diagrams),
        failures=table.loc[failed, "message"].value_counts().to_dict(),
    )


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each cell's settings, theory and root-mean-square error, and how its fits ended."""
    by_cell, fitted = table.groupby("cell"), table[~table["failed"]]
    settings = [key for key in ("sweep", *AXES) if key in table]
    parts = [
        by_cell[settings].first(),
        by_cell.agg(trials=("trial", "size"), failed=("failed", "sum")),
        (fitted["error"] ** 2).groupby(fitted["cell"]).mean() ** 0.5,
        fitted.assign(doubted=fitted["doubts"] != "")
        .groupby("cell")[["exact", "missed", "doubted", "seconds"]]
        .mean(),
        by_cell[["regime", "rate", "predicted_error", "predicted_probability"]].first(),
    ]
    return pd.concat(parts, axis=1).reset_index()
