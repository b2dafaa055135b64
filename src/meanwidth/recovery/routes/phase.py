"""The phase model."""

from meanwidth.recovery.routes.table import Table, always
from meanwidth.solvers.plain_starts import random_signals
from meanwidth.solvers.projected_gradient import projected_gradient

TABLE = Table(
    starts=[(random_signals, always)],
    refiners=[(projected_gradient, always)],
    bounds=[],
    settled=lambda problem, attempts: False,
)
