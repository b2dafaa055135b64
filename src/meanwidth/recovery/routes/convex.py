"""The linear model over a convex set."""

from meanwidth.recovery.routes.table import Table, always
from meanwidth.solvers.duality_gap import duality_gap
from meanwidth.solvers.plain_starts import origin
from meanwidth.solvers.projected_gradient import projected_gradient

TABLE = Table(
    starts=[(origin, always)],
    refiners=[(projected_gradient, always)],
    bounds=[(duality_gap, always)],
    settled=lambda problem, attempts: True,
)
