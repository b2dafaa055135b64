"""The linear model over a set that is not convex."""

from meanwidth.recovery.routes.table import Table, always
from meanwidth.solvers.plain_starts import origin
from meanwidth.solvers.projected_gradient import projected_gradient

TABLE = Table(
    starts=[(origin, always)],
    refiners=[(projected_gradient, always)],
    bounds=[],
    settled=lambda problem, attempts: False,
)
