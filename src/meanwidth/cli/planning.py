"""`meanwidth plan`, `predict`, `rates` and `diagnose`."""

from collections.abc import Callable
from typing import Any

import numpy as np

import meanwidth as mw
from meanwidth.cli.options import Asked
from meanwidth.cli.output import deliver
from meanwidth.cli.workspace import Workspace, blaming
from meanwidth.core.arrays import Array
from meanwidth.core.memory import require_memory
from meanwidth.core.validation import number, whole_number
from meanwidth.designs.ensembles import names_a_file
from meanwidth.models import as_likelihood
from meanwidth.report.summaries import rounded
from meanwidth.sets import Set, as_set
from meanwidth.studies.signals import checked_parts, draw_signal
from meanwidth.studies.simulation import noise_level

# This covers the signal, and the arrays of its length that a prediction works on.
_BYTES_PER_ENTRY = 64


def plan(asked: Asked) -> None:
    _foresee(mw.plan, asked, **asked.only("error", "probability"))


def predict(asked: Asked) -> None:
    _foresee(mw.predict, asked, n=whole_number("--n", asked.n, minimum=1))


def rates(asked: Asked) -> None:
    d, n = whole_number("--dim", asked.dim, minimum=1), whole_number("--n", asked.n, minimum=1)
    options = asked.only("sigma", "model", "signal_norm", "q", "log_factor", "confidence", "seed")
    deliver(mw.rates(Workspace(asked).set(asked.within, d), d=d, n=n, **options), asked)


def diagnose(asked: Asked) -> None:
    files = Workspace(asked)
    A = files.matrix(asked.matrix, **asked.only("drop", "transpose"))
    T = files.set(asked.within, A.width, A.names)
    with blaming(A=asked.matrix):
        diagnosis = mw.diagnose(A.given, T, **asked.only("model", "radius", "sigma", "seed"))
    deliver(diagnosis, asked, {"A": asked.matrix})


def _foresee(function: Callable[..., Any], asked: Asked, **goal: Any) -> None:
    """Run `plan` or `predict` on the experiment that the options describe."""
    files = Workspace(asked)
    if asked.x0 is None:
        T, x0 = _described_signal(files, asked)
        about = f"{np.count_nonzero(x0):,} nonzeros of {x0.size:,}"
        about += f", norm {rounded(np.linalg.norm(x0))}"
    elif (asked.dim, asked.nonzeros, asked.signal_norm, asked.dtype) != (None, None, None, "float"):
        raise ValueError("--x0 takes the place of --dim, --nonzeros, --signal-norm and --dtype")
    else:
        x0, about = files.array(asked.x0, vector=True).ravel(), asked.x0
        T = files.set(asked.within, x0.size)
    design = files.array(asked.design) if names_a_file(asked.design) else asked.design
    sigma = noise_level(as_likelihood(asked.model, asked.noise), asked.sigma)
    options = asked.only("model", "noise", "method", "trials", "seed")
    deliver(function(T, x0, sigma=sigma, design=design, **options, **goal), asked, {"x0": about})


def _described_signal(files: Workspace, asked: Asked) -> tuple[Set | None, Array]:
    if asked.dim is None:
        raise ValueError("describe the signal with --dim and --nonzeros, or give one with --x0")
    if (field := {"float": float, "complex": complex}.get(asked.dtype)) is None:
        raise ValueError(f"--dtype must be float or complex, not {asked.dtype!r}")
    d = whole_number("--dim", asked.dim, minimum=1)
    require_memory(f"A signal of {d:,} entries", _BYTES_PER_ENTRY * d, "rates takes any --dim.")
    within = as_set("--set", T := files.set(asked.within, d))
    within.check_dimension(d)
    if asked.nonzeros is None and within.has_open_size:
        raise ValueError("--nonzeros is needed, since the set has no size to take it from")
    s = None if asked.nonzeros is None else whole_number("--nonzeros", asked.nonzeros)
    s = checked_parts("--nonzeros", s, within, d)
    norm = None if asked.signal_norm is None else number("--signal-norm", asked.signal_norm)
    rng = np.random.default_rng(whole_number("--seed", asked.seed))
    return T, draw_signal("flat", within, d, s, norm, field, rng)
