"""The figures of the fit of a ptychographic scan."""

from typing import Any

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.results import Fit
from meanwidth.report.drawing import VERMILION, draw_image, new_figure
from meanwidth.report.summaries import Figures

# A pixel with less than this share of the peak intensity has no phase or amplitude worth showing.
_DIM = 0.02
# This percentage of the values at each end lies outside the colour scale.
_EXTREME = 0.2


def draw(fit: Fit) -> Figures:
    design = fit.design
    lighting, positions = design.lighting, design.positions
    dim = (lighting < _DIM * lighting.max()) & (design.origin is None)
    x = np.ma.masked_array(fit.x, dim)
    yield "Object", _images({"amplitude": abs(x), "phase (radians)": np.ma.angle(x)})
    for number, mode in enumerate(design.optics().probe, 1):
        phase = np.ma.masked_array(np.angle(mode), abs(mode) ** 2 < _DIM * abs(mode).max() ** 2)
        title = "Probe" if design.probe.ndim == 2 else f"Probe, mode {number}"
        yield title, _images({"amplitude": abs(mode), "phase (radians)": phase})
    figure = _images({"light on each pixel": lighting}, spare=1)
    rows, columns = (positions + np.array(design.probe.shape[-2:]) // 2).T
    figure.axes[0].plot(columns, rows, ".", color=VERMILION, markersize=2, rasterized=True)
    by_frame = np.sqrt(np.einsum("jrc,jrc->j", fit.residual, fit.residual, dtype=float))
    figure.axes[1].plot(by_frame, ".", color=VERMILION, markersize=3, rasterized=True)
    figure.axes[1].set(xlabel="frame", ylabel="norm of its residual", ylim=(0, None))
    yield "Lighting, and the residual of each frame", figure
    far = design.propagator is None and design.origin is None and not design.centered
    shown = {"mean residual": fit.residual.mean(0), "worst frame": fit.residual[by_frame.argmax()]}
    yield "Residuals", _images({k: np.fft.fftshift(v) if far else v for k, v in shown.items()})


def _images(layers: dict[str, Array], spare: int = 0) -> Any:
    figure, panels = new_figure(len(layers) + spare, height=3.2)
    for axes, (label, values) in zip(panels, layers.items(), strict=False):
        low, high = np.percentile(np.ma.compressed(values), [_EXTREME, 100 - _EXTREME])
        draw_image(axes, values, label, "viridis", low, high)
    return figure
