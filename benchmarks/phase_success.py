"""Success curves and the pictures of the phase guide: `python -m benchmarks.phase_success`."""

import sys
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import meanwidth as mw
from tests.imaging import intensities, photograph, random_masks
from tests.support import problem

IMAGES = Path(__file__).parents[1] / "docs" / "images"
# name: (d, nonzeros, field, whether the magnitudes are equal, the numbers of measurements)
DENSE = {
    "real, d = 256": (256, None, float, False, (282, 307, 333, 358)),
    "real, d = 1000": (1000, None, float, False, (1150, 1200, 1300)),
    "complex, d = 256": (256, None, complex, False, (525, 538, 551, 576)),
}
SPARSE = {
    "Sparse(10)": (1000, 10, float, False, (50, 70, 90, 110)),
    "Sparse(10), equal magnitudes": (1000, 10, float, True, (110, 120, 140, 170)),
    "Sparse(20)": (1000, 20, float, False, (120, 150, 170)),
}


def is_exact(n, d, s, field, equal, seed):
    A, y, x0 = problem(n, d, s, model="phase", field=field, seed=seed)
    if equal:
        x0 = np.sign(x0) / np.sqrt(s)
        y = (A @ x0) ** 2
    fit = mw.recover(A, y, s and mw.Sparse(s), model="phase")
    return mw.distance(fit.x, x0, "phase") < 1e-6


def success_curves(trials):
    figure = Figure((8, 2.8), layout="constrained")
    print("| Signal | Measurements: share exact |\n|---|---|")
    for axes, cases in zip(figure.subplots(1, 2, sharey=True), (DENSE, SPARSE), strict=True):
        for name, (d, s, field, equal, counts) in cases.items():
            seeds = range(5000, 5000 + (trials if s or d < 1000 else trials // 2))
            shares = [np.mean([is_exact(n, d, s, field, equal, k) for k in seeds]) for n in counts]
            places = np.divide(counts, 1 if s else d)
            labels = [f"{place:.0f}" if s else f"{place:.2f}d" for place in places]
            cells = (f"{label}: {share:.0%}" for label, share in zip(labels, shares, strict=True))
            print(f"| {name} | {', '.join(cells)} |", flush=True)
            axes.plot(places, shares, "o-", label=name)
        axes.set(xlabel="N, at d = 1000" if cases is SPARSE else "N / d", ylim=(-0.03, 1.03))
        axes.axhline(0.9, color="grey", linewidth=0.5)
        axes.legend(fontsize="small", loc="lower right" if cases is SPARSE else "lower center")
    figure.axes[0].set_ylabel("share recovered exactly")
    figure.savefig(IMAGES / "phase_success.png", dpi=100)


def imaging():
    x0 = photograph(128)
    masks = random_masks(np.random.default_rng(0), (2, 128, 128), "octanary")
    coded = intensities(masks, x0)
    support = np.add.outer(np.arange(128), np.arange(128)) < 170
    plain = intensities(support[None], x0, (256, 256))
    from_masks = mw.recover(mw.MaskedFourier(masks), coded, model="phase", dtype=float)
    within, A = (
        mw.Support(support, nonnegative=True),
        mw.MaskedFourier(np.ones((1, 128, 128)), (256, 256)),
    )
    panels = {
        "one of two coded patterns": coded[0] ** 0.5,
        "recovered from both": abs(from_masks.x),
        "Fourier magnitudes (log)": np.log(np.fft.fftshift(plain[0]) + 1e-4),
        "recovered, given the support": mw.recover(A, plain, within, model="phase").x,
    }
    figure = Figure((8, 2.2), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, 4), panels.items(), strict=True):
        axes.imshow(image, cmap="gray")
        axes.set_title(title, fontsize="small")
        axes.set_axis_off()
    figure.savefig(IMAGES / "phase_imaging.png", dpi=90)


def main(trials=60):
    warnings.simplefilter("ignore", mw.RecoveryWarning)
    IMAGES.mkdir(exist_ok=True)
    imaging()
    success_curves(int(trials))


if __name__ == "__main__":
    main(*sys.argv[1:])
