"""Figures and HTML reports of a fit, a plan, a prediction, rates, a diagnosis or a study.

Each kind of result has a module here with `summarise` and `draw`. Matplotlib and Jinja are loaded
only once something is drawn.
"""

import os
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from meanwidth.files.writing import atomic_file
from meanwidth.report.studies import draw_curves, draw_diagram
from meanwidth.report.summaries import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["draw_curves", "draw_diagram", "figures", "html", "notebook_html", "summary", "write"]

# By name, so that showing one kind of result does not import the code behind all the others.
_MODULES = {
    "Fit": "fits",
    "Plan": "plans",
    "Prediction": "predictions",
    "Rates": "rates",
    "Diagnosis": "diagnoses",
    "StudySummary": "studies",
    "DataFrame": "studies",
    "Uncertainty": "records",
    "Displayable": "records",
}


def figures(result: Any) -> dict[str, "Figure"]:
    """The figures of the result's report, by title. They do not involve `pyplot`."""
    return dict(_module_for(result).draw(result))


def summary(result: Any) -> Summary:
    """The words and tables of the result's report."""
    return _module_for(result).summarise(result)


def html(result: Any, *, inputs: Mapping[str, str] | None = None) -> str:
    """A page that needs no other file, no script and no network.

    Args:
        result: One result, or a mapping from titles to several.
        inputs: Where the data came from, such as `{"A": "A.npy"}`.
    """
    from meanwidth.report.page import render

    if isinstance(result, Mapping):
        parts = [(replace(summary(each), title=t), figures(each)) for t, each in result.items()]
    else:
        parts = [(summary(result), figures(result))]
    return render("page.html", parts, inputs or {})


def write(
    result: Any, path: str | os.PathLike[str], *, inputs: Mapping[str, str] | None = None
) -> None:
    """Save `html(result)`."""
    page = html(result, inputs=inputs)
    with atomic_file(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def notebook_html(result: Any) -> str:
    """The report as a fragment whose styles leave the notebook around it alone."""
    from meanwidth.report.page import render

    return render("fragment.html", [(summary(result), figures(result))], {})


def _module_for(result: Any) -> ModuleType:
    for kind in type(result).__mro__:
        if kind.__name__ in _MODULES:
            return import_module(f"{__name__}.{_MODULES[kind.__name__]}")
    raise TypeError(
        f"result must be what recover, plan, predict, rates, diagnose or study returns, not "
        f"{type(result).__name__}"
    )
