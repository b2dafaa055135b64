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

# Modules are listed by name, so that showing one kind of result does not import all the others.
_MODULES = {
    "Fit": "fits",
    "Prediction": "plans",
    "Rates": "rates",
    "Diagnosis": "diagnoses",
    "StudySummary": "studies",
    "DataFrame": "studies",
    "Uncertainty": "uncertainties",
}


def figures(result: Any) -> dict[str, "Figure"]:
    """Return the figures of the result's report, by title. They do not involve `pyplot`.

    Example:
        >>> import meanwidth as mw
        >>> list(figures(mw.plan(None, [1.0] * 20, sigma=1, error=0.5)))
        ['Error against the number of measurements']
    """
    return dict(_module_for(result).draw(result))


def summary(result: Any) -> Summary:
    """Return the words and tables of the result's report.

    Example:
        >>> import meanwidth as mw
        >>> summary(mw.plan(None, [1.0] * 20, sigma=1, error=0.5)).verdict
        'Take n = 100 measurements for a root-mean-square error of 0.5 (prediction).'
    """
    return _module_for(result).summarise(result)


def html(result: Any, *, inputs: Mapping[str, str] | None = None) -> str:
    """Return a page that needs no other file, no script and no network.

    Args:
        result: One result, or a mapping from titles to several.
        inputs: Where the data came from, such as `{"A": "A.npy"}`.

    Example:
        >>> import meanwidth as mw
        >>> html(mw.predict(None, [1.0], n=50, sigma=1)).splitlines()[0]
        '<!DOCTYPE html>'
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
    """Save `html(result)`. An existing file is replaced only once the new one is complete.

    Example:
        >>> import tempfile, meanwidth as mw
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write(mw.predict(None, [1.0], n=50, sigma=1), f"{folder}/report.html")
        ...     os.listdir(folder)
        ['report.html']
    """
    page = html(result, inputs=inputs)
    with atomic_file(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def notebook_html(result: Any) -> str:
    """Return the report as a fragment whose styles leave the notebook around it alone."""
    from meanwidth.report.page import render

    if isinstance(result, float):  # A single `Estimate` has no report of its own.
        return render("fragment.html", [(Summary("Estimate", repr(result)), {})], {})
    return render("fragment.html", [(summary(result), figures(result))], {})


def _module_for(result: Any) -> ModuleType:
    for kind in type(result).__mro__:
        if kind.__name__ in _MODULES:
            return import_module(f"{__name__}.{_MODULES[kind.__name__]}")
    raise TypeError(
        f"result must be what recover, plan, predict, rates, diagnose or study returns, not "
        f"{type(result).__name__}"
    )
