"""`predict`: the error, or the probability of exact recovery, to expect of n measurements."""

import warnings
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from meanwidth.core.display import Displayable
from meanwidth.core.progress import progress
from meanwidth.core.results import RecoveryWarning
from meanwidth.sets import Set
from meanwidth.studies.experiment import Experiment
from meanwidth.theory.arguments import LARGEST_N, count
from meanwidth.theory.estimate import Estimate, Kind


@dataclass(frozen=True)
class Prediction(Displayable):
    """What `recover` will achieve. A number that is not available is None, and `notes` says why.

    Attributes:
        error: The root-mean-square distance of the fit from x0.
        probability: The probability of exact recovery, if sigma is 0.
        kind: "prediction" for a formula, or "simulation".
        within: The set to pass to `recover`.
        trials: The number of fits that were simulated.
    """

    error: Estimate | None
    probability: Estimate | None
    kind: Kind
    n: int
    sigma: float | None
    model: str
    design: str
    within: Set | None
    trials: int
    notes: tuple[str, ...] = ()
    noise: str | None = None


def predict(
    T: Set | None,
    x0: ArrayLike,
    *,
    n: int,
    sigma: float | None = None,
    model: Any = "linear",
    noise: str | None = None,
    design: Any = "gaussian",
    method: str = "auto",
    trials: int | None = None,
    seed: int = 0,
) -> Prediction:
    """Predict the outcome of `recover(A, y, T, sigma=sigma)` on n measurements of x0.

    Args:
        T: The set, or None for the whole space. A size that is left open is chosen from the data
            and sigma, as `recover` chooses it.
        x0: A plausible signal.
        sigma, model, noise, design: As in `simulate`.
        method: "auto" uses a formula where one is known to hold and simulates elsewhere, unless
            A would be very large. "formula" never simulates, and "simulation" always does.
        trials: The number of fits in a simulation, at most 100,000. By default they stop at a
            standard error of 1.5% of the error or 0.025 in the probability, or after about 20 s.

    Warns:
        RecoveryWarning: If the fit would match the noisy data exactly, and so need not be unique.

    Example:
        Least squares on 100 unknowns, from 200 measurements, has an error as large as the noise.

        >>> import numpy as np
        >>> round(predict(None, np.ones(100), n=200, sigma=0.3).error, 2)
        0.3
    """
    n = count("n", n, 1, LARGEST_N)
    experiment = Experiment(T, x0, sigma, model, noise, design, method, trials, seed)
    if sigma is None and not experiment.is_noisy:
        raise TypeError("sigma is needed for Gaussian noise; give 0 for exact measurements")
    error, probability, doubt, _, interpolates, _ = experiment.forecast(n)
    kind: Kind = "prediction"
    notes = []
    if interpolates:
        notes.append(
            f"With n = {n} the fit can match the noisy data exactly, so it need not be unique and "
            "no formula gives its error. Take more measurements or a smaller set."
        )
        warnings.warn(notes[0], RecoveryWarning, stacklevel=2)
    if doubt or method == "simulation":
        rough = error is not None or probability is not None
        largest = experiment.largest_simulated_n(rough)
        if n <= largest:
            kind, (error, probability) = "simulation", _simulate(experiment, n)
            notes += [f"Simulated, because {doubt}."] if method == "auto" else []
        elif method == "simulation":
            raise ValueError(f"n is {n}, but a simulation of this signal is limited to {largest}")
        else:
            verdict = "This is rough" if rough else "No number is given"
            notes.append(f"{verdict}, because {doubt}. method='simulation' runs trials instead.")
    elif error is None and not interpolates:
        notes.append("No formula gives the error of a failed recovery; method='simulation' does.")
    return Prediction(error, probability, kind, n, **experiment.shared_fields(notes))


def _simulate(experiment: Experiment, n: int) -> tuple[Estimate, Estimate | None]:
    exact, probability = not experiment.is_noisy, None
    with progress("Simulating", experiment.trials_left(n)) as experiment.on_trial:
        while experiment.trials_done < 2 or experiment.trials_left(n) > 0:
            experiment.run_trial(n)
            found = error = experiment.simulated_error(n)
            if exact:
                found = probability = experiment.simulated_probability(n, experiment.exact_error)
            if experiment.is_precise(found, experiment.trials_done, is_probability=exact):
                break
    return error, probability
