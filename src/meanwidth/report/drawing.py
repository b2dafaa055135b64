"""What every figure shares."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# This is Okabe and Ito's palette, which readers with common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, VERMILION, GREEN = COLOURS[:3]
GREY = "#555555"
MARKERS = "osD^vP*X"

# Beyond this many marks a vector drawing is slow to show, and they are stored as pixels.
MOST_VECTOR_MARKS = 500


def new_figure(panels: int = 1, height: float = 3.6, **options: Any) -> tuple["Figure", Any]:
    """Return a figure and its axes, which stand side by side."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.2, height), layout="constrained")
    axes = figure.subplots(1, panels, **options)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_axisbelow(True)
        each.grid(color="#e8e8e8")
    return figure, axes


def logarithmic(axes: Any, names: str) -> None:
    """Make the axes "x", "y" or "xy" logarithmic, with labels such as 200 and 500 if they fit."""
    from matplotlib import ticker

    for name in names:
        getattr(axes, f"set_{name}scale")("log", nonpositive="mask")
        axis = getattr(axes, f"{name}axis")
        low, high = axis.get_view_interval()
        if high / low < 300 and low > 1e-4 and high < 1e6:
            # Labels that stand side by side need more room than those above one another.
            is_wide = high / low > (3.5 if name == "x" else 6)
            steps = (1, 2, 5) if is_wide else (1, 1.5, 2, 3, 4, 5, 6, 8)
            axis.set_major_locator(ticker.LogLocator(subs=steps))
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
            axis.set_minor_formatter(ticker.NullFormatter())


def draw_image(axes: Any, values: Any, label: str, colours: str, low: float, high: float) -> None:
    """Draw a matrix beside its colour bar. Pixels are square unless it is long and thin."""
    aspect = "equal" if max(values.shape) < 4 * min(values.shape) else "auto"
    image = axes.imshow(values, cmap=colours, vmin=low, vmax=high, aspect=aspect)
    axes.set(xlabel="column", ylabel="row")
    axes.locator_params(integer=True)
    axes.grid(False)
    axes.figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.04, 1)), label=label)
